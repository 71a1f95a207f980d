"""Random operators and Dropout, against numpy's RandomState."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper

import whittle
from operators.harness import FLOATS, assert_same, check, check_error, floats, node, random, run
from operators.text_models import parsed

# More numbers than the generator's state holds.
SHAPE = (30, 51)
X = random(np.random.default_rng(0), SHAPE)


def numpy_state():
    return np.random.RandomState(7)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("op", "attributes", "draw"),
    [
        ("RandomUniform", {}, lambda state: state.uniform(0, 1, SHAPE)),
        ("RandomUniform", {"low": -2.0, "high": 5.0}, lambda state: state.uniform(-2, 5, SHAPE)),
        ("RandomNormal", {}, lambda state: state.normal(0, 1, SHAPE)),
        ("RandomNormal", {"mean": 3.0, "scale": 0.5}, lambda state: state.normal(3, 0.5, SHAPE)),
    ],
)
def test_distributions(op, attributes, draw, dtype):
    expected = [draw(numpy_state()).astype(dtype)]
    number = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    check(node(op, shape=SHAPE, dtype=number, seed=7.0, **attributes), expected)
    check(node(op + "Like", X.astype(dtype), seed=7.0, **attributes), expected)
    check(node(op + "Like", X.astype(np.int8), dtype=number, seed=7.0, **attributes), expected)


def test_bernoulli():
    chances = np.resize(floats(0, 0.1, 0.5, 0.9, 1), SHAPE)
    expected = numpy_state().random_sample(SHAPE) < chances
    check(node("Bernoulli", chances, seed=7.0), [expected.astype(np.float32)])
    check(node("Bernoulli", chances, seed=7.0, dtype=TensorProto.BOOL), [expected])


@pytest.mark.parametrize(("number", "dtype"), [(None, np.int32), (TensorProto.INT64, np.int64)])
def test_multinomial(number, dtype):
    chances, state = np.array([[0.1, 0, 0.6, 0.3], [0, 0.5, 0.5, 0]]), numpy_state()
    expected = np.array([state.choice(4, 200, p=row) for row in chances], dtype)
    with np.errstate(divide="ignore"):
        logits = np.log(chances) + 1000
    check(node("Multinomial", logits, sample_size=200, seed=7.0, dtype=number), [expected])


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("constants", [(), (1, 2)])
@pytest.mark.parametrize("training", [False, True])
def test_dropout(dtype, constants, training):
    x, ratio = X.astype(dtype), 0.25 if training else 0
    kept = numpy_state().random_sample(SHAPE) >= ratio
    case = node("Dropout", x, np.float32(0.25), training, seed=7, outputs=2, constants=constants)
    check(case, [(x.astype(np.float64) * kept / (1 - ratio)).astype(dtype), kept])


def test_old_dropout():
    check(node("Dropout", X, ratio=0.3, outputs=2, opset=7), [X, np.ones_like(X)])
    check(node("Dropout", X, is_test=1, opset=6), [X])


UNSEEDED = parsed(
    """g (int64 n) => (a, b, turns) {
      a = RandomUniform<shape = [4]>()
      b = RandomUniform<shape = [4]>()
      turns = Loop(n, "") <body = b (i, c) => (c, r) { r = RandomUniform<shape = [4], seed = 1.0>() }>
    }""",
    n=3,
)


def test_nodes_and_turns_draw_different_numbers():
    assert len(np.unique(np.vstack(run(UNSEEDED)))) == 20


def runs(case, count, threads=1, **options):
    """One row of all outputs for each run of one session."""
    session = whittle.InferenceSession(case.model.SerializeToString(), threads=threads, options=options)
    return np.array([np.concatenate(session.run(None, case.feeds), axis=None) for _ in range(count)])


@pytest.fixture(autouse=True)
def _no_seed_from_outside(monkeypatch):
    monkeypatch.delenv("WHITTLE_SEED", raising=False)


@pytest.mark.parametrize("options", [{}, {"seed": 0}], ids=str)
@pytest.mark.parametrize("seeded", [False, True])
@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("RandomUniform", [], {"shape": [64]}),
        ("RandomNormalLike", [X], {}),
        ("Bernoulli", [np.full(200, 0.5, np.float32)], {}),
        ("Multinomial", [np.zeros((1, 1000), np.float32)], {"sample_size": 8}),
        ("Dropout", [X, np.float32(0.5), True], {}),
    ],
)
def test_each_run_draws_anew(op, inputs, attributes, seeded, options):
    seed = (7 if op == "Dropout" else 7.0) if seeded else None
    case = node(op, *inputs, seed=seed, **attributes)
    first, second = runs(case, 50, **options), runs(case, 50, **options)

    assert len(np.unique(first, axis=0)) == 50
    assert (first == second).all(axis=1).tolist() == [seeded or bool(options)] * 50


def test_a_seed_fixes_every_run(monkeypatch):
    expected = runs(UNSEEDED, 5, seed=5)
    assert_same(runs(UNSEEDED, 5, threads=3, seed=5, optimize=0), expected, tolerance=0)
    reseeded = runs(UNSEEDED, 5, seed=6)
    assert not np.any(reseeded[:, :8] == expected[:, :8])
    assert_same(reseeded[:, 8:], expected[:, 8:], tolerance=0)

    monkeypatch.setenv("WHITTLE_SEED", "5")
    assert_same(runs(UNSEEDED, 5), expected, tolerance=0)
    assert_same(runs(UNSEEDED, 5, seed=6), reseeded, tolerance=0)
    monkeypatch.setenv("WHITTLE_SEED", "five")
    check_error(UNSEEDED, "WHITTLE_SEED needs a whole number")


def test_the_draws_of_successive_runs_are_uniform_and_unrelated():
    draws = runs(node("RandomUniform", shape=[2], seed=1.0), 4000)
    # Five standard deviations each.
    assert np.all(abs(np.histogram(draws[:, 0], 10, (0, 1))[0] - 400) < 95)
    assert abs(np.corrcoef(draws[1:, 0], draws[:-1, 0])[0, 1]) < 0.08


def test_concurrent_runs_share_out_the_same_sequence():
    case = node("RandomUniform", shape=[4])
    session = whittle.InferenceSession(case.model.SerializeToString(), options={"seed": 3})
    with ThreadPoolExecutor(4) as pool:
        drawn = list(pool.map(lambda _: session.run(None, {})[0].tolist(), range(400)))
    assert sorted(drawn) == sorted(runs(case, 400, seed=3).tolist())


RETRIED = """
import resource, sys, numpy as np, whittle
session = whittle.InferenceSession(sys.stdin.buffer.read(), threads=1)
def draw(inner, output):
    print(session.run(["r"], {"inner": np.int64([inner]), "output": np.int64([output])})[0][0].item())
draw(25_000_000, 1)
draw(25_000_000, 1)
# The output fits only once the arena of the earlier runs has been given up.
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (30 << 20),) * 2)
draw(1, 20_000_000)
draw(1, 1)
"""


def test_a_run_that_is_retried_for_lack_of_memory_counts_once():
    case = parsed(
        """g (int64[1] inner, int64[1] output) => (r, most, large) {
          r = RandomUniform<shape = [1], seed = 1.0>()
          filled = ConstantOfShape(inner)  most = ReduceMax(filled)  large = ConstantOfShape(output)
        }""",
        inner=np.int64([1]),
        output=np.int64([1]),
    )
    printed = subprocess.check_output([sys.executable, "-c", RETRIED], input=case.model.SerializeToString())
    assert list(map(float, printed.split())) == runs(case, 4)[:, 0].tolist()


def test_the_children_of_a_fork_draw_different_numbers():
    session = whittle.InferenceSession(node("RandomUniform", shape=[4]).model.SerializeToString(), threads=1)
    reading, writing = os.pipe()
    for _ in range(2):
        if (child := os.fork()) == 0:
            try:
                os.write(writing, session.run(None, {})[0].tobytes())
            finally:
                os._exit(0)
        os.waitpid(child, 0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        assert len({pipe.read(16), pipe.read(16), session.run(None, {})[0].tobytes(), b""}) == 4


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("low", "high"),
    [(0, 1), (-1, 0), (0.1, 0.11), (-3, -2.9), (1, 1 + 2**-22), (-1e-44, 0), (0, 1e6), (1, 0)],
)
def test_uniform_numbers_stay_in_their_range(dtype, low, high):
    low, high = (float(np.float32(bound)) for bound in (low, high))
    number = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    case = node("RandomUniform", shape=[50_000], dtype=number, low=low, high=high, seed=1.0)
    draws = run(case)[0].astype(np.float64)
    if low < 0 and high == 0 and -low < float(ml_dtypes.finfo(dtype).smallest_subnormal):
        # The type has no number in the range, so the nearest is given.
        assert np.all(draws == 0)
    else:
        assert np.all((low <= draws) & (draws < high) if low < high else (high < draws) & (draws <= low))


def test_fractional_seeds_differ():
    draws = [run(node("RandomUniform", shape=[4], seed=seed))[0] for seed in (0.0, 0.25, 0.5)]
    assert len(np.unique(draws)) == 12


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (node("RandomNormal"), "'shape' is missing"),
        (node("RandomNormal", shape=[-1]), "negative"),
        (node("RandomUniformLike", np.int32([1])), "RandomUniformLike<i32>"),
        (node("Multinomial", floats(1)), "two axes"),
        (node("Multinomial", np.float32([[np.nan, 0]])), "no distribution"),
        (node("Multinomial", np.float32([[]])), "no distribution"),
        (node("Multinomial", X, sample_size=-1), "negative"),
    ],
    ids=str,
)
def test_errors(case, message):
    check_error(case, message)

"""Random operators and Dropout, against numpy's RandomState."""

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


def test_runs_repeat_until_the_seed_changes():
    session = whittle.InferenceSession(UNSEEDED.model.SerializeToString())
    first = session.run(None, UNSEEDED.feeds)
    assert_same(session.run(None, UNSEEDED.feeds), first, tolerance=0)
    assert_same(run(UNSEEDED, optimize=0), first, tolerance=0)
    reseeded = run(UNSEEDED, seed=5)
    assert not np.any(reseeded[0] == first[0])
    assert_same(reseeded[2], first[2], tolerance=0)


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

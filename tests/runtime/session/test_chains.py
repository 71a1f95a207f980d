"""Elementwise operators that feed each other run as one, and give the bits that they give one by one."""

import numpy as np
import pytest

from operators.harness import assert_same, broadcastable, check_error, onnxruntime, random, run
from session.models import model

RNG = np.random.default_rng(2)
# With a shift of three this would be a HardSwish, which a pass of its own finds first.
RAMPED = "a = Add({0}, two)  c = Clip(a, zero, six)  m = Mul({0}, c)  y = Div(m, six)"
AFFINE = "m = Mul(x, s)  a = Add(m, b)  y = Relu(a)"
LONG = " ".join(f"v{n + 1} = {'Sin' if n % 2 else 'Tanh'}(v{n})" for n in range(40))
MANY = " ".join(f"v{n + 1} = Sub(v{n}, x{n})" for n in range(20))

# name: (the chains that run, the model). One that a product applies does not run by itself.
CASES = {
    "a value that is read twice": (1, model(RAMPED.format("x"), {"x": (3, 7001)})),
    "channels first": (1, model(AFFINE, {"x": (2, 5, 33, 41)}, {"s": (5, 1, 1), "b": (5, 1, 1)})),
    "channels last": (1, model(AFFINE, {"x": (2, 33, 41, 24)}, {"s": (24,), "b": (2, 1, 1, 24)})),
    "a column and a row": (1, model(AFFINE, {"x": (3, 700, 13), "s": (700, 1), "b": (3, 1, 13)})),
    "a step that is smaller": (
        1,
        model("e = Exp(s)  g = Sigmoid(e)  m = Mul(x, g)  y = Add(m, x)", {"x": (2, 9, 40), "s": (2, 1, 40)}),
    ),
    "a constant that adds axes": (1, model(AFFINE, {"x": (5,)}, {"s": (1, 1, 1), "b": (1,)})),
    "no elements": (1, model(AFFINE, {"x": (0, 5), "s": (5,), "b": (1, 1)})),
    "a selection": (
        1,
        model(
            """g = Greater(x, z)  b = And(g, keep)  n = Neg(x)  w = Where(b, n, z)
            f = Cast<to=1>(g)  y = Add(w, f)""",
            {"x": (50, 37), "z": (37,), "keep": random(RNG, (50, 1), bool)},
        ),
    ),
    "f16": (1, model("y = Add(x, z)", {name: random(RNG, (9, 131), np.float16) for name in "xz"})),
    "more steps than a chain has": (3, model(f"v0 = Abs(x) {LONG} y = Neg(v40)", {"x": (99,)})),
    "more inputs than a chain has": (
        2,
        model(f"v0 = Abs(x) {MANY} y = Neg(v20)", {"x": (9, 5)} | {f"x{n}": (5,) for n in range(20)}),
    ),
    "a value that is an output too": (
        2,
        model("a = Abs(x)  r = Sqrt(a)  n = Neg(r)  y = Exp(n)", {"x": (37,)}, outputs="y r"),
    ),
    "after a product": (
        0,
        model("p = MatMul(x, w) " + RAMPED.format("p"), {"x": (70, 9)}, {"w": (9, 45)}),
    ),
    "after a convolution's own activation": (
        0,
        model("p = Conv(x, w)  t = Tanh(p) " + RAMPED.format("t"), {"x": (1, 3, 9, 8)}, {"w": (20, 3, 2, 2)}),
    ),
    "after a product, with a constant that adds axes": (
        1,
        model("p = MatMul(x, w)  m = Div(p, s)  y = Sin(m)", {"x": (4, 9)}, {"w": (9, 5), "s": (1, 1, 1)}),
    ),
    "after a product that is an output too": (
        1,
        model("p = MatMul(x, w) " + RAMPED.format("p"), {"x": (4, 9)}, {"w": (9, 5)}, outputs="y p"),
    ),
}


def assert_same_bits(case, **options):
    for fused, plain in zip(run(case, **options), run(case, **options | {"optimize": 0}), strict=True):
        assert (fused.shape, fused.tobytes()) == (plain.shape, plain.tobytes())


@pytest.mark.parametrize("name", CASES)
def test_so_many_chains_run(name, count_gates):
    chains, case = CASES[name]

    counts = count_gates(case)

    assert "fuse_elementwise" in counts
    assert counts["FusedElementwise"] == chains
    assert not any(counts.get(f"{kind}<f32>") for kind in ("Add", "Mul", "Div", "Sub", "Sin"))


@pytest.mark.parametrize("options", [{}, {"isa": "baseline"}, {"threads": 3}], ids=str)
@pytest.mark.parametrize("name", CASES)
def test_the_bits_are_those_of_the_single_operators(name, options):
    case = CASES[name][1]

    assert_same_bits(case, **options)
    assert_same(run(case, **options), onnxruntime(case))


@pytest.mark.parametrize("seed", range(200))
def test_random_graph_of_operands_that_broadcast(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(
        rng.permutation([rng.choice([1, 3, 170, 600]), *rng.integers(1, 12, rng.integers(4))]).tolist()
    )
    feeds = {f"x{n}": broadcastable(rng, shape) for n in range(rng.integers(1, 5))}
    names, lines = list(feeds), []
    for step in range(rng.integers(2, 22)):
        operands = [names[-1], *rng.choice(names, rng.integers(2))]
        kinds = ["Add", "Sub", "Mul", "Max", "PRelu"] if operands[1:] else ["Tanh", "Abs", "Cos", "Relu"]
        lines.append(f"v{step} = {rng.choice(kinds)}({', '.join(rng.permutation(operands))})")
        names.append(f"v{step}")

    assert_same_bits(model("\n".join(lines), feeds, outputs=names[-1]), threads=2)


def test_operands_that_do_not_broadcast_are_refused():
    check_error(model(AFFINE, {"x": (4, 5), "s": (5,), "b": (4,)}), "do not broadcast")


def test_a_few_short_chains_among_many_products_are_not_worth_the_code(count_gates):
    products = " ".join(f"p{n + 1} = MatMul(p{n}, w)" for n in range(9))
    case = model(f"a = Abs(x)  p0 = Neg(a) {products}", {"x": (2, 4)}, {"w": (4, 4)}, outputs="p9")

    assert "FusedElementwise" not in count_gates(case)

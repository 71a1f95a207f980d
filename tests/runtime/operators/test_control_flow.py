"""If, Loop and Scan, and the outer values that their graphs capture."""

import numpy as np
import pytest

from operators.harness import check, check_error, floats, ints, onnxruntime, random
from operators.text_models import parsed

X = random(np.random.default_rng(0), (3, 4, 5))

NESTED_IF = """
g (bool p, bool q, float[N] x) => (float[M] y, float[N] same) <float two = {2}> {
  doubled = Mul(x, two)
  y, same = If(p) <
    then_branch = a () => (float[M] r, float[N] s) {
      shifted = Add(x, two)
      s = Identity(x)
      r = If(q) <
        then_branch = aa () => (float[M] t) { t = Mul(doubled, shifted) },
        else_branch = ab () => (float[M] t) { t = Concat<axis = 0>(x, shifted) }>
    },
    else_branch = b () => (float[M] r, float[N] s) {
      r = Constant<value = float[1] {7}>()
      s = Identity(doubled)
    }>
}"""

LOOP = """
g (int64 n, bool go, float[K] x, float limit)
    => (float[K] last, float[L] grown, float[T, K] all, int64[T] turns) {
  last, grown, all, turns = Loop(%s, %s, x, x) <
    body = b (int64 i, bool c, float[K] v, float[L] w)
        => (bool more, float[K] v2, float[M] w2, float[2] o, int64 j) {
      v2 = Add(v, x)
      w2 = Concat<axis = 0>(w, v)
      top = ReduceMax<keepdims = 0>(v2)
      more = Less(top, limit)
      o = Identity(v)
      j = Identity(i)
    }>
}"""

SCAN = """
g (float[A, B] start, float[3, 4, 5] x, float[P, Q, R] z)
    => (float[A, B] sum, float[C, D, E] y, float[F, G, H] w) {
  sum, y, w = Scan(start, x, z) <num_scan_inputs = 2, %s,
    body = b (float[A, B] s, float[A, B] a, float[A, B] c)
        => (float[A, B] s2, float[A, B] o, float[A, B] p) {
      product = Mul(a, c)
      s2 = Add(s, product)
      o = Identity(s2)
      p = Sub(a, start)
    }>
}"""


def loop(body, outputs="y"):
    text = f"""g (int64 n, float[K] x) => ({outputs}) {{
      {outputs} = Loop(n, "", x) <body = b (i, c, v) => {body}>
    }}"""
    return parsed(text, n=3, x=floats(1, 2))


@pytest.mark.parametrize("p", [False, True])
@pytest.mark.parametrize("q", [False, True])
@pytest.mark.parametrize("optimize", [0, 1])
def test_branches_capture_values_of_every_outer_graph(p, q, optimize):
    check(parsed(NESTED_IF, p=p, q=q, x=floats(1, 2)), onnxruntime, optimize=optimize)


@pytest.mark.parametrize(
    ("count", "condition", "n", "go", "limit"),
    [
        ("n", "go", 5, True, 1e9),
        ("n", "go", 50, True, 9),
        ("n", "go", 0, True, 9),
        ("n", "go", -3, True, 9),
        ("n", "go", 5, False, 9),
        ('""', "go", 0, True, 40),
        ("n", '""', 9, False, 1e9),
    ],
)
def test_loop(count, condition, n, go, limit):
    check(parsed(LOOP % (count, condition), n=n, go=go, x=floats(1, 2), limit=np.float32(limit)), onnxruntime)


def test_carried_values_may_trade_places():
    text = """g (int64 n, float[1] a, float[1] b) => (x, y) {
      x, y = Loop(n, , a, b) <body = b (i, c, p, q) => (c, q, p) {}>
    }"""
    check(parsed(text, n=3, a=floats(1), b=floats(2)), [floats(2), floats(1)])


def test_inner_loop_reads_the_outer_turn():
    text = """g (int64 n) => (sums) <int64 zero = {0}> {
      sums = Loop(n, "") <body = outer (i, c) => (c, sum) {
        sum = Loop(i, "", zero) <body = inner (j, d, s) => (d, s2) { p = Mul(i, j) s2 = Add(s, p) }>
      }>
    }"""
    check(parsed(text, n=6), [ints(*(sum(i * j for j in range(i)) for i in range(6)))])


def test_long_loop_that_stacks_and_appends():
    """Copying all earlier results in each turn would take minutes."""
    text = """g (int64 n) => (stacked, joined) {
      none = SequenceEmpty<dtype = 7>()
      items, stacked = Loop(n, "", none) <body = b (i, c, s) => (c, s2, i) { s2 = SequenceInsert(s, i) }>
      joined = ConcatFromSequence<axis = 0, new_axis = 1>(items)
    }"""
    check(parsed(text, n=200_000), [np.arange(200_000)] * 2)


@pytest.mark.parametrize("seed", range(12))
def test_scan_axes_and_directions(seed):
    rng = np.random.default_rng(seed)
    axis, other_axis = rng.integers(-3, 3, 2).tolist()
    attributes = {
        "scan_input_axes": [axis, other_axis],
        "scan_output_axes": rng.integers(-3, 3, 2).tolist(),
        "scan_input_directions": rng.integers(0, 2, 2).tolist(),
        "scan_output_directions": rng.integers(0, 2, 2).tolist(),
    }
    text = SCAN % ", ".join(f"{name} = {value}" for name, value in attributes.items())
    z = np.moveaxis(random(rng, X.shape), axis, other_axis)
    check(parsed(text, start=X.sum(axis), x=X, z=z), onnxruntime)


def test_scan_of_nothing():
    text = """g (float[2] start, float[N, 2] x) => (sum, y) {
      sum, y = Scan(start, x) <num_scan_inputs = 1, scan_output_axes = [1],
        body = b (s, a) => (s2, float[2] o) { s2 = Add(s, a) o = Neg(s2) }>
    }"""
    case = parsed(text, start=floats(1, 2), x=np.zeros((0, 2), np.float32))
    check(case, [floats(1, 2), np.zeros((2, 0), np.float32)])


@pytest.mark.parametrize("direction", [0, 1])
def test_scan_of_a_batch(direction):
    text = f"""g (int64[3] lengths, float[3, 5] start, float[3, 4, 5] x)
        => (float[3, 5] sum, float[3, 4, 5] y) {{
      sum, y = Scan(lengths, start, x) <num_scan_inputs = 1, directions = [{direction}],
        body = b (float[5] s, float[5] a) => (float[5] s2, float[5] o) {{ s2 = Add(s, a) o = Mul(s, a) }}>
    }}"""
    check(parsed(text, opset=8, lengths=ints(2, 4, 1), start=X[:, 0], x=X), onnxruntime)


def branches(then_branch, else_branch, p=True):
    rank = "[N]" * np.ndim(p)
    text = f"""g (bool{rank} p, float[K] x) => (y) {{
      y = If(p) <then_branch = a () => {then_branch}, else_branch = b () => {else_branch}>
    }}"""
    return parsed(text, p=p, x=floats(1))


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (branches("(x) {}", "(r) { r = Shape(x) }"), "branches differ"),
        (branches("(x) {}", "(r) { r = SequenceConstruct(x) }"), "branches differ"),
        (branches("(x) {}", "(x, x) {}"), "must have 1 outputs"),
        (branches("(x) {}", "(r) { r = Unheard(x) }"), "Unheard"),
        (branches("(x) {}", "(r) { r = Neg(nowhere) }"), "never defined"),
        (branches("(x) {}", "(x) {}", np.array([True, True])), "one element"),
        (loop("(c, i) {}"), "changes the type"),
        (loop("(v, v) {}"), "must be a bool"),
        (loop("(c) {}"), "too few outputs"),
        (loop("(c, v, s) { s = SequenceConstruct(v) }", "y, z"), "must be a tensor"),
        (loop("(c, w, v) { w = Concat<axis = 0>(v, v) }", "y, z"), "shape of a stacked output changed"),
        (parsed(SCAN % "scan_input_axes = [0, 1]", start=X[0], x=X, z=X), "differ in length"),
        (parsed(SCAN % "scan_input_axes = [0, 3]", start=X[0], x=X, z=X), "out of range"),
        (parsed(SCAN % "scan_output_axes = [0]", start=X[0], x=X, z=X), "one axis"),
    ],
    ids=str,
)
def test_errors(case, message):
    check_error(case, message)

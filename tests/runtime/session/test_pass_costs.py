"""Loading costs in proportion to the file, whatever it asks of the passes. bench/scaling.py has the times."""

import numpy as np
import pytest
from onnx import numpy_helper

import whittle
from bench.patterns import PATTERNS, Pattern, repeated
from operators.harness import Case, assert_same, ints, onnxruntime, run
from session.models import model

MOST_MEMORY = 400_000_000


def load(proto, limit=MOST_MEMORY):
    return whittle.InferenceSession(proto.SerializeToString(), threads=1, options={"memory_limit": limit})


def case_of(pattern, nodes):
    feed = np.linspace(-1, 1, np.prod(pattern.shape), dtype=np.float32).reshape(pattern.shape)
    return Case(repeated(pattern, nodes), {"y0": feed})


@pytest.mark.parametrize("name", PATTERNS)
def test_each_pattern_is_one_that_its_pass_changes(name, collect_gates):
    case = case_of(PATTERNS[name], 20)

    assert name in collect_gates(case, "passes")
    assert_same(run(case), onnxruntime(case), 1e-4)


def test_every_pass_has_a_pattern(repo):
    listed = (repo / "runtime/passes/passes.cpp").read_text().split("  PASS(")[1:]

    assert {entry.split(")")[0] for entry in listed} == set(PATTERNS)


@pytest.mark.parametrize("name", PATTERNS)
def test_memory_for_each_node_is_bounded(name):
    nodes = 10_000

    assert load(repeated(PATTERNS[name], nodes), 4000 * nodes).get_inputs()[0].name == "y0"


FILTER = {"w": (120, 120, 3, 3), "b": (120,), "k": (120, 1, 1)}
BYTES = {"w": np.ones((700, 700), np.int8), "s": np.array(2**-6, np.float32), "z": np.array(0, np.uint8)}
SHARED_WEIGHTS = {
    "a factor for each user": Pattern(
        "c = Conv<pads=[1,1,1,1]>(x, w)  y = Mul(c, k)", (1, 120, 1, 1), FILTER
    ),
    "two packings in turn": Pattern(
        "p = MatMul(x, w)  y = Gemm<transB=1>(p, w)", (1, 350), {"w": np.eye(350, dtype=np.float32)}
    ),
    "an image that is transposed for each user": Pattern(
        "c = Conv(x, w)  m = Max(c, k)  y = GlobalMaxPool(m)",
        (1, 16, 1, 1),
        {"w": (16, 16, 1, 1), "k": (16, 100, 100)},
    ),
    "bytes": Pattern(
        """q = QuantizeLinear(x, s)  d = DequantizeLinear(q, s)  f = DequantizeLinear(w, s)  p = MatMul(d, f)
        r = QuantizeLinear(p, s)  y = DequantizeLinear(r, s)""",
        (1, 700),
        BYTES,
    ),
    "bytes of a convolution": Pattern(
        "q = QuantizeLinear(x, s)  p = ConvInteger(q, w)  f = Cast<to=1>(p)  y = Sign(f)",
        (1, 700, 1, 1),
        BYTES | {"w": BYTES["w"].reshape(700, 700, 1, 1)},
    ),
    "f16": Pattern(
        "h = Cast<to=10>(x)  p = MatMul(h, w)  y = Cast<to=1>(p)",
        (1, 500),
        {"w": np.eye(500, dtype=np.float16)},
    ),
}


@pytest.mark.parametrize("name", SHARED_WEIGHTS)
def test_weights_are_not_copied_for_each_of_thousands_of_nodes(name):
    case = case_of(SHARED_WEIGHTS[name], 6000)

    (result,) = load(case.model).run(None, case.feeds)

    assert case.model.ByteSize() < 1_000_000
    assert_same(result, run(case, optimize=0)[0], 1e-4)


def test_endless_packings_of_one_weight_are_refused():
    nodes = " ".join(f"y{n} = MatMulInteger(x, w, , z{n})" for n in range(2000))
    zeros = {f"z{n}": np.array([n % 100, n // 100], np.int8) for n in range(2000)}
    weights = zeros | {"w": np.ones((200_000, 2), np.int8)}
    outputs = " ".join(f"y{n}" for n in range(2000))
    case = model(nodes, {"x": np.ones((1, 200_000), np.uint8)}, weights, outputs=outputs)

    with pytest.raises(whittle.Error, match="too large for a model of this size"):
        load(case.model, 500_000_000)


# Each gives c from constants alone, at a cost far beyond the file's size.
GREEDY = {
    "a huge tensor": "c = ConstantOfShape(huge)",
    "many large tensors": " ".join(f"c{n} = ConstantOfShape(large)" for n in range(500))
    + f" c = Sum({', '.join(f'c{n}' for n in range(500))})",
    "a long chain over a large tensor": "c0 = ConstantOfShape(large) "
    + " ".join(f"c{n + 1} = Sin(c{n})" for n in range(20_000))
    + " c = Identity(c20000)",
    "a product": "a = ConstantOfShape(column)  b = Transpose(a)  c = MatMul(a, b)",
    "a convolution": "a = ConstantOfShape(image)  c = Conv<pads=[500,500,500,500]>(a, a)",
    "a determinant": "a = ConstantOfShape(large)  c = Det(a)",
    "one long string many times": "a = Expand(long, large)  b = Equal(a, a)  c = Cast<to=1>(b)",
    "printing": "a = ConstantOfShape(large)  b = Cos(a)  t = Cast<to=8>(b)  c = Cast<to=1>(t)",
    "a string that doubles": "t0 = Identity(text) "
    + " ".join(f"t{n + 1} = StringConcat(t{n}, t{n})" for n in range(60))
    + " c = Cast<to=1>(t60)",
}
SIZES = {
    "huge": ints(100_000, 100_000),
    "large": ints(1000, 1000),
    "column": ints(1_000_000, 1),
    "image": ints(1, 1, 700, 700),
    "long": np.array("a" * 500_000, object),
    "text": np.array("1", object),
}


@pytest.mark.parametrize("name", GREEDY)
def test_constants_that_cost_too_much_wait_for_the_run(name):
    case = model(GREEDY[name] + " y = Add(x, c)", {"x": (1,)}, SIZES, 20)

    assert load(case.model, 100_000_000).get_outputs()[0].name == "y"


def test_a_constant_that_waits_for_the_run_is_right():
    fill = numpy_helper.from_array(np.array([0.5], np.float32))
    case = model(
        "c = ConstantOfShape(size)  s = ReduceMax(c)  y = Add(x, s)", {"x": (3,)}, {"size": ints(3000, 3000)}
    )
    case.model.graph.node[0].attribute.add(name="value", t=fill, type=4)

    assert_same(run(case), [case.feeds["x"][None] + np.float32(0.5)])


def test_a_lack_of_memory_while_folding_fails_the_load():
    case = model("c = ConstantOfShape(large)  y = Add(x, c)", {"x": (1,)}, SIZES)

    with pytest.raises(whittle.Error, match=r"ConstantOfShape.*memory_limit"):
        load(case.model, 1_000_000)

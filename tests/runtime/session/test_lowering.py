"""What the loader does for every operator: constants, chains of 16-bit floats, and opsets."""

import ml_dtypes
import numpy as np
import pytest
from onnx import helper, numpy_helper

import whittle
from operators.harness import assert_same, graph, ints, onnxruntime, run
from session.models import model

LARGE = np.array([300.25, 1.01], np.float16)
OPERANDS = {"flat": ints(-1), "order": ints(0, 1), "yes": np.array([True])}

# Squares do not fit in f16, so each of these is infinite if the value between the nodes is rounded.
CHAINS = {
    "two operators": "y = Sqrt(square)",
    "through a reshape": "b = Reshape(square, flat)  y = Sqrt(b)",
    "through an identity": "b = Identity(square)  y = Sqrt(b)",
    "through a join": "b = Concat<axis=0>(square, x)  y = Sqrt(b)",
    "through a choice": "b = Where(yes, square, x)  y = Sqrt(b)",
    "through a lookup": "b = Gather(square, order)  y = Sqrt(b)",
    "into f32": "y = Cast<to=1>(square)",
    "into an integer": "y = Cast<to=7>(square)",
    "from f32": "f = Cast<to=1>(square)  g = Abs(f)  b = Cast<to=10>(g)  y = Sqrt(b)",
    "from an integer": "k = Cast<to=7>(x)  g = Mul(k, k)  b = Cast<to=10>(g)  y = Sqrt(b)",
}


@pytest.mark.parametrize("options", [{}, {"optimize": 0}], ids=str)
@pytest.mark.parametrize("name", CHAINS)
def test_values_between_f16_operators_stay_in_f32(name, options):
    case = model("square = Mul(x, x) " + CHAINS[name], {"x": LARGE}, OPERANDS)

    (result,) = run(case, **options)

    assert np.isfinite(result).all()
    assert_same([result], onnxruntime(case))


def test_a_result_that_is_also_an_output_is_rounded_only_there():
    case = model("square = Mul(x, x)  y = Sqrt(square)", {"x": LARGE}, outputs="y square")

    with np.errstate(over="ignore"):
        assert_same(run(case), [LARGE, LARGE * LARGE])


def test_a_cast_to_f16_and_back_rounds():
    case = model("h = Cast<to=10>(x)  y = Cast<to=1>(h)", {"x": np.array([1e5, 1.0001], np.float32)})

    assert_same(run(case), [np.array([np.inf, 1], np.float32)], 0)


def test_values_between_bf16_operators_stay_in_f32():
    one, step = (np.array([value], ml_dtypes.bfloat16) for value in (1, 2**-12))
    case = model("a = Add(x, step)  y = Sub(a, x)", {"x": one, "step": step})

    assert_same(run(case), [step], 0)


@pytest.mark.parametrize("options", [{}, {"optimize": 0}], ids=str)
def test_a_constant_node_serves_every_reader_of_it(options):
    scale = numpy_helper.from_array(np.float32(0.5))
    case = model(
        "q = QuantizeLinear(x, s)  d = DequantizeLinear(q, s)  t = Identity(s)  y = Mul(d, t)",
        {"x": (5,)},
        outputs="y s",
    )
    case.model.graph.node.insert(0, helper.make_node("Constant", [], ["s"], value=scale))

    assert_same(run(case, **options), onnxruntime(case))


@pytest.mark.parametrize("opset", [1, 11, 16])
def test_layer_normalization_at_any_opset(opset):
    case = model("y = LayerNormalization(x, g, b)", {"x": (3, 8)}, {"g": (8,), "b": (8,)}, opset)

    assert_same(run(case), onnxruntime(case))


def test_a_wrong_opset_does_not_hide_what_else_is_missing():
    nodes = [
        helper.make_node("Mish", ["x"], ["a"]),
        helper.make_node("Swish", ["a"], ["b"]),
        helper.make_node("Unheard", ["b"], ["y"]),
    ]

    with pytest.raises(whittle.Error) as error:
        run(graph(nodes, {"x": LARGE}, ["y"], opset=13))

    for line in ("Mish of opset 13 (it needs opset 18)", "Swish of opset 13", "Unheard"):
        assert line in str(error.value)

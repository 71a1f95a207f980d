"""Files and feeds that bend the standard, and that onnxruntime runs."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from operators.harness import check, check_error, floats, onnxruntime
from operators.text_models import function, parsed

X = floats(1, -2, 3)
ADD = "g (float[3] x) => (y) <float[3] w = {1, 1, 1}> { %s y = Add(x, w) }"
FIVES = "w = Constant<value = float[3] {5, 5, 5}>()"


def with_initializers(*tensors):
    case = parsed(ADD % "", x=X)
    case.model.graph.initializer.extend(tensors)
    return case


def absent_file(name):
    tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=[3], data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="absent.bin")
    return tensor


@pytest.mark.parametrize(
    "tensors",
    [
        [numpy_helper.from_array(X, "w")],
        [numpy_helper.from_array(X, "")] * 2,
        [TensorProto(name="unused", data_type=TensorProto.FLOAT, dims=[4])],
        [TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[3], float_data=X, int64_data=[7])],
    ],
    ids=["twice", "unnamed", "unused and without data", "data in a second field too"],
)
def test_initializers(tensors):
    check(with_initializers(*tensors), onnxruntime)


def test_an_unused_initializer_needs_no_file():
    check(with_initializers(absent_file("unused")), [X + 1])


def test_data_in_the_field_of_another_type_is_refused():
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[3], int32_data=[1, 2, 3])
    check_error(with_initializers(tensor), "its data has 0 bytes")


def test_any_number_but_zero_is_true():
    case = parsed("g () => (y) { y = Not(w) }")
    case.model.graph.initializer.add(name="w", data_type=TensorProto.BOOL, dims=[3], int32_data=[256, 0, -1])
    check(case, [np.array([False, True, False])])


@pytest.mark.parametrize("index_type", [np.int8, np.int16, np.int32, np.int64])
def test_a_sparse_initializer_replaces_a_dense_one(index_type):
    case = with_initializers()
    values, indices = (
        numpy_helper.from_array(floats(7), "w"),
        numpy_helper.from_array(np.array([1], index_type)),
    )
    case.model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [3]))
    check(case, onnxruntime)


@pytest.mark.parametrize(
    "text",
    [
        ADD % FIVES,
        ADD % f"w = Constant<value = float[3] {{4, 4, 4}}>() {FIVES}",
        f"g (float[3] x, float[3] w) => (y) {{ {FIVES} y = Add(x, w) }}",
        "g (x) => (y) <float[3] x> { y = Neg(x) }",
        "g (float[3] x) => (y) { y = LeakyRelu<alpha = 0.5, __origin = 3>(x) }",
        "g (float[3] x) => (y) { y = ai.onnx.ml.Binarizer(x) }",
        """g (float[3] x) => (y) <int64 n = {2}> { y = Loop(n, "", x) <body = b (int64 i, bool c, float[3] x)
           => (bool d, float[3] y) <float[3] n = {1, 2, 3}> { d = Identity(c)  y = Add(x, n) }> }""",
    ],
    ids=[
        "constant over initializer",
        "constant twice",
        "constant as input",
        "type among the notes",
        "two underscores",
        "domain not imported",
        "shadowing",
    ],
)
def test_graphs(text):
    check(parsed(text, x=X), onnxruntime)


def test_only_constants_may_share_a_name():
    check_error(parsed(ADD % "w = Neg(x)", x=X), "'w' is defined twice")
    check_error(parsed("g (float[3] x, float[3] x) => (y) { y = Neg(x) }", x=X), "'x' is defined twice")


@pytest.mark.parametrize(
    "imports",
    [[("", 11), ("", 13)], [("", 13), ("ai.onnx", 11)], [("ai.onnx", 11)], [("ai.onnx.ml", 1)]],
    ids=str,
)
def test_opset_imports(imports):
    case = parsed("g (float[1, 2, 2] x) => (y) { y = Softmax(x) }", x=np.zeros((1, 2, 2), np.float32))
    del case.model.opset_import[:]
    case.model.opset_import.extend(helper.make_opsetid(*pair) for pair in imports)
    check(case, onnxruntime)


@pytest.mark.parametrize("shape", [(1,), (1, 1), (3,)])
def test_an_input_declared_as_a_scalar_takes_any_shape(shape):
    check(parsed("g (float x) => (y) { y = Neg(x) }", x=np.ones(shape, np.float32)), onnxruntime)


def test_other_declared_shapes_are_checked():
    check_error(parsed("g (float[1] x) => (y) { y = Neg(x) }", x=np.float32(1)), r"must be \[1\], not \[\]")


@pytest.mark.parametrize("condition", [False, True])
def test_a_skipped_input_of_a_function_is_skipped_in_its_branches(condition):
    body = """f (a, c, low) => (b) { b = If(c) <
      then_branch = t () => (float[3] r) { high = Constant<value = float {2}>()  r = Clip(a, low, high) },
      else_branch = e () => (float[3] s) { s = If(c) <
        then_branch = u () => (float[3] p) { p = Neg(a) },
        else_branch = v () => (float[3] q) { q = Clip(a, low) }> }> }"""
    case = parsed("g (float[3] x, bool c) => (y) { y = local.f(x, c) }" + function(body), x=X, c=condition)
    check(case, [np.minimum(X, 2) if condition else X])

"""Models that fuzzing found, with the results that they should have."""

import numpy as np
from onnx import helper

from operators.harness import check, check_error, graph, node

IMAGE = np.ones((1, 2, 3, 3), np.float32)


def test_a_skipped_operand_after_a_convolution():
    nodes = [helper.make_node("Conv", ["x", "w"], ["c"]), helper.make_node("Sum", ["c", "", "c"], ["y"])]
    check_error(
        graph(nodes, {"x": IMAGE}, ["y"], initializers={"w": np.ones((2, 2, 1, 1), np.float32)}),
        "input 1 is missing",
    )


def test_float_bounds_beyond_an_integer_type_do_not_clip():
    x = np.array([0, 9, 65535], np.uint16)
    check(node("Clip", x, min=-1e19, max=1e19, opset=6), [x])


def test_an_empty_tensor_cannot_stand_for_billions_of_filters():
    weights = np.empty((1 << 32, 2, 0, 0), np.float32)
    case = graph(
        [helper.make_node("Conv", ["x", "w"], ["y"])], {"x": IMAGE}, ["y"], initializers={"w": weights}
    )
    check_error(case, "too large for an empty tensor")

"""Sparse initializers and constants, which become dense at load."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

from operators.harness import check, check_error, floats, graph, ints, node


def sparse(values, indices, shape=(2, 3)):
    return helper.make_sparse_tensor(
        numpy_helper.from_array(values, "w"), numpy_helper.from_array(indices), shape
    )


def as_initializer(tensor):
    case = graph([helper.make_node("Identity", ["w"], ["y"])], {}, ["y"])
    case.model.graph.sparse_initializer.append(tensor)
    return case


def as_constant(tensor):
    return node("Constant", sparse_value=tensor)


@pytest.mark.parametrize("make", [as_initializer, as_constant])
@pytest.mark.parametrize("indices", [ints(1, 5), np.int64([[0, 1], [1, 2]])])
@pytest.mark.parametrize(
    ("values", "zero"), [(floats(7, 8), 0), (ints(7, 8), 0), (np.array(["a", "b"], object), "")]
)
def test_values_land_at_their_indices(make, indices, values, zero):
    expected = np.array([[zero, values[0], zero], [zero, zero, values[1]]], values.dtype)
    check(make(sparse(values, indices)), [expected])


def test_no_values():
    check(as_initializer(sparse(floats(), ints())), [np.zeros((2, 3), np.float32)])


@pytest.mark.parametrize(
    "indices", [ints(1, 6), ints(-1, 2), np.int64([[0, 3], [1, 0]]), ints(1), floats(0, 1)]
)
def test_bad_indices(indices):
    check_error(as_initializer(sparse(floats(7, 8), indices)), "sparse")

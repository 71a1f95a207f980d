"""Operators that read or write elements by index, and those that generate patterns."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto

from operators.harness import (
    NUMBERS,
    check,
    check_error,
    check_threads,
    floats,
    ints,
    node,
    onnxruntime,
    random,
    random_shape,
)

ELEMENTS = [np.bool_, np.float16, np.float32, np.int64, np.complex128, object]
REDUCTIONS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


def indices_into(rng, size, shape):
    return np.asarray(rng.integers(-size, size, shape), rng.choice([np.int32, np.int64]))


def element_indices(rng, x):
    """An axis, indices along it, and the same selection as a numpy index."""
    axis = int(rng.integers(-x.ndim, x.ndim))
    shape = [rng.integers(1, size + 1) for size in x.shape]
    shape[axis] = rng.integers(0, 7)
    indices = indices_into(rng, x.shape[axis], shape)
    selection = list(np.indices(shape))
    selection[axis] = indices
    return axis, indices, tuple(selection)


def tuple_indices(rng, x, batch_rank=0):
    shape = x.shape[:batch_rank] + random_shape(rng, 1, 2, least=0)
    sizes = x.shape[batch_rank : rng.integers(batch_rank, x.ndim) + 1]
    parts = [rng.integers(-size, size, shape) for size in sizes]
    return np.stack(parts, -1), (*np.indices(shape)[:batch_rank], *parts)


def gather(rng, x):
    axis = int(rng.integers(-x.ndim, x.ndim))
    indices = indices_into(rng, x.shape[axis], random_shape(rng, 0, 2, least=0))
    return node("Gather", x, indices, axis=axis), np.asarray(np.take(x, indices, axis), x.dtype)


def gather_elements(rng, x):
    axis, indices, selection = element_indices(rng, x)
    return node("GatherElements", x, indices, axis=axis), x[selection]


def gather_nd(rng, x):
    batch_rank = int(rng.integers(x.ndim))
    indices, selection = tuple_indices(rng, x, batch_rank)
    return node("GatherND", x, indices, batch_dims=batch_rank), x[selection]


def scatter(rng, x, reduction=None):
    if rng.random() < 0.5:
        axis, indices, selection = element_indices(rng, x)
        op, attributes = "ScatterElements", {"axis": axis}
    else:
        indices, selection = tuple_indices(rng, x)
        op, attributes = "ScatterND", {}
    updates, expected = random(rng, x[selection].shape, x.dtype), x.copy()
    if reduction:
        REDUCTIONS[reduction].at(expected, selection, updates)
    else:
        expected[selection] = updates
    return node(op, x, indices, updates, reduction=reduction, **attributes), expected


def tensor_scatter(rng, x):
    x = np.stack([x, x])
    axis, circular = int(rng.integers(1, x.ndim)), rng.random() < 0.5
    room = x.shape[axis]
    length = rng.integers(room + 1)
    updates = random(rng, (*x.shape[:axis], length, *x.shape[axis + 1 :]), x.dtype)
    starts = rng.integers(0, 20 if circular else room - length + 1, 2)
    expected = x.copy()
    for entry, start in enumerate(starts):
        expected[entry].swapaxes(0, axis - 1)[(start + np.arange(length)) % room] = updates[entry].swapaxes(
            0, axis - 1
        )
    mode = "circular" if circular else "linear"
    return node("TensorScatter", x, updates, starts, axis=axis, mode=mode), expected


def compress(rng, x):
    axis = int(rng.integers(-x.ndim, x.ndim)) if rng.random() < 0.7 else None
    condition = random(rng, rng.integers((x.size if axis is None else x.shape[axis]) + 1), bool)
    return node("Compress", x, condition, axis=axis), np.compress(condition, x, axis)


def non_zero(rng, x):
    if x.dtype.kind in "fc":
        x = np.where(random(rng, x.shape, bool), x, -np.zeros_like(x))
    return node("NonZero", x), np.array(np.nonzero(x))


def one_hot(rng, x):
    depth, axis = int(rng.integers(1, 5)), int(rng.integers(-x.ndim - 1, x.ndim + 1))
    indices, values = rng.integers(-6, 7, x.shape), random(rng, 2, x.dtype)
    hot = np.where(indices < 0, indices + depth, indices)[..., None] == np.arange(depth)
    index_type, depth_type = rng.choice([np.int8, np.int32, np.int64, np.float16, np.float32], 2)
    case = node("OneHot", indices.astype(index_type), depth_type(depth), values, axis=axis)
    return case, values[np.moveaxis(hot, -1, axis).astype(int)]


@pytest.mark.parametrize("dtype", ELEMENTS)
@pytest.mark.parametrize(
    "make", [gather, gather_elements, gather_nd, scatter, tensor_scatter, compress, non_zero, one_hot]
)
def test_against_numpy(make, dtype):
    rng = np.random.default_rng(ELEMENTS.index(dtype))
    for _ in range(20):
        case, expected = make(rng, random(rng, random_shape(rng, least_rank=1), dtype))
        check(case, [expected], tolerance=0)


@pytest.mark.parametrize("dtype", [*NUMBERS, np.bool_])
@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_scatter_reductions(reduction, dtype):
    rng = np.random.default_rng(1)
    for _ in range(6):
        case, expected = scatter(rng, random(rng, random_shape(rng, least_rank=1), dtype), reduction)
        check(case, [expected], tolerance=0)


@pytest.mark.parametrize(
    "case",
    [
        *(
            node("Range", *np.array(bounds, dtype), opset=11)
            for bounds in [(1, 10, 3), (10, 1, -3), (4, 4, 1), (4, 9, -1), (-5, 6, 20)]
            for dtype in (np.int16, np.int32, np.int64, np.float32, np.float64)
        ),
        node("Range", *floats(0.5, 3, 0.25), opset=11),
        *(node("EyeLike", np.zeros((3, 5), np.int32), k=k, opset=9) for k in (-4, -2, 0, 3, 5)),
        node("EyeLike", np.zeros((4, 2), np.float32), dtype=TensorProto.INT64, opset=9),
        node("Scatter", floats(1, 2, 3), ints(2, 0), floats(8, 9), opset=9),
        node("Gather", np.zeros((0, 3), np.float32), ints(2, 1), axis=1),
    ],
    ids=str,
)
def test_against_onnxruntime(case):
    check(case, onnxruntime, tolerance=0)


def test_range_of_large_integers():
    bounds = (-(2**63), 2**63 - 1, 2**62 + 1)
    check(node("Range", *ints(*bounds)), [ints(*range(*bounds))])


@pytest.mark.parametrize("dtype", [np.bool_, ml_dtypes.bfloat16, np.uint8])
def test_eye_of_other_types(dtype):
    check(node("EyeLike", np.zeros((2, 3), dtype), k=1), [np.eye(2, 3, 1).astype(dtype)])


def test_non_zero_of_a_scalar_has_no_rows():
    check(node("NonZero", np.float32(2)), [np.zeros((0, 1), np.int64)])


@pytest.mark.parametrize("op", ["Gather", "GatherElements", "GatherND"])
def test_large_gathers(op):
    rng = np.random.default_rng(2)
    indices = rng.integers(0, 30, (9000, 30 if op == "GatherElements" else 1))
    case = node(op, random(rng, (30, 30)), indices)
    check(case, onnxruntime, tolerance=0)
    check_threads(case)


X = np.zeros((2, 3), np.float32)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (node("Gather", X, ints(2)), "index 2 is out of range"),
        (node("Gather", X, ints(-(2**63))), "out of range"),
        (node("Gather", X[:0], ints(0)), "out of range"),
        (node("GatherElements", X, ints(0)), "do not fit"),
        (node("GatherElements", X, np.zeros((1, 4), np.int64)), "do not fit"),
        (node("GatherElements", X, np.int64([[0, -3]])), "out of range"),
        (node("GatherND", X, ints(0, 0, 0)), "do not fit"),
        (node("GatherND", X, ints(0, 3)), "out of range"),
        (node("GatherND", X, np.int64([[0]]), batch_dims=1), "do not fit"),
        (node("ScatterElements", X, np.int64([[0]]), X), "updates must have shape"),
        (node("ScatterND", X, np.int64([[2]]), X[:1]), "out of range"),
        (node("ScatterND", X, np.int64([[0]]), X), "updates must have shape"),
        (node("TensorScatter", X, X, ints(0, 1), axis=1), "out of range"),
        (node("TensorScatter", X[:, :1], X, axis=1), "updates must have shape"),
        (node("TensorScatter", X, X), "batch axis"),
        (node("OneHot", ints(0), ints(-1), floats(0, 1)), "negative"),
        (node("OneHot", ints(0), ints(2), floats(0)), "two values"),
        (node("Range", *ints(0, 1, 0)), "delta is 0"),
        (node("Range", *ints(-(2**63), 2**63 - 1, 1)), "too long"),
        (node("Range", *floats(0, np.nan, 1)), "too long"),
        (node("EyeLike", floats(1)), "two axes"),
    ],
    ids=str,
)
def test_errors(case, message):
    check_error(case, message)

"""Operators that only move elements, on random shapes and attributes and on every size of element."""

import ml_dtypes
import numpy as np
import pytest
from onnx import numpy_helper

from operators.harness import (
    broadcastable,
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

ELEMENTS = [np.bool_, ml_dtypes.int4, np.float16, np.float32, np.int64, np.complex128, object]
LOWEST, HIGHEST = -(2**63), 2**63 - 1


def data(rng, dtype, least_rank=0, most_rank=4, least=0):
    return random(rng, random_shape(rng, least_rank, most_rank, least if rng.random() < 0.3 else 1), dtype)


def any_axis(rng, rank):
    return int(rng.integers(-rank, rank))


def some_axes(rng, rank):
    """Distinct, in any order, and some of them negative."""
    chosen = rng.permutation(rank)[: rng.integers(1, rank + 1)]
    return chosen - rank * rng.integers(0, 2, len(chosen))


def zero(dtype):
    return "" if dtype is object else np.zeros((), dtype)


def shape(rng, dtype):
    x, (start, end) = data(rng, dtype), rng.integers(-6, 7, 2).tolist()
    return node("Shape", x, start=start, end=end), [ints(*x.shape[start:end])]


def reshape(rng, dtype):
    x = data(rng, dtype, least_rank=2, least=1)
    expected = x.reshape(x.shape[0], -1, 1)
    if rng.random() < 0.5:
        return node("Reshape", x, shape=[0, -1, 1], opset=1), [expected]
    return node("Reshape", x, ints(0, -1, 1)), [expected]


def flatten(rng, dtype):
    x = data(rng, dtype)
    axis = int(rng.integers(-x.ndim, x.ndim + 1))
    sizes = [np.prod(part, dtype=int) for part in (x.shape[:axis], x.shape[axis:])]
    return node("Flatten", x, axis=axis), [x.reshape(sizes)]


def squeeze(rng, dtype):
    x = data(rng, dtype)
    axes = some_axes(rng, x.ndim + 1)[:1]
    wide = np.expand_dims(x, tuple(axes))
    return [
        (node("Unsqueeze", x, axes), [wide]),
        (node("Unsqueeze", x, axes=axes.tolist(), opset=11), [wide]),
        (node("Squeeze", wide, axes), [x]),
        (node("Squeeze", wide, axes=axes.tolist(), opset=11), [x]),
        (node("Squeeze", wide), [wide.squeeze()]),
    ][rng.integers(5)]


def transpose(rng, dtype):
    x = data(rng, dtype, most_rank=6)
    order = rng.permutation(x.ndim).tolist() if x.ndim and rng.random() < 0.8 else None
    return node("Transpose", x, perm=order), [x.transpose(order)]


def pieces(rng, dtype):
    x = data(rng, dtype, least_rank=1)
    axis = any_axis(rng, x.ndim)
    parts = np.split(x, np.sort(rng.integers(0, x.shape[axis] + 1, 2)), axis)
    lengths = [part.shape[axis] for part in parts]
    return [
        (node("Concat", *parts, axis=axis), [x]),
        (node("Split", x, ints(*lengths), axis=axis, outputs=3), parts),
        (node("Split", x, split=lengths, axis=axis, outputs=3, opset=11), parts),
    ][rng.integers(3)]


def slices(rng, dtype):
    x = data(rng, dtype, least_rank=1)
    axes = some_axes(rng, x.ndim)
    # Going backward from before the first element, ONNX takes that element and numpy takes none.
    starts = np.maximum(rng.choice([*range(-5, 7), HIGHEST], len(axes)), -np.array(x.shape)[axes])
    ends = rng.choice([*range(-7, 7), LOWEST, HIGHEST], len(axes))
    steps = rng.choice([1, 1, 2, 3, -1, -2, LOWEST, HIGHEST], len(axes))
    index = [slice(None)] * x.ndim
    for axis, start, end, step in zip(axes, starts.tolist(), ends.tolist(), steps.tolist(), strict=True):
        index[axis] = slice(start, None if end == HIGHEST else end, step)
    return node("Slice", x, starts, ends, axes, steps), [x[tuple(index)]]


def expand(rng, dtype):
    full = random_shape(rng, least=0)
    x, target = random(rng, broadcastable(rng, full), dtype), broadcastable(rng, full)
    return node("Expand", x, ints(*target)), [np.broadcast_to(x, np.broadcast_shapes(x.shape, target))]


def tile(rng, dtype):
    x = data(rng, dtype, least_rank=1)
    repeats = rng.choice([0, 1, 1, 2, 2, 3, 3], x.ndim)
    return node("Tile", x, repeats), [np.tile(x, repeats)]


def where(rng, dtype):
    full = random_shape(rng, least=0)
    operands = [random(rng, broadcastable(rng, full), kind) for kind in (bool, dtype, dtype)]
    return node("Where", *operands), [np.where(*operands)]


def constant_of_shape(rng, dtype):
    value, dims = random(rng, 1, np.int8 if dtype is object else dtype), random_shape(rng, least=0)
    case = node("ConstantOfShape", ints(*dims), value=numpy_helper.from_array(value))
    return case, [np.broadcast_to(value.reshape(()), dims)]


def pad(rng, dtype):
    x = data(rng, dtype, least_rank=1, least=1)
    mode = str(rng.choice(["constant", "reflect", "edge", "wrap"]))
    axes = some_axes(rng, x.ndim)
    pads = np.zeros((x.ndim, 2), np.int64)
    pads[axes] = np.maximum(rng.integers(-2, 9, (len(axes), 2)), -((np.array(x.shape)[axes, None] - 1) // 2))
    value = random(rng, (), dtype)
    # Padding the positions, with the value after the last of them, works for any type.
    positions = np.arange(x.size).reshape(x.shape)
    crop = tuple(slice(max(-a, 0), size + min(b, 0)) for size, (a, b) in zip(x.shape, pads, strict=True))
    positions = np.pad(positions[crop] + 1, pads.clip(0), mode) - 1
    return node("Pad", x, pads[axes].T.ravel(), value, axes, mode=mode), [np.append(x, value)[positions]]


def trilu(rng, dtype):
    x, diagonal, upper = data(rng, dtype, least_rank=2), int(rng.integers(-6, 7)), int(rng.integers(2))
    kept = (np.triu if upper else np.tril)(np.ones(x.shape, bool), diagonal)
    return node("Trilu", x, np.int64(diagonal), upper=upper), [np.where(kept, x, zero(dtype))]


def reverse_sequence(rng, dtype):
    x = data(rng, dtype, least_rank=2)
    lengths = rng.integers(0, x.shape[1] + 1, len(x))
    expected = x.copy()
    for entry, length in enumerate(lengths):
        expected[entry, :length] = x[entry, :length][::-1]
    if rng.random() < 0.5:
        return node("ReverseSequence", x.swapaxes(0, 1), lengths), [expected.swapaxes(0, 1)]
    return node("ReverseSequence", x, lengths, batch_axis=0, time_axis=1), [expected]


@pytest.mark.parametrize("dtype", ELEMENTS)
@pytest.mark.parametrize(
    "make",
    [
        shape,
        reshape,
        flatten,
        squeeze,
        transpose,
        pieces,
        slices,
        expand,
        tile,
        where,
        constant_of_shape,
        pad,
        trilu,
        reverse_sequence,
    ],
)
def test_against_numpy(make, dtype):
    rng = np.random.default_rng(ELEMENTS.index(dtype))
    for _ in range(20):
        check(*make(rng, dtype), tolerance=0)


X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
IMAGE = np.arange(2 * 18 * 3 * 6, dtype=np.float32).reshape(2, 18, 3, 6)
LARGE = random(np.random.default_rng(0), (37, 45, 53))


@pytest.mark.parametrize(
    "case",
    [
        node("Size", X[:0], opset=13),
        node("Reshape", X[:0], ints(4, 0), allowzero=1, opset=14),
        node("Slice", X, starts=[1, -3], ends=[9, -1], axes=[0, 2], opset=9),
        node("Slice", X, *np.int32([[-9], [-20], [2], [-1]])),
        node("Split", X, axis=2, num_outputs=2, outputs=2),
        node("Split", floats(*range(7)), num_outputs=3, outputs=3),
        node("Pad", X, pads=[0, 1, 2, 0, 0, -1], value=1.5, opset=2),
        node("Pad", X.astype(np.float64), pads=[1, 1, 2, 0, 0, 1], value=-2.0, opset=2),
        node("Pad", X[:0], ints(1, 0, 0, 1, 0, 0), opset=18),
        node("CenterCropPad", X, ints(5, 2, 1)),
        node("CenterCropPad", X, ints(7, 1), axes=[-1, 0]),
        node("DepthToSpace", IMAGE, blocksize=3),
        node("DepthToSpace", IMAGE, blocksize=3, mode="CRD"),
        node("SpaceToDepth", IMAGE, blocksize=3),
        node("ConstantOfShape", ints(), opset=9),
    ],
    ids=str,
)
def test_against_onnxruntime(case):
    check(case, onnxruntime, tolerance=0)


def test_first_opsets():
    check(node("Concat", X, X, opset=1), [np.concatenate([X, X], 1)])
    check(node("Tile", X, floats(2), floats(1), opset=1), [np.tile(X, (1, 2, 1))])
    check(node("Pad", floats(1), paddings=[1, 0], value=3.0, opset=1), [floats(3, 1)])


@pytest.mark.parametrize(
    "case",
    [
        node("Transpose", LARGE, perm=[2, 0, 1]),
        node("Concat", LARGE, LARGE[:, :7], axis=1),
        node("Tile", LARGE, ints(2, 1, 3)),
        node("Where", LARGE > 0, LARGE, LARGE[0, 0]),
        node("Pad", LARGE, ints(1, 2, 3, 4, 5, 6), mode="reflect"),
    ],
    ids=str,
)
def test_large_tensors(case):
    check(case, tolerance=0)
    check_threads(case)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (node("Reshape", X, ints(5, -1)), "cannot reshape"),
        (node("Reshape", X, ints(-1, -1)), "cannot reshape"),
        (node("Reshape", X, ints(2**62, 2**62, 24)), "too large"),
        (node("Reshape", X, ints(*[1] * 20)), "at most 12"),
        (node("Flatten", X, axis=4), "out of range"),
        (node("Squeeze", X, ints(0)), "is not 1"),
        (node("Unsqueeze", X, ints(1, 1)), "repeated"),
        (node("Unsqueeze", X, ints(*range(10))), "at most 12"),
        (node("Transpose", X, perm=[0, 1]), "does not fit"),
        (node("Transpose", X, perm=[0, 1, 1]), "repeated"),
        (node("Concat", X, X[0], axis=0), "cannot join"),
        (node("Concat", X, X[:, :1], axis=0), "cannot join"),
        (node("Concat", X, ints(1), axis=0), "cannot be i64"),
        (node("Split", X, ints(3, -1), outputs=2), "add up to 2"),
        (node("Split", X, ints(2), outputs=2), "one length for each"),
        (node("Split", X, axis=1, outputs=2, opset=13), "evenly"),
        (node("Slice", X, ints(0), ints(1), ints(0), ints(0)), "step is 0"),
        (node("Slice", X, ints(0, 0), ints(1)), "differ in length"),
        (node("Slice", X, ints(0, 0), ints(1, 1), ints(0, -3)), "repeated"),
        (node("Expand", X, ints(5)), "do not broadcast"),
        (node("Expand", floats(1), ints(-1, -1)), "negative"),
        (node("Tile", X, ints(1, 1, -1)), "negative"),
        (node("Tile", X, ints(2)), "for each axis"),
        (node("ConstantOfShape", ints(2**40, 2**40)), "too large"),
        (node("Pad", X, ints(1, 1)), "two pads"),
        (node("Pad", floats(1), ints(HIGHEST, HIGHEST)), "too large"),
        (node("Pad", floats(1), ints(-1, -1)), "negative"),
        (node("Pad", floats(), ints(1, 1), mode="edge"), "no elements"),
        (node("CenterCropPad", X, ints(1)), "one size for each"),
        (node("DepthToSpace", IMAGE, blocksize=2), "does not divide"),
        (node("SpaceToDepth", IMAGE, blocksize=0), "out of range"),
        (node("Trilu", floats(1)), "two axes"),
        (node("ReverseSequence", X, ints(1, 2, 3)), "out of range"),
    ],
    ids=str,
)
def test_errors(case, message):
    check_error(case, message)

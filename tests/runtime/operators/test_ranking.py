"""TopK, Unique and Hardmax."""

import numpy as np
import pytest

from operators.harness import (
    FLOATS,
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


def with_ties(rng, shape, dtype):
    return random(rng, shape, np.int8, 0 if np.dtype(dtype).kind == "u" else -2, 3).astype(dtype)


@pytest.mark.parametrize("dtype", NUMBERS)
@pytest.mark.parametrize("largest", [0, 1])
def test_top_k(dtype, largest):
    rng = np.random.default_rng([NUMBERS.index(dtype), largest])
    for _ in range(3):
        x = with_ties(rng, random_shape(rng, 1, 3, most=9), dtype)
        axis = int(rng.integers(-x.ndim, x.ndim))
        k = rng.integers(x.shape[axis] + 1)
        order = np.argsort(x.astype(np.float64) * (-1 if largest else 1), axis, kind="stable")
        indices = order.take(range(k), axis)
        check(
            node("TopK", x, ints(k), axis=axis, largest=largest, outputs=2),
            [np.take_along_axis(x, indices, axis), indices],
        )


def test_top_k_edges():
    x = floats(-0.0, np.nan, -np.inf, 0, np.inf, -1)
    check(node("TopK", x, opset=1, k=6, outputs=2), [x[[1, 4, 0, 3, 5, 2]], ints(1, 4, 0, 3, 5, 2)])
    wide = ints(2**62, 2**62 + 1, -(2**63), 2**63 - 1)
    check(node("TopK", wide, ints(2), outputs=2), [wide[[3, 1]], ints(3, 1)])
    many = node("TopK", random(np.random.default_rng(1), (40, 3000)), ints(50), outputs=2)
    check(many, onnxruntime, threads=3)
    check_threads(many)


@pytest.mark.parametrize("dtype", [*NUMBERS, bool])
@pytest.mark.parametrize("in_order", [0, 1])
def test_unique(dtype, in_order):
    rng = np.random.default_rng(2)
    for shape, axis in [((4, 5), None), ((), None), ((20, 2), 0), ((2, 30, 1), -2), ((2, 12), 1)]:
        x = with_ties(rng, shape, dtype)
        _, first, inverse, counts = np.unique(x.astype(np.float64), True, True, True, axis)
        order = np.arange(len(first)) if in_order else np.argsort(first)
        outputs = [
            x.take(first[order], axis),
            first[order],
            np.argsort(order)[inverse.ravel()],
            counts[order],
        ]
        check(node("Unique", x, axis=axis, sorted=in_order, outputs=4), outputs)


def test_unique_edges():
    check(node("Unique", random(np.random.default_rng(3), 30, object), outputs=4), onnxruntime)
    check(
        node("Unique", floats(np.nan, 0, -0.0, np.nan), outputs=["y", "", "", "n"]),
        [floats(0, np.nan), ints(2, 2)],
    )
    check(node("Unique", floats(), outputs=4), [floats(), ints(), ints(), ints()])


@pytest.mark.parametrize("opset", [1, 11, 13])
def test_hardmax(opset):
    rng = np.random.default_rng(opset)
    for dtype in FLOATS * 2:
        x = with_ties(rng, random_shape(rng, 2), np.float32)
        axis = int(rng.integers(x.ndim))
        (y,) = onnxruntime(node("Hardmax", x, axis=axis, opset=max(opset, 11)))
        check(node("Hardmax", x.astype(dtype), axis=axis, opset=opset), [y.astype(dtype)])


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (node("TopK", floats(1, 2), ints(3), outputs=2), "out of range"),
        (node("TopK", floats(1, 2), ints(-1), outputs=2), "out of range"),
        (node("TopK", floats(1, 2), outputs=2), "k is missing"),
        (node("TopK", floats(1, 2), ints(1, 1), outputs=2), "one element"),
        (node("Unique", floats(1), axis=1), "out of range"),
        (node("Hardmax", np.float32(1)), "out of range"),
    ],
    ids=str,
)
def test_errors(case, message):
    check_error(case, message)

"""The Reduce operators, ArgMax and ArgMin, and running sums and products."""

import itertools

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
    random,
    random_shape,
    reference,
)

TYPES = [*FLOATS, np.int32, np.int64, np.uint32, np.uint64]

DEFINITIONS = {
    "ReduceSum": np.sum,
    "ReduceMean": np.mean,
    "ReduceProd": np.prod,
    "ReduceMax": lambda x, **how: np.max(x, initial=-np.inf, **how),
    "ReduceMin": lambda x, **how: np.min(x, initial=np.inf, **how),
    "ReduceSumSquare": lambda x, **how: np.sum(x * x, **how),
    "ReduceL1": lambda x, **how: np.sum(abs(x), **how),
    "ReduceL2": lambda x, **how: np.sqrt(np.sum(x * x, **how)),
    "ReduceLogSum": lambda x, **how: np.log(np.sum(x, **how)),
    "ReduceLogSumExp": np.logaddexp.reduce,
}


def expected(op, x, axes, keepdims=1):
    with np.errstate(all="ignore"):
        return [DEFINITIONS[op](x.astype(np.float64), axis=axes, keepdims=bool(keepdims)).astype(x.dtype)]


@pytest.mark.parametrize("op", DEFINITIONS)
def test_random_axes(op):
    rng = np.random.default_rng(1)
    for dtype in TYPES * 3:
        shape = random_shape(rng, 1, 2 if op == "ReduceProd" else 5, most=3)
        x = random(rng, shape, dtype, low=1 if "Log" in op else None)
        chosen = rng.permutation(x.ndim)[: rng.integers(1, x.ndim + 1)]
        axes = tuple(int(axis - x.ndim * rng.integers(2)) for axis in chosen)
        keep = int(rng.integers(2))
        check(node(op, x, ints(*axes), keepdims=keep), expected(op, x, axes, keep))
        check(node(op, x, opset=11, axes=axes, keepdims=keep), expected(op, x, axes, keep))


@pytest.mark.filterwarnings("ignore:Mean of empty slice")
@pytest.mark.parametrize("op", DEFINITIONS)
def test_edges(op):
    x = random(np.random.default_rng(2), (2, 3))
    check(node(op, x), expected(op, x, None))
    check(node(op, x, ints()), expected(op, x, None))
    check(node(op, x, ints(), noop_with_empty_axes=1), expected(op, x, ()))
    check(node(op, np.float32(2)), expected(op, np.float32(2), None))
    empty = np.zeros((2, 0, 3), np.float32)
    for axes in [(0,), (1,), (0, 1)]:
        check(node(op, empty, ints(*axes)), expected(op, empty, axes))
    pairs = floats(*itertools.product([1, 1000, -1000, np.inf, -np.inf, np.nan], repeat=2))
    check(node(op, pairs, ints(1)), expected(op, pairs, 1))
    check_error(node(op, x, ints(2)), "out of range")
    check(node(op, x, ints(1, -1)), reference(node(op, x, ints(1))))


@pytest.mark.parametrize("op", ["ReduceMax", "ReduceMin"])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, bool])
def test_extremes_of_narrow_types(op, dtype):
    check(node(op, random(np.random.default_rng(3), (3, 7), dtype), ints(0)))


def test_int64_stays_exact():
    x = ints(2**60 + 1, 2**60 + 5)
    for op, result in {"ReduceSum": 2**61 + 6, "ReduceMean": 2**60 + 3, "ReduceMax": 2**60 + 5}.items():
        check(node(op, x), [ints(result)])
    check(node("ArgMax", x), [ints(1)])


def test_long_sums_stay_accurate():
    x = np.full(5_000_003, 0.1, np.float32)
    check(node("ReduceMean", x), [floats(0.1)], tolerance=1e-6)


@pytest.mark.parametrize("axes", [(2,), (1,), (0, 2)])
def test_several_threads(axes):
    x = random(np.random.default_rng(4), (31, 47, 53))
    case = node("ReduceMean", x, ints(*axes))
    check(case, expected("ReduceMean", x, axes), threads=3)
    check_threads(case)


@pytest.mark.parametrize("op", ["ArgMax", "ArgMin"])
@pytest.mark.parametrize("last", [0, 1])
def test_positions(op, last):
    rng = np.random.default_rng(5)
    for dtype in NUMBERS:
        x = random(rng, random_shape(rng, 1), np.int8, 0, 3).astype(dtype)
        axis = int(rng.integers(-x.ndim, x.ndim))
        check(node(op, x, axis=axis, keepdims=int(rng.integers(2)), select_last_index=last))
    check(node(op, floats(np.inf, np.nan, 1, np.nan, -np.inf), select_last_index=last))
    check(node(op, floats(-np.inf, -np.inf), select_last_index=last))
    check_error(node(op, floats(), select_last_index=last), "is empty")


@pytest.mark.parametrize(("op", "function"), [("CumSum", np.add), ("CumProd", np.multiply)])
@pytest.mark.parametrize(("exclusive", "reverse"), list(itertools.product([0, 1], repeat=2)))
def test_running_totals(op, function, exclusive, reverse):
    rng = np.random.default_rng(6)
    for dtype in TYPES:
        x = random(rng, random_shape(rng, 1), dtype)
        axis = np.int32(rng.integers(-x.ndim, x.ndim))
        terms = (np.flip(x, axis) if reverse else x).astype(np.float64)
        if exclusive:
            terms = np.delete(np.insert(terms, 0, function.identity, axis), -1, axis)
        totals = function.accumulate(terms, axis).astype(dtype)
        check(
            node(op, x, axis, exclusive=exclusive, reverse=reverse),
            [np.flip(totals, axis) if reverse else totals],
        )
    check(node(op, floats(), np.int64(0), exclusive=exclusive, reverse=reverse), [floats()])
    check_error(node(op, floats(1), np.int64(1)), "out of range")

"""Arithmetic, math functions, comparisons and logic."""

import ml_dtypes
import numpy as np
import pytest

from operators.harness import (
    FLOATS,
    INTEGERS,
    NUMBERS,
    SIGNED,
    UNSIGNED,
    broadcastable,
    check,
    check_error,
    check_threads,
    floats,
    ints,
    node,
    random,
    random_shape,
)

SPECIAL = [0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 1e-30, 100, -100, 1e30, np.inf, -np.inf, np.nan]

UNARY = {
    **dict.fromkeys(["Abs", "Sign"], NUMBERS),
    "Neg": FLOATS + SIGNED,
    **dict.fromkeys(["Sqrt", "Reciprocal", "Log", "Ceil", "Floor", "Round", "IsNaN", "IsInf"], FLOATS),
    **dict.fromkeys(["Sin", "Cos", "Tan", "Asin", "Acos", "Atan"], FLOATS),
    **dict.fromkeys(["Sinh", "Cosh", "Asinh", "Acosh", "Atanh"], FLOATS),
    "Not": [bool],
    "BitwiseNot": INTEGERS,
}

BINARY = {
    **dict.fromkeys(["Add", "Sub", "Mul", "Min", "Max"], NUMBERS),
    **dict.fromkeys(["Less", "LessOrEqual", "Greater", "GreaterOrEqual"], NUMBERS),
    **dict.fromkeys(["Div", "Sum"], FLOATS),
    "Equal": [*NUMBERS, bool, object],
    **dict.fromkeys(["And", "Or", "Xor"], (bool,)),
    **dict.fromkeys(["BitwiseAnd", "BitwiseOr", "BitwiseXor"], INTEGERS),
}


def extremes(dtype):
    """Every pair of a type's awkward values, as a column and a row."""
    if dtype in INTEGERS:
        info = np.iinfo(dtype)
        values = np.array([info.min, info.min + 1, max(info.min, -1), 0, 1, 2, info.max - 1, info.max], dtype)
    elif dtype in (np.float32, np.float64):
        values = np.array(SPECIAL, dtype)
    else:
        values = random(np.random.default_rng(0), 9, dtype)
    return values[:, None], values


@pytest.mark.parametrize("op", UNARY)
def test_unary(op):
    rng = np.random.default_rng(1)
    for dtype in UNARY[op]:
        check(node(op, random(rng, random_shape(rng, 1), dtype)))
        check(node(op, extremes(dtype)[1]))
    check(node(op, np.zeros((2, 0), UNARY[op][0])))


@pytest.mark.parametrize("op", BINARY)
def test_binary(op):
    rng = np.random.default_rng(2)
    for dtype in BINARY[op]:
        shape = (*random_shape(rng, 0, 3), rng.integers(1, 40))
        check(node(op, *(random(rng, broadcastable(rng, shape), dtype) for _ in range(2))))
        check(node(op, *extremes(dtype)))
    dtype = BINARY[op][0]
    check(node(op, np.zeros((0, 1), dtype), np.zeros(3, dtype)))
    check_error(node(op, np.zeros(2, dtype), np.zeros(3, dtype)), "do not broadcast")


@pytest.mark.parametrize("op", ["Min", "Max", "Sum", "Mean"])
@pytest.mark.parametrize("count", [1, 3])
def test_any_number_of_inputs(op, count):
    rng = np.random.default_rng(count)
    inputs = [random(rng, shape) for shape in [(4,), (3, 1), (2, 1, 4)][:count]]
    check(node(op, *inputs), [getattr(np, op.lower())(np.broadcast_arrays(*inputs), axis=0)])


@pytest.mark.parametrize(
    ("op", "function"),
    [("Add", np.add), ("Div", np.divide), ("Pow", np.power), ("Less", np.less), ("Equal", np.equal)],
)
def test_broadcast_axis_of_old_opsets(op, function):
    rng = np.random.default_rng(3)
    a, b = random(rng, (2, 3, 3), low=1), random(rng, 3, low=1)
    a[0, 1, 2] = b[1]
    check(node(op, a, b, opset=6, broadcast=1, axis=1), [function(a, b[:, None])])
    check(node(op, a, b, opset=1, broadcast=1), [function(a, b)])


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_division_never_traps(dtype):
    def exact(function):
        rows = [[function(int(x), int(y)) % 2**64 for y in b] for x in a[:, 0]]
        return [np.array(rows, np.uint64).astype(dtype)]

    def quotient(x, y):
        return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)

    a, b = extremes(dtype)
    for op, fmod in [("Div", None), ("Mod", 0), ("Mod", 1)]:
        check_error(node(op, a, b, fmod=fmod), "division by zero")
        check_error(node(op, a, b, fmod=fmod, constants=(0, 1)), "division by zero")
    b = b[b != 0]
    check(node("Div", a, b), exact(quotient))
    check(node("Mod", a, b), exact(lambda x, y: x % y))
    check(node("Mod", a, b, fmod=1), exact(lambda x, y: x - y * quotient(x, y)))


@pytest.mark.parametrize("dtype", FLOATS)
def test_real_remainder(dtype):
    check(node("Mod", *extremes(dtype), fmod=1))
    check_error(node("Mod", *extremes(dtype)), "'fmod' must be 1")


@pytest.mark.parametrize("base", [*FLOATS, np.int32, np.int64])
def test_pow_of_every_pair_of_types(base):
    rng = np.random.default_rng(4)
    for exponent in NUMBERS:
        a, b = random(rng, (3, 1), base, 1, 5), random(rng, 4, exponent, 0, 4)
        expected = (a.astype(np.float64) ** b.astype(np.float64)).astype(base)
        check(node("Pow", a, b), [expected])


def test_pow_edges():
    check(node("Pow", *extremes(np.float32)))
    for exponent in (np.float32(2), np.float32(3), np.int64(2), np.int32(-3)):
        check(node("Pow", floats(*SPECIAL), exponent, constants=[1]))
    # Neither exponent nor result survives a trip through a float.
    check(node("Pow", floats(-1), ints(2**24 + 1), constants=[1]), [floats(-1)])
    check(node("Pow", ints(3, -1), np.array([39, 255], np.uint8)), [ints(3**39, -1)])
    check(node("Pow", ints(1, -1, -1, 2, 0), ints(-5, -5, -4, -1, -1)), [ints(1, -1, 1, 0, 0)])


@pytest.mark.parametrize("dtype", UNSIGNED)
@pytest.mark.parametrize("direction", ["LEFT", "RIGHT"])
def test_bit_shift(dtype, direction):
    distances = np.array([0, 1, 7, 8, 15, 16, 31, 32, 63, 64, 255], dtype)
    check(node("BitShift", extremes(dtype)[0], distances, direction=direction))


@pytest.mark.parametrize("name", ["e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz"])
def test_classifying_every_float8(name):
    x = np.arange(256, dtype=np.uint8).view(getattr(ml_dtypes, f"float8_{name}"))
    wide = x.astype(np.float32)
    check(node("IsNaN", x), [np.isnan(wide)])
    check(node("IsInf", x), [np.isinf(wide)])
    check(node("IsInf", x, detect_negative=0), [np.isposinf(wide)])
    check(node("IsInf", x, detect_positive=0), [np.isneginf(wide)])


def test_large_broadcast_on_several_threads():
    rng = np.random.default_rng(5)
    case = node("Sub", random(rng, (7, 1, 1001)), random(rng, (13, 1)))
    check(case, threads=3)
    check_threads(case)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (node("Add", floats(1), ints(1)), "cannot be i64"),
        (node("Sqrt", ints(1)), "Sqrt<i64>"),
        (node("And", floats(1), floats(1)), "cannot be f32"),
        (node("Pow", floats(1), np.array([True])), "exponent cannot be bool"),
        (node("Pow", np.uint8(1), floats(1)), "base cannot be u8"),
        (node("BitShift", np.uint8(1), np.uint8(1)), "LEFT or RIGHT"),
    ],
    ids=str,
)
def test_errors(case, message):
    check_error(case, message)

"""Conversions between element types, against numpy and ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from operators.harness import (
    FLOATS,
    INTEGERS,
    check,
    check_error,
    check_threads,
    floats,
    graph,
    ints,
    node,
    random,
    run,
)

FLOAT8 = [
    ml_dtypes.float8_e4m3fn,
    ml_dtypes.float8_e4m3fnuz,
    ml_dtypes.float8_e5m2,
    ml_dtypes.float8_e5m2fnuz,
]
SHORT_FLOATS = [np.float16, ml_dtypes.bfloat16, *FLOAT8, ml_dtypes.float4_e2m1fn]
SUB_BYTE = [ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.int2, ml_dtypes.uint2]
E8M0 = ml_dtypes.float8_e8m0fnu
EVERY_TYPE = [np.bool_, *FLOATS[:2], *INTEGERS, *SHORT_FLOATS, E8M0, *SUB_BYTE]


def number(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def cast(x, dtype, **attributes):
    return run(node("Cast", x, to=number(dtype), **attributes))[0]


def strings(*values):
    return np.array(values, object)


def every_value(dtype):
    codes = np.arange(2 ** ml_dtypes.finfo(dtype).bits)
    return codes.astype(f"u{np.dtype(dtype).itemsize}").view(dtype)


def assert_identical(actual, expected):
    """Equal, also in the signs of zeros."""
    assert actual.dtype == expected.dtype
    with np.errstate(invalid="ignore"):
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(actual, expected)
    np.testing.assert_array_equal(np.signbit(actual[actual == 0]), np.signbit(expected[expected == 0]))


@pytest.mark.parametrize("source", EVERY_TYPE)
def test_every_pair(source):
    # Powers of two are what every float type holds exactly. Several blocks are needed for this many.
    x = np.resize(ints(1, 2, 4), 700).astype(source)
    x = x[x.astype(np.int64) > 0]
    nodes = [helper.make_node("Cast", ["x"], [f"y{number(to)}"], to=number(to)) for to in EVERY_TYPE]
    case = graph(nodes, {"x": x}, [item.output[0] for item in nodes], opset=25)
    check(case, [x.astype(np.int64).astype(to) for to in EVERY_TYPE], tolerance=0)


@pytest.mark.parametrize("source", INTEGERS + SUB_BYTE)
def test_integers_lose_their_high_bits(source):
    x = np.random.default_rng(0).integers(-(2**63), 2**63, 300).astype(source)
    for to in [*INTEGERS, *SUB_BYTE, np.bool_, np.float32, np.float64]:
        wide = x.astype(np.int8) if source in SUB_BYTE else x
        check(node("Cast", x, to=number(to)), [wide.astype(to)], tolerance=0)


@pytest.mark.parametrize("source", [*SHORT_FLOATS, E8M0])
@pytest.mark.parametrize("to", [np.float32, np.float64])
def test_every_code_widens_exactly(source, to):
    x = every_value(source)
    with np.errstate(invalid="ignore"):
        assert_identical(cast(x, to), x.astype(to))


@pytest.mark.parametrize("to", SHORT_FLOATS)
@pytest.mark.parametrize("source", [np.float32, np.float64])
@pytest.mark.parametrize("saturate", [0, 1])
def test_narrowing_at_and_around_every_tie(to, source, saturate):
    with np.errstate(all="ignore"):
        exact = np.unique(every_value(to).astype(np.float64))
        exact = exact[np.isfinite(exact)]
        beyond = 2 * exact[-1] - exact[-2]
        exact = np.concatenate([[-beyond], exact, [beyond]])
        ties = ((exact[1:] + exact[:-1]) / 2).astype(np.float32)
        special = floats(np.inf, -np.inf, -0.0, 1e-45, -1e-45, 3.4e38)
        x = np.concatenate([exact, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), special])
        x = x.astype(np.float32)
        if to is not ml_dtypes.float4_e2m1fn:
            x = np.append(x, floats(np.nan))
        expected = numpy_helper.saturate_cast(x, to) if saturate and to in FLOAT8 else x.astype(to)
    assert_identical(cast(x.astype(source), to, saturate=saturate), expected)


@pytest.mark.parametrize(
    ("x", "to", "expected"),
    [
        # Each is just above a tie, which a detour through f32 or f64 would round down.
        (np.float64(1 + 2**-11 + 2**-40), np.float16, 1 + 2**-10),
        (np.float64(1 + 2**-8 + 2**-40), ml_dtypes.bfloat16, 1 + 2**-7),
        (np.int64(2**60 + 2**36 + 1), np.float32, 2**60 + 2**37),
        (np.int64(2**60 + 2**52 + 1), ml_dtypes.bfloat16, 2**60 + 2**53),
        (np.int64(-(2**60) - 2**52 - 1), ml_dtypes.bfloat16, -(2**60) - 2**53),
        (np.uint64(2**63 + 2**55 + 1), ml_dtypes.bfloat16, 2**63 + 2**56),
        (np.int32(2**30 + 2**22 + 1), ml_dtypes.bfloat16, 2**30 + 2**23),
        (np.array("1.000000059604644775390625000001", object), np.float32, 1 + 2**-23),
    ],
)
def test_rounding_happens_once(x, to, expected):
    assert float(cast(x, to)) == expected


@pytest.mark.parametrize("source", [np.float32, np.float64])
@pytest.mark.parametrize("to", [np.int32, np.int64, np.uint32, np.uint64])
def test_floats_out_of_range_stop_at_the_ends(source, to):
    x = np.array([np.nan, np.inf, -np.inf, 1e30, -1e30, 2.9, -0.9], source)
    low, high = np.iinfo(to).min, np.iinfo(to).max
    assert cast(x, to).tolist() == [0, high, low, high, low, 2, 0]


@pytest.mark.parametrize("round_mode", ["up", "down", "nearest"])
def test_exponent_rounding(round_mode):
    x = np.exp2(random(np.random.default_rng(1), 500, low=-120, high=120))
    x = np.append(x, floats(1, 1.5, 3, 0, np.nan))
    assert_identical(cast(x, E8M0, round_mode=round_mode), numpy_helper.to_float8e8m0(x, True, round_mode))


def test_exponents_out_of_range():
    x = np.array([np.inf, 1e300, 1e-300, 0])
    assert cast(x, E8M0).view(np.uint8).tolist() == [254, 254, 0, 0]
    assert cast(x, E8M0, saturate=0, round_mode="nearest").view(np.uint8).tolist() == [255] * 4


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_printed_floats_read_back(dtype):
    size = np.dtype(dtype).itemsize
    x = np.frombuffer(np.random.default_rng(2).bytes(500 * size), dtype)
    info = np.finfo(dtype)
    x = np.append(x[np.isfinite(x)], np.array([0, -0.0, 100, 0.1, info.max, info.smallest_subnormal], dtype))
    text = cast(x, object)
    assert text.tolist() == [np.format_float_positional(value, trim="-") for value in x]
    assert_identical(cast(text, dtype), x)


def test_text():
    assert cast(floats(np.nan, np.inf, -np.inf), object).tolist() == ["NaN", "INF", "-INF"]
    check(
        node("Cast", strings("+INF", "-inf", "nAn", "1E8", " .5e-1 ", "7.", "1e999"), to=TensorProto.FLOAT),
        [floats(np.inf, -np.inf, np.nan, 1e8, 0.05, 7, np.inf)],
    )
    assert cast(strings("100.5", "1e3", "-7"), np.int8).tolist() == [100, -24, -7]
    assert cast(strings("0." + "0" * 2000 + "1" * 2000 + "e2001"), np.float64).tolist() == [10 / 9]
    for dtype in (np.int64, np.uint64):
        x = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max - 1, 2**53 + 1], dtype)
        assert cast(x, object).tolist() == [str(value) for value in x.tolist()]
        assert cast(cast(x, object), dtype).tolist() == x.tolist()


def test_first_opset_names_the_type():
    check(node("Cast", floats(1.5), to="INT64", opset=1), [ints(1)])


def test_cast_like_passes_its_attributes_on():
    like = np.zeros(1, ml_dtypes.float8_e5m2)
    check(node("CastLike", floats(1e9), like, saturate=0), [floats(np.inf).astype(like.dtype)])


def test_bit_cast():
    x = floats(1, -2)
    check(node("BitCast", x, to=TensorProto.UINT32), [x.view(np.uint32)])
    truth = run(node("BitCast", np.array([0, 1, 7], np.uint8), to=TensorProto.BOOL))[0]
    assert truth.view(np.uint8).tolist() == [0, 1, 1]


def test_threads():
    check_threads(node("Cast", random(np.random.default_rng(3), 100_003), to=TensorProto.INT16))


@pytest.mark.parametrize(
    ("case", "message"),
    [
        *(
            (node("Cast", strings(text), to=TensorProto.FLOAT), "is not a number")
            for text in ["", "Hello", "1.5x", "1e", ".", "--1", "info"]
        ),
        (node("Cast", floats(1), to=99), "names no element type"),
        (node("Cast", floats(1), to=TensorProto.COMPLEX64), "Cast<f32,c64>"),
        (node("Cast", floats(1), to=1, round_mode="sideways"), "round_mode"),
        (node("BitCast", floats(1), to=TensorProto.INT64), "cannot be read as i64"),
        (node("BitCast", ints(1), to=TensorProto.STRING), "cannot be read as string"),
    ],
    ids=str,
)
def test_errors(case, message):
    check_error(case, message)

"""QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto

from operators.harness import check, check_error, check_threads, floats, node, onnxruntime, random

WHOLE = [np.uint8, np.int8, np.uint16, np.int16]
PACKED = [ml_dtypes.uint4, ml_dtypes.int4, ml_dtypes.uint2, ml_dtypes.int2]
REAL = [
    ml_dtypes.float8_e4m3fn,
    ml_dtypes.float8_e4m3fnuz,
    ml_dtypes.float8_e5m2,
    ml_dtypes.float8_e5m2fnuz,
    ml_dtypes.float4_e2m1fn,
]
# The shape of the scales of a [3, 7, 19] tensor, its axis and its block size.
GRANULARITIES = [
    ((), None, None),
    ((3,), 0, None),
    ((7,), None, None),
    ((19,), -1, None),
    ((3, 2, 19), 1, 4),
    ((3, 7, 4), 2, 6),
    ((3, 7, 3), -1, 8),
    ((1, 7, 19), 0, 5),
]


def numbers(rng, shape, dtype):
    limits = ml_dtypes.iinfo(dtype)
    return np.asarray(rng.integers(limits.min, limits.max + 1, shape)).astype(dtype)


@pytest.mark.parametrize("dtype", WHOLE + PACKED + REAL)
def test_every_type_and_granularity(dtype):
    rng = np.random.default_rng(1)
    for shape, axis, block in GRANULARITIES:
        x = random(rng, (3, 7, 19))
        scales = random(rng, shape, low=0.01, high=1)
        zero = np.zeros(shape, dtype) if dtype in REAL else numbers(rng, shape, dtype)
        check(node("QuantizeLinear", x, scales, zero, axis=axis, block_size=block))
        coded = x.astype(dtype) if dtype in REAL else numbers(rng, x.shape, dtype)
        check(node("DequantizeLinear", coded, scales, zero, axis=axis, block_size=block), tolerance=0)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_bytes_at_every_length_with_ties(dtype, isa):
    rng = np.random.default_rng(2)
    for count in [*range(35), 63, 64, 65, 600]:
        x = (rng.integers(-600, 600, count) / 4).astype(np.float32)
        inputs = [np.float32(0.5), numbers(rng, (), dtype)]
        check(node("QuantizeLinear", x, *inputs), isa=isa)
        check(node("DequantizeLinear", numbers(rng, count, dtype), *inputs), tolerance=0, isa=isa)


@pytest.mark.parametrize("dtype", WHOLE)
def test_saturation(dtype, isa):
    limits = np.iinfo(dtype)
    x = np.tile(floats(np.inf, 1e20, 3e9, -np.inf, -1e20, np.nan), 7)
    expected = np.tile(np.array([limits.max] * 3 + [limits.min] * 3, dtype), 7)
    check(node("QuantizeLinear", x, np.float32(1), dtype(3)), [expected], isa=isa)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_precision(dtype):
    rng = np.random.default_rng(3)
    x, scale = random(rng, 500, dtype), np.asarray(0.013, dtype)
    check(node("QuantizeLinear", x, scale, np.int16(5)))
    precise = np.rint(x.astype(np.float32) / scale.astype(np.float32)).astype(np.int16) + 5
    check(node("QuantizeLinear", x, scale, np.int16(5), precision=TensorProto.FLOAT), [precise])
    check(node("DequantizeLinear", numbers(rng, 50, np.int8), scale), tolerance=0)
    coded = numbers(rng, 50, np.int8)
    expected = coded * scale.astype(np.float32)
    check(node("DequantizeLinear", coded, scale, output_dtype=TensorProto.FLOAT), [expected], tolerance=0)


def test_dynamic_quantization(isa):
    rng = np.random.default_rng(4)
    for count, low, high in [(1, 1, 2), (15, -3, -1), (33, -1, 5), (70, 0, 0), (40000, -2, 9)]:
        case = node("DynamicQuantizeLinear", random(rng, count, low=low, high=high), outputs=3)
        check(case, onnxruntime, tolerance=0, isa=isa)
        check_threads(case)


def test_parameters_that_do_not_fit():
    x = np.ones((2, 6), np.float32)
    check_error(node("QuantizeLinear", x, floats(1, 2, 3)), "do not fit")
    check_error(node("QuantizeLinear", x, floats(1, 2), axis=2), "axis")
    check_error(node("QuantizeLinear", x, x[:, :2], block_size=2), "do not fit")
    check_error(node("QuantizeLinear", x, x[0], np.zeros(2, np.uint8)), "zero point for each")
    check_error(
        node("QuantizeLinear", x, x[0, 0], np.int8(0), output_dtype=TensorProto.UINT8), "output_dtype"
    )

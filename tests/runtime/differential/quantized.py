"""Quantized graphs as onnxruntime's static and dynamic quantizers write them, and their near misses."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from onnx import TensorProto, helper

from .builder import Builder, DoesNotFitError, Shape, Value
from .patterns import Step, activation, conv_layout, image, tail, vector

BYTES = (np.uint8, np.int8)


def scales(g: Builder, typical: float, shape: Shape = ()) -> NDArray[np.float32]:
    values = g.uniform(shape, typical / 2, typical * 2, np.float32)
    if g.hazard == "ties":
        values = np.exp2(np.round(np.log2(values)))
    if g.odd():
        values = values * np.float32(g.one_of(-1, -1, 0, 1e-12, 1e12))
    return np.asarray(values)


def zero_point(g: Builder, dtype: DTypeLike, shape: Shape = ()) -> Value:
    middle = 128 if dtype == np.uint8 else 0
    spread = g.one_of(0, 10, 127)
    return g.constant(g.integers(shape, middle - spread, middle + spread, dtype))


def byte_array(g: Builder, shape: Shape, dtype: DTypeLike, reduced: bool = False) -> NDArray[Any]:
    """Without VNNI, onnxruntime's integer products saturate unless signed weights have a reduced range."""
    limits = np.iinfo(dtype)
    if reduced and dtype == np.int8:
        return g.integers(shape, -64, 63, dtype)
    return g.integers(shape, limits.max - 3 if g.hazard == "large" else limits.min, limits.max, dtype)


def quantize(g: Builder, x: Value, typical: float) -> tuple[Value, Value, Value | None]:
    shape = (1,) if g.odd() else ()
    scale = g.constant(scales(g, typical, shape), x.dtype)
    dtype = g.one_of(np.int16, np.uint16) if g.opset >= 21 and g.odd() else g.one_of(*BYTES)
    zero = zero_point(g, dtype, shape) if g.chance(0.85) else None
    return g.op("QuantizeLinear", x, scale, zero), scale, zero


def activations(g: Builder, x: Value) -> tuple[Value, NDArray[np.float32]]:
    """Dequantized values of the shape of `x`, and their scale."""
    scale = scales(g, 0.03)
    stored, dtype = g.constant(scale, g.float), g.one_of(*BYTES)
    zero = zero_point(g, dtype) if dtype == np.int8 or g.chance(0.8) else None
    if g.chance(0.6):
        whole = g.op("QuantizeLinear", x, stored, zero)
    else:
        whole = g.leaf(byte_array(g, x.shape, dtype), fed=0.9)
    return g.op("DequantizeLinear", whole, stored, zero), scale


def weights(g: Builder, shape: Shape, axis: int, depth: int) -> tuple[Value, NDArray[np.float32]]:
    """Dequantized weights and their scales: one, or one for each slice along `axis`."""
    dtype = g.one_of(np.int8, np.int8, np.uint8)
    if g.odd():
        axis = g.axis(len(shape))
    along = (shape[axis],) if g.opset >= 13 and g.chance(0.5) else ()
    scale = scales(g, 0.015 / math.sqrt(max(depth, 1)), along)
    zero = zero_point(g, dtype, along) if g.chance(0.8) else None
    stored = g.constant(byte_array(g, shape, dtype))
    return g.op(
        "DequantizeLinear", stored, g.constant(scale, g.float), zero, axis=axis if along else None
    ), scale


def bias(g: Builder, count: int, unit: NDArray[np.float32]) -> Value | None:
    if g.chance(0.25):
        return None
    if g.odd() or unit.shape not in ((), (count,)):
        return g.weights((count,))
    most = 2**31 - 1 if g.hazard in ("large", "outlier") else 5000
    values = g.integers((count,), most - 1000 if g.chance(0.3) else -most, most, np.int32)
    zero = g.constant(np.zeros(unit.shape, np.int32)) if g.chance(0.5) else None
    scale = g.constant(unit * np.float32(g.one_of(1.01, 2) if g.odd() else 1), g.float)
    return g.op("DequantizeLinear", g.constant(values), scale, zero, axis=0 if unit.shape else None)


def requantized(g: Builder, y: Value) -> Value:
    if g.chance(0.15):
        y = activation(g, y)
    if g.chance(0.15):
        return y
    whole, scale, zero = quantize(
        g, y, g.one_of(0.04, 0.04, 2e3 if g.hazard in ("large", "outlier") else 0.1)
    )
    return g.op("DequantizeLinear", whole, scale, zero) if g.chance(0.7) else whole


def static_conv(g: Builder) -> Value:
    x, x_scale = activations(g, image(g))
    shape, settings = conv_layout(g, x)
    w, w_scale = weights(g, shape, 0, math.prod(shape[1:]))
    return requantized(g, g.op("Conv", x, w, bias(g, shape[0], np.asarray(x_scale * w_scale)), **settings))


def static_dense(g: Builder) -> Value:
    x, x_scale = activations(g, g.pick(1))
    depth, columns = x.shape[-1], g.one_of(g.length(), g.between(1, 40))
    if x.rank == 2 and g.chance(0.6):
        flipped = g.chance(0.7)
        w, w_scale = weights(g, (columns, depth) if flipped else (depth, columns), 0 if flipped else 1, depth)
        offsets = bias(g, columns, np.asarray(x_scale * w_scale))
        return requantized(
            g, g.op("Gemm", x, w, offsets, transB=int(flipped), alpha=0.5 if g.odd() else None)
        )
    if g.chance(0.25):
        w = activations(g, g.tensor((*g.broadcastable(x.shape[:-2]), depth, columns)))[0]
    elif g.chance(0.2):
        w = g.op("Transpose", weights(g, (columns, depth), 0, depth)[0])
    else:
        w = weights(g, (depth, columns), 1, depth)[0]
    return requantized(g, g.op("MatMul", x, w))


def quantized_steps(g: Builder) -> Value:
    """What lies between the convolutions of a quantized network."""
    first = x = static_conv(g)
    if x.dtype != g.float:
        raise DoesNotFitError
    for _ in range(g.between(1, 3)):
        x = g.one_of(_function, _combination, _combination, _pool, _movement)(g, x, first)
        if g.chance(0.85):
            x = g.op("DequantizeLinear", *quantize(g, x, 0.05))
    return x


def _function(g: Builder, x: Value, _: Value) -> Value:
    y = activation(g, x)
    if g.chance(0.3):
        y = g.op("DequantizeLinear", *quantize(g, y, 0.02))
    return g.either_way("Mul", x, y) if g.chance(0.4) else y


def _combination(g: Builder, x: Value, first: Value) -> Value:
    if x.shape == first.shape and g.chance(0.4):
        other = first
    else:
        other = g.tensor(x.shape if g.chance(0.4) else g.broadcastable(x.shape))
        if g.chance(0.7):
            other = activations(g, other)[0]
    y = g.either_way(g.one_of("Add", "Mul"), x, other)
    return g.op("Relu", y) if g.chance(0.3) else y


def _pool(g: Builder, x: Value, _: Value) -> Value:
    if x.rank < 3 or 0 in x.shape:
        raise DoesNotFitError
    if g.chance(0.3):
        return g.op(g.one_of("GlobalAveragePool", "GlobalMaxPool"), x)
    kernel = [g.between(1, min(size, 3)) for size in x.shape[2:]]
    window = {
        "kernel_shape": kernel,
        "strides": [g.between(1, 2) for _ in kernel],
        "pads": [g.between(0, size - 1) for size in kernel * 2],
    }
    if g.chance(0.5):
        return g.op("MaxPool", x, **window)
    return g.op("AveragePool", x, count_include_pad=g.between(0, 1), **window)


def _movement(g: Builder, x: Value, first: Value) -> Value:
    if g.chance(0.6):
        return g.op("Concat", x, first if x.shape == first.shape else x, axis=g.axis(x.rank))
    if g.opset >= 11 and g.chance(0.4):
        return g.op("Pad", x, g.constant(g.integers((2 * x.rank,), 0, 1)))
    return g.op(g.one_of("Transpose", "Flatten"), x)


def long_sum(g: Builder) -> Value:
    """More products of large bytes than 32 bits can sum."""
    depth = g.between(34_000, 39_000)
    x, w = (
        g.leaf(g.integers(shape, 253, 255, np.uint8), fed)
        for shape, fed in (((1, depth), 0.9), ((depth, 1), 0.2))
    )
    scale = g.constant(2.0**-8, np.float32)
    y = g.op("MatMul", g.op("DequantizeLinear", x, scale), g.op("DequantizeLinear", w, scale))
    return g.op("QuantizeLinear", y, g.constant(200, np.float32))


def dynamic_dense(g: Builder) -> Value:
    x = g.pick(1, dtypes=[np.float32])
    whole, x_scale, x_zero = g.op_with_outputs("DynamicQuantizeLinear", 3, x)
    columns, dtype = g.one_of(g.length(), g.between(1, 40)), g.one_of(*BYTES)
    along = (columns,) if g.chance(0.5) else ()
    w = g.constant(byte_array(g, (x.shape[-1], columns), dtype, reduced=True))
    sums = g.op("MatMulInteger", whole, w, None if g.odd() else x_zero, g.maybe(zero_point(g, dtype, along)))
    factor = g.constant(scales(g, 0.005, g.broadcastable(sums.shape) if g.odd() else along))
    if g.chance(0.85):
        factor = g.either_way("Mul", x_scale, factor)
    y = g.either_way("Mul", g.op("Cast", sums, to=TensorProto.FLOAT), factor)
    if g.chance(0.7):
        y = g.either_way("Add", y, vector(g, y, -1))
    return tail(g, y, -1) if g.float == np.float32 and g.chance(0.3) else y


def dynamic_conv(g: Builder) -> Value:
    x = image(g)
    if x.dtype != np.float32:
        raise DoesNotFitError
    shape, settings = conv_layout(g, x)
    whole, x_scale, x_zero = g.op_with_outputs("DynamicQuantizeLinear", 3, x)
    w = g.constant(byte_array(g, shape, np.uint8))
    sums = g.op("ConvInteger", whole, w, x_zero, zero_point(g, np.uint8), **settings)
    factor = g.either_way("Mul", x_scale, g.constant(scales(g, 0.005, (1,) if g.odd() else ())))
    y = g.either_way("Mul", g.op("Cast", sums, to=TensorProto.FLOAT), factor)
    return g.either_way("Add", y, vector(g, y, 1)) if g.chance(0.7) else y


def embedding(g: Builder) -> Value:
    shape = tuple(max(size, 1) for size in g.shape(1, 3))
    table, _ = weights(g, shape, 0, 1)
    axis = g.axis(len(shape))
    rows = g.leaf(g.integers(g.shape(0, 2), -shape[axis], shape[axis] - 1), fed=0.8)
    return g.op("Gather", table, rows, axis=axis)


def integer_product(g: Builder) -> Value:
    x_type, w_type = g.one_of((np.uint8, np.uint8), (np.uint8, np.int8), (np.int8, np.int8))
    convolves = g.chance(0.5)
    like = image(g) if convolves else g.pick(2)
    shape, settings = conv_layout(g, like) if convolves else ((like.shape[-1], g.between(1, 20)), {})
    x = g.leaf(byte_array(g, like.shape, x_type), fed=0.9)
    w = g.leaf(byte_array(g, shape, w_type, reduced=True), fed=0.2)
    x_zero, w_zero = zero_point(g, x_type), zero_point(g, w_type)
    if g.chance(0.4):
        return g.op(
            "ConvInteger" if convolves else "MatMulInteger", x, w, x_zero, g.maybe(w_zero), **settings
        )
    w_scale = g.constant(scales(g, 0.004, shape[:1] if convolves and g.chance(0.5) else ()))
    operands = [x, g.constant(scales(g, 0.03)), x_zero, w, w_scale, w_zero]
    operands += [g.constant(scales(g, 0.05)), zero_point(g, x_type)]
    if convolves and g.chance(0.6):
        operands.append(g.constant(g.integers(shape[:1], -5000, 5000, np.int32)))
    return g.op("QLinearConv" if convolves else "QLinearMatMul", *operands, **settings)


def quantize_along_axis(g: Builder) -> Value:
    x = g.pick(1)
    axis = g.axis(x.rank)
    block = g.between(2, 4) if g.opset >= 21 and g.chance(0.5) else None
    shape = list(x.shape) if block else [x.shape[axis]] if g.opset >= 13 else []
    if block:
        shape[axis] = -(-shape[axis] // block)
        if math.prod(shape) <= 1:
            raise DoesNotFitError
    scale = g.constant(scales(g, 0.05, tuple(shape)), g.float)
    dtype = g.one_of(*BYTES, *((np.int16, np.uint16) if g.opset >= 21 else ()))
    zero = g.maybe(g.constant(g.integers(tuple(shape), 0, 20, dtype)))
    kind = None if zero else g.maybe(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
    whole = g.op("QuantizeLinear", x, scale, zero, axis=axis, block_size=block, output_dtype=kind)
    return g.op("DequantizeLinear", whole, scale, zero, axis=axis, block_size=block)


QUANTIZED: dict[Step, float] = {
    long_sum: 0.1,
    static_conv: 5,
    static_dense: 5,
    quantized_steps: 5,
    dynamic_dense: 4,
    dynamic_conv: 2,
    embedding: 1,
    integer_product: 2,
    quantize_along_axis: 1,
}

"""Weights that stay small, and the operators of onnxruntime's domain that language models are made of."""

import math
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike
from onnx import TensorProto

from . import microsoft
from .builder import Builder, DoesNotFitError, Shape, Value
from .patterns import Step, tail

NIBBLES = (ml_dtypes.int4, ml_dtypes.uint4)


def vendor(g: Builder, op: str, inputs: list[Value | None], shapes: list[Shape], **settings: Any) -> Value:
    """A node of com.microsoft whose results have the graph's float type."""
    if g.float == np.float64:
        raise DoesNotFitError
    return microsoft.vendor(g, op, inputs, [(g.float, shape) for shape in shapes], **settings)


def codes(g: Builder, shape: Shape, dtype: DTypeLike = np.uint8) -> Value:
    limits = ml_dtypes.iinfo(dtype)
    values = g.integers(shape, limits.min, limits.max, dtype)
    # onnxruntime's binding cannot feed 4-bit types, and an old opset has no Constant of them.
    value = g.leaf(values, fed=g.oddness if limits.bits == 8 else 0)
    if limits.bits == 4 and value in g.visible:
        g.visible.remove(value)
    return value


def left_operand(g: Builder) -> tuple[Value, int, int]:
    """With its depth, and a number of columns."""
    depth = g.one_of(g.between(1, 70), 16, 32, 64, 96, 288)
    x = g.pick(1) if g.chance(0.3) else g.tensor((*g.shape(0, 1), g.one_of(1, 1, 2, 5, 9), depth))
    if x.shape[-1] == 0:
        raise DoesNotFitError
    return x, x.shape[-1], g.one_of(1, 16, g.between(1, 70))


def finish(g: Builder, y: Value) -> Value:
    if g.chance(0.3):
        y = g.either_way("Add", y, g.weights(y.shape[-1:]))
    return tail(g, y, -1) if g.chance(0.4) else y


def matmul_nbits(g: Builder) -> Value:
    x, depth, columns = left_operand(g)
    # onnxruntime has no 2 bits for f16.
    bits = g.one_of(4, 4, 4, 8, *([2] if g.float == np.float32 else []))
    block = g.one_of(16, 32, 32, 32, 64, 128, 256)
    blocks = -(-depth // block)
    weights = codes(g, (columns, blocks, block * bits // 8))
    layout = (columns, blocks) if g.chance(0.5) else (columns * blocks,)
    scales = g.constant(g.uniform(layout, -1, 1) / g.float.type(2**bits))
    zeros = groups = None
    if g.chance(0.4):
        zeros = codes(g, (columns, -(-blocks * bits // 8)))
    elif bits == 4 and g.chance(0.3):
        zeros = g.constant(g.uniform(layout, 0, 15))
    if bits == 4 and g.chance(0.2):
        ordered = np.arange(depth) // block
        choices = ordered, g.numbers.permutation(ordered), g.integers((depth,), 0, blocks - 1)
        groups = g.constant(g.one_of(*choices), np.int32)
    # With level 4, onnxruntime turns what is not finite into arbitrary bytes, and reads stray memory unless
    # the scales and zero points are constants.
    given = {port.name for port in g.inputs}
    is_constant = not any(value and value.name in given for value in (weights, scales, zeros))
    level = g.one_of(None, 0, 1, 2, 3, *([4] * 5 if is_constant and g.hazard != "non-finite" else []))
    y = vendor(
        g,
        "MatMulNBits",
        [x, weights, scales, zeros, groups, g.maybe(microsoft.mild(g, (columns,)))],
        [(*x.shape[:-1], columns)],
        K=depth,
        N=columns,
        bits=None if bits == 4 and g.chance(0.3) else bits,
        block_size=block,
        accuracy_level=level,
    )
    return finish(g, y)


def matmul_bnb4(g: Builder) -> Value:
    x, depth, columns = left_operand(g)
    block = g.one_of(16, 32, 64, 128, 256)
    weights = codes(g, (-(-depth * columns // 2),))
    scales = g.constant(g.uniform((-(-depth * columns // block),), 0.1, 1))
    transposed = g.one_of(None, None, 1, 1, 1, 0)
    sizes = {"K": columns, "N": depth} if transposed == 0 else {"K": depth, "N": columns}
    settings = {"block_size": block, "quant_type": g.between(0, 1), "transB": transposed, **sizes}
    shape = (*x.shape[:-1], columns)
    y = vendor(g, "MatMulBnb4", [x, weights, scales], [shape], training_mode=g.maybe(0, 1), **settings)
    return finish(g, y)


def gather_block_quantized(g: Builder) -> Value:
    dtype = g.one_of(np.uint8, *(NIBBLES if g.opset >= 21 else ()))
    shape = [g.between(1, 5) for _ in range(g.between(2, 3))]
    packs = dtype == np.uint8
    bits = g.one_of(4, 8) if packs else 4
    per_byte = 8 // bits if packs else 1
    axis, blocked = (0, len(shape) - 1) if packs else (g.axis(len(shape)), g.axis(len(shape)))
    shape[blocked] = g.one_of(16, 64, g.between(1, 70))
    table = codes(g, tuple(shape), dtype)
    block = g.one_of(16, 32, 128)
    shape[blocked] *= per_byte
    indices = g.integers(g.shape(0, 2), -shape[axis], shape[axis] - 1, g.one_of(np.int32, np.int64))
    result = (*shape[:axis], *indices.shape, *shape[axis:][1:])
    shape[blocked] = -(-shape[blocked] // block)
    scales = g.constant(g.uniform(tuple(shape), -1, 1))
    shape[blocked] = -(-shape[blocked] // per_byte)
    inputs = [
        table,
        g.leaf(indices, fed=0.8),
        scales,
        codes(g, tuple(shape), dtype) if g.chance(0.6) else None,
    ]
    settings = {"gather_axis": axis, "quantize_axis": blocked, "bits": bits}
    return vendor(g, "GatherBlockQuantized", inputs, [result], block_size=block, **settings)


def quantized_matrix(g: Builder, shape: Shape, depth_axis: int) -> Value:
    """Mostly with the scales that a compact product can use."""
    dtype = g.one_of(np.int8, np.uint8, *(NIBBLES if g.opset >= 21 else ()))
    kind = g.one_of("tensor", *(["axis"] if g.opset >= 13 else []), *(["block"] * 2 if g.opset >= 21 else []))
    axis = depth_axis if (kind == "block") != g.odd() else 1 - depth_axis
    block = g.one_of(8, 16, 32, 3) if kind == "block" else None
    layout = list(shape) if block else [shape[axis]] if kind == "axis" else []
    if block:
        layout[axis] = -(-shape[axis] // block)
        if math.prod(layout) == 1:
            raise DoesNotFitError
    scales = g.constant(g.uniform(tuple(layout), 0.002, 0.02))
    zeros = codes(g, tuple(layout), dtype) if g.chance(0.5) else None
    axis = axis - 2 * g.between(0, 1)
    return g.op(
        "DequantizeLinear",
        codes(g, shape, dtype),
        scales,
        zeros,
        axis=axis if layout else None,
        block_size=block,
    )


def small_weights(g: Builder) -> Value:
    x, depth, columns = left_operand(g)
    flipped = g.chance(0.4)
    shape = (columns, depth) if flipped else (depth, columns)
    if g.float == np.float32 and g.chance(0.3):
        narrow = g.one_of(np.float16, *([ml_dtypes.bfloat16] if g.opset >= 13 else []))
        w = g.op("Cast", g.leaf(g.array(shape, np.float16).astype(narrow), fed=0), to=TensorProto.FLOAT)
    else:
        w = quantized_matrix(g, shape, int(flipped))
    if flipped and g.chance(0.5):
        g.op("Gather", w, g.leaf(g.integers(g.shape(0, 2), -columns, columns - 1), fed=0.8))
    if x.rank == 2 and g.chance(0.4):
        return finish(g, g.op("Gemm", x, w, g.weights((columns,)), transB=int(flipped)))
    return finish(g, g.op("MatMul", x, g.op("Transpose", w) if flipped else w))


def group_query_attention(g: Builder) -> Value:
    key_heads, size = g.between(1, 2), g.one_of(8, 16, 16, 32, 80)
    heads = key_heads * g.one_of(1, 2, 3)
    step = g.one_of("prompt", "token", "token", "next prompt")
    batch = 1 if step == "next prompt" else g.between(1, 3)
    tokens = 1 if step == "token" else g.one_of(2, 3, 4, 5, 9, 17)
    total = tokens + (0 if step == "prompt" else g.one_of(1, 2, 7, 40))
    # The samples of a batch may be shorter than the longest.
    lengths = [total, *(g.between(1, total) if g.chance(0.5) else total for _ in range(batch - 1))]
    # A past has just the earlier tokens, or is a buffer with room for more.
    room = total - tokens if g.chance(0.6) else total + g.between(0, 5)
    has_past = room > 0 or g.chance(0.5)
    past = [g.tensor((batch, key_heads, room, size)) if has_past else None for _ in range(2)]
    fresh: list[Value | None] = [g.tensor((batch, tokens, (heads + 2 * key_heads) * size)), None, None]
    if g.chance(0.5):
        fresh = [g.tensor((batch, tokens, count * size)) for count in (heads, key_heads, key_heads)]
    rotates = size % 16 == 0 and g.chance(0.6)
    angles = g.uniform((total + 20, g.one_of(size // 2, 8)), -3, 3)
    tables = [g.constant(turn(angles)) if rotates else None for turn in (np.cos, np.sin)]
    positions = g.leaf(g.integers((batch, tokens), 0, 3), fed=0.9) if rotates and g.chance(0.3) else None
    bias = g.tensor((g.one_of(1, batch), g.one_of(1, heads), tokens, total)) if g.chance(0.3) else None
    counts = [g.leaf(np.array(value, np.int32), fed=0.9) for value in (np.array(lengths) - 1, total)]
    inputs = [
        *fresh,
        *past,
        *counts,
        *tables,
        positions,
        bias,
        g.weights((heads,)) if g.chance(0.2) else None,
    ]
    # onnxruntime leaves the scores past a sample's length unwritten.
    reported = g.between(1, 2) if min(lengths) == total and g.chance(0.25) else None
    cache = (batch, key_heads, max(room, total), size)
    shapes = [
        (batch, tokens, heads * size),
        cache,
        cache,
        *([(batch, heads, tokens, total)] if reported else []),
    ]
    return vendor(
        g,
        "GroupQueryAttention",
        inputs,
        shapes,
        num_heads=heads,
        kv_num_heads=key_heads,
        scale=g.maybe(0.0, 0.3),
        softcap=g.maybe(0.0, 2.0, 30.0),
        local_window_size=g.maybe(-1, 1, 3, 35),
        do_rotary=int(rotates),
        rotary_interleaved=g.maybe(0, 1),
        smooth_softmax=g.one_of(None, None, 0, 1),
        qk_output=reported,
    )


COMPACT: dict[Step, float] = {
    matmul_nbits: 4,
    matmul_bnb4: 1,
    gather_block_quantized: 1,
    small_weights: 3,
    group_query_attention: 3,
}

"""The operators of com.microsoft that onnxruntime's quantizer writes, across their attributes and inputs."""

import math

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

from .builder import Builder, DoesNotFitError, Shape, Value
from .microsoft import Result, attention_attributes, indices, key_mask, mild, shape_of, table, vendor
from .patterns import Step, conv_layout, window
from .plain import filled
from .quantized import BYTES, byte_array, zero_point

F32 = np.float32
# The pairs of types that onnxruntime multiplies.
PRODUCTS = ((np.uint8, np.uint8), (np.uint8, np.int8), (np.int8, np.int8))


def scale(g: Builder, typical: float, shape: Shape = ()) -> Value:
    return g.constant(g.uniform(shape, typical / 2, typical * 2, F32))


def codes(g: Builder, shape: Shape, dtype: DTypeLike) -> Value:
    """An earlier result where one fits, so that these operators follow one another."""
    earlier = [v for v in g.visible if v.known and v.data is None and (v.shape, v.dtype) == (shape, dtype)]
    return earlier[-1] if earlier else g.leaf(byte_array(g, shape, dtype), fed=0.9)


def any_codes(g: Builder, least_rank: int, most_rank: int = 4) -> Value:
    earlier = [
        v
        for v in g.visible
        if v.known and v.size > 4 and v.dtype in BYTES and least_rank <= v.rank <= most_rank
    ]
    if earlier and g.chance(0.8):
        return earlier[-1]
    shape = tuple(g.one_of(1, 2, 3, 5, 9) for _ in range(g.between(least_rank, most_rank)))
    return codes(g, shape, g.one_of(*BYTES))


def code(g: Builder, dtype: DTypeLike, typical: float = 0.03, optional: bool = False) -> list[Value | None]:
    """A scale and a zero point. onnxruntime needs some of the zero points that it calls optional."""
    return [scale(g, typical), None if optional and g.chance(0.3) else zero_point(g, dtype)]


def weights(g: Builder, shape: Shape, dtype: DTypeLike, columns: int) -> tuple[Value, Value, Value]:
    """With their scales and zero points: one of each, or one for each column."""
    along = (columns,) if g.chance(0.5) else ()
    values = g.leaf(byte_array(g, shape, dtype, reduced=True), fed=0.15)
    return values, scale(g, 0.004, along), zero_point(g, dtype, along)


def conversion(g: Builder) -> Value:
    x = filled(g.pick(1, dtypes=[F32]))
    dtype = g.one_of(*BYTES, np.int16, np.uint16, ml_dtypes.int4, ml_dtypes.uint4)
    axis = g.between(-x.rank, x.rank - 1)
    along = (x.shape[axis],) if g.chance(0.5) else ()
    step = scale(g, {1: 0.1, 2: 0.001}[np.dtype(dtype).itemsize], along)
    zero = g.leaf(g.integers(along, 0, 7, np.uint8).astype(dtype), fed=0)
    if dtype not in (*BYTES, np.int16, np.uint16):
        # No other step takes 4-bit values.
        g.visible = [value for value in g.visible if value is not zero]
    parameters = [step, None if dtype == np.uint8 and g.chance(0.3) else zero]
    settings = {"axis": None if axis == 1 and g.chance(0.5) else axis}
    whole = vendor(g, "QuantizeLinear", [x, *parameters], [(dtype, x.shape)], **settings)
    g.visible.pop()
    return vendor(g, "DequantizeLinear", [whole, *parameters], [(F32, x.shape)], **settings)


def binary(g: Builder) -> Value:
    a = any_codes(g, 0)
    b = codes(g, g.broadcastable(a.shape, widen=0), a.dtype)
    shape = a.shape
    if g.chance(0.3):
        a, b = b, a
    a_code, b_code, y_code = (code(g, a.dtype, typical) for typical in (0.03, 0.03, 0.06))
    return vendor(
        g, g.one_of("QLinearAdd", "QLinearMul"), [a, *a_code, b, *b_code, *y_code], [(a.dtype, shape)]
    )


def unary(g: Builder) -> Value:
    x = any_codes(g, 1)
    leaky = g.chance(0.5)
    inputs = [x, *code(g, x.dtype, optional=True), *code(g, x.dtype, 0.03 if leaky else 0.004, optional=True)]
    op = "QLinearLeakyRelu" if leaky else "QLinearSigmoid"
    return vendor(g, op, inputs, [(x.dtype, x.shape)], alpha=g.maybe(0.3) if leaky else None)


def softmax(g: Builder) -> Value:
    x = any_codes(g, 1)
    step = g.constant(g.one_of(1 / 256, 1 / 255.5, 0.011), F32)
    inputs = [x, *code(g, x.dtype, optional=True), step, g.constant(np.iinfo(x.dtype).min, x.dtype)]
    axis = g.maybe(g.between(-x.rank, x.rank - 1))
    return vendor(g, "QLinearSoftmax", inputs, [(x.dtype, x.shape)], axis=axis, opset=g.one_of(11, 13, 17))


def where(g: Builder) -> Value:
    x = any_codes(g, 1)
    condition = g.leaf(g.array(g.broadcastable(x.shape, widen=0), np.bool_), fed=0.8)
    y = codes(g, g.broadcastable(x.shape, widen=0), x.dtype)
    stored = [
        [table(g, g.uniform((), 0.02, 0.05, F32)), table(g, byte_array(g, (), x.dtype))] for _ in range(3)
    ]
    x_code, y_code, z_code = (g.one_of(*stored) for _ in range(3))
    return vendor(g, "QLinearWhere", [condition, x, *x_code, y, *y_code, *z_code], [(x.dtype, x.shape)])


def concat(g: Builder) -> Value:
    x = any_codes(g, 1)
    axis = g.between(0, x.rank - 1)

    def along(length: int) -> Shape:
        return (*x.shape[:axis], length, *x.shape[axis + 1 :])

    pieces = [x, *(codes(g, along(g.between(1, 4)), x.dtype) for _ in range(g.between(0, 2)))]
    shared = code(g, x.dtype)
    inputs = list(shared)
    for piece in pieces:
        inputs += [piece, *(shared if g.chance(0.4) else code(g, x.dtype))]
    shape = along(sum(piece.shape[axis] for piece in pieces))
    return vendor(g, "QLinearConcat", inputs, [(x.dtype, shape)], axis=g.one_of(axis, axis - x.rank))


def first(shape: Shape, channels_last: int | None) -> Shape:
    """The shape of an image with its channels first."""
    return (shape[0], shape[-1], *shape[1:-1]) if channels_last else shape


def stored(shape: Shape, channels_last: int | None) -> Shape:
    return (shape[0], *shape[2:], shape[1]) if channels_last else shape


def pool(g: Builder) -> Value:
    x = any_codes(g, 3, 5)
    op = g.one_of("QLinearAveragePool", "QLinearGlobalAveragePool", "NhwcMaxPool")
    last = 1 if op == "NhwcMaxPool" else g.maybe(0, 1)
    image = first(x.shape, last)
    if op == "QLinearGlobalAveragePool":
        inputs = [x, *code(g, x.dtype), *code(g, x.dtype)]
        return vendor(
            g, op, inputs, [(x.dtype, stored(image[:2] + (1,) * (x.rank - 2), last))], channels_last=last
        )
    settings = window(g, image[2:], dilates=False)
    settings.pop("dilations", None)
    if "auto_pad" not in settings and g.opset >= 22:
        settings["ceil_mode"] = g.maybe(1)
    result = (x.dtype, stored(shape_of(g, "MaxPool", image, **settings), last))
    if op == "NhwcMaxPool":
        return vendor(g, op, [x], [result], **settings)
    inputs = [x, *code(g, x.dtype), *code(g, x.dtype)]
    return vendor(g, op, inputs, [result], channels_last=last, count_include_pad=g.maybe(0, 1), **settings)


def conv(g: Builder) -> Value:
    x = any_codes(g, 3, 5)
    last = g.maybe(0, 1, 1)
    image = first(x.shape, last)
    shape, settings = conv_layout(g, g.placeholder(F32, image))
    dtype = np.int8 if x.dtype == np.int8 else g.one_of(*BYTES)
    w = g.constant(byte_array(g, shape, dtype, reduced=True))
    w_scale = scale(g, 0.01 / math.sqrt(math.prod(shape[1:])), g.one_of((), shape[:1]))
    bias = g.maybe(g.constant(g.integers(shape[:1], -5000, 5000, np.int32)))
    inputs = [x, *code(g, x.dtype), w, w_scale, zero_point(g, dtype), *code(g, x.dtype), bias]
    result = stored(shape_of(g, "Conv", image, shape, **settings), last)
    return vendor(g, "QLinearConv", inputs, [(x.dtype, result)], channels_last=last, **settings)


def gemm(g: Builder) -> Value:
    a = any_codes(g, 2, 2)
    flips_a, flips_b, columns = g.maybe(0, 1), g.one_of(None, 1, 1), g.between(1, 40)
    rows, depth = a.shape[::-1] if flips_a else a.shape
    dtype = np.int8 if a.dtype == np.int8 else g.one_of(*BYTES)
    b = weights(g, (columns, depth) if flips_b else (depth, columns), dtype, columns)
    offsets = g.integers(
        g.one_of((columns,), g.broadcastable((rows, columns), widen=0)), -5000, 5000, np.int32
    )
    y_code = code(g, a.dtype, 0.05) if g.chance(0.7) else []
    return vendor(
        g,
        "QGemm",
        [a, *code(g, a.dtype), *b, g.maybe(g.constant(offsets)), *y_code],
        [(a.dtype if y_code else F32, (rows, columns))],
        transA=flips_a,
        transB=flips_b,
        alpha=0.7 if g.chance(0.3) else None,
    )


def dense(g: Builder) -> Value:
    x = filled(g.pick(1, dtypes=[F32]))
    columns = g.between(1, 40)
    a_type, b_type = g.one_of(*PRODUCTS)
    b, b_scale, b_zero = weights(g, (x.shape[-1], columns), b_type, columns)
    bias = g.maybe(mild(g, (columns,), F32))
    result = (F32, (*x.shape[:-1], columns))
    if g.chance(0.5):
        return vendor(g, "DynamicQuantizeMatMul", [x, b, b_scale, g.maybe(b_zero), bias], [result])
    if a_type == np.uint8 and g.opset >= 11 and g.chance(0.6):
        a, a_scale, a_zero = g.op_with_outputs("DynamicQuantizeLinear", 3, x)
    else:
        a, a_zero = codes(g, x.shape, a_type), zero_point(g, a_type)
        # onnxruntime would multiply the bias by a scale for each row too.
        a_scale = scale(g, 0.03, g.one_of((), (1,), () if bias else (*x.shape[:-1], 1)))
    inputs = [a, b, a_scale, b_scale, g.maybe(a_zero), g.maybe(b_zero), bias]
    return vendor(g, "MatMulIntegerToFloat", inputs, [result])


def attention(g: Builder) -> Value:
    batch, queries, depth = g.between(1, 2), g.between(1, 9), g.between(1, 20)
    heads, size = g.between(1, 3), g.one_of(1, 2, 5, 16)
    columns = 3 * heads * size
    w, w_scale, w_zero = weights(g, (depth, columns), g.one_of(*BYTES), columns)
    cached = g.chance(0.5)
    seen = g.maybe(0, 1, 4) if cached else None
    keys = queries + (seen or 0)
    inputs = [
        codes(g, (batch, queries, depth), np.uint8),
        w,
        mild(g, (columns,), F32),
        scale(g, 0.01),
        w_scale,
        key_mask(g, batch, queries, keys, packed=True),
        g.maybe(zero_point(g, np.uint8)),
        g.maybe(w_zero),
        None if seen is None else g.tensor((2, batch, heads, seen, size), F32),
    ]
    results = [
        (F32, (batch, queries, heads * size)),
        (F32, (2, batch, heads, keys, size)) if cached else None,
    ]
    return vendor(g, "QAttention", inputs, results, **attention_attributes(g, heads))


def embedding(g: Builder) -> Value:
    batch, tokens, width = g.between(1, 3), g.between(1, 9), g.between(2, 40)
    dtype, segmented = g.one_of(*BYTES), g.chance(0.6)
    shapes = [(11, width), (tokens + 2, width), (2, width) if segmented else None, (width,), (width,)]
    inputs = [
        indices(g, (batch, tokens), 11),
        indices(g, (batch, tokens), 2) if segmented else None,
        *(table(g, byte_array(g, shape, dtype)) if shape else None for shape in shapes),
        g.maybe(indices(g, (batch, tokens), 2)),
        *(scale(g, 0.01) if shape else None for shape in shapes),
        *(zero_point(g, dtype) if shape else None for shape in shapes),
    ]
    results: list[Result] = [(F32, (batch, tokens, width)), (np.int32, (batch,))]
    return vendor(g, "QEmbedLayerNormalization", inputs, results, epsilon=g.maybe(1e-5, 0.1))


def lstm(g: Builder) -> Value:
    x = filled(g.pick(3, 3, dtypes=[F32]))
    steps, batch, depth = x.shape
    if steps > 9:
        # Each step is a chance for a state to round the other way, which soon leaves nothing to compare.
        raise DoesNotFitError
    direction = g.one_of(None, "reverse", "bidirectional")
    sides, hidden, dtype = 2 if direction == "bidirectional" else 1, g.between(1, 12), g.one_of(*BYTES)
    along = g.one_of((sides,), (sides, 4 * hidden))
    matrices, parameters = [], []
    for size in (depth, hidden):
        matrices.append(g.leaf(byte_array(g, (sides, size, 4 * hidden), dtype, reduced=True), fed=0.15))
        zero = np.full(along, g.between(120, 136) if dtype == np.uint8 else 0, dtype)
        parameters += [scale(g, 0.003, along), g.constant(zero)]
    state = (sides, batch, hidden)
    optional = [
        mild(g, (sides, 8 * hidden), F32),
        g.leaf(g.integers((batch,), 1, steps, np.int32), fed=0.8),
        mild(g, state, F32),
        mild(g, state, F32),
        mild(g, (sides, 3 * hidden), F32),
    ]
    return vendor(
        g,
        "DynamicQuantizeLSTM",
        [x, *matrices, *(g.maybe(value) for value in optional), *parameters],
        [(F32, (steps, *state)), g.maybe((F32, state)), g.maybe((F32, state))],
        hidden_size=hidden,
        direction=direction,
        input_forget=g.maybe(0, 1),
        clip=g.maybe(0.8),
        activations=g.maybe(["Sigmoid", "Softsign", "Tanh"] * sides),
    )


MICROSOFT_QUANTIZED: dict[Step, float] = {
    conversion: 0.5,
    binary: 0.7,
    unary: 0.4,
    softmax: 0.4,
    where: 0.3,
    concat: 0.4,
    pool: 1,
    conv: 0.7,
    gemm: 1,
    dense: 1,
    attention: 0.7,
    embedding: 0.3,
    lstm: 1,
}

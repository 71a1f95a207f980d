"""What the passes match, written as exporters write it, and with the departures that must stop a pass."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import helper

from .builder import Builder, DoesNotFitError, Shape, Value

Step = Callable[[Builder], object]


def scalar(g: Builder, number: float) -> Value:
    """Now and then not quite that number, or not quite a scalar."""
    if g.odd():
        number *= g.one_of(1.001, -1, 2, 0)
    shape = (1,) * g.between(1, 5) if g.odd() else ()
    return g.constant(np.full(shape, number), g.float)


def vector(g: Builder, like: Value, axis: int) -> Value:
    """A constant along one axis of `like`, or now and then of another shape that broadcasts with it."""
    shape = (like.shape[axis],) + (1,) * (like.rank - axis % like.rank - 1)
    if g.chance(2 * g.oddness):
        shape = g.broadcastable(like.shape, widen=0.5)
    elif shape == (1,) and g.chance(0.3):
        shape = (g.length(),)
    elif g.chance(0.1):
        shape = (1,) * (like.rank - len(shape)) + shape
    return g.weights(shape, like.dtype)


def layer_norm(g: Builder) -> Value:
    x = g.pick(1)

    def mean(value: Value) -> Value:
        axes = g.axes(value.rank) if g.odd() else [-1 if g.chance(0.9) else value.rank - 1]
        return g.op("ReduceMean", value, axes=axes, keepdims=0 if g.odd() else g.maybe(1))

    centred = g.op("Sub", g.tensor(x.shape) if g.odd() else x, mean(x))
    squares = g.op("Mul", centred, centred) if g.chance(0.4) else g.op("Pow", centred, whole_power(g, 2))
    epsilon = g.one_of(1e-5, 1e-5, 1e-12, 1e-3, 0.5) if g.float != np.float16 else 1e-3
    root = g.op("Sqrt", g.either_way("Add", mean(squares), scalar(g, epsilon)))
    normal = g.op("Div", x if g.odd() else centred, root)
    scaled = g.either_way("Mul", normal, vector(g, normal, -1))
    return g.either_way("Add", scaled, vector(g, scaled, -1))


def whole_power(g: Builder, exponent: int) -> Value:
    return g.constant(exponent + 2 * g.odd(), np.int64 if g.opset >= 12 and g.odd() else g.float)


def gelu(g: Builder) -> Value:
    x = g.pick()

    def same() -> Value:
        return g.tensor(x.shape) if g.odd() else x

    if g.opset >= 9 and g.chance(0.5):
        inner = (
            g.op("Div", x, scalar(g, 2**0.5))
            if g.chance(0.5)
            else g.either_way("Mul", x, scalar(g, 0.5**0.5))
        )
        curve = g.op("Erf", inner)
    else:
        cube = (
            g.op("Pow", x, whole_power(g, 3))
            if g.chance(0.5)
            else g.either_way("Mul", g.op("Mul", x, same()), x)
        )
        total = g.either_way("Add", same(), g.either_way("Mul", cube, scalar(g, 0.044715)))
        curve = g.op("Tanh", g.either_way("Mul", total, scalar(g, math.sqrt(2 / math.pi))))
    factors = [same(), scalar(g, 0.5), g.either_way("Add", curve, scalar(g, 1))]
    g.random.shuffle(factors)
    return g.either_way("Mul", g.op("Mul", *factors[:2]), factors[2])


def swish(g: Builder, x: Value | None = None) -> Value:
    x = x or g.pick()
    return g.either_way("Mul", x, g.op("Sigmoid", g.tensor(x.shape) if g.odd() else x))


def hard_swish(g: Builder) -> Value:
    x = g.pick()
    raised = g.either_way("Add", g.tensor(x.shape) if g.odd() else x, scalar(g, 3))
    ramp = g.op("Clip", raised, min=x.dtype.type(-1 if g.odd() else 0), max=x.dtype.type(5 if g.odd() else 6))
    product = g.either_way("Mul", x, ramp)
    return (
        g.op("Div", product, scalar(g, 6))
        if g.chance(0.5)
        else g.either_way("Mul", product, scalar(g, 1 / 6))
    )


def attention(g: Builder) -> Value:
    batch = g.shape(0, 2)
    queries, keys, depth = (g.one_of(g.length(), g.length(), g.between(1, 70)) for _ in range(3))
    if g.chance(0.4):
        *leading, queries, depth = g.pick(2).shape
        batch = tuple(leading)
    if g.chance(0.4):
        keys = queries

    def operand(rows: int, columns: int, flipped: bool = False) -> Value:
        shape = (*(g.broadcastable(batch) if g.chance(0.2) else batch), rows, columns)
        order = list(range(len(shape)))
        if g.chance(0.15):
            g.random.shuffle(order)
        elif len(shape) == 4 and g.chance(0.6):
            order = [0, 2, 3, 1] if flipped else [0, 2, 1, 3]
        elif flipped:
            order[-2:] = order[-1], order[-2]
        elif g.chance(0.8):
            return with_known_rank(g, g.tensor(shape)) if g.chance(0.5) else g.tensor(shape)
        return g.op("Transpose", g.tensor(tuple(shape[axis] for axis in np.argsort(order))), perm=order)

    def scaled(value: Value, probability: float) -> Value:
        if not g.chance(probability):
            return value
        factor = g.one_of(0.125, 0.35, 0.5, -0.5, 2, 1e-18 if g.hazard == "large" else 1)
        if g.chance(0.6):
            return g.either_way("Mul", value, scalar(g, factor))
        return g.op("Div", value, scalar(g, 1 / factor))

    early = g.one_of(0, 0, 0.9)
    scores = g.op("MatMul", scaled(operand(queries, depth), early), scaled(operand(depth, keys, True), early))
    if g.chance(0.2):
        shape = g.broadcastable(scores.shape) if g.chance(0.2) else g.one_of((), (1,))
        factor = g.leaf(g.uniform(shape, 0.2, 3) * g.float.type(0 if g.odd() else 1), fed=0.7)
        scores = g.either_way("Mul", scores, factor) if g.chance(0.5) else g.op("Div", scores, factor)
    else:
        scores = scaled(scores, 1 - early)
    if g.opset >= 9 and g.chance(0.25):
        hidden = g.leaf(g.array(g.broadcastable(scores.shape, widen=0.25), np.bool_), fed=0.5)
        sides = [scores, scalar(g, g.one_of(-np.inf, -1e4, 0))]
        scores = g.op("Where", hidden, *(sides if g.chance(0.5) else sides[::-1]))
    if g.chance(0.7):
        scores = g.either_way("Add", scores, mask(g, g.broadcastable(scores.shape, widen=0.25)))
    last = g.one_of(-1, -1, scores.rank - 1, None if g.opset >= 13 else -1)
    weights = g.op("Softmax", scores, axis=g.one_of(None, 1, g.axis(scores.rank)) if g.chance(0.12) else last)
    if g.opset >= 9 and g.chance(0.3):
        weights = g.op("Where", g.op("IsNaN", weights), scalar(g, 1 if g.odd() else 0), weights)
    result = g.op("MatMul", weights, operand(weights.shape[-1], g.length()))
    if g.chance(0.5):
        order = g.random.sample(range(result.rank - 1), result.rank - 1)
        order.insert(g.between(0, len(order)) if g.odd() else len(order), result.rank - 1)
        return g.op("Transpose", result, perm=order)
    return result


def mask(g: Builder, shape: Shape) -> Value:
    if g.chance(0.3):
        return g.tensor(shape)
    blocked = g.one_of(-np.inf, -np.inf, -1e4, float(np.finfo(g.float).min))
    return g.leaf(np.where(g.uniform(shape, 0, 1) < 0.3, blocked, 0).astype(g.float), fed=0.5)


def with_known_rank(g: Builder, x: Value) -> Value:
    """A Reshape that changes nothing, by a constant or by a shape that is put together from pieces."""
    if g.chance(0.6):
        return g.op("Reshape", x, shape=list(x.shape), allowzero=1 if 0 in x.shape else None)
    cuts = sorted({0, x.rank, *(axis for axis in range(x.rank) if not g.odd())})
    pieces = [g.leaf(np.array(x.shape[a:b], np.int64), 0.3) for a, b in itertools.pairwise(cuts)]
    if g.odd():
        pieces.append(g.leaf(np.zeros(0, np.int64), 0.5))
    result = g.placeholder(x.dtype, x.shape, exact=x.exact)
    node_inputs = [x.name, g.op("Concat", *pieces, axis=0).name]
    g.add(helper.make_node("Reshape", node_inputs, [result.name]), [result])
    return result


def activation(g: Builder, x: Value) -> Value:
    kind = g.one_of("Relu", "Relu", "Clip", "Clip", "swish", "other", "other")
    if kind == "Clip":
        low, high = g.maybe(0, -1, 0.5), g.maybe(6, 1, 0.25 if g.opset >= 11 else 0.5)
        return g.op(
            "Clip", x, **{k: x.dtype.type(v) for k, v in (("min", low), ("max", high)) if v is not None}
        )
    if kind == "swish":
        return swish(g, x)
    if kind == "other":
        kind = g.one_of(
            *("Sigmoid", "Tanh", "Gelu", "HardSwish", "HardSigmoid", "LeakyRelu", "Elu", "Mish", "Neg"),
            *("Abs", "Softplus", "Erf", "Selu", "Softsign", "Swish", "Softmax", "Identity"),
        )
    return g.op(kind, x, alpha=g.maybe(0.1, 1.5), approximate=g.maybe("tanh"))


def tail(g: Builder, y: Value, channel_axis: int) -> Value:
    """What follows a product in a network."""
    for _ in range(g.between(0, 3)):
        kind = g.one_of("bias", "factor", "norm", "residual", "activation", "activation")
        if kind == "bias":
            y = g.either_way("Add", y, vector(g, y, channel_axis))
        elif kind == "factor":
            y = g.either_way(
                "Mul",
                y,
                scalar(g, g.one_of(0.7, -3, 1e-30 if g.hazard == "large" else 1))
                if g.chance(0.4)
                else vector(g, y, channel_axis),
            )
        elif kind == "norm" and y.rank >= 2:
            y = batch_norm(g, y)
        elif kind == "residual":
            other = g.tensor(g.broadcastable(y.shape, widen=0.5) if g.chance(0.25) else y.shape)
            y = g.either_way("Sum" if g.opset >= 8 and g.chance(0.2) else "Add", y, other)
        else:
            y = activation(g, y)
    return y


def batch_norm(g: Builder, x: Value) -> Value:
    channels = (x.shape[1],)
    variance = g.constant(g.uniform(channels, 0.1, 2, x.dtype))
    parameters = [g.weights(channels, x.dtype) for _ in range(3)]
    return g.op(
        "BatchNormalization", x, *parameters, variance, epsilon=g.maybe(1e-3, 0.5), momentum=g.maybe(0.8)
    )


def dense(g: Builder) -> Value:
    x = g.pick(1)
    depth, columns = x.shape[-1], g.one_of(g.length(), x.shape[-1], g.between(1, 70))
    scale = 1 / math.sqrt(max(depth, 1))
    if x.rank == 2 and g.chance(0.5):
        flip_left, flip_right = g.chance(0.2), g.chance(0.5)
        rows, depth = x.shape[::-1] if flip_left else x.shape
        weights = g.weights((columns, depth) if flip_right else (depth, columns), scale=scale)
        bias = g.weights(g.broadcastable((rows, columns), widen=0)) if g.opset < 11 or g.chance(0.7) else None
        factors = {"alpha": g.maybe(1.0, 0.5, 0.0), "beta": g.maybe(1.0, -2.0, 0.0)}
        y = g.op("Gemm", x, weights, bias, transA=int(flip_left), transB=int(flip_right), **factors)
    elif g.chance(0.3):
        table = g.weights((columns, depth), scale=scale)
        if g.chance(0.6) and columns:
            rows = g.leaf(g.integers(g.shape(0, 2), -columns, columns - 1, g.one_of(np.int64, np.int32)), 0.8)
            looked_up = g.op("Gather", table, rows, axis=g.maybe(0, -2))
            x = looked_up if g.chance(0.5) else x
        y = g.op("MatMul", x, g.op("Transpose", table, perm=g.maybe([1, 0])))
    else:
        shape = g.one_of((depth,), (g.length(), depth, columns)) if g.odd() else (depth, columns)
        y = g.op("MatMul", x, g.weights(shape, scale=scale))
    return tail(g, y, -1) if y.rank else y


def image(g: Builder, channels: int | None = None, spatial: int | None = None) -> Value:
    """The latest image, or a new one with enough channels for the fast kernels."""
    fitting = [
        value
        for value in g.visible
        if value.known and value.data is None and value.dtype == g.float and 3 <= value.rank <= 5
    ]
    if channels is None and spatial is None and fitting and g.chance(0.8):
        return fitting[-1] if g.chance(0.8) else g.one_of(*fitting)
    spatial = spatial or g.one_of(1, 2, 2, 2, 2, 2, 3)
    channels = channels or g.one_of(1, 3, 4, 8, 16, 16, 17, 24, 32, 33)
    sizes = [g.between(1, (30, 13, 5)[spatial - 1]) for _ in range(spatial)]
    return g.tensor((0 if g.hazard == "empty" and g.chance(0.3) else g.one_of(1, 1, 2), channels, *sizes))


def window(g: Builder, sizes: Shape, kernel: Shape | None = None, dilates: bool = True) -> dict[str, Any]:
    """The attributes of a sliding window that fits the padded input."""
    kernel = kernel or tuple(g.between(1, min(max(size, 1) + 1, 4)) for size in sizes)
    dilations = [
        g.between(1, 2) if dilates and (k - 1) * 2 < size else 1
        for k, size in zip(kernel, sizes, strict=True)
    ]
    settings: dict[str, Any] = {
        "kernel_shape": list(kernel),
        "strides": g.maybe([g.between(1, 3) for _ in sizes]),
    }
    if g.chance(0.2):
        fits = all(k <= size for k, size in zip(kernel, sizes, strict=True))
        return settings | {
            "auto_pad": g.one_of("SAME_UPPER", "SAME_LOWER", "VALID" if fits else "SAME_UPPER")
        }
    before = [g.between(0, k - 1) for k in kernel]
    after = [
        max(g.between(0, k - 1), k - size - pad) for k, size, pad in zip(kernel, sizes, before, strict=True)
    ]
    return settings | {"pads": before + after, "dilations": dilations if dilates and g.chance(0.3) else None}


def conv_layout(g: Builder, x: Value) -> tuple[Shape, dict[str, Any]]:
    """The weights' shape and the attributes of a convolution, mostly one that has a kernel of its own."""
    channels, sizes = x.shape[1], x.shape[2:]
    if not channels or 0 in sizes:
        raise DoesNotFitError
    filters = g.one_of(channels, channels, g.length(), 2, 16, 17, 24, 32)
    kind = g.one_of("pointwise", "three", "three", "depthwise", "grouped", "any")
    if kind == "pointwise":
        return (filters, channels) + (1,) * len(sizes), {}
    if kind == "three":
        pads = [1] * (2 * len(sizes)) if g.chance(0.7) else window(g, sizes, (3,) * len(sizes)).get("pads")
        return (filters, channels) + (3,) * len(sizes), {
            "pads": pads,
            "auto_pad": None if pads else "SAME_LOWER",
        }
    settings = window(
        g, sizes, (g.one_of(3, 3, 5),) * len(sizes) if kind == "depthwise" and g.chance(0.6) else None
    )
    groups = 1
    if kind == "depthwise":
        groups, filters = channels, channels * (2 if g.chance(0.15) else 1)
    elif kind == "grouped":
        groups = g.one_of(*(count for count in range(1, channels + 1) if channels % count == 0))
        filters = g.one_of(channels, groups * g.between(1, 3))
    shape = (filters, channels // groups, *settings["kernel_shape"])
    return shape, settings | {"group": groups, "kernel_shape": g.maybe(settings["kernel_shape"])}


def convolve(g: Builder, x: Value, shape: Shape, settings: dict[str, Any], biased: float = 0.7) -> Value:
    weights = g.weights(shape, scale=1 / math.sqrt(max(math.prod(shape[1:]), 1)))
    return g.op("Conv", x, weights, g.weights(shape[:1]) if g.chance(biased) else None, **settings)


def conv(g: Builder) -> Value:
    x = image(g)
    return tail(g, convolve(g, x, *conv_layout(g, x)), 1)


def conv_block(g: Builder) -> Value:
    """Convolutions with the operators between them that can stay channels last."""
    x = conv(g)
    for _ in range(g.between(1, 3)):
        kind = g.one_of("pool", "global", "mean", "concat", "binary", "excite", "conv", "conv", "requantize")
        if x.rank > 5:
            break
        if kind == "pool":
            x = pool(g, x)
        elif kind == "global":
            x = g.op(g.one_of("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"), x)
        elif kind == "mean":
            axes = g.axes(x.rank) if g.odd() else [axis - g.one_of(0, x.rank) for axis in range(2, x.rank)]
            x = g.op("ReduceMean", x, axes=axes, keepdims=0 if g.odd() else 1)
        elif kind == "concat":
            x = g.op("Concat", x, g.one_of(x, activation(g, x), g.tensor(x.shape)), axis=g.axis(x.rank))
        elif kind == "binary":
            other = g.weights(g.broadcastable(x.shape)) if g.chance(0.6) else g.tensor(x.shape)
            op = g.one_of("Add", "Sub", "Mul", "Sum", "Max", "Min", "PRelu", "Div")
            if op == "Div":
                other = g.constant(g.uniform(other.shape, 0.5, 2))
            x = g.op(op, x, other) if op in ("PRelu", "Div") else g.either_way(op, x, other)
        elif kind == "excite":
            x = g.either_way("Mul", x, g.op("Sigmoid", g.op("GlobalAveragePool", x)))
        elif kind == "requantize" and g.opset >= 10:
            scale = g.constant(g.one_of(0.05, 0.0625), g.float)
            zero = g.constant(g.one_of(np.uint8(128), np.int8(-3)))
            x = g.op("DequantizeLinear", g.op("QuantizeLinear", x, scale, zero), scale, zero)
        elif x.rank >= 3:
            x = tail(g, convolve(g, x, *conv_layout(g, x)), 1)
        if x.rank < 3:
            break
    return x


def pool(g: Builder, x: Value | None = None) -> Value:
    x = x or image(g)
    op = g.one_of("MaxPool", "MaxPool", "AveragePool", "AveragePool", "LpPool")
    if 0 in x.shape[1:]:
        raise DoesNotFitError
    settings = window(g, x.shape[2:], dilates=g.opset >= {"MaxPool": 10, "AveragePool": 19, "LpPool": 18}[op])
    # Before opset 22, ONNX's shape inference counts a last window that starts past the input.
    starts_inside = not any(settings.get("pads", [1])[x.rank - 2 :]) and min(settings["kernel_shape"]) >= 3
    ceil_mode = g.maybe(0, 1, 1) if g.opset >= 22 or ("pads" in settings and starts_inside) else None
    settings |= {"ceil_mode": ceil_mode, "count_include_pad": g.maybe(0, 1)}
    if op == "MaxPool" and g.opset >= 8 and g.chance(0.15):
        return g.op_with_outputs(op, 2, x, storage_order=g.maybe(0, 1), **settings)[0]
    return g.op(op, x, p=g.maybe(1, 2, 3), **settings)


def expansion(g: Builder) -> Value:
    """The start of one of MobileNet's blocks."""
    x = image(g, g.one_of(4, 16, 16, 17, 24), spatial=2)
    if x.shape[1] < 16 or g.chance(0.3):
        x = convolve(g, x, (x.shape[1], x.shape[1], 1, 1), {})
    channels = g.one_of(32, 35, 48, 48, 56, 72)
    wide = convolve(g, x, (channels, x.shape[1], 1, 1), {"strides": [2, 1] if g.odd() else None}, biased=0.9)
    wide = g.one_of(activation, activation, lambda g, y: tail(g, y, 1))(g, wide)
    if wide.rank != 4:
        return wide
    settings = window(g, wide.shape[2:], g.one_of((3, 3), (3, 3), (5, 5), None))
    shape = (channels, 1, *settings["kernel_shape"])
    return tail(g, convolve(g, wide, shape, settings | {"group": channels}, biased=0.9), 1)


PATTERNS: dict[Step, int] = {
    attention: 10,
    layer_norm: 5,
    gelu: 4,
    swish: 1,
    hard_swish: 1,
    dense: 8,
    conv: 5,
    conv_block: 7,
    expansion: 2,
}

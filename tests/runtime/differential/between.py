"""What stands between products: the operators that keep an image channels last, and elementwise chains."""

import math

import numpy as np
from onnx import helper

from .builder import Builder, DoesNotFitError, Value
from .layers import conv_transpose, normalize, resize
from .patterns import Step, activation, conv_layout, convolve, image, pool, scalar, tail, vector
from .plain import filled


def pieces(g: Builder, x: Value) -> Value:
    axis = g.axis(x.rank)
    cut = g.between(1, x.shape[axis])
    if cut == x.shape[axis]:
        return g.op("Concat", x, g.tensor(x.shape), axis=axis)
    first, second = g.op_with_outputs("Split", 2, x, axis=axis, split=[cut, x.shape[axis] - cut])
    return g.op("Concat", second, activation(g, first), axis=axis) if g.chance(0.6) else second


def part(g: Builder, x: Value) -> Value:
    axes = g.axes(x.rank)
    starts = [g.between(0, x.shape[axis] - 1) for axis in axes]
    steps = g.maybe([g.between(1, 2) for _ in axes])
    return g.op("Slice", x, starts=starts, ends=[99] * len(axes), axes=axes, steps=steps)


def padded(g: Builder, x: Value) -> Value:
    mode = g.maybe("edge", "reflect")
    pads = [g.between(0, min(size - 1, 2)) if axis else 0 for axis, size in enumerate(x.shape)]
    return g.op("Pad", x, pads=pads + [g.between(0, pad) for pad in pads], mode=mode)


def reduced(g: Builder, x: Value) -> Value:
    kind = g.one_of("ReduceSum", "ReduceMean", "ReduceL2", "ReduceSumSquare")
    summary = g.op(kind, x, axes=g.axes(x.rank), keepdims=0 if g.chance(0.2) else 1)
    return g.op("Sub", x, summary) if summary.rank == x.rank and g.chance(0.7) else summary


def softmax(g: Builder, x: Value) -> Value:
    return g.op(g.one_of("Softmax", "LogSoftmax"), x, axis=g.axis(x.rank))


def turned(g: Builder, x: Value) -> Value:
    """Something along the channels as the last axis, as in ConvNeXt."""
    order = g.random.sample(range(x.rank), x.rank) if g.chance(0.2) else [0, *range(2, x.rank), 1]
    y = tail(g, g.op("Transpose", x, perm=order), -1)
    return g.op("Transpose", y, perm=np.argsort(order).tolist())


def squeezed(g: Builder, x: Value) -> Value:
    axes = [g.axis(x.rank + 1) if g.odd() else g.between(2, x.rank)]
    wider = g.op("Unsqueeze", x, axes=axes)
    return g.op("Squeeze", activation(g, wider), axes=axes) if g.chance(0.7) else wider


def shuffled(g: Builder, x: Value) -> Value:
    """A shuffle of channels, or some other regrouping of the same form."""
    whole = math.prod(x.shape[1:3]) if g.chance(0.2) else x.shape[1]
    groups = g.one_of(*(count for count in range(1, whole + 1) if whole % count == 0))
    rest = x.shape[2:] if whole == x.shape[1] else (1, *x.shape[3:])
    split = g.op("Reshape", x, shape=[g.one_of(0, x.shape[0]), groups, g.one_of(-1, whole // groups), *rest])
    order = (
        [0, *g.random.sample(range(1, split.rank), x.rank)]
        if g.chance(0.3)
        else [0, 2, 1, *range(3, split.rank)]
    )
    moved = g.op("Transpose", split, perm=order)
    shape = g.random.sample(x.shape, x.rank) if g.chance(0.2) else list(x.shape)
    return g.op("Reshape", moved, shape=shape) if g.chance(0.8) else moved


def blocks(g: Builder, x: Value) -> Value:
    if x.rank != 4:
        raise DoesNotFitError
    if x.shape[1] % 4 == 0:
        return g.op("DepthToSpace", x, blocksize=2, mode=g.maybe("CRD"))
    return g.op("SpaceToDepth", x, blocksize=math.gcd(*x.shape[2:]))


def masked(g: Builder, x: Value) -> Value:
    if g.opset >= 9 and g.chance(0.3):
        hidden = g.leaf(g.array(g.broadcastable(x.shape), np.bool_), fed=0.7)
        return g.op("Where", hidden, x, scalar(g, 0))
    return g.either_way(g.one_of("Mul", "Add", "Sub"), x, g.tensor(g.broadcastable(x.shape)))


def zeros_like(g: Builder, x: Value) -> Value:
    if g.opset < 9 or g.float != np.float32:
        raise DoesNotFitError
    shape = g.op("Shape", x)
    zeros = g.placeholder(x.dtype, x.shape, exact=True)
    g.add(helper.make_node("ConstantOfShape", [shape.name], [zeros.name]), [zeros])
    return g.op("Sub", zeros, x)


def normalized(g: Builder, x: Value) -> Value:
    if g.chance(0.6):
        return normalize(g, x, g.one_of("Instance", "Group", "LRN"))
    whole = math.prod(x.shape[1:3]) if g.chance(0.2) else x.shape[1]
    groups = g.one_of(*(count for count in range(1, whole + 1) if whole % count == 0))
    normal = normalize(g, g.op("Reshape", x, shape=[0, groups, -1]), "Instance")
    return g.op("Reshape", normal, shape=list(x.shape))


def enlarged(g: Builder, x: Value) -> Value:
    if g.chance(0.5):
        return tail(g, conv_transpose(g, x), 1)
    if x.rank != 4:
        raise DoesNotFitError
    return resize(g, x)


def chain(g: Builder, x: Value | None = None) -> Value:
    """Elementwise operators that read each other, as a graph rather than a line."""
    values = [x or g.pick()]
    for _ in range(g.between(2, 7)):
        last = values[-1]
        if g.chance(0.35):
            values.append(
                g.op(g.one_of("Abs", "Neg", "Tanh", "Sigmoid", "Relu", "LeakyRelu", "Softplus"), last)
            )
            continue
        kind = g.one_of("earlier", "earlier", "scalar", "scalar", "vector", "tensor")
        if kind == "earlier":
            other = g.one_of(*values)
        elif kind == "scalar" or last.rank == 0:
            other = scalar(g, g.one_of(0.5, 3, -1.25))
        elif kind == "vector":
            other = vector(g, last, g.axis(last.rank))
        else:
            other = g.tensor(g.broadcastable(last.shape))
        values.append(g.either_way(g.one_of("Add", "Sub", "Mul"), last, other))
    return values[-1]


def network(g: Builder) -> Value:
    """Convolutions, with one or two of the operators above between them."""
    x = image(g)
    x = convolve(g, x, *conv_layout(g, x))
    steps = (pieces, part, padded, reduced, softmax, turned, squeezed, shuffled, blocks, masked, zeros_like)
    for _ in range(g.between(1, 2)):
        x = g.one_of(*steps, normalized, enlarged, chain, pool)(g, filled(x))
        if not 3 <= x.rank <= 5:
            return x
    return convolve(g, x, *conv_layout(g, x)) if g.chance(0.8) else x


BETWEEN: dict[Step, int] = {network: 24, chain: 6}

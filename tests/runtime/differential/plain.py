"""Single operators on tensors, with random attributes, types and shapes."""

import math

import numpy as np
from onnx import helper, numpy_helper

from .builder import Builder, DoesNotFitError, Value
from .patterns import Step

INTEGERS = (
    np.int64,
    np.int32,
    np.int64,
    np.int32,
    np.int16,
    np.int8,
    np.uint8,
    np.uint16,
    np.uint32,
    np.uint64,
)
ALL_TYPES = (np.float32, np.float64, np.float16, np.bool_, *INTEGERS)


def number(g: Builder, least_rank: int = 0, most_rank: int = 5, exact: bool = False) -> Value:
    return g.pick(least_rank, most_rank, INTEGERS if g.chance(0.25) else (), exact)


def anything(g: Builder, least_rank: int = 0, most_rank: int = 5) -> Value:
    return g.pick(least_rank, most_rank, ALL_TYPES if g.chance(0.4) else ())


def filled(x: Value) -> Value:
    """For operators that the standard does not define on an empty tensor."""
    if not x.size:
        raise DoesNotFitError
    return x


def partner(g: Builder, x: Value) -> Value:
    return g.tensor(g.broadcastable(x.shape), x.dtype)


def positive(g: Builder, x: Value) -> Value:
    """Keeps a rounded value away from a pole, where the sign of a rounding error would decide the result."""
    return x if x.exact else g.op("Add", g.op("Abs", x), g.constant(0.5, x.dtype))


def indices(g: Builder, shape: tuple[int, ...], length: int) -> Value:
    if not length and math.prod(shape):
        raise DoesNotFitError
    least = -length if g.opset >= 11 else 0
    return g.leaf(g.integers(shape, least, length - 1, g.one_of(np.int64, np.int32)), fed=0.5)


def smooth(g: Builder) -> Value:
    op = g.one_of(
        *(
            "Abs",
            "Neg",
            "Relu",
            "Sigmoid",
            "Tanh",
            "Erf",
            "Exp",
            "Sin",
            "Cos",
            "Atan",
            "Sinh",
            "Cosh",
            "Asinh",
        ),
        *(
            "Softplus",
            "Softsign",
            "Elu",
            "Selu",
            "Celu",
            "LeakyRelu",
            "HardSigmoid",
            "HardSwish",
            "Mish",
            "Gelu",
        ),
        *("Swish", "Identity", "Dropout"),
    )
    x = number(g) if op in ("Abs", "Neg", "Relu") else g.pick()
    settings = {"alpha": g.maybe(0.3, 2.0), "beta": g.maybe(0.25), "gamma": g.maybe(1.5)}
    return g.op(op, x, approximate=g.maybe("tanh", "none"), **settings)


def bounded(g: Builder) -> Value:
    op = g.one_of("Log", "Sqrt", "Reciprocal", "Acosh", "Asin", "Acos", "Atanh", "Tan")
    if op in ("Log", "Sqrt", "Reciprocal"):
        return g.op(op, positive(g, g.pick()))
    return g.op(op, g.pick(exact=True))


def stepped(g: Builder) -> Value:
    op = g.one_of("Floor", "Ceil", "Round", "Sign", "ThresholdedRelu", "Shrink", "IsNaN", "IsInf", "Hardmax")
    x = number(g, 2 if op == "Hardmax" else 0, exact=op in ("Sign", "Hardmax"))
    settings = {"alpha": g.maybe(0.5), "lambd": g.maybe(1.0), "bias": g.maybe(1.0)}
    return g.op(op, x, detect_negative=g.maybe(0, 1), detect_positive=g.maybe(0, 1), **settings)


def arithmetic(g: Builder) -> Value:
    x = number(g)
    op = g.one_of("Add", "Sub", "Mul", "Add", "Sub", "Mul", "Max", "Min", "Sum", "Mean", "PRelu")
    if op in ("Max", "Min", "Sum", "Mean"):
        others = [
            partner(g, x) if g.opset >= 8 else g.tensor(x.shape, x.dtype) for _ in range(g.between(0, 2))
        ]
        return g.op(op, x, *others)
    if op == "PRelu":
        return g.op(op, x, g.weights(g.broadcastable(x.shape, widen=0), x.dtype))
    return g.either_way(op, x, partner(g, x))


def division(g: Builder) -> Value:
    op = g.one_of("Div", "Div", "Mod")
    x = number(g, exact=op == "Mod")
    if x.dtype.kind == "f":
        divisor = partner(g, x) if op == "Div" else g.leaf(g.array(g.broadcastable(x.shape), x.dtype), 0.5)
        return g.op(op, x, positive(g, divisor), fmod=1)
    sizes = g.integers(g.broadcastable(x.shape), 2, 9)
    signs = g.integers(sizes.shape, 0, int(x.dtype.kind == "i")) * -2 + 1
    return g.op(op, x, g.leaf(np.asarray(sizes * signs).astype(x.dtype), 0.5), fmod=g.maybe(0, 1))


def power(g: Builder) -> Value:
    x = number(g)
    dtype = g.one_of(x.dtype, np.int64, np.int32, np.float32) if g.opset >= 12 else x.dtype
    if x.dtype.kind == "f" and g.chance(0.5):
        exponent = g.one_of(np.array(0.5), np.array(-1), g.uniform(g.broadcastable(x.shape), -2, 2))
        return g.op("Pow", positive(g, x), g.leaf(exponent.astype(dtype), 0.3))
    return g.op("Pow", x, g.leaf(g.integers(g.one_of((), g.broadcastable(x.shape)), 0, 3, dtype), 0.3))


def comparison(g: Builder) -> Value:
    op = g.one_of("Less", "Greater", "LessOrEqual", "GreaterOrEqual", "Equal")
    x = number(g, exact=op == "Equal")
    other = g.leaf(g.array(g.broadcastable(x.shape), x.dtype), 0.5)
    test = g.either_way(op, x, other)
    if g.chance(0.3):
        test = (
            g.op("Not", test) if g.chance(0.3) else g.op(g.one_of("And", "Or", "Xor"), test, partner(g, test))
        )
    return g.op("Where", test, x, partner(g, x)) if g.chance(0.6) else test


def bitwise(g: Builder) -> Value:
    x = g.pick(dtypes=INTEGERS)
    op = g.one_of("BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitwiseNot", "BitShift")
    if op == "BitShift":
        counts = g.leaf(g.integers(g.broadcastable(x.shape), 0, 8 * x.dtype.itemsize - 1, x.dtype), 0.5)
        return g.op(op, x, counts, direction=g.one_of("LEFT", "RIGHT"))
    return g.op(op, x) if op == "BitwiseNot" else g.op(op, x, partner(g, x))


def clip(g: Builder) -> Value:
    x = number(g)
    bounds = g.array((2,), x.dtype)
    # Before opset 11, onnxruntime refuses bounds that cross.
    low, high = np.sort(bounds) if g.opset < 11 or g.chance(0.8) else bounds
    return g.op("Clip", x, min=g.maybe(low), max=g.maybe(high))


def cast(g: Builder) -> Value:
    dtype = np.dtype(g.float if g.chance(0.5) else g.one_of(*ALL_TYPES))
    x = g.pick(dtypes=ALL_TYPES, exact=dtype.kind == "b")
    if x.dtype.kind == "f" and dtype.kind == "u":
        x = g.op("Abs", x)
    if g.opset >= 15 and g.chance(0.2):
        return g.op("CastLike", x, g.tensor((), dtype))
    return g.op("Cast", x, to=helper.np_dtype_to_tensor_dtype(dtype))


def reduction(g: Builder) -> Value:
    kind = g.one_of("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSum", "LogSumExp")
    x = positive(g, g.pick()) if kind == "LogSum" else g.pick() if kind in ("LogSumExp", "L2") else number(g)
    axes = g.axes(x.rank) if g.chance(0.85) else g.maybe([])
    return g.op(f"Reduce{kind}", x, axes=axes, keepdims=g.maybe(0, 1), noop_with_empty_axes=g.maybe(0, 1))


def ranking(g: Builder) -> Value:
    x = filled(number(g, 1))
    axis = g.axis(x.rank)
    if g.chance(0.5):
        op = g.one_of("ArgMax", "ArgMin")
        return g.op(op, x, axis=axis, keepdims=g.maybe(0, 1), select_last_index=g.maybe(0, 1))
    count = g.between(1, x.shape[axis])
    return g.op_with_outputs("TopK", 2, x, k=count, K=[count], axis=axis, largest=g.maybe(0, 1))[0]


def softmax(g: Builder) -> Value:
    x = g.pick(1)
    return g.op(g.one_of("Softmax", "LogSoftmax"), x, axis=g.axis(x.rank))


def cumulative(g: Builder) -> Value:
    x = number(g, 1)
    axis = g.constant(g.axis(x.rank), g.one_of(np.int32, np.int64))
    return g.op("CumSum", x, axis, exclusive=g.maybe(0, 1), reverse=g.maybe(0, 1))


def reshaping(g: Builder) -> Value:
    x = anything(g)
    op = g.one_of("Reshape", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Transpose")
    if op == "Reshape":
        sizes = g.random.sample(filled(x).shape, x.rank)
        if x.rank >= 2 and g.chance(0.5):
            sizes[:2] = [sizes[0] * sizes[1]]
        sizes = [0 if size == x.shape[axis] and g.chance(0.2) else size for axis, size in enumerate(sizes)]
        if sizes and g.chance(0.5):
            sizes[g.between(0, len(sizes) - 1)] = -1
        return g.op(op, x, shape=sizes)
    if op == "Squeeze":
        return g.op(op, x, axes=[axis for axis in g.axes(x.rank) if x.shape[axis] == 1] or None)
    if op == "Unsqueeze":
        return g.op(op, x, axes=[g.axis(x.rank + 1)])
    if op == "Flatten":
        return g.op(op, x, axis=g.one_of(g.axis(x.rank), x.rank))
    return g.op(op, x, perm=g.maybe(g.random.sample(range(x.rank), x.rank)))


def shape_arithmetic(g: Builder) -> Value:
    """Shapes computed while the model runs, as exporters write them for dynamic axes."""
    x = anything(g)
    if g.chance(0.3):
        return g.op(g.one_of("Shape", "Size"), x, start=g.maybe(-5, -1, 1), end=g.maybe(-1, 2, 9))
    value = numpy_helper.from_array(g.array((1,), x.dtype))
    source = g.op("Shape", x) if g.chance(0.7) else g.constant(x.shape, np.int64)
    if g.opset < 9:
        return source
    result = g.placeholder(x.dtype, x.shape, exact=True)
    g.add(helper.make_node("ConstantOfShape", [source.name], [result.name], value=value), [result])
    return result


def slicing(g: Builder) -> Value:
    x = anything(g, 1)
    axes = g.axes(x.rank)
    steps = [g.one_of(1, 1, 2, 3, -1, -2) if g.opset >= 10 else 1 for _ in axes]
    bounds = [sorted(g.between(0, x.shape[axis]) for _ in range(2)) for axis in axes]
    if g.hazard != "empty":
        bounds = [
            [min(low, x.shape[axis] - 1), high + 1] for axis, (low, high) in zip(axes, bounds, strict=True)
        ]
    starts, ends = [], []
    for axis, (low, high), step in zip(axes, bounds, steps, strict=True):
        starts.append((low if step > 0 else high) - g.one_of(0, 0, x.shape[axis]))
        ends.append(g.one_of(high, 2**62) if step > 0 else g.one_of(low - 1 - x.shape[axis], -(2**62)))
    return g.op("Slice", x, starts=starts, ends=ends, axes=axes, steps=steps)


def joining(g: Builder) -> Value:
    x = anything(g, 1)
    axis = g.axis(x.rank)
    if g.chance(0.5):
        shapes = [list(x.shape) for _ in range(g.between(0, 2))]
        for shape in shapes:
            shape[axis] = g.length()
        return g.op("Concat", x, *(g.tensor(tuple(shape), x.dtype) for shape in shapes), axis=axis)
    cuts = sorted(g.between(0, x.shape[axis]) for _ in range(g.between(0, 2)))
    if g.opset >= 18 and x.shape[axis] >= 2 and g.chance(0.4):
        return g.op_with_outputs("Split", 2, x, axis=axis, num_outputs=2)[0]
    if g.hazard != "empty":
        cuts = sorted(set(cuts) - {0, x.shape[axis]})
    lengths = np.diff([0, *cuts, x.shape[axis]]).tolist()
    return g.op_with_outputs("Split", len(lengths), x, axis=axis, split=lengths)[0]


def repeating(g: Builder) -> Value:
    x = anything(g)
    if g.chance(0.5):
        return g.op("Expand", x, shape=list(g.broadcastable(x.shape, widen=0.7)))
    return g.op("Tile", x, repeats=[min(g.length(), 3) for _ in x.shape])


def padding(g: Builder) -> Value:
    x = anything(g, 1)
    mode = g.one_of(None, "constant", "reflect", "edge", "wrap" if g.opset >= 19 else None)
    axes = g.axes(x.rank) if g.opset >= 18 and g.chance(0.4) else None
    sizes = [x.shape[axis] for axis in axes or range(x.rank)] * 2
    if mode in (None, "constant"):
        pads = [g.between(-1 if size > 2 else 0, 2) for size in sizes]
    else:
        filled(x)
        pads = [g.between(0, min(size - 1, 3) if mode == "reflect" else 3) for size in sizes]
    fill = g.maybe(g.array((), x.dtype))
    return g.op("Pad", x, pads=pads, mode=mode, axes=axes, constant_value=fill, value=g.maybe(1.5))


def gathering(g: Builder) -> Value:
    x = anything(g, 1)
    axis = g.axis(x.rank)
    op = g.one_of("Gather", "Gather", "GatherElements", "GatherND")
    if op == "Gather":
        return g.op(op, x, indices(g, g.shape(0, 2), x.shape[axis]), axis=axis)
    if op == "GatherElements":
        shape = [g.between(min(size, 1), size) for size in x.shape]
        shape[axis] = g.length()
        return g.op(op, x, indices(g, tuple(shape), x.shape[axis]), axis=axis)
    batch = g.between(0, filled(x).rank - 1) if g.opset >= 12 else 0
    leading = x.shape[:batch] + g.shape(0, 2)
    columns = [g.integers(leading, -size, size - 1) for size in x.shape[batch : g.between(batch + 1, x.rank)]]
    return g.op(op, x, g.leaf(np.stack(columns, axis=-1), 0.5), batch_dims=batch)


def scattering(g: Builder) -> Value:
    x = filled(number(g, 1))
    reduction = g.maybe("add", "mul", *(("max", "min") if g.opset >= 18 else ())) if g.opset >= 16 else None
    if x.dtype == np.float16:
        reduction = None
    elements = g.chance(0.5)
    axis = g.axis(x.rank) if elements else 0
    # Without a reduction, the standard does not say which of two updates of one element wins.
    count = g.between(1, x.shape[axis])
    places = g.numbers.choice(x.shape[axis], count, replace=reduction is not None)
    if not elements:
        updates = g.tensor((count, *x.shape[1:]), x.dtype)
        return g.op("ScatterND", x, g.leaf(places[:, None], 0.5), updates, reduction=reduction)
    shape = [g.between(1, size) for size in x.shape]
    shape[axis] = count
    spread = np.broadcast_to(places.reshape([-1 if i == axis % x.rank else 1 for i in range(x.rank)]), shape)
    operands = g.leaf(spread.copy(), 0.5), g.tensor(tuple(shape), x.dtype)
    return g.op(
        "ScatterElements" if g.opset >= 11 else "Scatter", x, *operands, axis=axis, reduction=reduction
    )


def rearranging(g: Builder) -> Value:
    op = g.one_of("DepthToSpace", "SpaceToDepth", "Trilu", "ReverseSequence", "EyeLike", "CenterCropPad")
    if op in ("DepthToSpace", "SpaceToDepth"):
        block = g.between(1, 3)
        factors = (1, block**2, 1, 1) if op == "DepthToSpace" else (1, 1, block, block)
        x = g.tensor(tuple(factor * g.between(1, 3) for factor in factors))
        return g.op(op, x, blocksize=block, mode=g.maybe("DCR", "CRD"))
    x = anything(g, 2, 2 if op == "EyeLike" else 4)
    if op == "ReverseSequence":
        time = g.between(0, 1)
        lengths = g.leaf(g.integers((filled(x).shape[1 - time],), 1, x.shape[time]), 0.5)
        return g.op(op, x, lengths, time_axis=time, batch_axis=1 - time)
    if op == "CenterCropPad":
        axes = g.axes(filled(x).rank)
        return g.op(op, x, shape=[g.between(1, 6) for _ in axes], axes=axes)
    return g.op(op, x, k=g.maybe(-2, -1, 0, 1, 7), upper=g.maybe(0, 1))


def one_hot(g: Builder) -> Value:
    depth = g.between(1, 5)
    places = g.leaf(g.integers(g.shape(0, 3), -depth if g.opset >= 11 else 0, depth), 0.5)
    values = g.constant(g.array((2,), g.one_of(np.float32, np.int64)))
    return g.op("OneHot", places, g.constant(depth, np.int64), values, axis=g.maybe(g.axis(places.rank + 1)))


def counting(g: Builder) -> Value:
    dtype = g.one_of(np.float32, np.float64, np.int64, np.int32, np.int16)
    step = g.one_of(1, 2, -3, 0.25 if np.dtype(dtype).kind == "f" else 5)
    return g.op("Range", *(g.constant(item, dtype) for item in (g.between(-9, 9), g.between(-9, 9), step)))


def selecting(g: Builder) -> Value:
    """The shapes of these results depend on the data."""
    op = g.one_of("NonZero", "Unique", "Compress")
    x = number(g, 1, exact=op != "Compress")
    axis = g.maybe(g.axis(x.rank))
    if op == "Compress":
        return g.op(op, x, g.tensor((x.size if axis is None else x.shape[axis],), np.bool_), axis=axis)
    if op == "Unique":
        return g.op_with_outputs(op, g.between(1, 4), filled(x), axis=axis, sorted=g.maybe(0, 1))[0]
    return g.op(op, x)


def product(g: Builder) -> Value:
    x = number(g, 1)
    if g.chance(0.6):
        shape = (*g.broadcastable(x.shape[:-2]), x.shape[-1], g.length()) if g.chance(0.85) else x.shape[-1:]
        return g.op("MatMul", x, g.tensor(shape, x.dtype))
    sizes = dict(zip("abcde", filled(x).shape, strict=False))
    left = "".join(sizes)
    sizes["z"] = g.between(1, 4)
    right = g.random.sample(list(sizes), g.between(1, min(len(sizes), 3)))
    letters = sorted({*left, *right})
    kept = g.random.sample(letters, g.between(0, len(letters)))
    other = g.tensor(tuple(sizes[letter] for letter in right), x.dtype)
    return g.op("Einsum", x, other, equation=f"{left},{''.join(right)}->{''.join(kept)}")


def sequence(g: Builder) -> Value:
    x = filled(anything(g, 1))
    if g.chance(0.5):
        items = g.op("SplitToSequence", x, axis=g.axis(x.rank), keepdims=g.maybe(0, 1))
    else:
        items = g.op("SequenceConstruct", x, g.tensor(x.shape, x.dtype))
        if g.chance(0.5):
            items = g.op("SequenceInsert", items, g.tensor(x.shape, x.dtype), position=g.maybe(0, -1, 2))
    if g.chance(0.5):
        return g.op("SequenceAt", items, position=g.one_of(0, -1))
    return g.op("ConcatFromSequence", items, axis=0, new_axis=1)


PLAIN: dict[Step, int] = {
    **dict.fromkeys((arithmetic, smooth, reshaping, reduction), 5),
    **dict.fromkeys((cast, comparison, joining, slicing, gathering, product), 3),
    **dict.fromkeys((bounded, stepped, division, ranking, softmax, padding, rearranging), 2),
    **dict.fromkeys((power, bitwise, clip, cumulative, shape_arithmetic, repeating, scattering), 1),
    **dict.fromkeys((one_hot, counting, selecting, sequence), 1),
}

"""The operators of com.microsoft that onnxruntime's optimizer writes, across their attributes and inputs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

from .builder import Builder, DoesNotFitError, Shape, Value
from .patterns import Step, conv_layout, image, mask
from .plain import filled

DOMAIN = "com.microsoft"
# The type and shape of an output, or None for one that is skipped.
Result = tuple[DTypeLike, Shape] | None


def vendor(
    g: Builder, op: str, inputs: Sequence[Value | None], results: Sequence[Result], **attributes: Any
) -> Value:
    """Adds a node, and returns its first output. ONNX cannot infer its shapes, so the caller does."""
    names = [value.name if value else "" for value in inputs]
    # onnxruntime crashes if the last zero point of a QLinear operator is not even listed.
    while not names[-1] and not op.startswith("QLinear"):
        names.pop()
    outputs = [g.placeholder(*result) if result else None for result in results]
    while not outputs[-1]:
        outputs.pop()
    settings = {key: value for key, value in attributes.items() if value is not None}
    node = helper.make_node(op, names, [v.name if v else "" for v in outputs], domain=DOMAIN, **settings)
    made = [value for value in outputs if value]
    g.add(node, made)
    return made[0]


def shape_of(g: Builder, op: str, *shapes: Shape, **attributes: Any) -> Shape:
    """What a standard operator gives for floats of these shapes."""
    with g.scope():
        return filled(g.op(op, *(g.placeholder(np.float32, shape) for shape in shapes), **attributes)).shape


def floats(g: Builder, least_rank: int, most_rank: int = 4) -> Value:
    """onnxruntime has few of these operators in f64, and fails on empty operands of many."""
    if g.float == np.float64:
        raise DoesNotFitError
    return filled(g.pick(least_rank, most_rank))


def mild(g: Builder, shape: Shape, dtype: DTypeLike = None) -> Value:
    return g.constant(g.uniform(shape, -0.6, 0.6, dtype))


def gelu(g: Builder) -> Value:
    x = floats(g, 1)
    op = g.one_of("Gelu", "BiasGelu", "FastGelu", "QuickGelu")
    bias = g.weights(x.shape[-1:]) if op == "BiasGelu" or (op == "FastGelu" and g.chance(0.5)) else None
    return vendor(
        g, op, [x, bias], [(x.dtype, x.shape)], alpha=g.maybe(1.0, -0.5) if op == "QuickGelu" else None
    )


def skip_norm(g: Builder) -> Value:
    x = filled(g.pick(2, 3))
    if g.chance(0.4):
        x = g.op("MatMul", x, mild(g, (x.shape[-1], g.between(2, 40))))
    # onnxruntime takes the variance as a difference of squares, which a row of few elements makes inexact.
    if x.shape[-1] < 2:
        raise DoesNotFitError
    skip = g.tensor(g.one_of(x.shape, x.shape, x.shape[-2:], (1, *x.shape[1:]) if x.rank == 3 else x.shape))
    if skip.shape == x.shape and g.chance(0.3):
        x, skip = skip, x
    simplified = g.chance(0.4)
    vectors = [g.weights(x.shape[-1:]), *(g.maybe(g.weights(x.shape[-1:])) for _ in range(2 - simplified))]
    return vendor(
        g,
        "SkipSimplifiedLayerNormalization" if simplified else "SkipLayerNormalization",
        [x, skip, *vectors],
        [(x.dtype, x.shape), None, None, g.maybe((x.dtype, x.shape))],
        epsilon=g.maybe(1e-5, 0.1),
    )


def simplified_norm(g: Builder) -> Value:
    x = floats(g, 1)
    axis = g.between(-x.rank, x.rank - 1)
    y = g.placeholder(x.dtype, x.shape)
    inputs = [x.name, g.weights(x.shape[axis:]).name]
    g.add(helper.make_node("SimplifiedLayerNormalization", inputs, [y.name], axis=axis, epsilon=1e-4), [y])
    return y


def indices(g: Builder, shape: Shape, count: int) -> Value:
    return g.leaf(g.integers(shape, 0, count - 1, np.int32), fed=0.8)


def table(g: Builder, array: Any) -> Value:
    """An initializer, for an operand that onnxruntime needs when it loads the model."""
    value = g.placeholder(array.dtype, array.shape)
    g.scopes[0].initializers.append(numpy_helper.from_array(array, value.name))
    return value


def embedding(g: Builder) -> Value:
    if g.float == np.float64:
        raise DoesNotFitError
    batch, tokens, width = g.between(1, 3), g.between(1, 9), g.between(2, 40)
    segmented = g.chance(0.6)
    shapes = [(11, width), (tokens + 2, width), (2, width) if segmented else None, (width,), (width,)]
    inputs = [
        indices(g, (batch, tokens), 11),
        indices(g, (batch, tokens), 2) if segmented else None,
        *(table(g, g.array(shape, hard=0.15)) if shape else None for shape in shapes),
        g.maybe(indices(g, (batch, tokens), 3)),
        g.maybe(indices(g, (g.one_of(1, batch), tokens), tokens + 2)),
    ]
    shape = (batch, tokens, width)
    return vendor(
        g,
        "EmbedLayerNormalization",
        inputs,
        [(g.float, shape), (np.int32, (batch,)), g.maybe((g.float, shape))],
        epsilon=g.maybe(1e-5, 0.1),
        mask_index_type=g.maybe(1),
    )


def key_mask(g: Builder, batch: int, queries: int, keys: int, packed: bool) -> Value | None:
    """`packed` adds the forms that only Attention and QAttention take."""
    shapes = [(batch,), (3 * batch + 2,), (batch, keys), (batch, keys), (batch, queries, keys)]
    shape = g.one_of(*shapes, *([(2 * batch,), (batch, 1), (1, 1)] if packed else []))
    numbers = g.integers(shape, *((0, keys + 1) if len(shape) == 1 else (-1, 3)), np.int32)
    return g.leaf(numbers, fed=0.8) if g.chance(0.7) else None


def score_bias(g: Builder, batch: int, heads: int, queries: int, keys: int) -> Value | None:
    return mask(g, (g.one_of(1, batch), g.one_of(1, heads), queries, keys)) if g.chance(0.35) else None


def attention_attributes(g: Builder, heads: int) -> dict[str, Any]:
    return {
        "num_heads": heads,
        "unidirectional": g.maybe(0, 1, 1),
        "scale": g.maybe(0.0, 0.3, 1.0),
        "mask_filter_value": g.maybe(-3.0, -1e9, float(np.finfo(np.float32).min)),
    }


def attention(g: Builder) -> Value:
    x = floats(g, 3, 3)
    batch, queries, depth = x.shape
    heads, size = g.between(1, 3), g.one_of(1, 2, 5, 16, 20)
    width = g.between(1, 20) if g.chance(0.3) else size
    sizes = [heads * size, heads * size, heads * width]
    cached = width == size and g.chance(0.5)
    seen = g.maybe(0, 1, 4, 19) if cached else None
    keys = queries + (seen or 0)
    inputs = [
        x,
        mild(g, (depth, sum(sizes))),
        # onnxruntime crashes without it, though it is optional.
        mild(g, (sum(sizes),)),
        key_mask(g, batch, queries, keys, packed=True),
        None if seen is None else g.tensor((2, batch, heads, seen, size)),
        score_bias(g, batch, heads, queries, keys) if seen is None else None,
    ]
    return vendor(
        g,
        "Attention",
        inputs,
        [(x.dtype, (batch, queries, sizes[2])), (x.dtype, (2, batch, heads, keys, size)) if cached else None],
        qkv_hidden_sizes=sizes if width != size or g.chance(0.3) else None,
        **attention_attributes(g, heads),
    )


def multi_head_attention(g: Builder) -> Value:
    query = floats(g, 3, 3)
    batch, queries, depth = query.shape
    heads = g.one_of(*(count for count in range(1, 5) if depth % count == 0))
    size, new = depth // heads, g.one_of(queries, g.between(1, 40))
    cached = g.chance(0.5)
    split = g.chance(0.25)
    width = size if cached or split else g.one_of(size, g.between(1, 20))
    seen = g.maybe(0, 1, 4, 19) if cached and not split else None
    keys = new + (seen or 0)
    inputs = [
        query,
        *(g.tensor((batch, heads, new, n) if split else (batch, new, heads * n)) for n in (size, width)),
        g.maybe(mild(g, (2 * depth + heads * width,))),
        key_mask(g, batch, queries, keys, packed=False),
        score_bias(g, batch, heads, queries, keys),
        *(None if seen is None else g.tensor((batch, heads, seen, size)) for _ in range(2)),
    ]
    present: Result = (g.float, (batch, heads, keys, size)) if cached else None
    results = [(g.float, (batch, queries, heads * width)), present, present]
    shows_scores = g.float == np.float32 and len(g.scopes) == 1 and g.chance(0.3)
    results.append((g.float, (batch, heads, queries, keys)) if shows_scores else None)
    y = vendor(g, "MultiHeadAttention", inputs, results, **attention_attributes(g, heads))
    if shows_scores:
        # onnxruntime knows the type of the scores only if they are an output of the graph.
        g.visible.pop()
    return y


def rotary(g: Builder) -> Value:
    if g.float == np.float64:
        raise DoesNotFitError
    batch, heads, tokens, pairs = g.between(1, 2), g.between(1, 3), g.between(1, 6), g.one_of(1, 2, 5, 16)
    rotated = g.maybe(g.between(1, pairs))
    x = g.tensor(g.one_of((batch, heads, tokens, 2 * pairs), (batch, tokens, heads * 2 * pairs)))
    positions = g.integers((batch, tokens), 0, 9) if g.chance(0.6) else g.integers(g.one_of((), (1,)), 0, 4)
    cache = (10, g.one_of(rotated, rotated, pairs) if rotated else pairs)
    return vendor(
        g,
        "RotaryEmbedding",
        [x, g.leaf(positions, fed=0.8), mild(g, cache), mild(g, cache)],
        [(x.dtype, x.shape)],
        num_heads=heads if rotated else g.maybe(heads),
        rotary_embedding_dim=2 * rotated if rotated else None,
        interleaved=g.maybe(0, 1),
        scale=g.maybe(2.0),
        is_packed_batching=g.maybe(0),
    )


def fused_matmul(g: Builder) -> Value:
    batch = tuple(g.between(1, 3) for _ in range(g.between(0, 2)))
    rows, depth, columns = (g.one_of(g.between(1, 4), g.between(1, 40)) for _ in range(3))
    flags = {f"trans{side}": g.maybe(0, 1) for side in "AB"}
    old = g.float == np.float32 and g.chance(0.1)
    inside = bool(batch) and not old and g.chance(0.4)
    flags |= {f"transBatch{side}": g.maybe(1) if inside else None for side in "AB"}

    def stored(side: str, leading: Shape, matrix: Shape) -> Shape:
        first, last = matrix[::-1] if flags[f"trans{side}"] else matrix
        return (first, *leading, last) if flags[f"transBatch{side}"] else (*leading, first, last)

    left = stored("A", batch, (rows, depth))
    right = stored("B", batch if inside else g.broadcastable(batch, widen=0), (depth, columns))
    shape = (*batch, rows, columns)
    # Beside a vector, onnxruntime forgets to transpose A.
    if not inside and not flags["transA"] and g.chance(0.15):
        right, shape = (depth,), shape[:-1]
    elif not batch and g.chance(0.1):
        left, shape = (depth,), (columns,)
    operands = [g.tensor(left), g.weights(right) if g.chance(0.5) else g.tensor(right)]
    op = "TransposeMatMul" if old else "FusedMatMul"
    return vendor(g, op, operands, [(g.float, shape)], alpha=g.maybe(0.125, -2.0), **flags)


def fused_gemm(g: Builder) -> Value:
    x = floats(g, 2, 2)
    flips_a, flips_b, columns = g.maybe(0, 1), g.maybe(0, 1), g.between(1, 40)
    rows, depth = x.shape[::-1] if flips_a else x.shape
    activations = """Relu Tanh Sigmoid LeakyRelu HardSigmoid Elu Selu Celu Softplus Softsign ThresholdedRelu
        ScaledTanh ParametricSoftplus"""
    weights = mild(g, (columns, depth) if flips_b else (depth, columns))
    return vendor(
        g,
        "FusedGemm",
        [x, weights, g.maybe(mild(g, g.broadcastable((rows, columns), widen=0)))],
        [(x.dtype, (rows, columns))],
        transA=flips_a,
        transB=flips_b,
        alpha=g.maybe(0.5),
        beta=g.maybe(2.0),
        activation=g.one_of(*activations.split()),
        activation_alpha=0.3,
        activation_beta=0.4,
        activation_gamma=1.5,
    )


def fused_conv(g: Builder) -> Value:
    if g.float == np.float64:
        raise DoesNotFitError
    x = filled(image(g))
    weights, settings = conv_layout(g, x)
    shape = shape_of(g, "Conv", x.shape, weights, **settings)
    name, parameters = g.one_of(
        *((name, None) for name in (None, "Relu", "Tanh", "Sigmoid")),
        ("LeakyRelu", [0.1]),
        ("HardSigmoid", [0.2, 0.5]),
        ("Clip", [-0.5, 1.0]),
    )
    inputs = [x, mild(g, weights), g.maybe(mild(g, weights[:1])), g.maybe(g.tensor(shape))]
    return vendor(
        g, "FusedConv", inputs, [(x.dtype, shape)], activation=name, activation_params=parameters, **settings
    )


MICROSOFT: dict[Step, float] = {
    gelu: 1,
    skip_norm: 1,
    simplified_norm: 0.3,
    embedding: 0.5,
    attention: 1.5,
    multi_head_attention: 1.5,
    rotary: 0.7,
    fused_matmul: 1,
    fused_gemm: 0.7,
    fused_conv: 1,
}

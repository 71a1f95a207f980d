"""Single operators that are layers of networks, with random attributes and shapes."""

import math
from typing import Any

import numpy as np

from .builder import Builder, DoesNotFitError, Value
from .patterns import Step, batch_norm, image, mask, pool, window
from .plain import filled, positive


def normalization(g: Builder) -> Value:
    op = g.one_of("Layer", "Layer", "RMS", "Instance", "Group", "Batch", "Lp", "LRN", "MeanVariance")
    spatial = 2 if op == "LRN" else None
    return normalize(g, filled(g.pick(1) if op in ("Layer", "RMS", "Lp") else image(g, spatial=spatial)), op)


def normalize(g: Builder, x: Value, op: str) -> Value:
    axis, epsilon = g.axis(x.rank), g.maybe(1e-3, 0.1)
    if op == "Batch":
        return batch_norm(g, x)
    if op == "LRN":
        settings = {"alpha": g.maybe(0.1), "beta": g.maybe(0.5), "bias": g.maybe(2.0)}
        if x.rank != 4:
            raise DoesNotFitError
        return g.op(op, x, size=g.one_of(1, 3, 5), **settings)
    if op == "Lp":
        return g.op("LpNormalization", positive(g, x), axis=axis, p=g.maybe(1, 2))
    if op == "MeanVariance":
        return g.op("MeanVarianceNormalization", filled(g.pick(4, 4, exact=True)))
    if op in ("Layer", "RMS"):
        operands = [g.weights(x.shape[axis:]) for _ in range(g.between(1, 2) if op == "Layer" else 1)]
        count = g.one_of(1, 1, 3) if op == "Layer" else 1
        return g.op_with_outputs(f"{op}Normalization", count, x, *operands, axis=axis, epsilon=epsilon)[0]
    if math.prod(x.shape[2:]) == 1:
        # A lone element is its own mean, so no probe shows how much rounding the mean is amplified.
        raise DoesNotFitError
    groups = g.one_of(*(count for count in range(1, x.shape[1] + 1) if x.shape[1] % count == 0))
    operands = [g.weights(x.shape[1:2]) for _ in range(2)]
    return g.op(f"{op}Normalization", x, *operands, num_groups=groups, epsilon=epsilon)


def conv_transpose(g: Builder, x: Value | None = None) -> Value:
    x = filled(x or image(g))
    groups = g.one_of(1, 1, x.shape[1])
    settings = window(g, x.shape[2:])
    strides = settings["strides"] or [1] * (x.rank - 2)
    if "auto_pad" not in settings:
        settings["output_padding"] = g.maybe([g.between(0, stride - 1) for stride in strides])
    weights = g.weights((x.shape[1], g.between(1, 3), *settings["kernel_shape"]), scale=0.3)
    bias = g.maybe(g.weights((weights.shape[1] * groups,)))
    return filled(g.op("ConvTranspose", x, weights, bias, group=groups, **settings))


def resize(g: Builder, x: Value | None = None) -> Value:
    x = filled(x or image(g, g.between(1, 3), spatial=2))
    mode = g.one_of("nearest", "linear", "cubic" if g.opset >= 11 else "linear")
    if g.opset < 11:
        scales = np.array([1, 1, g.one_of(1, 2, 1.5), g.one_of(1, 2, 3)], np.float32)
        return g.op("Resize" if g.opset == 10 else "Upsample", x, mode=mode, scales=scales)
    settings: dict[str, Any] = {
        "coordinate_transformation_mode": g.maybe(
            "align_corners",
            "asymmetric",
            "pytorch_half_pixel",
            "half_pixel_symmetric" if g.opset >= 19 else None,
        ),
        "nearest_mode": g.maybe("floor", "ceil", "round_prefer_ceil"),
        "cubic_coeff_a": g.maybe(-0.5),
        "exclude_outside": g.maybe(1) if mode == "cubic" else None,
        "antialias": 1 if mode != "nearest" and g.chance(0.2) else None,
    }
    if g.opset < 13:
        settings |= {"roi": np.zeros(0, np.float32), "scales": np.zeros(0, np.float32)}
    if g.opset >= 18 and g.chance(0.2):
        settings |= {"axes": g.one_of([2, 3], [3, 2]), "sizes": [g.between(1, 12), g.between(1, 12)]}
        settings["keep_aspect_ratio_policy"] = g.maybe("not_larger", "not_smaller")
    elif g.chance(0.5):
        settings["sizes"] = [*x.shape[:2], g.between(1, 12), g.between(1, 12)]
        if g.chance(0.15):
            box = np.sort(g.uniform((2, 2), -0.2, 1.2, np.float32), axis=0)
            settings |= {
                "coordinate_transformation_mode": "tf_crop_and_resize",
                "extrapolation_value": g.maybe(5.0),
            }
            settings["roi"] = np.float32([0, 0, *box[0], 1, 1, *box[1]])
    else:
        settings["scales"] = np.array(
            [1, 1, *(g.one_of(0.5, 0.75, 1, 1.5, 2, 3) for _ in range(2))], np.float32
        )
    return filled(g.op("Resize", x, mode=mode, **settings))


def grid_sample(g: Builder) -> Value:
    x = filled(image(g, g.between(1, 3), spatial=2))
    grid = g.leaf(g.uniform((x.shape[0], g.between(1, 4), g.between(1, 4), 2), -1.3, 1.3), 0.7)
    mode = g.maybe("nearest", *(("linear", "cubic") if g.opset >= 20 else ("bilinear", "bicubic")))
    padding = g.maybe("zeros", "border", "reflection")
    return g.op("GridSample", x, grid, mode=mode, padding_mode=padding, align_corners=g.maybe(0, 1))


def recurrent(g: Builder) -> Value:
    x = filled(g.pick(3, 3))
    if x.dtype == np.float64:
        raise DoesNotFitError
    op, gates = g.one_of(("RNN", 1), ("GRU", 3), ("LSTM", 4))
    direction = g.one_of("forward", "reverse", "bidirectional")
    sides, hidden = 2 if direction == "bidirectional" else 1, g.between(1, 9)
    steps, batch, depth = x.shape
    # Huge weights would amplify the absolute error of a gate, which no probe reaches.
    operands = [g.constant(g.uniform((sides, gates * hidden, size), -0.6, 0.6)) for size in (depth, hidden)]
    settings = {
        "B": g.maybe(g.array((sides, 2 * gates * hidden), hard=0)),
        "sequence_lens": g.maybe(g.integers((batch,), 1, steps, np.int32)),
        "initial_h": g.maybe(g.leaf(g.array((sides, batch, hidden), hard=0), 0.5)),
        "initial_c": g.maybe(g.array((sides, batch, hidden), hard=0)),
        "P": g.maybe(g.array((sides, 3 * hidden))),
        "linear_before_reset": g.maybe(0, 1),
    }
    count = g.between(1, 3 if op == "LSTM" else 2)
    return g.op_with_outputs(op, count, x, *operands, hidden_size=hidden, direction=direction, **settings)[0]


def attention_operator(g: Builder) -> Value:
    batch, groups, queries, keys, depth = (g.between(1, most) for most in (2, 2, 6, 6, 9))
    heads = groups * g.between(1, 2)
    q = g.tensor((batch, heads, queries, depth))
    k, v = (g.tensor((batch, groups, keys, size)) for size in (depth, g.between(1, 9)))
    past = g.one_of(0, 0, g.between(1, 4))
    cache = [g.tensor((batch, groups, past, value.shape[-1])) for value in (k, v) if past]
    shape = (*g.one_of((), (1, 1), (batch, 1), (batch, heads)), queries, past + keys)
    blocked = g.one_of(None, mask(g, shape), g.leaf(g.array(shape, np.bool_), 0.4))
    settings = {"is_causal": g.maybe(0, 1), "scale": g.maybe(0.3), "softcap": 2.0 if g.chance(0.2) else None}
    if g.chance(0.3):
        q, k, v = (g.tensor((batch, x.shape[2], x.shape[1] * x.shape[3])) for x in (q, k, v))
        settings |= {"q_num_heads": heads, "kv_num_heads": groups}
    return g.op_with_outputs("Attention", 3 if past else 1, q, k, v, blocked, *cache, **settings)[0]


def loss(g: Builder) -> Value:
    x = filled(g.pick(2))
    labels = g.leaf(g.integers(x.shape[:1] + x.shape[2:], 0, x.shape[1] - 1), 0.7)
    weights = g.maybe(g.constant(g.uniform(x.shape[1:2], 0.5, 2)))
    op = g.one_of("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
    return g.op(op, x, labels, weights, reduction=g.maybe("none", "sum", "mean"), ignore_index=g.maybe(1))


def regions(g: Builder) -> Value:
    x = filled(image(g, g.between(1, 3), spatial=2))
    count = g.between(1, 3)
    corners = np.sort(g.uniform((count, 2, 2), -1, max(x.shape[2:]) + 1), axis=1).reshape(count, 4)
    settings = {
        "mode": g.maybe("avg", "max"),
        "output_height": g.between(1, 3),
        "output_width": g.between(1, 3),
        "sampling_ratio": g.maybe(1, 2),
        "spatial_scale": g.maybe(0.5),
        "coordinate_transformation_mode": g.maybe("half_pixel", "output_half_pixel"),
    }
    batches = g.leaf(g.integers((count,), 0, x.shape[0] - 1), 0.5)
    return g.op("RoiAlign", x, g.leaf(corners, 0.7), batches, **settings)


def suppression(g: Builder) -> Value:
    batch, classes, boxes = g.between(1, 2), g.between(1, 3), g.between(1, 12)
    arrays = (
        g.uniform((batch, boxes, 4), 0, 2, np.float32),
        g.uniform((batch, classes, boxes), 0, 1, np.float32),
    )
    settings = {
        "max_output_boxes_per_class": [g.between(0, 6)],
        "iou_threshold": g.maybe(np.float32([0.3])),
        "score_threshold": g.maybe(np.float32([0.4])),
        "center_point_box": g.maybe(0, 1),
    }
    return g.op("NonMaxSuppression", *(g.leaf(array, 0.7) for array in arrays), **settings)


def unpool(g: Builder) -> Value:
    x = filled(image(g))
    kernel = [g.between(1, min(size, 3)) for size in x.shape[2:]]
    maxima, places = g.op_with_outputs("MaxPool", 2, x, kernel_shape=kernel, strides=kernel)
    if not x.exact or g.hazard == "non-finite":
        raise DoesNotFitError
    return g.op("MaxUnpool", maxima, places, kernel_shape=kernel, strides=kernel, output_shape=list(x.shape))


def rotary_embedding(g: Builder) -> Value:
    batch, heads, steps, half = (g.between(1, 3) for _ in range(4))
    flat = g.chance(0.5)
    x = g.tensor((batch, steps, heads * 2 * half) if flat else (batch, heads, steps, 2 * half))
    rotated = g.between(1, half)
    positions = g.maybe(g.leaf(g.integers((batch, steps), 0, 4), 0.7))
    tables = [g.weights((5, rotated) if positions else (batch, steps, rotated)) for _ in range(2)]
    settings = {"interleaved": g.maybe(0, 1), "num_heads": heads if flat else None}
    return g.op("RotaryEmbedding", x, *tables, positions, rotary_embedding_dim=2 * rotated, **settings)


LAYERS: dict[Step, int] = {
    **dict.fromkeys((normalization, pool, resize), 3),
    **dict.fromkeys((conv_transpose, attention_operator), 2),
    **dict.fromkeys((grid_sample, recurrent, loss, regions, suppression, unpool, rotary_embedding), 1),
}

"""Softmax and the normalizations, against their definitions evaluated in double precision."""

import numpy as np
import pytest

from operators.harness import (
    FLOATS,
    broadcastable,
    check,
    check_error,
    check_threads,
    floats,
    node,
    random,
    random_shape,
    run,
)

# Exact as an f32, and large enough to keep a line of nearly equal elements well conditioned.
EPSILON = 2.0**-6

every_float = pytest.mark.parametrize("dtype", FLOATS)


def wide(*arrays):
    return [array.astype(np.float64) for array in arrays]


def standardize(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + EPSILON)


def by_channel(values, x):
    return values.reshape(-1, *[1] * (x.ndim - 2))


def log_softmax(x, axes):
    with np.errstate(all="ignore"):
        shifted = x.astype(np.float64) - x.astype(np.float64).max(axes, keepdims=True)
        return shifted - np.log(np.exp(shifted).sum(axes, keepdims=True))


@every_float
@pytest.mark.parametrize("opset", [1, 11, 13])
def test_softmax(dtype, opset):
    rng = np.random.default_rng(opset)
    for _ in range(5):
        x = random(rng, (*random_shape(rng, 0, 2), rng.integers(1, 70)), dtype)
        axis = int(rng.integers(-x.ndim, x.ndim))
        y = log_softmax(x, axis if opset >= 13 else tuple(range(axis % x.ndim, x.ndim)))
        check(node("LogSoftmax", x, axis=axis, opset=opset), [y.astype(dtype)])
        check(node("Softmax", x, axis=axis, opset=opset), [np.exp(y).astype(dtype)])


@pytest.mark.parametrize("options", [{}, {"isa": "baseline"}], ids=str)
@pytest.mark.parametrize("length", [3, 37])
def test_softmax_of_extreme_values(options, length):
    rest = [0, 1e4, -1e4, -3e38, -np.inf]
    x = floats(*([a] * (length - 1) + [b] for a in rest for b in [*rest, 3e38, np.inf, np.nan]))
    y = log_softmax(x, -1)
    check(node("Softmax", x), [np.exp(y).astype(np.float32)], **options)
    with np.errstate(over="ignore"):
        check(node("LogSoftmax", x), [y.astype(np.float32)], **options)


@pytest.mark.parametrize("options", [{}, {"isa": "baseline"}], ids=str)
def test_softmax_of_a_vocabulary_keeps_its_digits(options):
    x = np.random.default_rng(0).integers(0, 2, 50_000).astype(np.float32)

    (y,) = run(node("Softmax", x), **options)

    np.testing.assert_allclose(y, np.exp(log_softmax(x, -1)), rtol=1e-5)


@every_float
def test_layer_and_rms(dtype):
    rng = np.random.default_rng(1)
    for _ in range(8):
        shape = (*random_shape(rng, 0, 2), rng.integers(1, 70))
        axis = int(rng.integers(-len(shape), len(shape)))
        axes = tuple(range(axis % len(shape), len(shape)))
        inputs = [random(rng, dims, dtype) for dims in (shape, broadcastable(rng, shape), shape[axis:])]
        x, scale, bias = wide(*inputs)
        y = standardize(x, axes) * scale
        check(node("LayerNormalization", *inputs, axis=axis, epsilon=EPSILON), [(y + bias).astype(dtype)])
        check(node("LayerNormalization", *inputs[:2], axis=axis, epsilon=EPSILON), [y.astype(dtype)])
        y = x / np.sqrt((x * x).mean(axes, keepdims=True) + EPSILON) * scale
        check(node("RMSNormalization", *inputs[:2], axis=axis, epsilon=EPSILON), [y.astype(dtype)])


def test_rms_takes_the_type_of_its_scale():
    case = node("RMSNormalization", floats(1, 7), np.float64([2, 3]), epsilon=0.0)
    check(case, [np.float64([0.4, 4.2])])


@pytest.mark.parametrize("op", ["LayerNormalization", "InstanceNormalization"])
def test_a_large_mean_does_not_hide_the_variance(op):
    x = random(np.random.default_rng(2), (1, 1, 999)) + 1000
    y = standardize(*wide(x), -1).astype(np.float32)
    # One unit in the last place of the input is 6e-5.
    check(node(op, x, floats(1), floats(0), epsilon=EPSILON), [y], tolerance=1e-4)


@every_float
@pytest.mark.parametrize("shape", [(4, 3), (2, 3, 19), (3, 2, 4, 5), (2, 1, 2, 3, 2)])
def test_batch(dtype, shape):
    rng = np.random.default_rng(3)
    inputs = [random(rng, shape, dtype), *(random(rng, shape[1], dtype, low=0.5) for _ in range(4))]
    x, *parameters = wide(*inputs)
    scale, bias, mean, variance = (by_channel(values, x) for values in parameters)
    y = (x - mean) / np.sqrt(variance + EPSILON) * scale + bias
    for version in [{"opset": 6, "is_test": 1}, {"opset": 9}, {"opset": 15}]:
        check(node("BatchNormalization", *inputs, epsilon=EPSILON, **version), [y.astype(dtype)])

    axes = (0, *range(2, x.ndim))
    batch = [x.mean(axes), x.var(axes)]
    running = [0.75 * old + 0.25 * new for old, new in zip(parameters[2:], batch, strict=True)]
    outputs = [output.astype(dtype) for output in (standardize(x, axes) * scale + bias, *running, *batch)]
    common = {"epsilon": EPSILON, "momentum": 0.75}
    check(node("BatchNormalization", *inputs, training_mode=1, outputs=3, **common), outputs[:3])
    check(node("BatchNormalization", *inputs, opset=9, outputs=5, **common), outputs)


def test_batch_with_mixed_types_or_parameters_for_each_position():
    rng = np.random.default_rng(4)
    x = random(rng, (2, 3, 4))
    scale, bias, mean, variance = random(rng, (4, 3, 4), low=0.5)
    y = (x - mean) / np.sqrt(variance + 1e-5) * scale + bias
    check(node("BatchNormalization", x, scale, bias, mean, variance, opset=7, spatial=0), [y])
    mixed = [*random(rng, (2, 3), np.float16), *random(rng, (2, 3), np.float64, low=0.5)]
    check(node("BatchNormalization", x, *mixed))


@every_float
@pytest.mark.parametrize(("shape", "groups"), [((2, 6, 5), 2), ((1, 4, 3, 7), 1), ((3, 6, 2, 2, 2), 3)])
def test_instance_and_group(dtype, shape, groups):
    rng = np.random.default_rng(5)
    x, (scale, bias) = random(rng, shape, dtype), random(rng, (2, shape[1]), dtype)

    def expected(count, scale, bias):
        y = standardize(x.astype(np.float64).reshape(shape[0], count, -1), -1).reshape(shape)
        return [(y * by_channel(scale, x) + by_channel(bias, x)).astype(dtype)]

    check(node("InstanceNormalization", x, scale, bias, epsilon=EPSILON), expected(shape[1], scale, bias))
    common = {"num_groups": groups, "epsilon": EPSILON}
    check(node("GroupNormalization", x, scale, bias, **common), expected(groups, scale, bias))
    few = [scale[:groups], bias[:groups]]
    spread = [values.repeat(shape[1] // groups) for values in few]
    check(node("GroupNormalization", x, *few, opset=18, **common), expected(groups, *spread))


@every_float
def test_lp_and_mean_variance(dtype):
    x = random(np.random.default_rng(6), (3, 4, 5, 2), dtype)
    x[0, :, 0, 0] = 0
    (exact,) = wide(x)
    for p, axis in [(1, 1), (2, 1), (2, -1), (1, 0)]:
        norm = np.linalg.norm(exact, p, axis, keepdims=True)
        check(node("LpNormalization", x, p=p, axis=axis), [(exact / np.where(norm, norm, 1)).astype(dtype)])
    for axes in [None, (1, -1)]:
        over = {"axis": axes or (0, 2, 3), "keepdims": True}
        y = (exact - exact.mean(**over)) / (exact.std(**over) + 1e-9)
        check(node("MeanVarianceNormalization", x, axes=axes), [y.astype(dtype)])


@every_float
@pytest.mark.parametrize(
    ("shape", "size", "beta"), [((2, 7, 3, 3), 5, 0.75), ((1, 5, 4), 4, 0.5), ((2, 3), 9, 2.0)]
)
def test_local_response(dtype, shape, size, beta):
    x = random(np.random.default_rng(7), shape, dtype)
    (exact,) = wide(x)
    windows = [exact[:, max(c - (size - 1) // 2, 0) : c + size // 2 + 1] for c in range(shape[1])]
    squares = np.stack([(window**2).sum(1) for window in windows], 1)
    check(
        node("LRN", x, size=size, alpha=0.5, beta=beta, bias=2.0),
        [(exact / (2 + 0.5 / size * squares) ** beta).astype(dtype)],
    )


def every_operator(x):
    channels, row = np.ones(x.shape[1], np.float32), np.ones(x.shape[-1], np.float32)
    return [
        node("Softmax", x, axis=1),
        node("LayerNormalization", x, row),
        node("RMSNormalization", x, row),
        node("BatchNormalization", x, *[channels] * 4),
        node("InstanceNormalization", x, channels, channels),
        node("GroupNormalization", x, channels, channels, num_groups=2),
        node("LpNormalization", x),
        node("LRN", x, size=3),
    ]


def test_several_threads():
    for case in every_operator(random(np.random.default_rng(8), (3, 10, 3001))):
        check_threads(case)


@pytest.mark.parametrize("shape", [(0, 2, 3), (2, 0, 3), (2, 2, 0)])
def test_empty(shape):
    x = np.zeros(shape, np.float32)
    for case in every_operator(x):
        check(case, [x])


IMAGE = np.ones((1, 4, 2), np.float32)
FOUR = floats(1, 1, 1, 1)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (node("Softmax", IMAGE, axis=3), "out of range"),
        (node("LayerNormalization", IMAGE, FOUR), "broadcast"),
        (node("RMSNormalization", IMAGE, FOUR), "broadcast"),
        (node("BatchNormalization", IMAGE, FOUR, FOUR, FOUR, FOUR[:3]), "input 4 .* does not fit"),
        (node("BatchNormalization", IMAGE, FOUR, FOUR, FOUR, FOUR, outputs=3), "only training"),
        (node("BatchNormalization", IMAGE, FOUR, FOUR, *np.ones((2, 4), np.int8)), "cannot be i8"),
        (node("InstanceNormalization", FOUR, FOUR, FOUR), "channel axis"),
        (node("GroupNormalization", IMAGE, FOUR, FOUR, num_groups=3), "equal groups"),
        (node("GroupNormalization", IMAGE, FOUR, FOUR, num_groups=0), "must be positive"),
        (node("LpNormalization", IMAGE, p=3), "1 or 2"),
        (node("LRN", IMAGE, size=0), "must be positive"),
    ],
    ids=str,
)
def test_errors(case, message):
    check_error(case, message)


def test_softmax_of_an_empty_vector_ignores_its_axis():
    x = np.zeros(0, np.float32)

    check(node("Softmax", x, opset=9), [x])

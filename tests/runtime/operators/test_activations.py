"""Activations, against their definitions evaluated in double precision."""

import math

import numpy as np
import pytest

from operators.harness import (
    FLOATS,
    INTEGERS,
    broadcastable,
    check,
    check_error,
    floats,
    node,
    onnxruntime,
    random,
    random_shape,
)

erf = np.vectorize(math.erf)
# The default of Selu, as an f32.
SELU_ALPHA, SELU_GAMMA = 1.67326319217681884765625, 1.05070102214813232421875


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


DEFINITIONS = [
    ("Relu", {}, lambda x: np.maximum(x, 0)),
    ("Sigmoid", {}, sigmoid),
    ("Tanh", {}, np.tanh),
    ("Erf", {}, erf),
    ("Exp", {}, np.exp),
    ("Gelu", {}, lambda x: x * (1 + erf(x / 2**0.5)) / 2),
    (
        "Gelu",
        {"approximate": "tanh"},
        lambda x: x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2,
    ),
    ("Swish", {"alpha": 1.5}, lambda x: x * sigmoid(1.5 * x)),
    ("HardSigmoid", {"alpha": 0.25, "beta": 0.75}, lambda x: np.clip(x / 4 + 0.75, 0, 1)),
    ("HardSwish", {}, lambda x: x * np.clip(x / 6 + 0.5, 0, 1)),
    ("Clip", {"opset": 6, "min": -1.0, "max": 2.0}, lambda x: np.clip(x, -1, 2)),
    ("LeakyRelu", {"alpha": 0.25}, lambda x: np.where(x < 0, x / 4, x)),
    ("LeakyRelu", {"opset": 1, "alpha": -2.0, "consumed_inputs": [0]}, lambda x: np.where(x < 0, -2 * x, x)),
    ("Elu", {"alpha": 2.0}, lambda x: np.where(x < 0, 2 * np.expm1(x), x)),
    ("Selu", {}, lambda x: SELU_GAMMA * np.where(x < 0, SELU_ALPHA * np.expm1(x), x)),
    ("Celu", {"alpha": 2.0}, lambda x: np.maximum(x, 0) + np.minimum(2 * np.expm1(x / 2), 0)),
    ("ThresholdedRelu", {"alpha": 0.5}, lambda x: np.where(x > 0.5, x, 0)),
    ("Softplus", {}, lambda x: np.logaddexp(x, 0)),
    ("Softsign", {}, lambda x: x / (1 + abs(x))),
    ("Mish", {}, lambda x: x * np.tanh(np.logaddexp(x, 0))),
    ("Shrink", {"bias": 0.25, "lambd": 1.0}, lambda x: np.where(abs(x) > 1, x - np.sign(x) / 4, 0)),
]


def evaluate(definition, x):
    with np.errstate(all="ignore"):
        return [definition(x.astype(np.float64)).astype(x.dtype)]


@pytest.mark.parametrize(("op", "attributes", "definition"), DEFINITIONS, ids=[row[0] for row in DEFINITIONS])
def test_activation(op, attributes, definition):
    rng = np.random.default_rng(1)
    for dtype in FLOATS:
        x = random(rng, (3, 101), dtype, -8, 8)
        check(node(op, x, **attributes), evaluate(definition, x))
    sizes = np.array(
        [0, 1e-40, 1e-20, 1e-4, 0.5, 1, 19, 21, 50, 88, 89, 104, 800, 1e10, 1e30, np.inf, np.nan]
    )
    for dtype, options in [(np.float32, {}), (np.float32, {"isa": "baseline"}), (np.float64, {})]:
        x = np.concatenate([sizes, -sizes]).astype(dtype)
        # Where a definition comes to infinity times zero, its limit is as good an answer as NaN.
        x = x[~(np.isinf(x) & np.isnan(*evaluate(definition, x)))]
        check(node(op, x, **attributes), evaluate(definition, x), **options)
    check(node(op, np.zeros((0, 3), np.float32), **attributes), [np.zeros((0, 3), np.float32)])


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers(dtype):
    x = random(np.random.default_rng(2), 30, dtype)
    check(node("Shrink", x, bias=1.5, lambd=2.5))
    check(node("Clip", x, dtype(2), dtype(7)))
    check(node("Clip", x, None, dtype(7)))


@pytest.mark.parametrize("constants", [(), (1, 2)])
def test_clip_bounds(constants):
    x = floats(-np.inf, -2, 0, 3, np.inf, np.nan)
    for low, high in [(-1, 1), (2, 1), (None, 0), (0, None)]:
        bounds = [None if bound is None else np.float32(bound) for bound in (low, high)]
        check(node("Clip", x, *bounds, constants=constants), onnxruntime)


@pytest.mark.parametrize("opset", [6, 11, 13])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_missing_bound_of_clip_is_finite(opset, dtype):
    x = np.array([-np.inf, 1, np.inf], dtype)
    largest = np.finfo(np.float32 if opset == 6 else dtype).max
    check(node("Clip", x, opset=opset), [np.clip(x, -largest, largest)])
    check(node("Clip", x, opset=1), [x])


@pytest.mark.parametrize("dtype", [*FLOATS, np.int32, np.int64, np.uint32, np.uint64])
def test_prelu(dtype):
    rng = np.random.default_rng(3)
    for _ in range(6):
        shape = random_shape(rng, 1, 3, most=11)
        check(node("PRelu", random(rng, shape, dtype), random(rng, broadcastable(rng, shape), dtype)))


def test_prelu_slopes_are_by_channel_before_opset_7():
    rng = np.random.default_rng(4)
    x, slopes = random(rng, (2, 3, 3)), random(rng, 3)
    check(node("PRelu", x, slopes, opset=6), [np.where(x < 0, x * slopes[:, None], x)])
    check(node("PRelu", x, slopes, opset=7), [np.where(x < 0, x * slopes, x)])
    check_error(node("PRelu", x, slopes[:2]), "do not broadcast")

"""MatMul, Gemm, Conv and pooling at shapes and attributes that the ONNX suite lacks."""

import numpy as np
import pytest

from operators.harness import (
    broadcastable,
    check,
    check_error,
    check_threads,
    node,
    onnxruntime,
    random,
    random_shape,
)

TYPES = [np.float32, np.float32, np.float64, np.int32, np.int64, np.uint32, np.uint64]


def zeros(*shape):
    return np.zeros(shape, np.float32)


@pytest.mark.parametrize("seed", range(120))
def test_matmul(seed):
    rng = np.random.default_rng(seed)
    dtype, batch = TYPES[seed % len(TYPES)], random_shape(rng, 0, 2, 0, 3)
    rows, depth, columns = rng.choice([0, 1, 2, 7, 19], 3).tolist()
    left = (depth,) if rng.random() < 0.15 else (*broadcastable(rng, batch), rows, depth)
    right = (depth,) if rng.random() < 0.15 else (*broadcastable(rng, batch), depth, columns)
    a, b = random(rng, left, dtype), random(rng, right, dtype)
    check(node("MatMul", a, b, constants=[1] * (seed % 2)), [a @ b])


@pytest.mark.parametrize("seed", range(80))
def test_gemm(seed):
    rng = np.random.default_rng(seed)
    dtype, (rows, depth, columns) = (
        [np.float32, np.float64][seed % 4 == 0],
        rng.choice([1, 3, 20], 3).tolist(),
    )
    a, b = random(rng, (rows, depth), dtype), random(rng, (depth, columns), dtype)
    c = random(rng, broadcastable(rng, (rows, columns)), dtype) if rng.random() < 0.8 else None
    turn_a, turn_b = rng.integers(0, 2, 2).tolist()
    alpha, beta = rng.choice([1.0, 1.0, 1.0, 0.5, 0.0], 2).tolist()
    operands = a.T if turn_a else a, b.T if turn_b else b, c
    case = node(
        "Gemm", *operands, transA=turn_a, transB=turn_b, alpha=alpha, beta=beta, constants=[1, 2][: seed % 3]
    )
    check(case, [alpha * (a @ b) + (0 if c is None else beta * c)])


def window(rng, rank, dilate=True):
    """An input's spatial shape, and the attributes of a window that fits it."""
    kernel, dilations = rng.integers(1, 4, rank), rng.integers(1, 3 if dilate else 2, rank)
    attributes = {"kernel_shape": kernel.tolist(), "strides": rng.integers(1, 4, rank).tolist()}
    if rng.random() < 0.3:
        attributes["auto_pad"] = str(rng.choice(["SAME_UPPER", "SAME_LOWER", "VALID"]))
        attributes["strides"] = np.minimum(attributes["strides"], kernel).tolist()
        dilations[:] = 1
    else:
        attributes |= {"dilations": dilations.tolist(), "pads": rng.integers(0, np.tile(kernel, 2)).tolist()}
    return ((kernel - 1) * dilations + rng.integers(1, 6, rank)).tolist(), attributes


@pytest.mark.parametrize("seed", range(150))
def test_conv(seed):
    rng = np.random.default_rng(seed)
    spatial, attributes = window(rng, 1 + seed % 3)
    groups, channels, filters = [(1, 3, 5), (1, 33, 34), (3, 2, 7), (35, 1, 1), (5, 1, 1), (4, 1, 2)][
        rng.integers(6)
    ]
    x = random(rng, (2, groups * channels, *spatial), low=-1, high=1)
    w = random(rng, (groups * filters, channels, *attributes["kernel_shape"]), low=-0.3, high=0.3)
    b = random(rng, (groups * filters,)) if seed % 2 else None
    case = node("Conv", x, w, b, group=groups, constants=[1, 2] if rng.random() < 0.7 else [], **attributes)
    expected = onnxruntime(case)
    check(case, expected)
    check(case, expected, optimize=0)
    doubles = [None if operand is None else operand.astype(np.float64) for operand in (x, w, b)]
    check(
        node("Conv", *doubles, group=groups, **attributes), [expected[0].astype(np.float64)], tolerance=1e-5
    )


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.parametrize("op", ["MaxPool", "AveragePool", "LpPool"])
def test_pool(op, seed):
    rng = np.random.default_rng(seed)
    spatial, attributes = window(rng, 1 + seed % 3)
    if "auto_pad" not in attributes:
        attributes["ceil_mode"] = int(rng.integers(2))
    attributes |= {
        "MaxPool": {"outputs": 1 + seed % 2, "storage_order": int(rng.integers(2))},
        "AveragePool": {"count_include_pad": seed % 2},
        "LpPool": {"p": 1 + seed % 3},
    }[op]
    dtype = np.uint8 if op == "MaxPool" and seed % 4 == 0 else np.float32
    check(node(op, random(rng, (2, 3, *spatial), dtype), **attributes), onnxruntime)


@pytest.mark.parametrize("shape", [(2, 3, 5), (1, 4, 3, 7), (2, 1, 2, 3, 4), (0, 3, 2, 2)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_global_pool(shape, dtype):
    x, axes = random(np.random.default_rng(0), shape, dtype), tuple(range(2, len(shape)))
    check(node("GlobalMaxPool", x), [x.max(axes, keepdims=True)])
    check(node("GlobalAveragePool", x), [x.mean(axes, keepdims=True)])
    check(node("GlobalLpPool", x, p=3), [np.cbrt((abs(x) ** 3).sum(axes, keepdims=True))])


def test_empty_convolutions():
    check(node("Conv", zeros(0, 2, 4, 4), zeros(3, 2, 3, 3)), [zeros(0, 3, 2, 2)])
    check(node("Conv", zeros(1, 2, 4), zeros(0, 2, 3), constants=[1]), [zeros(1, 0, 2)])
    bias = np.float32([1, 2])
    check(node("Conv", zeros(1, 0, 3), zeros(2, 0, 2), bias), [zeros(1, 2, 2) + bias[:, None]])


def test_threads_do_not_change_bits():
    rng = np.random.default_rng(0)
    check_threads(node("MatMul", random(rng, (5, 70, 300)), random(rng, (5, 300, 90))))
    check_threads(node("Conv", random(rng, (1, 20, 40, 40)), random(rng, (50, 20, 3, 3))))
    check_threads(node("AveragePool", random(rng, (1, 20, 90, 90)), kernel_shape=[3, 3]))


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (node("MatMul", zeros(2, 3), zeros(4, 2)), r"cannot multiply shapes \[2,3\] and \[4,2\]"),
        (node("MatMul", zeros(), zeros(1, 1), constants=[1]), "cannot multiply"),
        (node("MatMul", zeros(2, 1, 1), zeros(3, 1, 1)), "do not broadcast"),
        (node("Conv", zeros(1, 3, 4), zeros(2, 2, 1)), "does not fit weights"),
        (node("Conv", zeros(1, 32, 4), zeros(2, 32, 1, 1), constants=[1]), "perm|does not fit"),
        (node("Conv", zeros(1, 2, 4), zeros(3, 1, 1), group=2), "group count"),
        (node("Conv", zeros(1, 2, 4), zeros(2, 2, 1), group=0), "group count"),
        (node("Conv", zeros(1, 2, 4), zeros(2, 2, 1), zeros(3)), "bias"),
        (node("Conv", zeros(1, 2, 4), zeros(2, 2, 5)), "larger than the padded input"),
        (node("Conv", zeros(1, 2, 4), zeros(2, 2, 1), strides=[0]), "'strides' is out of range"),
        (node("Conv", zeros(1, 1, 1, 1), zeros(1, 1, 1, 1), pads=[2**31 - 1] * 4), "too large"),
        (node("MaxPool", zeros(1, 2, 4)), "'kernel_shape' is missing"),
        (node("MaxPool", zeros(1, 2, 4), kernel_shape=[2, 2]), "does not fit"),
        (node("AveragePool", zeros(1, 2, 4), kernel_shape=[2], auto_pad="SAME"), "not one of"),
    ],
    ids=str,
)
def test_bad_operands(case, message):
    check_error(case, message)

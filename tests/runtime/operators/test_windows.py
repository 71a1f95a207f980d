"""Where sliding windows lie when the stride, the padding or the kernel is unusual."""

import numpy as np
import pytest

from operators.harness import check, check_error, floats, ints, node, onnxruntime, random

POOLS = ["MaxPool", "AveragePool", "LpPool"]
SAME = ["SAME_UPPER", "SAME_LOWER"]


def convolutions(rng, size, kernel, **window):
    """One for each kernel that places windows: general, depthwise and integer."""
    for channels, group in [(2, 1), (16, 1), (32, 32)]:
        x, w = (1, channels, *size), (channels, channels // group, *kernel)
        for op, dtype in [("Conv", np.float32), ("ConvInteger", np.uint8)]:
            operands = random(rng, x, dtype), random(rng, w, dtype)
            yield node(op, *operands, constants=(1,), group=group, **window)


@pytest.mark.parametrize("auto_pad", SAME)
@pytest.mark.parametrize("op", POOLS)
def test_same_pooling_with_a_stride_above_the_kernel(op, auto_pad):
    rng = np.random.default_rng(1)
    for length in range(1, 14):
        x = random(rng, (1, 2, length, 7))
        case = node(op, x, kernel_shape=[2, 1], strides=[6, 4], auto_pad=auto_pad)
        check(case, onnxruntime)


@pytest.mark.parametrize("auto_pad", SAME)
def test_same_convolution_with_a_stride_above_the_kernel(auto_pad):
    rng = np.random.default_rng(2)
    for length in range(5, 13):
        for case in convolutions(rng, (length, 7), (2, 1), strides=[6, 7], auto_pad=auto_pad):
            check(case, onnxruntime, tolerance=1e-4)


@pytest.mark.parametrize("auto_pad", SAME)
def test_same_never_pads_a_transposed_convolution(auto_pad):
    rng = np.random.default_rng(3)
    x, w = random(rng, (1, 2, 3, 4)), random(rng, (2, 1, 2, 3))
    check(node("ConvTranspose", x, w, strides=[4, 2], auto_pad=auto_pad), onnxruntime)


@pytest.mark.parametrize("pads", [[-1, 0, 1, 0], [0, -2, 0, -1], [1, -1, -2, 2]])
def test_negative_pads_crop(pads):
    rng = np.random.default_rng(4)
    for case in convolutions(rng, (8, 9), (3, 3), pads=pads):
        check(case, onnxruntime, tolerance=1e-4)
    x = random(rng, (1, 2, 8, 9))
    top, left, bottom, right = np.maximum(np.negative(pads), 0)
    cropped = x[..., top : 8 - bottom, left : 9 - right]
    for op in POOLS:
        expected = onnxruntime(
            node(op, cropped.copy(), kernel_shape=[3, 3], pads=[max(pad, 0) for pad in pads])
        )
        check(node(op, x, kernel_shape=[3, 3], pads=pads), expected)


@pytest.mark.parametrize("ceil_mode", [0, 1])
@pytest.mark.parametrize(
    ("op", "attributes"),
    [*((op, {}) for op in POOLS), ("AveragePool", {"count_include_pad": 1}), ("MaxPool", {"outputs": 2})],
    ids=str,
)
def test_a_window_larger_than_the_input(op, attributes, ceil_mode):
    x = random(np.random.default_rng(5), (1, 2, 3, 6))
    window = {"strides": [3, 2], "ceil_mode": ceil_mode, **attributes}
    for height in (4, 5, 6, 8):
        check(node(op, x, kernel_shape=[height, 2], **window), onnxruntime)
    check_error(node(op, x, kernel_shape=[9, 2], **window), "larger than the padded input")


@pytest.mark.parametrize("op", POOLS)
def test_valid_padding_rounds_up_in_ceil_mode(op):
    x = random(np.random.default_rng(6), (1, 1, 8, 5))
    check(node(op, x, kernel_shape=[3, 2], strides=[2, 2], auto_pad="VALID", ceil_mode=1), onnxruntime)


@pytest.mark.parametrize("opset", [11, 19])
@pytest.mark.parametrize("shape", [(6,), (6, 8), (4, 6, 8)], ids=str)
def test_the_mean_of_a_window_that_overhangs_its_padding(opset, shape):
    x, rank = random(np.random.default_rng(8), (1, 2, *shape)), len(shape)
    window = {"kernel_shape": [3] * rank, "strides": [2] * rank, "pads": [1] * 2 * rank, "ceil_mode": 1}
    check(node("AveragePool", x, count_include_pad=1, opset=opset, **window), onnxruntime)


def test_the_two_zeros_tie_for_the_maximum():
    x = floats(-0.0, 0.0, 0.0, -0.0).repeat(16).reshape(1, 2, 2, 16)
    check(node("MaxPool", x, kernel_shape=[2, 1], outputs=2), onnxruntime)


def test_unpooling_returns_each_maximum_to_its_place():
    x = random(np.random.default_rng(7), (1, 2, 5, 7))
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    maxima, indices = onnxruntime(node("MaxPool", x, outputs=2, **window))
    check(node("MaxUnpool", maxima, indices, ints(*x.shape), **window), [np.where(np.isin(x, maxima), x, 0)])


def test_the_average_of_no_pixels_is_nan():
    check(node("GlobalAveragePool", np.zeros((1, 2, 0, 3), np.float32)), [np.full((1, 2, 1, 1), np.nan, "f")])

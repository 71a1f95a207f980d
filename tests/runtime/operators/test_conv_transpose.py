"""ConvTranspose, Col2Im, MaxUnpool and DeformConv."""

import numpy as np
import pytest

from operators.harness import (
    check,
    check_error,
    check_threads,
    ints,
    node,
    onnxruntime,
    random,
    reference,
    run,
)


def random_window(rng, rank):
    return {
        "strides": rng.integers(1, 4, rank).tolist(),
        "dilations": rng.integers(1, 3, rank).tolist(),
        "pads": rng.integers(0, 2, 2 * rank).tolist(),
    }


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_conv_transpose(rank):
    rng = np.random.default_rng(rank)
    for turn in range(25):
        groups, depth, channels = rng.integers(1, [4, 5, 9]).tolist()
        x = random(rng, (2, groups * depth, *rng.integers(3, 7, rank)), low=-1, high=1)
        w = random(rng, (groups * depth, channels, *rng.integers(1, 4, rank)), low=-1, high=1)
        bias = random(rng, groups * channels) if turn % 2 else None
        window = random_window(rng, rank)
        extra = [int(rng.integers(stride)) for stride in window["strides"]]
        case = node("ConvTranspose", x, w, bias, group=groups, output_padding=extra, **window)
        check(case, onnxruntime)


@pytest.mark.parametrize(
    "attributes",
    [
        {"auto_pad": "SAME_UPPER"},
        {"auto_pad": "SAME_LOWER"},
        {"auto_pad": "VALID"},
        {"output_shape": [8, 9]},
        {"output_shape": [8, 9], "auto_pad": "SAME_UPPER"},
    ],
    ids=str,
)
@pytest.mark.parametrize("constants", [(), (1,)])
def test_conv_transpose_implied_padding(attributes, constants):
    rng = np.random.default_rng(4)
    x, w = random(rng, (1, 2, 4, 5)), random(rng, (2, 3, 3, 4))
    check(node("ConvTranspose", x, w, strides=[2, 2], constants=constants, **attributes), onnxruntime)


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_conv_transpose_by_phases(rank):
    rng = np.random.default_rng(rank)
    for turn in range(40):
        groups, depth, channels = rng.integers(1, [4, 5, 9]).tolist()
        if turn % 4 == 0:
            groups, depth = groups + 7, 1
        strides = rng.integers(1, 5, rank)
        kernel = strides + rng.integers(0, 5, rank)
        x = random(rng, (2, groups * depth, *rng.integers(3, 7, rank)), low=-1, high=1)
        w = random(rng, (groups * depth, channels, *kernel), low=-1, high=1)
        bias = random(rng, groups * channels) if turn % 2 else None
        window = {
            "strides": strides.tolist(),
            "pads": rng.integers(np.tile(kernel // 2 + 1, 2)).tolist(),
            "output_padding": rng.integers(strides).tolist(),
        }
        check(node("ConvTranspose", x, w, bias, group=groups, constants=(1,), **window), onnxruntime)


@pytest.mark.parametrize(("groups", "channels"), [(1, 48), (16, 1)])
@pytest.mark.parametrize(("kernel", "stride", "pad"), [(2, 2, 0), (3, 2, 1), (7, 3, 5), (3, 1, 0)])
def test_conv_transpose_of_a_large_image(groups, channels, kernel, stride, pad):
    rng = np.random.default_rng(8)
    x, w = (
        random(rng, (2, 16, 131, 70), low=-1, high=1),
        random(rng, (16, channels, kernel, kernel), low=-1, high=1),
    )
    window = {"strides": [stride] * 2, "pads": [pad, 0, 0, pad], "output_padding": [stride - 1, 0]}
    case = node("ConvTranspose", x, w, group=groups, constants=(1,), **window)
    check(case, onnxruntime)
    check_threads(case)


def test_conv_transpose_in_f64_and_threads():
    rng = np.random.default_rng(5)
    x, w = random(rng, (1, 8, 9, 9), np.float64), random(rng, (8, 20, 3, 3), np.float64)
    check(node("ConvTranspose", x, w, strides=[2, 1]))
    check_threads(node("ConvTranspose", x.astype(np.float32), w.astype(np.float32)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8, np.uint64])
def test_col2im(dtype):
    rng = np.random.default_rng(6)
    for rank in (1, 2, 2, 3):
        image, block, window = rng.integers(5, 8, rank), rng.integers(1, 4, rank), random_window(rng, rank)
        padded = image + np.reshape(window["pads"], (2, rank)).sum(0)
        positions = (padded - (block - 1) * window["dilations"] - 1) // window["strides"] + 1
        x = random(rng, (2, 2 * block.prod(), positions.prod()), np.int64, 0, 5)
        check(node("Col2Im", x.astype(dtype), image, block, **window))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.float64])
def test_max_unpool(dtype):
    rng = np.random.default_rng(7)
    x = random(rng, (2, 3, 2, 3), dtype)
    indices = rng.permutation(2 * 3 * 4 * 6)[: x.size].reshape(x.shape)
    window = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 0, 0]}
    check(node("MaxUnpool", x, indices, **window))
    placed = np.zeros((2, 3, 5, 8), dtype)
    placed.flat[indices] = x
    check(node("MaxUnpool", x, indices, ints(2, 3, 5, 8), **window), [placed])
    check_error(node("MaxUnpool", x, indices + 144, **window), "outside the output")
    check_error(node("MaxUnpool", x, indices, ints(2, 3, 3, 8), **window), "smaller")


def test_deform_conv():
    rng = np.random.default_rng(8)
    for groups, offset_groups, side in [(1, 1, 5), (2, 1, 5), (1, 2, 5), (2, 4, 6), (1, 1, 26)]:
        x = random(rng, (2, 4, side, 6), low=-1, high=1)
        w = random(rng, (6, 4 // groups, 2, 3), low=-1, high=1)
        window = random_window(rng, 2) if side < 9 else {}
        pixels = onnxruntime(node("Conv", x, w, group=groups, **window))[0].shape[2:]
        offsets = random(rng, (2, offset_groups * 12, *pixels))
        mask = random(rng, (2, offset_groups * 6, *pixels), low=0, high=1)
        inputs = [x, w, offsets, random(rng, 6), mask]
        case = node("DeformConv", *inputs, group=groups, offset_group=offset_groups, **window)
        check(case, onnxruntime)
        check_threads(case)


@pytest.mark.parametrize("rank", [1, 3])
def test_deform_conv_halfway_between_two_convolutions(rank):
    rng = np.random.default_rng(9)
    x, w = random(rng, (1, 2, *[5] * rank), np.float64), random(rng, (3, 2, *[2] * rank), np.float64)
    offsets = np.zeros((1, 2**rank, rank, *[4] * rank))
    offsets[:, :, -1] = 0.5
    shifted = np.concatenate([x[..., 1:], np.zeros_like(x[..., :1])], -1)
    expected = reference(node("Conv", (x + shifted) / 2, w))
    check(node("DeformConv", x, w, offsets.reshape(1, -1, *[4] * rank)), expected)


def test_deform_conv_reads_nothing_at_wild_offsets():
    x = np.ones((1, 1, 2, 2), np.float32)
    for offset in (np.nan, np.inf, -1e30):
        assert run(node("DeformConv", x, x, np.full((1, 8, 1, 1), offset, np.float32)))[0].item() == 0


def test_shapes_that_do_not_fit():
    x = np.ones((1, 2, 3, 3), np.float32)
    w = np.ones((2, 2, 2, 2), np.float32)
    check_error(node("ConvTranspose", x, w[:1]), "does not fit")
    check_error(node("ConvTranspose", x, w, np.ones(3, np.float32)), "bias")
    check_error(node("ConvTranspose", x, w, pads=[9, 9, 9, 9]), "negative")
    check_error(node("ConvTranspose", x, w, output_shape=[4]), "does not fit")
    check_error(node("Col2Im", x[0], ints(4, 4), ints(1, 3)), "does not hold")
    check_error(node("DeformConv", x, w, x), "offsets must have shape")


def test_an_infinite_weight_reaches_only_its_own_outputs():
    weights = np.float32([[[[1, 2], [np.inf, 4]]]])

    check(node("ConvTranspose", np.ones((1, 1, 1, 1), np.float32), weights, constants=[1]), [weights])

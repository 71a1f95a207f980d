"""Grids, regions of interest and non-maximum suppression."""

import numpy as np
import pytest

from operators.harness import (
    FLOATS,
    check,
    check_error,
    check_threads,
    floats,
    ints,
    node,
    onnxruntime,
    random,
    reference,
    run,
)

PADDINGS = ["zeros", "border", "reflection"]


def boxes(rng, count, low, high):
    """Rows of (x1, y1, x2, y2)."""
    return np.sort(random(rng, (count, 2, 2), np.float32, low, high), axis=1).reshape(count, 4)


@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize("align", [0, 1])
def test_grid_sample(mode, padding, align):
    rng = np.random.default_rng(1)
    how = {"mode": mode, "padding_mode": padding, "align_corners": align}
    # Unlike onnxruntime, the reference moves a point to the border before it picks its cubic taps.
    others = [] if (mode, padding) == ("cubic", "border") else [(5,), (2, 3, 4)]
    for dims in [(4, 5), *others]:
        grid = random(rng, (2, *(7, 2, 1)[: len(dims)], len(dims)), low=-2.5, high=2.5)
        case = node("GridSample", random(rng, (2, 2, *dims)), grid, **how)
        check(case, onnxruntime if len(dims) == 2 else reference)


def test_grid_sample_types_and_opset_16():
    rng = np.random.default_rng(2)
    x, grid = random(rng, (1, 2, 3, 3), np.uint8), random(rng, (1, 4, 4, 2), np.float16, -1.5, 1.5)
    (linear,) = onnxruntime(node("GridSample", x.astype(np.float64), grid.astype(np.float64)))
    for dtype in [*FLOATS, np.uint8, np.int64]:
        check(node("GridSample", x.astype(dtype), grid, opset=16, mode="bilinear"), [linear.astype(dtype)])
    words = np.array([[["a", "b"]]], object)
    check(
        node("GridSample", words, floats(0.9, 5, -0.9).reshape(1, 3, 1), mode="nearest"),
        [np.array([[["b", "", "a"]]], object)],
    )


@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
def test_grid_sample_far_away(mode):
    grid = floats(np.inf, -np.inf, np.nan, 1e30, -1e30).reshape(1, 5, 1)
    for padding in PADDINGS:
        for size in [3] if padding == "zeros" else [1, 3]:
            case = node(
                "GridSample",
                np.ones((1, 1, size), np.float32),
                grid,
                mode=mode,
                padding_mode=padding,
                align_corners=1,
            )
            check(case, [np.full((1, 1, 5), padding != "zeros", np.float32)])


@pytest.mark.parametrize("size", [(2, 3, 4, 5), (1, 1, 3, 2, 4)])
@pytest.mark.parametrize("align", [0, 1])
def test_affine_grid(size, align):
    rank = len(size) - 2
    theta = random(np.random.default_rng(3), (size[0], rank, rank + 1))
    check(node("AffineGrid", theta, ints(*size), align_corners=align))


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("sampling", [0, 1, 3])
@pytest.mark.parametrize("transform", ["half_pixel", "output_half_pixel"])
def test_roi_align(mode, sampling, transform):
    rng = np.random.default_rng(4)
    regions = np.concatenate([boxes(rng, 20, -8, 30), boxes(rng, 4, 5, 6), boxes(rng, 4, -300, 300)])
    inputs = [random(rng, (2, 3, 9, 12), np.float64), regions.astype(np.float64), rng.integers(2, size=28)]
    how = {"mode": mode, "sampling_ratio": sampling, "coordinate_transformation_mode": transform}
    check(
        node("RoiAlign", *inputs, opset=16, output_height=2, output_width=4, spatial_scale=0.5, **how),
        onnxruntime,
    )


def test_roi_align_in_opset_10_and_over_a_vast_region():
    rng = np.random.default_rng(5)
    x = random(rng, (1, 2, 8, 8))
    check(
        node("RoiAlign", x, boxes(rng, 5, 0, 8), ints(0, 0, 0, 0, 0), opset=10, output_width=3), onnxruntime
    )
    check(
        node("RoiAlign", x, floats(-1e9, -1e9, 1e9, 1e9)[None], ints(0)), [np.zeros((1, 2, 1, 1), np.float32)]
    )


def test_max_roi_pool():
    rng = np.random.default_rng(6)
    regions = np.column_stack([rng.integers(2, size=30).astype(np.float32), boxes(rng, 30, -10, 40)])
    case = node(
        "MaxRoiPool", random(rng, (2, 3, 11, 13)), regions, opset=21, pooled_shape=[3, 2], spatial_scale=0.5
    )
    check(case, onnxruntime)


@pytest.mark.parametrize("centred", [0, 1])
@pytest.mark.parametrize(
    "limits", [(5, 0.3, 0.5), (2**62, 0.1, None), (100, 1, -1), (4, None, None), (0, 0.5, 0)], ids=str
)
def test_non_max_suppression(centred, limits):
    rng = np.random.default_rng(7)
    scores = random(rng, (2, 3, 40)).round(1)
    thresholds = [None if limit is None else floats(limit) for limit in limits[1:]]
    case = node(
        "NonMaxSuppression",
        random(rng, (2, 40, 4), low=0),
        scores,
        ints(limits[0]),
        *thresholds,
        center_point_box=centred,
    )
    check(case, onnxruntime)


def test_several_threads():
    rng = np.random.default_rng(8)
    x = random(rng, (2, 8, 20, 20))
    for mode in ["linear", "nearest"]:
        case = node("GridSample", x, random(rng, (2, 40, 40, 2), low=-1.2, high=1.2), mode=mode)
        check(case, onnxruntime, threads=3)
        check_threads(case)
    check_threads(node("RoiAlign", x, boxes(rng, 200, 0, 20), rng.integers(2, size=200), output_width=7))


IMAGE = np.ones((1, 1, 2, 2), np.float32)
BOX = floats(0, 0, 1, 1)[None]


def test_no_regions():
    assert run(node("RoiAlign", IMAGE, BOX[:0], ints()))[0].shape == (0, 1, 1, 1)
    assert run(node("NonMaxSuppression", BOX[None, :0], IMAGE[0, :, :, :0], ints(3)))[0].shape == (0, 3)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (node("GridSample", IMAGE, IMAGE[..., :1]), "does not fit"),
        (node("GridSample", IMAGE[:, :, :0], IMAGE), "nothing to sample"),
        (node("GridSample", IMAGE, IMAGE.astype(np.int32)), "cannot be i32"),
        (node("AffineGrid", IMAGE[0], ints(1, 1, 2, 2)), "does not fit"),
        (node("AffineGrid", np.ones((1, 2, 3), np.float32), ints(1, 1, -2, 2)), "negative"),
        (node("RoiAlign", IMAGE, BOX, ints(1)), "batch index is out of range"),
        (node("RoiAlign", IMAGE, BOX, ints(0, 0)), "one batch index"),
        (node("RoiAlign", IMAGE, BOX * np.nan, ints(0)), "NaN"),
        (node("RoiAlign", IMAGE, BOX, ints(0), sampling_ratio=2**40), "at most"),
        (node("MaxRoiPool", IMAGE, BOX, pooled_shape=[1, 1]), "5 numbers"),
        (node("MaxRoiPool", IMAGE, floats(1, 0, 0, 1, 1)[None], pooled_shape=[1, 1]), "out of range"),
        (node("NonMaxSuppression", BOX[None], IMAGE[0]), "do not fit"),
        (node("NonMaxSuppression", BOX[None], floats(1)[None, None], ints(1), floats(2)), "from 0 to 1"),
    ],
    ids=str,
)
def test_errors(case, message):
    check_error(case, message)

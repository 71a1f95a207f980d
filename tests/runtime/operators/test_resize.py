"""Resize and Upsample."""

import numpy as np
import pytest

from operators.harness import (
    FLOATS,
    INTEGERS,
    check,
    check_error,
    check_threads,
    floats,
    ints,
    node,
    onnxruntime,
    random,
    random_shape,
    reference,
)

TRANSFORMS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
FILTERS = [
    *(
        {"mode": "nearest", "nearest_mode": name}
        for name in ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
    ),
    {"mode": "linear"},
    {"mode": "linear", "antialias": 1},
    {"mode": "linear", "antialias": 1, "exclude_outside": 1},
    {"mode": "cubic"},
    {"mode": "cubic", "antialias": 1},
    {"mode": "cubic", "cubic_coeff_a": -0.5, "exclude_outside": 1},
]
every_filter = pytest.mark.parametrize("how", FILTERS, ids=lambda how: "-".join(map(str, how.values())))


@every_filter
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_random_scales(how, transform):
    rng = np.random.default_rng([FILTERS.index(how), TRANSFORMS.index(transform)])
    for _ in range(3):
        # Even, since the reference takes the wrong pixel for a centre that rounds to just below a whole one.
        x = random(rng, [2 * half for half in random_shape(rng, 1, 3, least=3, most=6)])
        scales = np.where(rng.random(x.ndim) < 0.3, 1, rng.uniform(0.35, 2.5, x.ndim)).astype(np.float32)
        attributes = {"coordinate_transformation_mode": transform, **how}
        case = node("Resize", x, None, scales, **attributes)
        if transform != "align_corners":
            check(case)
        elif not how.get("antialias"):
            # The reference aligns the corners with the whole output size only when it is given that size.
            sizes = (scales * x.shape).astype(np.int64)
            check(case, reference(node("Resize", x, None, None, sizes, **attributes)))
        else:
            for scale in (0.6, 1.7):
                image = random(rng, (1, 1, 7, 9))
                check(node("Resize", image, None, floats(1, 1, scale, scale), **attributes), onnxruntime)


@every_filter
@pytest.mark.parametrize("policy", ["stretch", "not_larger", "not_smaller"])
def test_sizes_of_some_axes(how, policy):
    x = random(np.random.default_rng(1), (7, 2, 11, 5))
    for sizes in [ints(16, 4), ints(4, 8)]:
        check(node("Resize", x, None, None, sizes, axes=[2, 0], keep_aspect_ratio_policy=policy, **how))


@every_filter
def test_crop(how):
    rng = np.random.default_rng(2)
    for roi_type in (np.float32, np.float64, np.float16):
        roi = np.array([0, -0.25, 0.8125, 1, 0.6875, 0.0625], roi_type)
        x, sizes = random(rng, (2, 7, 9)), ints(2, 6, 12)
        attributes = {
            "coordinate_transformation_mode": "tf_crop_and_resize",
            "extrapolation_value": 7.0,
            **how,
        }
        exact = reference(node("Resize", x, roi.astype(np.float64), None, sizes, **attributes))
        check(node("Resize", x, roi, None, sizes, **attributes), exact)


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS)
def test_numbers(dtype):
    # Cubic weights overshoot, so the bytes saturate.
    x = random(np.random.default_rng(3), (5, 6), dtype, 0, 127)
    for how in [{"mode": "nearest"}, {"mode": "linear"}, {"mode": "cubic"}]:
        check(node("Resize", x, None, floats(2, 0.5), **how))
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    check(node("Resize", x, floats(0, 0, 2, 1), None, ints(5, 6), **crop))


@pytest.mark.parametrize("dtype", [bool, object, np.complex64, np.complex128])
def test_nearest_moves_any_type(dtype):
    x = random(np.random.default_rng(4), (3, 4), dtype)
    check(node("Resize", x, None, floats(2, 3)), [x.repeat(2, 0).repeat(3, 1)])


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize("scale", [1, 1.5, 2, 2.3, 4 / 3])
def test_old_opsets(mode, scale):
    x, scales = random(np.random.default_rng(5), (1, 2, 6, 10)), floats(1, 1, scale, 3)
    y = onnxruntime(node("Upsample", x, scales, opset=9, mode=mode))
    check(node("Upsample", x, scales, opset=9, mode=mode), y)
    check(node("Upsample", x, opset=7, scales=scales.tolist(), mode=mode), y)
    first_name = mode.replace("linear", "bilinear")
    check(node("Upsample", x, opset=1, height_scale=float(scale), width_scale=3.0, mode=first_name), y)
    check(node("Resize", x, floats(1, 1, 1 / scale, 0.7), opset=10, mode=mode), onnxruntime)


def test_opset_11():
    x = random(np.random.default_rng(6), (1, 1, 4, 6))
    case = node(
        "Resize",
        x,
        floats(),
        floats(),
        ints(1, 1, 3, 8),
        opset=11,
        constants=[1, 2, 3],
        coordinate_transformation_mode="tf_half_pixel_for_nn",
    )
    check(case, onnxruntime)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_images_on_several_threads(mode):
    x = random(np.random.default_rng(7), (2, 3, 64, 128))
    case = node("Resize", x, None, None, ints(2, 3, 161, 99), mode=mode)
    check(case, threads=3)
    check_threads(case)


def test_a_single_output_and_none():
    x = random(np.random.default_rng(8), (1, 1, 5, 4))
    for transform in TRANSFORMS:
        check(
            node(
                "Resize",
                x,
                None,
                None,
                ints(1, 1, 1, 3),
                constants=[3],
                mode="cubic",
                coordinate_transformation_mode=transform,
            ),
            onnxruntime,
        )
    check(node("Resize", x, None, floats(1, 1, 0.1, 2)), [np.zeros((1, 1, 0, 8), np.float32)])
    check(node("Resize", x[:0], None, None, ints(0, 1, 2, 2)), [np.zeros((0, 1, 2, 2), np.float32)])


PAIR = floats(1, 2)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (node("Resize", PAIR), "needs 1 scales"),
        (node("Resize", PAIR, None, floats(2), ints(4)), "both scales and sizes"),
        (node("Resize", PAIR, None, None, ints(4, 4)), "needs 1 sizes"),
        (node("Resize", PAIR, None, floats(np.nan)), "positive and finite"),
        (node("Resize", PAIR, None, floats(1e30)), "too large"),
        (node("Resize", PAIR, None, None, ints(2**63 - 1)), "too large"),
        (node("Resize", PAIR, None, None, ints(-1)), "negative"),
        (node("Resize", floats(), None, None, ints(1)), "empty axis"),
        (node("Resize", PAIR, None, floats(2), axes=[1]), "out of range"),
        (node("Resize", PAIR, None, floats(2), mode="area"), "not one of"),
        (
            node("Resize", PAIR, None, floats(2), coordinate_transformation_mode="tf_crop_and_resize"),
            "region",
        ),
        (node("Upsample", PAIR, opset=9), "needs scales"),
    ],
    ids=str,
)
def test_errors(case, message):
    check_error(case, message)

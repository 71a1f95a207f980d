"""The vectorized operators at sizes that fill vectors, tiles and tasks, with a remainder of each."""

import itertools

import numpy as np
import pytest

from operators.harness import check, check_threads, ints, node, onnxruntime, random, run

pytestmark = pytest.mark.parametrize("options", [{}, {"isa": "baseline"}, {"threads": 3}], ids=str)


def data(*shape, dtype=np.float32):
    return random(np.random.default_rng(sum(shape)), shape, dtype)


def test_transposes(options):
    for shape in [(3, 131, 259), (2, 3, 9001), (2, 4, 37, 41), (1, 2, 5, 1, 7)]:
        x = data(*shape)
        for order in itertools.islice(itertools.permutations(range(x.ndim)), 24):
            check(node("Transpose", x, perm=order), [x.transpose(order)], tolerance=0, **options)
            turned = np.ascontiguousarray(x.transpose(order))
            check(node("Transpose", turned, perm=np.argsort(order).tolist()), [x], tolerance=0, **options)


def test_pools(options):
    for size, stride, width in [(3, 1, 37), (3, 2, 301), (2, 3, 40), (5, 4, 23), (17, 2, 50)]:
        window = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size // 2] * 4}
        for dtype in (np.float32, np.uint8, np.int8):
            check(node("MaxPool", data(2, 9, 21, width, dtype=dtype), **window), onnxruntime, **options)
        for counted in (0, 1):
            case = node("AveragePool", data(2, 9, 21, width), count_include_pad=counted, **window)
            check(case, onnxruntime, **options)
    for kind in ("GlobalAveragePool", "GlobalMaxPool"):
        check(node(kind, data(2, 70, 33, 35)), onnxruntime, **options)


@pytest.mark.parametrize("kind", ["Sum", "Mean", "Max", "Min", "L2"])
def test_reductions(kind, options):
    x = data(3, 150, 5, 61)
    exact = np.linalg.vector_norm if kind == "L2" else getattr(np, kind.lower())
    for axes in [(0,), (1,), (1, 2), (0, 2), (2, 3), (1, 3)]:
        expected = exact(x.astype(np.float64), axis=axes, keepdims=True).astype(np.float32)
        check(node(f"Reduce{kind}", x, ints(*axes)), [expected], tolerance=1e-4, **options)
        check_threads(node(f"Reduce{kind}", x, ints(*axes)))


def test_extremes_with_a_nan(options):
    x = data(70, 45)
    x[[3, 69], [44, 17]] = np.nan
    for axis, kind in itertools.product((0, 1), ("Max", "Min")):
        extreme, place = (getattr(x, name + kind.lower())(axis, keepdims=True) for name in ("", "arg"))
        check(node(f"Reduce{kind}", x, ints(axis)), [extreme], **options)
        check(node(f"Arg{kind}", x, axis=axis), [place], **options)


def test_a_norm_whose_squares_leave_the_range_of_f32(options):
    for scale in (1e30, 1e-30):
        case = node("ReduceL2", np.full(100, scale, np.float32), keepdims=0)
        assert run(case, **options)[0] / scale == pytest.approx(10)


def test_softmax_along_each_axis(options):
    for kind, axis in itertools.product(("Softmax", "LogSoftmax"), range(3)):
        for shape in [(2, 21, 1700), (1100, 3, 19)]:
            check(node(kind, data(*shape), axis=axis), onnxruntime, **options)


def test_top_k_with_ties(options):
    for x in (np.round(data(3, 5000), 1), np.sort(data(2, 900)), data(2, 900, dtype=np.int32)):
        for k, largest in itertools.product((1, 7, 300, 900), (0, 1)):
            places = np.argsort(-x if largest else x, kind="stable")[:, :k]
            expected = [np.take_along_axis(x, places, 1), places]
            check(node("TopK", x, ints(k), outputs=2, largest=largest), expected, **options)


def test_comparisons_and_selections(options):
    a, b = np.round(data(7, 203)), np.round(data(203))
    a[2, 5] = np.nan
    for kind in ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"):
        check(node(kind, a, b), **options)
        check(node(kind, b[:7, None], a), **options)
    for condition in (a > 0, b > 0, b[:7, None] > 0):
        check(node("Where", condition, a, b[0]), **options)
        for kind in ("And", "Or", "Xor"):
            check(node(kind, a < 1, condition), **options)
        check(node("Not", condition), **options)


def test_any_byte_but_zero_is_true_anywhere_in_a_long_input(options):
    for place in (0, 41, 63, 199):
        given = np.zeros(200, np.uint8)
        given[place] = 254
        assert (
            run(node("Not", given.view(bool)), **options)[0].view(np.uint8).tolist() == (given == 0).tolist()
        )


def test_nearest_resize_and_gather(options):
    x = data(2, 5, 41, 67)
    expected = x.repeat(3, 2).repeat(2, 3)
    check(node("Resize", x, None, np.float32([1, 1, 3, 2]), mode="nearest"), [expected], **options)
    for axis in range(4):
        places = np.random.default_rng(axis).integers(-x.shape[axis], x.shape[axis], 77)
        check(node("Gather", x, places, axis=axis), [x.take(places, axis)], **options)

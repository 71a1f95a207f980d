"""The 8-bit products and convolutions. Operands span their whole range, where a shortcut would saturate."""

import itertools

import ml_dtypes
import numpy as np
import pytest

from operators.harness import check, check_error, check_threads, node, onnxruntime, random

BYTES = [np.uint8, np.int8]
PAIRS = list(itertools.product(BYTES, BYTES))


def any_bytes(rng, shape, dtype):
    return np.asarray(rng.integers(0, 256, shape, np.uint8)).view(dtype)


def coded(values, zero_point):
    limits = np.iinfo(zero_point.dtype)
    return np.clip(np.rint(values) + zero_point, limits.min, limits.max).astype(zero_point.dtype)


def along(vector, axis, rank):
    return vector.reshape([-1 if at == axis else 1 for at in range(rank)])


def convolution_sums(x, x_zero, w, w_zero, **attributes):
    """From a convolution in f32, which is exact at these depths."""
    operands = x.astype(np.float32) - x_zero, w.astype(np.float32) - along(w_zero, 0, w.ndim)
    assert w[0].size * 255 * 255 < 2**24
    return onnxruntime(node("Conv", *operands, **attributes))[0].astype(np.int32)


@pytest.mark.parametrize(("left", "right"), PAIRS)
def test_matmul_at_awkward_sizes(left, right, isa):
    rng = np.random.default_rng(1)
    sizes = [(rows, 2 * rows + 1, 3 * rows + 1) for rows in range(1, 14)]
    sizes += [
        (0, 3, 2),
        (2, 0, 3),
        (2, 3, 0),
        (133, 16, 32),
        (7, 385, 33),
        (70, 1800, 17),
        (5, 67, 65),
        (131, 777, 70),
    ]
    for turn, (rows, depth, columns) in enumerate(sizes):
        a, b = any_bytes(rng, (rows, depth), left), any_bytes(rng, (depth, columns), right)
        a_zero = any_bytes(rng, rows if turn % 3 == 1 else (), left)
        b_zero = any_bytes(rng, columns if turn % 4 else (), right)
        expected = (a.astype(np.int32) - a_zero.reshape(-1, 1)) @ (b.astype(np.int32) - b_zero)
        case = node("MatMulInteger", a, b, a_zero, b_zero, constants=(1, 3) if turn % 2 else ())
        check(case, [expected], isa=isa)
    check_threads(case)


@pytest.mark.parametrize(
    "shapes",
    [
        [(5,), (5,)],
        [(5,), (2, 5, 3)],
        [(2, 4, 5), (5,)],
        [(2, 3, 4, 5), (5, 3), (), (3,)],
        [(2, 1, 4, 5), (3, 5, 6), (2, 1, 4, 1), (3, 1, 6)],
        [(2, 4, 5), (5, 6), (2, 4, 1), (1, 6)],
    ],
    ids=str,
)
def test_matmul_batches(shapes):
    rng = np.random.default_rng(2)
    inputs = [any_bytes(rng, shape, np.uint8) for shape in shapes]
    check(node("MatMulInteger", *inputs))
    check(node("MatMulInteger", *inputs, constants=range(1, len(inputs), 2)))


@pytest.mark.parametrize(("left", "right"), PAIRS)
def test_quantized_matmul(left, right, isa):
    rng = np.random.default_rng(3)
    a, b = any_bytes(rng, (2, 7, 9), left), any_bytes(rng, (9, 37), right)
    for a_shape, b_shape in [((), ()), ((2, 7, 1), (37,))]:
        a_scale, b_scale = (random(rng, shape, low=0.01, high=0.1) for shape in (a_shape, b_shape))
        a_zero, b_zero, y_zero = any_bytes(rng, a_shape, left), any_bytes(rng, b_shape, right), left(77)
        y_scale = np.float32(0.9)
        sums = (a.astype(np.int32) - a_zero) @ (b.astype(np.int32) - b_zero)
        expected = coded(sums.astype(np.float32) * (a_scale * b_scale / y_scale), y_zero)
        case = node("QLinearMatMul", a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero)
        check(case, [expected], isa=isa)


def test_quantized_matmul_of_8_bit_floats():
    real = ml_dtypes.float8_e4m3fn
    a, b = random(np.random.default_rng(4), (2, 3, 3), real)
    scale, zero = np.float32(0.5), np.zeros((), real)
    expected = (a.astype(np.float32) @ b.astype(np.float32) * scale).astype(real)
    check(node("QLinearMatMul", a, scale, zero, b, scale, zero, scale, zero), [expected])


def random_convolution(rng, rank, groups, depth, filters, sides, types):
    x = any_bytes(rng, (rng.integers(1, 3), groups * depth, *sides), types[0])
    w = any_bytes(rng, (groups * filters, depth, *rng.integers(1, 6 if depth == 1 else 4, rank)), types[1])
    attributes = {
        "group": groups,
        "strides": rng.integers(1, 4, rank).tolist(),
        "dilations": rng.choice([1, 1, 1, 2], rank).tolist(),
        "pads": rng.integers(0, 4, 2 * rank).tolist() if rng.random() < 0.7 else None,
    }
    w_zero = any_bytes(rng, len(w) if rng.random() < 0.5 else (), types[1])
    return (x, any_bytes(rng, (), types[0]), w, w_zero), attributes


def quantized_convolution(rng, operands, attributes, constant):
    """The case and its expected outputs."""
    x, x_zero, w, w_zero = operands
    w_scale = random(rng, w_zero.shape, low=0.01, high=0.1)
    x_scale, y_scale, y_zero = np.float32(0.1), np.float32(1.7), any_bytes(rng, (), x.dtype)
    bias = random(rng, len(w), np.int32, -9000, 9000)
    sums = convolution_sums(*operands, **attributes) + along(bias, 1, x.ndim)
    expected = coded(sums.astype(np.float32) * along(x_scale * w_scale / y_scale, 1, x.ndim), y_zero)
    inputs = x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, bias
    return node("QLinearConv", *inputs, constants=range(1, 9) if constant else (), **attributes), [expected]


@pytest.mark.parametrize("types", PAIRS)
def test_convolutions(types, isa):
    rng = np.random.default_rng(5)
    for turn in range(18):
        rank = turn % 3 + 1
        sizes = rng.integers(1, [4, 8, 40]).tolist()
        operands, attributes = random_convolution(rng, rank, *sizes, rng.integers(9, 13, rank), types)
        x, x_zero, w, w_zero = operands
        case = node("ConvInteger", x, w, x_zero, w_zero, constants=(1, 3) if turn % 2 else (), **attributes)
        check(case, [convolution_sums(*operands, **attributes)], isa=isa)
        check(*quantized_convolution(rng, operands, attributes, turn % 2), isa=isa)


@pytest.mark.parametrize("types", PAIRS)
def test_depthwise_convolutions(types, isa):
    rng = np.random.default_rng(6)
    for channels in [2, 7, 8, 9, 16, 17, 24, 31, 32, 33, 129, 150]:
        sides = rng.integers(9, 70 if channels < 30 else 16, 2)
        case, expected = quantized_convolution(
            rng, *random_convolution(rng, 2, channels, 1, 1, sides, types), True
        )
        check(case, expected, isa=isa)
        check_threads(case)


def test_operands_that_do_not_fit():
    x = np.ones((1, 2, 3, 3), np.uint8)
    scale, zero = np.float32(1), np.uint8(0)
    check_error(node("MatMulInteger", x, x[0, :, 0]), "cannot be multiplied")
    check_error(node("MatMulInteger", x, x, x[0, :, 0, 0]), "does not fit")
    check_error(node("MatMulInteger", x.astype(np.int16), x), "u8 or i8")
    check_error(node("ConvInteger", x, x[:, :1]), "does not fit")
    check_error(node("ConvInteger", x, x, None, x[0, 0, 0]), "zero points")
    bias = np.ones(2, np.int32)
    check_error(node("QLinearConv", x, scale, zero, x, scale, zero, scale, zero, bias), "bias")


@pytest.mark.parametrize("types", PAIRS)
def test_small_groups_and_depthwise_lines(types, isa):
    rng = np.random.default_rng(7)
    # The rank, the groups, and each group's channels and filters.
    for layout in [(2, 16, 4, 4), (2, 13, 8, 8), (2, 12, 1, 2), (1, 6, 3, 5), (1, 40, 1, 1), (2, 40, 1, 1)]:
        operands, attributes = random_convolution(rng, *layout, rng.integers(9, 16, layout[0]), types)
        x, x_zero, w, w_zero = operands
        for constants in [(), (1, 2, 3)]:
            case = node("ConvInteger", x, w, x_zero, w_zero, constants=constants, **attributes)
            check(case, [convolution_sums(*operands, **attributes)], isa=isa)
        check(*quantized_convolution(rng, operands, attributes, True), isa=isa)

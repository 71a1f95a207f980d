"""Products and lookups with weights in blocks, against numpy. That covers what onnxruntime gets wrong too."""

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

from operators.harness import check, check_error, check_threads, graph, node, onnxruntime, random

RNG = np.random.default_rng(0)
# Rows, depth and columns: each kernel, with whole and partial panels, words and blocks, and several tasks.
SHAPES = [(1, 96, 70), (2, 37, 5), (7, 64, 33), (5, 300, 1), (270, 160, 250), (0, 32, 3)]


def microsoft(op, *inputs, constants=range(1, 6), **attributes):
    constants = [index for index in constants if index < len(inputs)]
    return node(op, *inputs, domain="com.microsoft", opset=1, constants=constants, **attributes)


def packed(codes, bits):
    """Along the last axis, lowest bits first."""
    per_byte = 8 // bits
    padded = np.pad(codes, [(0, 0)] * (codes.ndim - 1) + [(0, -codes.shape[-1] % per_byte)])
    return sum(padded[..., at::per_byte] << (bits * at) for at in range(per_byte)).astype(np.uint8)


def rounded_to_bytes(x, block):
    parts = []
    for part in np.split(x, range(block, x.shape[1], block), axis=1):
        top = np.abs(part).max(axis=1, keepdims=True)
        parts.append(np.round(part * (np.float32(127) / top)) * (top / np.float32(127)))
    return np.hstack(parts)


def nbits(shape, bits, block, zeros=None, groups=None, level=0, **options):
    """The case, and its answer."""
    rows, depth, columns = shape
    blocks = -(-depth // block)
    x, bias = random(RNG, (rows, depth), low=-1, high=1), random(RNG, (columns,))
    codes = RNG.integers(0, 2**bits, (columns, blocks, block))
    scales = random(RNG, (columns, blocks), low=-1, high=1) / 2**bits
    points = RNG.integers(0, 2**bits, scales.shape) if zeros else np.full(scales.shape, 2 ** (bits - 1))
    if zeros == "float":
        points = (points + RNG.random(points.shape)).astype(np.float32)
    given = {None: None, "float": points, "packed": packed(points.astype(int), bits)}[zeros]
    of_row = np.arange(depth) // block if groups is None else groups
    weights = (codes.reshape(columns, -1)[:, :depth] - points[:, of_row]) * scales[:, of_row].astype(float)
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block, "accuracy_level": level}
    case = microsoft("MatMulNBits", x, packed(codes, bits), scales, given, groups, bias, **sizes, **options)
    left = rounded_to_bytes(x, block) if level == 4 else x
    return case, [(left @ weights.T + bias).astype(np.float32)]


@pytest.mark.parametrize("zeros", [None, "packed", "float"])
@pytest.mark.parametrize(("bits", "block"), [(2, 16), (4, 16), (4, 32), (4, 128), (4, 1024), (8, 32)])
def test_matmul_nbits(bits, block, zeros, isa):
    for shape in SHAPES:
        check(*nbits(shape, bits, block, zeros), tolerance=2e-5, isa=isa)


@pytest.mark.parametrize("zeros", [None, "packed"])
@pytest.mark.parametrize(("bits", "block"), [(4, 16), (4, 32), (4, 128), (8, 32)])
def test_accuracy_level_4_rounds_the_left_operand_to_bytes(bits, block, zeros, isa):
    for shape in SHAPES:
        check(*nbits(shape, bits, block, zeros, level=4), tolerance=2e-5, isa=isa)


def test_the_largest_bytes_do_not_overflow_and_nan_is_not_lost(isa):
    x = np.float32([[1] * 64, [-1] * 64, [0] * 64, [np.nan] + [1] * 63, [1] * 63 + [np.inf]])
    operands = x, np.full((1, 2, 16), 255, np.uint8), np.ones((1, 2), np.float32), np.zeros((1, 1), np.uint8)
    case = microsoft("MatMulNBits", *operands, K=64, N=1, block_size=32, accuracy_level=4)
    check(case, [np.float32([[960], [-960], [0], [np.nan], [np.nan]])], isa=isa)


@pytest.mark.parametrize("rows", [1, 6])
def test_g_idx_picks_the_scale_and_zero_point_of_each_row(rows):
    ordered = np.arange(90, dtype=np.int32) // 16
    for groups in ordered, RNG.permutation(ordered), RNG.integers(0, 6, 90, np.int32), ordered * 0 + 5:
        check(*nbits((rows, 90, 19), 4, 16, "packed", groups), tolerance=2e-5)


def test_weights_may_be_fed():
    check(*nbits((3, 50, 9), 4, 16, "packed", constants=()), tolerance=2e-5)


@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize("rows", [1, 270])
def test_bits_do_not_depend_on_the_threads(rows, level):
    check_threads(nbits((rows, 512, 700), 4, 32, level=level)[0])


@pytest.mark.parametrize("kind", [0, 1])
@pytest.mark.parametrize(("depth", "columns"), [(64, 40), (48, 7), (9, 21)])
def test_matmul_bnb4_either_way_round(kind, depth, columns, isa):
    count = depth * columns
    weights = RNG.integers(0, 256, -(-count // 2), np.uint8), random(RNG, (-(-count // 32),))
    sizes = {"K": depth, "N": columns, "block_size": 32, "quant_type": kind}
    (matrix,) = onnxruntime(microsoft("MatMulBnb4", np.eye(depth, dtype=np.float32), *weights, **sizes))
    for rows in 1, 5:
        for transposed, right in (1, matrix), (0, matrix.T):
            x = random(RNG, (rows, len(right)))
            case = microsoft("MatMulBnb4", x, *weights, transB=transposed, **sizes)
            check(case, [x @ right], tolerance=2e-5, isa=isa)


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_each_row_of_packed_zero_points_starts_a_byte(bits):
    codes, zeros = (RNG.integers(0, 2**bits, (4, count)) for count in (48, 3))
    scales, rows = random(RNG, (4, 3)), np.array([[3, -3], [2, 0]])
    inputs = packed(codes, bits), rows, scales, packed(zeros, bits)
    case = microsoft("GatherBlockQuantized", *inputs, constants=(0, 2, 3), bits=bits, block_size=16)
    check(case, [((codes - zeros.repeat(16, 1)).astype(np.float32) * scales.repeat(16, 1))[rows]])


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("rows", [1, 3])
def test_every_16_bit_float_is_widened_exactly(dtype, rows, isa):
    weights = np.arange(2**16, dtype=np.uint16).view(dtype)[None]
    nodes = [helper.make_node("Cast", ["w"], ["f"], to=1), helper.make_node("MatMul", ["x", "f"], ["y"])]
    case = graph(nodes, {"x": np.ones((rows, 1), np.float32)}, ["y"], initializers={"w": weights})
    with np.errstate(invalid="ignore"):
        check(case, [weights.astype(np.float32).repeat(rows, 0) + 0], tolerance=0, isa=isa)


X, CODES, SCALES = np.ones((1, 32), np.float32), np.ones((2, 2, 8), np.uint8), np.ones((2, 2), np.float32)


@pytest.mark.parametrize(
    ("inputs", "changes", "message"),
    [
        ((X, CODES[:1], SCALES), {}, "weights must have 32 elements"),
        ((X, CODES, SCALES[:1]), {}, "scales must have 4 elements"),
        ((X, CODES, SCALES, CODES), {}, "zero points must have 2 elements"),
        ((X, CODES, SCALES, None, np.full(32, 2, np.int32)), {}, "g_idx names block 2 of 2"),
        ((X, CODES, SCALES, None, None, SCALES), {}, "a bias for each column"),
        ((X[:, 1:], CODES, SCALES), {}, "cannot multiply shapes"),
        ((X, CODES, SCALES), {"bits": 3}, "2, 4 or 8"),
        ((X, CODES, SCALES), {"block_size": 24}, "power of two"),
        ((X, CODES, SCALES), {"K": -1}, "out of range"),
    ],
)
def test_operands_that_do_not_fit_are_named(inputs, changes, message):
    check_error(microsoft("MatMulNBits", *inputs, **{"K": 32, "N": 2, "block_size": 16} | changes), message)

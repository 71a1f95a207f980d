"""Det."""

import numpy as np
import pytest

from operators.harness import FLOATS, check, check_error, floats, node, random


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(1, 1), (2, 3, 4, 4), (9, 9), (0, 3, 3), (2, 0, 0)], ids=str)
def test_random(dtype, shape):
    x = random(np.random.default_rng(1), shape, dtype, -1, 1)
    check(node("Det", x), [np.linalg.det(x.astype(np.float64)).astype(dtype)])


@pytest.mark.parametrize(
    ("matrix", "determinant"),
    [
        ([[0, 2], [3, 0]], -6),
        ([[1, 2], [2, 4]], 0),
        ([[0, 1], [np.nan, 1]], np.nan),
        (np.diag([1e200, 1e200, 1e-200, 1e-200]), 1),
    ],
)
def test_awkward_pivots(matrix, determinant):
    check(node("Det", np.float64(matrix)), [np.float64(determinant)])


def test_not_square():
    check_error(node("Det", np.ones((2, 3), np.float32)), "square")
    check_error(node("Det", floats(1)), "square")

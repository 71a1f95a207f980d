"""Einsum, against numpy's."""

import numpy as np
import pytest

from operators.harness import INTEGERS, check, check_error, check_threads, node, random

CASES = [
    ("ij,jk", (3, 4), (4, 5)),
    ("ji", (3, 4)),
    ("bA", (3, 4)),
    ("ii", (4, 4)),
    ("iij->ji", (3, 3, 2)),
    ("ij->", (3, 4)),
    (",i->i", (), (3,)),
    ("i,j", (3,), (4,)),
    ("ij,ij->ij", (3, 1), (1, 4)),
    ("ij,jk->ik", (3, 1), (4, 5)),
    ("ij,jk->ik", (3, 0), (0, 5)),
    ("ij,jk->ik", (0, 2), (2, 5)),
    ("ij->i", (3, 0)),
    ("... i j , ... j k -> ... k i", (2, 1, 3, 4), (5, 4, 2)),
    ("i...j,j", (2, 3, 4, 5), (5,)),
    ("...ii->...i", (2, 3, 3)),
    ("ab,bc,cd,da->", (2, 3), (3, 4), (4, 5), (5, 2)),
    ("abx,bcy,b->cb", (2, 3, 2), (3, 4, 3), (3,)),
    ("bhqd,bhkd->bhqk", (2, 3, 19, 8), (2, 3, 37, 8)),
]


def check_einsum(equation, operands):
    check(node("Einsum", *operands, equation=equation), [np.einsum(equation, *operands)])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_equations(case, dtype):
    rng = np.random.default_rng(1)
    check_einsum(case[0], [random(rng, shape, dtype, -1, 2) for shape in case[1:]])


def test_random_equations():
    rng = np.random.default_rng(2)
    for _ in range(150):
        sizes = dict(zip("abcXY", rng.integers(1, 5, 5), strict=True))
        terms = ["".join(rng.choice(list(sizes), rng.integers(5))) for _ in range(rng.integers(1, 4))]
        output = "".join(label for label in rng.permutation(sorted({*"".join(terms)})) if rng.random() < 0.5)
        operands = [random(rng, [sizes[label] for label in term], np.int32) for term in terms]
        check_einsum(f"{','.join(terms)}->{output}", operands)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_wrap_around(dtype):
    limits = np.iinfo(dtype)
    check_einsum("ij,kj", list(random(np.random.default_rng(3), (2, 3, 4), dtype, limits.min, limits.max)))


@pytest.mark.parametrize("batch", [1, 7])
def test_threads(batch):
    check_threads(
        node("Einsum", *random(np.random.default_rng(4), (2, batch, 90, 90)), equation="bij,bkj->bik")
    )


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("ij", "too few terms"),
        ("ij,ij,ij", "too many terms"),
        ("ijk,ij", "does not fit"),
        ("ij,ji", "wrong size"),
        ("ij,ij->ii", "repeated"),
        ("ij,ij->k", "in no input"),
        ("i.j,ij", "stray"),
        ("ij,ij->i,j", "more than one output"),
        ("abcdefghijklmnop,ij", "too many axes"),
    ],
)
def test_bad_equations(equation, message):
    x = np.ones((2, 3), np.float32)
    check_error(node("Einsum", x, x, equation=equation), message)

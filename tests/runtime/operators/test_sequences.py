"""Sequences and optionals."""

import numpy as np
import pytest

from operators.harness import check, check_error, floats, ints, node, onnxruntime, random
from operators.text_models import parsed

ITEMS = [floats(1), floats(2, 3), floats()]
NEW = floats(9)
X = random(np.random.default_rng(0), (2, 5, 3))


@pytest.mark.parametrize("position", range(-3, 4))
def test_positions_are_those_of_a_python_list(position):
    check(
        node("SequenceInsert", ITEMS, NEW, np.int32(position)), [[*ITEMS[:position], NEW, *ITEMS[position:]]]
    )
    if position < len(ITEMS):
        rest = ITEMS.copy()
        check(node("SequenceAt", ITEMS, position), [rest.pop(position)])
        check(node("SequenceErase", ITEMS, position), [rest])


def test_sequences_with_a_common_start_stay_apart():
    text = """g (float[1] a, float[1] b, float[1] c) => (start, left, right, again) {
      one = SequenceConstruct(a)
      start = SequenceInsert(one, a)
      left = SequenceInsert(start, b)
      right = SequenceInsert(start, c)
      shorter = SequenceErase(left)
      again = SequenceInsert(shorter, a)
    }"""
    a, b, c = floats(1), floats(2), floats(3)
    check(parsed(text, a=a, b=b, c=c), [[a, a], [a, a, b], [a, a, c], [a, a, a]])


@pytest.mark.parametrize(
    "case",
    [
        node("SplitToSequence", X, axis=1, opset=11),
        node("SplitToSequence", X, axis=-1, keepdims=0, opset=11),
        node("SplitToSequence", X, np.int32(2), axis=1, opset=11),
        node("SplitToSequence", X, ints(1, 0, 4), axis=1, keepdims=0, opset=11),
        node("SplitToSequence", random(np.random.default_rng(1), (3, 2), object), opset=11),
        *(node("ConcatFromSequence", [X, -X], axis=axis, new_axis=1) for axis in (0, 2, 3, -1, -4)),
        node("ConcatFromSequence", [X, X[:, :2]], axis=-2),
        node("SequenceLength", []),
    ],
    ids=str,
)
def test_against_onnxruntime(case):
    check(case, onnxruntime, tolerance=0)


MAP = """g (seq(float[N]) s, seq(float[N]) t, float[1] k, float[1] outer) => (y, shapes) {
  y, shapes = SequenceMap(s, t, k) <body = b (p, q, r) => (o, d) { o = Sum(p, q, r, outer) d = Shape(p) }>
}"""


@pytest.mark.parametrize("items", [ITEMS, []])
def test_map(items):
    expected = [[2 * item + 10 for item in items], [ints(len(item)) for item in items]]
    check(parsed(MAP, s=items, t=items, k=NEW, outer=floats(1)), expected)


OR_ELSE = """g (optional(float[1]) x) => (y, x) {
  has = OptionalHasElement(x)
  y = If(has) <
    then_branch = a () => (r) { r = OptionalGetElement(x) },
    else_branch = b () => (r) { r = Constant<value = float[1] {7}>() }>
}"""


def test_optional_input():
    check(parsed(OR_ELSE, x=NEW), [NEW, NEW])
    check(parsed(OR_ELSE, x=None), [floats(7), None])


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (node("SequenceAt", ITEMS, 3), "out of range"),
        (node("SequenceAt", ITEMS, -(2**63)), "out of range"),
        (node("SequenceInsert", ITEMS, NEW, 4), "out of range"),
        (node("SequenceInsert", ITEMS, ints(1)), "cannot be i64"),
        (node("SequenceErase", []), "out of range"),
        (node("SequenceLength", NEW), "cannot be f32"),
        (node("SplitToSequence", X, 0), "positive"),
        (node("SplitToSequence", X, ints(1, 2)), "add up to 2"),
        (node("ConcatFromSequence", [], axis=0), "empty"),
        (node("ConcatFromSequence", ITEMS, axis=0, new_axis=1), "cannot join"),
        (parsed(MAP, s=ITEMS, t=ITEMS[:2], k=NEW, outer=NEW), "differ in length"),
        (node("Optional"), "type of one"),
        (parsed("g (optional(float[1]) x) => (y) { y = OptionalGetElement(x) }", x=None), "is empty"),
        (parsed("g (optional(float[1]) x) => (y) { y = Neg(x) }", x=NEW), "cannot be an optional"),
    ],
    ids=str,
)
def test_errors(case, message):
    check_error(case, message)

"""Functions that a model defines for itself."""

import numpy as np
import pytest

from operators.harness import check, check_error, floats
from operators.text_models import function, parsed

X = floats(-2, 4)
LEAK = function("Leak <slope: float = 0.5> (x) => (y) { y = LeakyRelu<alpha: float = @slope>(x) }")
BARE_LEAK = function("Bare <slope> (x) => (y) { y = LeakyRelu<alpha: float = @slope>(x) }")
OUTER = function("Outer <k> (x) => (y) { t = local.Leak<slope: float = @k>(x) y = Add(t, t) }")
BOUND = function("Bound (x, low, high) => (y, negated) { y = Clip(x, low, high) negated = Neg(y) }")
CHOOSE = function("""Choose <k: float = 3.0> (p, x) => (y) {
  y = If(p) <
    then_branch = a () => (r) { c = Constant<value_float: float = @k>() r = Mul(x, c) },
    else_branch = b () => (r) { r = local.Leak<slope: float = @k>(x) }>
}""")
SAME = function("Same (x) => (y) { y = Identity(x) }")
OLD = function("Old (x) => (y) { y = Clip<max = 1.0>(x) }", opset=6)


def calling(nodes, *functions, outputs="y"):
    known = "".join([LEAK, BARE_LEAK, OUTER, BOUND, CHOOSE, SAME, OLD, *functions])
    constants = "<float one = {1}, bool yes = {1}, bool no = {0}, int64 three = {3}>"
    return parsed(f"g (float[2] x) => ({outputs}) {constants} {{ {nodes} }} {known}", x=X)


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ("y = local.Leak<slope = 0.25>(x)", [-0.5, 4]),
        ("y = local.Leak(x)", [-1, 4]),
        # With neither a value nor a default, the operator's own default of 0.01 holds.
        ("y = local.Bare(x)", [-0.02, 4]),
        ("y = local.Outer<k = 2.0>(x)", [-8, 8]),
        ("y = local.Outer(x)", [-2, 8]),
        ("t = local.Outer<k = 2.0>(x) y = local.Outer<k = 0.25>(t)", [-4, 16]),
        ("y = local.Bound(x, one)", [1, 4]),
        ('"", y = local.Bound(x, "", one)', [2, -1]),
        ("y = local.Choose(yes, x)", [-6, 12]),
        ("y = local.Choose<k = 5.0>(no, x)", [-10, 4]),
        ("y = local.Same(x)", [-2, 4]),
        ("y = local.Old(x)", [-2, 1]),
        ("y = Loop(three, , x) <body = b (i, c, v) => (c, w) { w = local.Outer<k = 1.5>(v) }>", [-54, 32]),
        ("y = Loop(three, , x) <body = b (i, c, v) => (c, w) { w = local.Choose(c, x) }>", [-6, 12]),
    ],
)
@pytest.mark.parametrize("optimize", [0, 1])
def test_calls(nodes, expected, optimize):
    check(calling(nodes), [np.float32(expected)], optimize=optimize)


def test_overloads():
    case = calling(
        "a = local.F(x) b = local.F(x)",
        function("F (x) => (y) { y = Neg(x) }"),
        function("F (x) => (y) { y = Abs(x) }"),
        outputs="a, b",
    )
    case.model.functions[-1].overload = case.model.graph.node[0].overload = "absolute"
    check(case, [np.abs(X), -X])


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (calling("y = local.F(x)", function("F (x) => (y) { y = local.F(x) }")), "nest at most"),
        (calling("y = local.F(x)", function("F (x) => (y) { y = Add(x, one) }")), "'one' is used but never"),
        (calling("y = local.F(x)", function("F (x) => (y) { z = Neg(x) }")), "'y' is used but never"),
        (calling("y = local.Same(x, x)"), "more operands"),
        (calling("y = local.Same()"), "input 0 is missing"),
        (calling("y = local.Same(y)"), "cycle"),
        (calling("y = local.Leak<slope = 1>(x)"), "wrong type"),
        (calling("y = local.Unheard(x)"), "local.Unheard"),
    ],
    ids=str,
)
def test_errors(case, message):
    check_error(case, message)

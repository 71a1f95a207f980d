"""Buffers are overwritten only when nothing else can read them, and outputs are not held twice."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

import whittle
from operators.harness import check, ints, onnxruntime
from session.models import model

SIZE = 1 << 20
SCATTER = "at = Reshape(i, column)  next = ScatterND(state, at, update)"
LOOP = """y = Loop(turns, , x) <body = turn (int64 i, bool go, float[n] state) => (again, next) {{
    again = Identity(go)  {} }}>"""
CONSTANTS = {"column": ints(1, 1), "update": np.float32([7]), "turns": np.array(5), "rows": ints(4, -1)}

# Each has room for one tensor of the size of x, and no more.
IN_ONE_BUFFER = {
    "unary chain": "a = Neg(x)  b = Exp(a)  y = ReduceMax(b)",
    "binary chain": "a = Neg(x)  b = Add(x, a)  c = Sub(b, half)  y = ReduceMax(c)",
    "scatter in a loop": LOOP.format(SCATTER),
    "scatter in a branch of a loop": LOOP.format(
        """at = Reshape(i, column)  next = If(go) <
            then_branch = a () => (p) { p = ScatterND(state, at, update) },
            else_branch = b () => (q) { q = Neg(state) }>"""
    ),
    "scatter in a scan": """y = Scan(x, steps) <num_scan_inputs = 1,
        body = turn (float[n] state, int64 i) => (next) { """
    + SCATTER
    + " }>",
}


@pytest.mark.parametrize("name", IN_ONE_BUFFER)
def test_it_needs_one_buffer(name):
    case = model(IN_ONE_BUFFER[name], {"x": (SIZE,)}, CONSTANTS | {"steps": ints(3, 9, 4)})
    fed = case.feeds["x"].copy()
    session = whittle.InferenceSession(case.model.SerializeToString(), options={"memory_limit": 6 * SIZE})

    (actual,) = session.run(None, case.feeds)

    np.testing.assert_allclose(actual, onnxruntime(case)[0], rtol=1e-6)
    np.testing.assert_array_equal(case.feeds["x"], fed)


STILL_NEEDED = {
    "a later node": "a = Neg(x)  b = Exp(a)  y = Add(a, b)",
    "a reshaped view": "a = Neg(x)  v = Reshape(a, rows)  b = Exp(a)  w = Reshape(b, rows)  y = Add(v, w)",
    "an item of a sequence": """a = Neg(x)  s = SequenceConstruct(a)  b = Exp(a)  t = SequenceInsert(s, b)
        y = ConcatFromSequence<axis = 0>(t)""",
    "its own updates": "a = Neg(x)  y = ScatterElements(a, reversed, a)",
    "a later turn": "a = Neg(x)  " + LOOP.format("e = Exp(a)  next = Add(state, e)"),
    "the start of a loop": "a = Neg(x)  "
    + LOOP.replace(", x)", ", a)").format(SCATTER.replace("next", "s") + "  next = Add(s, a)"),
    "a stacked output": """last, y = Loop(turns, , x) <
        body = turn (int64 i, bool go, float[n] state) => (again, next, old) {
            again = Identity(go)  old = Identity(state)  next = Neg(state) }>""",
}


@pytest.mark.parametrize("name", STILL_NEEDED)
def test_what_is_still_needed_is_left_alone(name):
    weights = CONSTANTS | {"reversed": np.arange(8)[::-1].copy()}
    check(model(STILL_NEEDED[name], {"x": (8,)}, weights), onnxruntime)


MEASURE = """
import os, sys, numpy as np, whittle
def resident():
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
session = whittle.InferenceSession(sys.argv[1], threads=1)
before = resident()
for count in [int(sys.argv[2])] * 2 + [100] * int(sys.argv[3]):
    session.run(None, {"count": np.array([count])})
print(resident() - before)
"""


def kept_after(body, path, large, small_runs):
    onnx.save(model(body, {"count": ints(1)}, CONSTANTS).model, path)
    return int(subprocess.check_output([sys.executable, "-c", MEASURE, path, str(large), str(small_runs)]))


def test_the_arena_gives_back_a_rare_peak(tmp_path):
    body, count = "a = Expand(half, count)  y = ReduceMax(a)", 16 * SIZE

    assert kept_after(body, tmp_path / "model.onnx", count, 2) > 3 * count
    assert kept_after(body, tmp_path / "model.onnx", count, 10) < count / 2


BURST = """
import os, sys, threading, numpy as np, whittle
def resident():
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
session = whittle.InferenceSession(sys.argv[1], threads=1)
large = int(sys.argv[2])
def run(count, times):
    for _ in range(times):
        assert session.run(None, {"count": np.array([count])})[0] == 0.5
before = resident()
callers = [threading.Thread(target=run, args=(large, 12)) for _ in range(3)]
[caller.start() for caller in callers]
[caller.join() for caller in callers]
after_burst = resident() - before
run(100, 520)
print(after_burst, resident() - before)
"""


def test_concurrent_runs_have_arenas_that_are_given_back_later(tmp_path):
    onnx.save(
        model("a = Expand(half, count)  y = ReduceMax(a)", {"count": ints(1)}).model, tmp_path / "m.onnx"
    )
    count = 10 * SIZE

    output = subprocess.check_output([sys.executable, "-c", BURST, tmp_path / "m.onnx", str(count)])

    after_burst, later = map(int, output.split())
    assert after_burst > 1.5 * 4 * count
    assert later < count


@pytest.mark.parametrize(
    "body",
    [
        "a = Expand(half, count)  b = Reshape(a, rows)  y = Flatten(b)",
        """go = Greater(count, turns)  y = If(go) <
            then_branch = a () => (p) { p = Expand(half, count) },
            else_branch = b () => (q) { q = Expand(one, count) }>""",
    ],
    ids=["reshaped", "from a branch"],
)
def test_an_output_is_not_made_in_the_arena_first(body, tmp_path):
    assert kept_after(body, tmp_path / "model.onnx", 16 * SIZE, 0) < 8 * SIZE

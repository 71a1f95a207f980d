"""What a session keeps resident, measured in a process of its own."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import parser

from operators.harness import check, graph, ints, onnxruntime, random

MEASURE = """
import os, sys, whittle
def resident():
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
before = resident()
session = whittle.InferenceSession(sys.argv[1], threads=1)
print(resident() - before)
"""
BODIES = {
    "two products": "a = MatMul(x, w)  y = MatMul(a, w)",
    "tied embedding": "e = Gather(w, token)  t = Transpose(w)  y = MatMul(e, t)",
    "two branches": """a = MatMul(x, w)  y = If(flag) <
        then_branch = one () => (p) { p = MatMul(a, w) },
        else_branch = other () => (q) { n = Neg(a)  q = MatMul(n, w) }>""",
}


@pytest.mark.parametrize("name", BODIES)
def test_a_weight_used_twice_is_held_once(name, tmp_path):
    rng = np.random.default_rng(0)
    weights = random(rng, (3000, 3000), low=-0.03, high=0.03)
    feeds = {"x": random(rng, (2, 3000)), "token": ints(7), "flag": np.array(False)}
    nodes = parser.parse_graph(f"g () => () {{ {BODIES[name]} }}").node
    case = graph(nodes, feeds, ["y"], initializers={"w": weights})
    check(case, onnxruntime, tolerance=1e-4)

    onnx.save(case.model, tmp_path / "model.onnx")
    grown = int(subprocess.check_output([sys.executable, "-c", MEASURE, tmp_path / "model.onnx"]))
    assert weights.nbytes <= grown < 1.3 * weights.nbytes


def test_a_branch_that_folds_into_shared_filters_leaves_them_alone():
    rng = np.random.default_rng(0)
    body = """a = Conv(x, w)  y = If(flag) <
        then_branch = one () => (p) { c = Conv(a, w)  p = Mul(c, three) },
        else_branch = other () => (q) { q = Conv(a, w) }>"""
    nodes = parser.parse_graph(f"g () => () {{ {body} }}").node
    weights = {"w": random(rng, (4, 4, 1, 1), low=-1, high=1), "three": np.array(3, np.float32)}
    for flag in True, False:
        feeds = {"x": random(rng, (1, 4, 3, 3)), "flag": np.array(flag)}
        check(graph(nodes, feeds, ["y"], initializers=weights), onnxruntime)

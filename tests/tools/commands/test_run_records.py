"""What cc-collect notes about runs: times, a trace and real inputs."""

import json
import sys

import numpy as np
import onnx
import pytest

from commands.support import report

TURNS = 20
LOOP = f"""<ir_version: 8, opset_import: ["": 17]>
g (float[100000] x) => (float[100000] y) <int64 turns = {{{TURNS}}}, bool on = {{1}}, float two = {{2}}> {{
    folded = Cos(two)
    start = Mul(x, folded)
    y = Loop(turns, on, start) <body = b (int64 i, bool c, float[100000] a) => (bool d, float[100000] sine) {{
        d = Identity(c)
        sine = Sin(a)
    }}>
}}"""
# No generated input gets through this Reshape.
PICKY = """<ir_version: 8, opset_import: ["": 17]>
g (float[n] x, int64[2] shape, string[1] word) => (float[a, b] y, string[1] same) {
    y = Reshape(x, shape)
    same = Identity(word)
}"""
APPLICATION = """
import sys, numpy as np, whittle
model = open("picky.onnx", "rb").read() if sys.argv[1] == "bytes" else "picky.onnx"
session = whittle.InferenceSession(model)
for n in range(1, 41):
    x = np.arange(11 * n, dtype="f")
    session.run(None, {"x": x, "shape": np.array([11, n]), "word": np.array(["é"])})
"""


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(onnx.parser.parse_model(LOOP), "loop.onnx")
    onnx.save(onnx.parser.parse_model(PICKY), "picky.onnx")


def test_the_profile_counts_a_body_once_and_no_folding(cc, tmp_path):
    cc("cc-collect", "-o", "stats/run", "-m", "loop.onnx", "--trace", "trace.json")

    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    (loop,) = (event for event in events if event["cat"] == "Loop")
    sines = [event for event in events if event["cat"] == "Sin"]
    assert len(sines) == TURNS
    assert all(
        loop["ts"] <= sine["ts"] and sine["ts"] + sine["dur"] <= loop["ts"] + loop["dur"] for sine in sines
    )
    assert loop["args"]["own_us"] <= loop["dur"] - sum(sine["dur"] for sine in sines) + 0.1
    nodes = {node["name"]: node for node in report(cc("cc-stats", "nodes", "trace.json", "--json"))["nodes"]}
    assert (nodes["sine"]["runs"], nodes["sine"]["model"]) == (TURNS, "loop.onnx")
    gates = report(cc("cc-stats", "show", "stats", "--json"))["gates"]
    assert [gate["total_ns"] for gate in gates if gate["name"] == "Cos<f32>"] == [0]
    # The Loop is timed before, between and after the nodes of its body.
    assert max(gate["count"] for gate in gates if gate["name"].startswith("Loop")) > TURNS
    assert "not a trace" in cc("cc-stats", "nodes", "loop.onnx", status=2).stderr


@pytest.mark.parametrize("source", ["path", "bytes"])
def test_real_inputs_verify_a_model_that_generated_ones_cannot(cc, tmp_path, source):
    command = ["--keep-inputs", "real", "--", sys.executable, "-c", APPLICATION, source]
    cc("cc-collect", "-o", "stats/run", *command)

    kept = [np.load(file) for file in sorted(tmp_path.glob("real/*/*.npz"))]
    assert [inputs["shape"][1] for inputs in kept] == [1, 2, 8, 32]
    assert kept[-1]["x"].tolist() == list(range(11 * 32)) and kept[-1]["word"].tolist() == ["é"]
    cc("cc-build", "--real-inputs", "real", "-o", "package")
    checks = report(cc("cc-verify", "package", "--real-inputs", "real", "--json"))["checks"]
    assert len({check["inputs"] for check in checks}) == 4
    assert cc("cc-verify", "package", "-m", "picky.onnx", status=None).returncode != 0
    assert "a new or an empty folder" in cc("cc-collect", "-o", "stats/run", *command, status=2).stderr


def test_a_model_that_never_ran_is_kept_too(cc, example_model, tmp_path):
    loads = [sys.executable, "-c", f"import whittle; whittle.InferenceSession('{example_model}')"]
    cc("cc-collect", "-o", "stats/run", "--keep-inputs", "real", "--", *loads)

    result = report(cc("cc-build", "--real-inputs", "real", "--isa", "baseline", "-o", "package", "--json"))

    assert "generated" in result["verify"]["checks"][0]["inputs"]
    (tmp_path / "real/shapes/model.onnx").rename("real/shapes/inputs-1.npz")
    assert "no model.onnx" in cc("cc-verify", "package", "--real-inputs", "real", status=2).stderr


def test_a_trace_replaces_only_a_trace(cc, example_model, tmp_path):
    (tmp_path / "mine.npz").write_text("mine")
    collect = ["cc-collect", "-o", "stats/run", "-m", example_model, "--trace"]

    assert "not a trace" in cc(*collect, "mine.npz", status=2).stderr
    assert (tmp_path / "mine.npz").read_text() == "mine"
    cc(*collect, "trace.json")
    cc(*collect, "trace.json")

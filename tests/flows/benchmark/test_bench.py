"""The benchmark's arithmetic and its command. No test looks at how long anything took."""

import json
import shutil
import subprocess
from contextlib import closing
from xml.etree import ElementTree

import numpy as np
import pytest

from bench import latency, report
from bench.subject import CPUS, Subject, named_dimensions
from bench.worker import BenchError, Timing


def rounds(*walls):
    return [Timing(wall, 2 * wall) for wall in walls]


def test_ours_is_compared_with_the_faster_peer_at_its_faster_settings():
    summary = latency.summarize(
        {
            ("whittle", 2, False): rounds(1, 4, 3),
            ("onnxruntime", 2, False): rounds(5, 5, 5),
            ("openvino", 2, False): rounds(9, 9, 9),
            ("openvino", 2, True): rounds(4, 4, 6),
        },
        ours_alone=rounds(2, 8, 6),
    )

    assert summary["faster_peer"] == "openvino"
    assert summary["ratio"] == {"low": 0.375, "median": 0.5, "high": 0.75}
    assert summary["ratio_to_our_one_thread"] == {"low": 0.5, "median": 0.5, "high": 0.5}
    assert summary["cpu_ms"] == {"whittle": 6000, "onnxruntime": 10000, "openvino": 8000}


def test_the_last_row_is_the_geometric_mean():
    def result(ours):
        return {"footprint": {"load_ms": {"whittle": ours, "onnxruntime": 8, "openvino": 1}}}

    machine = {"cpu": "a CPU", "cpus": 2, "load_average": 0, "peers": {}}
    models = {"a": result(2), "b": result(8)}

    text = report.markdown({"command": "bench/run", "machine": machine, "models": models, "failures": {}})

    assert "| a | 0.25 |\n| b | 1.00 |\n| Geometric mean | **0.50** |" in text


def test_outputs_that_disagree_stop_the_measurement(example_model, full_package, tmp_path):
    other = shutil.copy(example_model, tmp_path / "other.onnx")
    np.savez(tmp_path / "other.npz", image=np.load(example_model.with_suffix(".npz"))["image"][::-1])
    subject = Subject(example_model, full_package, 1e-4, named_dimensions(example_model))
    assert subject.sizes == {"batch": 4}

    with (
        closing(subject.start("onnxruntime", 1)) as peer,
        closing(Subject(other, full_package, 1e-4, {}).start("whittle", 1)) as ours,
        pytest.raises(BenchError, match="whittle and onnxruntime disagree"),
    ):
        latency.check_outputs(subject, {("onnxruntime", 1, False): peer, ("whittle", 1, False): ours})


def run_bench(repo, output, *arguments):
    command = [repo / "bench/run", "--models", "light_squeezenet", "--seconds", "0", "-o", output, *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout == (output / "results.md").read_text()
    return json.loads((output / "results.json").read_text())


def test_the_command_writes_json_a_table_and_a_chart(repo, full_package, tmp_path):
    results = run_bench(repo, tmp_path, "--package", full_package, "--measure", "one")

    measured = results["models"]["light_squeezenet"]
    assert measured["library_bytes"] == (full_package / "lib/libwhittle.so").stat().st_size
    assert measured["latency"]["one"]["wall_ms"].keys() == {"whittle", "onnxruntime", "openvino"}
    assert "light_squeezenet" in "".join(ElementTree.parse(tmp_path / "latency.svg").getroot().itertext())


@pytest.mark.slow
@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
def test_a_default_run_builds_and_measures_a_minimized_package(repo, full_package, tmp_path):
    results = run_bench(repo, tmp_path)

    measured = results["models"]["light_squeezenet"]
    assert measured["library_bytes"] == results["together_bytes"]
    assert measured["library_bytes"] < (full_package / "lib/libwhittle.so").stat().st_size
    assert {"one", "two", "busy", "callers", "sessions"} <= measured["latency"].keys()
    assert {"peak_gflops", "build_seconds"} <= results.keys()

"""The runner has to notice every kind of failure, or its coverage means nothing."""

import os
import signal
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper, save

from conformance import expectations
from conformance.cases import Case
from conformance.check import CRASH, MISMATCH, PASSED, Outcome
from conformance.compare import Tolerance, difference
from conformance.workers import run_all

f32 = np.float32


@pytest.mark.parametrize(
    ("actual", "expected", "complaint"),
    [
        (f32([1, 2.003]), f32([1, 2]), "at [1] got 2.003"),
        (f32([2e-7]), f32([0]), "1 of 1"),
        (f32([np.nan]), f32([1]), "got nan"),
        (f32([np.inf]), f32([-np.inf]), "got inf"),
        (np.array(1, f32), np.array(2, f32), "at []"),
        (f32([1]), np.float64([1]), "got float32[1], expected float64[1]"),
        (f32([[1]]), f32([1]), "got float32[1, 1]"),
        (np.int64([2**60 + 1]), np.int64([2**60]), "1 of 1"),
        (np.array([1], ml_dtypes.int4), np.array([2], ml_dtypes.int4), "1 of 1"),
        (np.array([1.008], ml_dtypes.bfloat16), np.array([1], ml_dtypes.bfloat16), "1 of 1"),
        (np.array(["a"], object), np.array(["b"], object), "got a, expected b"),
        ([f32([1]), f32([1])], [f32([1]), f32([3])], "item 1"),
        ([], [f32([1])], "a sequence of 0"),
        (None, f32([1]), "an empty optional"),
    ],
)
def test_differences_are_reported(actual, expected, complaint):
    assert complaint in difference(actual, expected, Tolerance())
    assert difference(expected, expected, Tolerance()) is None


def test_values_within_tolerance_agree():
    assert difference(f32([2.001, np.nan, 5e-8]), f32([2, np.nan, 0]), Tolerance()) is None
    of_range = Tolerance(rtol=0, atol=0, of_range=1e-2)
    assert difference(f32([0.9, 100]), f32([0, 100]), of_range) is None
    assert difference(f32([1.1, 100]), f32([0, 100]), of_range)


@pytest.mark.parametrize("jobs", [1, 3])
def test_a_crash_or_a_hang_costs_only_its_own_case(tmp_path, jobs):
    def check(case):
        if case.name == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        if case.name == "exits":
            os._exit(3)
        if case.name == "hangs":
            signal.pause()
        return Outcome(PASSED, case.name)

    cases = [Case(name, tmp_path, Tolerance()) for name in ("a", "killed", "b", "hangs", "exits", "c")]
    assert run_all(cases, check, jobs, timeout=3) == {
        "killed": Outcome(CRASH, "SIGKILL"),
        "hangs": Outcome(CRASH, "timed out"),
        "exits": Outcome(CRASH, "exit status 3"),
        **{name: Outcome(PASSED, name) for name in "abc"},
    }


def test_new_failures_unexpected_passes_and_crashes_are_surprises(tmp_path):
    file = tmp_path / "failures.txt"
    file.write_text(
        "# comment\nknown  a reason of mine\nfixed  old\ncrashes  no excuse\nnot_run  elsewhere\n"
    )
    outcomes = {
        "good": Outcome(PASSED),
        "known": Outcome(MISMATCH, "x"),
        "fixed": Outcome(PASSED),
        "new": Outcome(MISMATCH, "two\nlines"),
        "crashes": Outcome(CRASH, "SIGSEGV"),
    }
    surprises = expectations.surprises(outcomes, expectations.read(file))
    assert [line.partition(":")[0] for line in surprises] == ["fixed", "new", "crashes"]

    expectations.update(file, outcomes)
    assert expectations.read(file) == {
        "known": "a reason of mine",
        "new": "mismatch: two lines",
        "crashes": "no excuse",
        "not_run": "elsewhere",
    }


def test_an_expected_failure_needs_a_reason(tmp_path):
    (tmp_path / "failures.txt").write_text("node/test_abs\n")
    with pytest.raises(ValueError, match=r"failures\.txt:1: node/test_abs needs a reason"):
        expectations.read(tmp_path / "failures.txt")


def write_case(folder, node, index, expected):
    graph = helper.make_graph(
        [node],
        "case",
        [helper.make_tensor_value_info("index", TensorProto.INT64, [1])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [1])],
        [numpy_helper.from_array(f32([10, 20]), "table")],
    )
    (folder / "test_data_set_0").mkdir(parents=True)
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), folder / "model.onnx")
    for stem, array in {"input_0": np.int64([index]), "output_0": f32([expected])}.items():
        (folder / f"test_data_set_0/{stem}.pb").write_bytes(
            numpy_helper.from_array(array).SerializeToString()
        )


def test_cases_are_sorted_by_what_went_wrong(run_suite, tmp_path):
    gather = helper.make_node("Gather", ["table", "index"], ["y"])
    write_case(tmp_path / "passed", gather, 1, 20)
    write_case(tmp_path / "mismatch", gather, 0, 20)
    write_case(tmp_path / "run failure", gather, 7, 20)
    write_case(tmp_path / "load failure", helper.make_node("Gather", ["nowhere", "index"], ["y"]), 1, 20)
    write_case(tmp_path / "not implemented", helper.make_node("Frobnicate", ["table"], ["y"]), 1, 20)

    outcomes = run_suite("--cases", tmp_path)

    assert len(outcomes) == 5
    assert [outcome.status for outcome in outcomes.values()] == [name.split("/")[1] for name in outcomes]
    assert len(run_suite("--cases", tmp_path, "--op", "Frobnicate")) == 1
    assert len(run_suite("--cases", tmp_path, "failure$")) == 2


def test_the_command_prints_failures_and_coverage(build_dir, tmp_path):
    def run(*arguments):
        command = [sys.executable, "-m", "conformance", "--cases", tmp_path, *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    gather = helper.make_node("Gather", ["table", "index"], ["y"])
    write_case(tmp_path / "right", gather, 1, 20)
    write_case(tmp_path / "wrong", gather, 0, 20)

    both = run()
    assert both.returncode == 1
    assert "wrong: mismatch" in both.stdout
    assert "got 10.0, expected 20.0" in both.stdout
    assert "coverage: 1 of 2 (50.0%)" in both.stdout
    assert run("right$").returncode == 0
    assert run("no such case").returncode == 2
    assert "is not a package" in run("--package", tmp_path).stderr

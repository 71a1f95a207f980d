"""The generator, the shrinker and the command, with faults that are put into an engine on purpose."""

import os
import re
import signal
import subprocess
import sys
import time

import numpy as np
import onnx
import pytest

import whittle
from conformance.cases import find_cases
from conformance.check import PASSED, check
from differential import campaign, engines
from differential.cases import suite_cases
from differential.graphs import random_trial
from differential.judge import AGREED, CRASH, FAULTS, MISMATCH, REFUSED, Verdict
from differential.rewrites import rewrites
from differential.trial import all_nodes


def operators(model):
    return [node.op_type for body in (model.graph, *model.functions) for node in all_nodes(body)]


def graphs_with(*wanted, count=3):
    """Graphs of some size, in which these operators lie."""
    found = []
    for index in range(5000):
        used = operators(random_trial(0, index).model)
        if len(used) > 15 and set(wanted) <= set(used):
            found.append(campaign.RandomGraph(0, index))
        if len(found) == count:
            return found
    raise AssertionError(f"too few graphs have {wanted}")


@pytest.fixture
def sabotage(monkeypatch):
    """sabotage(edit) makes Whittle load each model after edit(model) has changed it."""
    load = whittle.InferenceSession

    def install(edit):
        def load_edited(content, **options):
            model = onnx.load_from_string(content)
            edit(model)
            return load(model.SerializeToString(), **options)

        monkeypatch.setattr(whittle, "InferenceSession", load_edited)

    return install


def test_a_graph_depends_on_its_seed_and_index_alone():
    first, again, other = (random_trial(seed, 5) for seed in (1, 1, 2))
    assert first.model == again.model != other.model
    assert all(value.tobytes() == again.feeds[name].tobytes() for name, value in first.feeds.items())


def test_the_graphs_reach_every_pass_and_fast_kernel(cc, repo, tmp_path):
    program = """
from differential import engines, graphs
import whittle
for index in range(1500):
    try:
        engines.run_whittle(graphs.random_trial(0, index), {})
    except whittle.Error:
        pass
"""
    cc("cc-collect", "-o", tmp_path / "graphs", "--", sys.executable, "-c", program)
    stats = "".join(file.read_text() for file in tmp_path.glob("graphs*.csv"))
    passes = re.findall(
        r"PASS\((\w+)\) *\\?$", (repo / "runtime/passes/passes.cpp").read_text(), re.MULTILINE
    )
    assert len(passes) >= 15
    sources = "".join(file.read_text() for file in (repo / "runtime/passes").glob("*.cpp"))
    passes += {rule for name in passes for rule in re.findall(rf'"({name}\.\w+)"', sources)}
    kernels = ("Conv.winograd", "Conv.depthwise", "Conv.small_groups", "Conv.thin", "ConvTranspose.phases")
    kernels += ("LookUpBytes", "CombineBytes", "PoolBytes", "ScaledConvInteger", "ConvInteger.depthwise")
    assert [gate for gate in (*passes, *kernels) if gate not in stats] == []


def test_a_wrong_operator_is_shrunk_to_that_node(sabotage, monkeypatch, tmp_path):
    def tanh_for_sigmoid(model):
        for node in (node for body in (model.graph, *model.functions) for node in all_nodes(body)):
            node.op_type = node.op_type.replace("Tanh", "Sigmoid")

    sabotage(tanh_for_sigmoid)
    # In some graphs the Tanh lies in a branch that is not taken.
    report = campaign.run(graphs_with("Tanh", "Loop", count=6), 1, tmp_path, most_shrunk=3)
    assert report.count(MISMATCH) >= 3
    monkeypatch.undo()
    saved = find_cases([tmp_path])
    assert len(saved) == 3
    for case in saved:
        assert operators(onnx.load(case.model)) == ["Tanh"]
        assert all(np.size(value) == 1 for value in next(case.data_sets()).inputs.values())
        assert check(case, None, {}).status == PASSED


def test_a_crash_of_whittle_is_a_fault_and_is_shrunk(sabotage, tmp_path):
    sabotage(lambda model: "Erf" in operators(model) and os.kill(os.getpid(), signal.SIGKILL))
    report = campaign.run([*graphs_with("Erf", count=1), campaign.RandomGraph(0, 0)], 1, tmp_path, 1)
    assert [verdict.status for verdict in report.verdicts.values()] == [CRASH, AGREED]
    (case,) = find_cases([tmp_path])
    assert operators(onnx.load(case.model)) == ["Erf"]


@pytest.mark.parametrize(("in_whittle", "status"), [(True, CRASH), (False, REFUSED)])
def test_a_hang_is_blamed_on_the_engine_that_was_running(in_whittle, status):
    def hang():
        engines.in_whittle.value = in_whittle
        time.sleep(600)
        return Verdict(AGREED)

    assert campaign.isolated(hang, timeout=2).status == status


def test_an_exception_in_the_test_itself_is_a_fault():
    assert campaign.isolated(lambda: 1 / 0).status in FAULTS


def test_a_fault_that_only_a_rewriting_shows(sabotage, tmp_path):
    def forget_constant_nodes(model):
        for node in model.graph.node:
            if node.op_type == "Constant":
                node.attribute[0].t.raw_data = bytes(len(node.attribute[0].t.raw_data))

    sabotage(forget_constant_nodes)
    # onnxruntime runs the first, and lacks the second's opset.
    names = ("node/test_attention_4d_attn_mask", "pytorch-operator/test_operator_add_broadcast")
    report = campaign.run([case for case in suite_cases() if case.name in names], 1, tmp_path, 2)
    assert report.count(MISMATCH) == 2
    assert all("as a Constant node" in verdict.rewriting for verdict in report.verdicts.values())
    assert len(find_cases([tmp_path])) == 2


def test_rewritings_are_valid_and_leave_onnxruntime_s_answer_as_it_was():
    (case,) = (case for case in suite_cases() if case.name == "node/test_layer_normalization_2d_axis1")
    trial = case.load().trial
    expected = engines.run_oracle(trial)
    variants = dict(rewrites(trial))
    assert len({variant.model.SerializeToString() for variant in variants.values()}) == len(variants) > 20
    assert list(variants["with only Y"].model.graph.node[0].output) == ["Y", "", ""]
    for variant in variants.values():
        onnx.checker.check_model(variant.model)
        for name, value in engines.run_oracle(variant).items():
            np.testing.assert_array_equal(value, expected[name])


def test_the_command(tmp_path):
    def run(*arguments):
        command = [sys.executable, "-m", "differential", "-o", tmp_path, *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    result = run("graphs", "suite", "--count", "30", "--jobs", "2", "--only", "graph_0_1.$|test_abs")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "10 in all: " in result.stdout and "1 in all, written as" in result.stdout
    for arguments, message in [
        (["graph"], "there is no part 'graph'"),
        (["graphs", "--only", "nothing"], "no graph or case has such a name"),
        (["--package", tmp_path], "is not a package"),
    ]:
        result = run(*arguments)
        assert result.returncode == 2 and message in result.stderr

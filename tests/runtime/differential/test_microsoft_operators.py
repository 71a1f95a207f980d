"""What has to hold for each operator of com.microsoft, shown on the random graphs' own nodes."""

import contextlib
import csv
import hashlib
import json
import re
import sys

import onnx
import pytest
from onnx import helper

import whittle
from differential.builder import Builder, DoesNotFitError
from differential.compact import COMPACT, small_weights
from differential.graphs import imports
from differential.microsoft import DOMAIN, MICROSOFT
from differential.microsoft_quantized import MICROSOFT_QUANTIZED
from operators.harness import assert_same

FAMILIES = "activations|attention|blocks|group_attention|lstm|norms|products|quantized|rotary"
HOSTILE_INTEGERS = (-1, 0, 7, 2**31, 2**62, 2**63 - 1, -(2**63))


@pytest.fixture(scope="module")
def samples():
    """Models of one operator of com.microsoft each, with their inputs."""
    found = []
    for step in [*MICROSOFT, *MICROSOFT_QUANTIZED, *(step for step in COMPACT if step != small_weights)]:
        for seed in range(24):
            g = Builder(f"{step.__name__} {seed}")
            g.oddness, g.hazard = 0, ""
            with contextlib.suppress(DoesNotFitError):
                step(g)
                main = g.scopes[0]
                while step in COMPACT and main.nodes[-1].domain != DOMAIN:
                    main.nodes.pop()
                outputs = [
                    helper.make_empty_tensor_value_info(name) for name in main.nodes[-1].output if name
                ]
                graph = helper.make_graph(main.nodes, "sample", g.inputs, outputs, main.initializers)
                found.append((helper.make_model(graph, opset_imports=imports(g), ir_version=10), g.feeds))
    return found


def used_by(model):
    return {f"{node.domain or 'ai.onnx'}.{node.op_type}" for node in model.graph.node}


def test_the_graphs_have_every_operator(samples, instrumented_package):
    operators = json.loads((instrumented_package / "share/whittle/operators.json").read_text())
    ours = {
        name for name, facts in operators.items() if re.match(f"ops_microsoft_({FAMILIES})/", facts["gate"])
    }

    # onnxruntime has no kernel for this one, so it is compared with numpy.
    assert ours - {name for model, _ in samples for name in used_by(model)} == {f"{DOMAIN}.QLinearReduceMean"}


def test_hostile_attributes_give_errors_or_results(samples):
    errors = 0
    for model, feeds in samples[::3]:
        for attribute in model.graph.node[-1].attribute:
            original = onnx.AttributeProto.FromString(attribute.SerializeToString())
            for number in HOSTILE_INTEGERS if attribute.type in (attribute.INT, attribute.INTS) else ():
                if attribute.ints:
                    attribute.ints[:] = [number] * len(attribute.ints)
                else:
                    attribute.i = number
                try:
                    options = {"memory_limit": 2**27}
                    whittle.InferenceSession(model.SerializeToString(), threads=1, options=options).run(
                        None, feeds
                    )
                except whittle.Error:
                    errors += 1
            attribute.CopyFrom(original)
    assert errors > 300


def test_inputs_that_are_missing_or_misshapen_give_errors_or_results(samples):
    errors = 0
    for model, feeds in samples[::3]:
        changed = onnx.ModelProto.FromString(model.SerializeToString())
        for port in changed.graph.input:
            port.type.tensor_type.ClearField("shape")
        trials = [
            (changed.SerializeToString(), feeds | {name: other})
            for name, array in feeds.items()
            for other in (
                array[None],
                array.ravel(),
                array.T.copy(),
                array.reshape(-1, 1)[:0],
                array[..., 1:].copy() if array.ndim else array,
            )
        ]
        node = changed.graph.node[-1]
        for index, name in enumerate(list(node.input)):
            for other in ("", node.input[0], node.input[-1]):
                node.input[index] = other
                trials.append((changed.SerializeToString(), feeds))
            node.input[index] = name
        for content, inputs in trials:
            try:
                whittle.InferenceSession(content, threads=1).run(None, inputs)
            except whittle.Error:
                errors += 1
    assert errors > 1000


def test_keep_brings_all_that_each_operator_expands_into(cc, samples, instrumented_package, tmp_path):
    needs = json.loads((instrumented_package / "share/whittle/needs.json").read_text())
    models = {}
    for model, _ in samples:
        content = model.SerializeToString()
        models[hashlib.sha256(content).hexdigest()] = model
        (tmp_path / f"{len(models)}.onnx").write_bytes(content)
    program = """import pathlib, sys, whittle
for path in pathlib.Path(sys.argv[1]).glob("*.onnx"):
    whittle.InferenceSession(path, threads=1, options={"optimize": 0})"""
    cc("cc-collect", "-o", tmp_path / "run", "--", sys.executable, "-c", program, tmp_path)
    with next(tmp_path.glob("run.pid*.csv")).open() as file:
        rows = [row["name"].split(" ", 2) for row in csv.DictReader(file) if row["domain"] == "cc.need"]

    lacking = set()
    for digest, _, gate in rows:
        kept = {"*", *(node.op_type for node in models[digest].graph.node)}
        for _ in range(3):
            kept |= {
                name for cause, names in needs.items() if cause.partition("/")[2] in kept for name in names
            }
        # Keeping one case of Cast keeps the operator's own gate.
        if gate != "Cast" and not {gate, re.split("[<.]", gate)[0]} & kept:
            lacking.add((models[digest].graph.node[-1].op_type, gate))
    assert not lacking and len({digest for digest, _, _ in rows}) == len(models)


@pytest.mark.slow
def test_a_package_runs_the_kept_operators_and_refuses_the_others(cc, samples, tmp_path):
    used = {name for model, _ in samples for name in used_by(model)}
    kept = {name for name in used if re.fullmatch(f"{DOMAIN}.([DEMQRS].*|FusedMatMul)", name)}
    cc("cc-build", *(word for name in kept for word in ("--keep", name)), "-o", tmp_path / "package")

    ran = set()
    for model, feeds in samples:
        content = model.SerializeToString()
        try:
            actual = whittle.InferenceSession(content, tmp_path / "package", threads=1).run(None, feeds)
        except whittle.Error as error:
            assert error.code == whittle.ErrorCode.NOT_IN_PACKAGE
            assert not used_by(model) <= {*kept, "ai.onnx.Constant"}, str(error)
            continue
        ran |= used_by(model)
        assert_same(actual, whittle.InferenceSession(content, options={"optimize": 0}).run(None, feeds))
    assert kept and kept <= ran

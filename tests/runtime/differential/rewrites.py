"""Other ways to write a model, none of which can change its outputs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .trial import Trial, constant, reads, rename

FUNCTION_DOMAIN = "rewritten"
# Of a model with thousands of inputs or outputs, only so many are rewritten one at a time.
MOST_PORTS = 16


def rewrites(trial: Trial) -> Iterator[tuple[str, Trial]]:
    """Each has a description, and runs both with the passes and without."""
    trial = trial.with_default_domain()
    yield "with threads", replace(trial, settings=[{"threads": 2}, {"threads": 3, "optimize": 0}])
    tensors = [port.name for port in trial.model.graph.input if _is_fed_tensor(trial, port)]
    groups = dict.fromkeys([*((name,) for name in tensors[:MOST_PORTS]), tuple(tensors[1:]), tuple(tensors)])
    for group in filter(None, groups):
        names = ", ".join(group)
        yield f"{names} as an initializer", as_initializers(trial, group)
        yield f"{names} as a Constant node", as_constant_nodes(trial, group)
        yield f"{names} behind an Identity", behind_identity(trial, group)
    for description, inner in (("", trial), (" with Constant nodes", as_constant_nodes(trial, tensors[1:]))):
        yield f"inside an If{description}", inside_if(inner)
        yield f"inside a function{description}", inside_function(inner)
    if len(trial.outputs) > 1:
        for name in trial.outputs[:MOST_PORTS]:
            others = [other for other in trial.outputs if other != name]
            yield f"with only {name}", with_outputs(trial, [name])
            if len(others) > 1:
                yield f"without {name}", with_outputs(trial, others)


def as_initializers(trial: Trial, names: Sequence[str]) -> Trial:
    result = _without_inputs(trial, names)
    result.model.graph.initializer.extend(numpy_helper.from_array(trial.feeds[name], name) for name in names)
    result.model.ir_version = max(result.model.ir_version, 4)
    return result


def as_constant_nodes(trial: Trial, names: Sequence[str]) -> Trial:
    result = _without_inputs(trial, names)
    for name in names:
        result.model.graph.node.insert(0, constant(name, trial.feeds[name]))
    return result


def behind_identity(trial: Trial, names: Sequence[str]) -> Trial:
    result = trial.copy()
    for port in result.model.graph.input:
        if (name := port.name) in names:
            port.name = f"{name} outside"
            result.feeds[port.name] = result.feeds.pop(name)
            result.model.graph.node.insert(0, helper.make_node("Identity", [port.name], [name]))
    return result


def inside_if(trial: Trial) -> Trial:
    """The whole graph is both branches, and captures its inputs and initializers."""
    result = trial.copy()
    graph = result.model.graph
    made = _results(trial)
    body = helper.make_graph(graph.node, "branch", [], [port for port in graph.output if port.name in made])
    node = helper.make_node("If", ["which branch"], made, then_branch=body, else_branch=body)
    # Names inside a body may not repeat those outside it.
    for branch in (attribute.g for attribute in node.attribute):
        rename(branch, {name: f"{name} inside" for name in made})
    graph.input.append(helper.make_tensor_value_info("which branch", onnx.TensorProto.BOOL, []))
    result.feeds["which branch"] = np.array(len(made) % 2 == 1)
    return _with_only(result, node) if made else trial


def inside_function(trial: Trial) -> Trial:
    result = trial.copy()
    model = result.model
    nodes = model.graph.node
    defined = {name for node in nodes for name in node.output}
    parameters = list(dict.fromkeys(name for node in nodes for name in reads(node) if name not in defined))
    made = _results(trial)
    model.functions.append(
        helper.make_function(FUNCTION_DOMAIN, "Whole", parameters, made, nodes, model.opset_import)
    )
    model.opset_import.append(helper.make_opsetid(FUNCTION_DOMAIN, 1))
    model.ir_version = max(model.ir_version, 8)
    return (
        _with_only(result, helper.make_node("Whole", parameters, made, domain=FUNCTION_DOMAIN))
        if made
        else trial
    )


def with_outputs(trial: Trial, kept: Sequence[str]) -> Trial:
    """Nodes skip the optional outputs that are then of no use."""
    result = trial.with_graph(trial.model.graph.node, kept, trial.feeds)
    used = {*kept, *(name for node in result.model.graph.node for name in reads(node))}
    for node in result.model.graph.node:
        # BatchNormalization trains, or does not, depending on which outputs it has.
        if (
            node.domain
            or node.op_type == "BatchNormalization"
            or not onnx.defs.has(node.op_type, trial.opset)
        ):
            continue
        formals = onnx.defs.get_schema(node.op_type, trial.opset).outputs
        for index, (name, formal) in enumerate(zip(node.output, formals, strict=False)):
            if name not in used and formal.option == onnx.defs.OpSchema.FormalParameterOption.Optional:
                node.output[index] = ""
    return result


def _is_fed_tensor(trial: Trial, port: onnx.ValueInfoProto) -> bool:
    has_default = any(tensor.name == port.name for tensor in trial.model.graph.initializer)
    return port.type.HasField("tensor_type") and port.name in trial.feeds and not has_default


def _without_inputs(trial: Trial, names: Sequence[str]) -> Trial:
    result = trial.copy()
    inputs = result.model.graph.input
    for index in reversed(range(len(inputs))):
        if inputs[index].name in names:
            del result.feeds[inputs[index].name], inputs[index]
    return result


def _results(trial: Trial) -> list[str]:
    """The outputs that nodes compute, rather than inputs that are passed through."""
    defined = {name for node in trial.model.graph.node for name in node.output}
    return [name for name in dict.fromkeys(trial.outputs) if name in defined]


def _with_only(trial: Trial, node: onnx.NodeProto) -> Trial:
    del trial.model.graph.node[:], trial.model.graph.value_info[:]
    trial.model.graph.node.append(node)
    return trial

"""Runs a model in onnxruntime a node at a time, to learn every value in it.

Functions are inlined, an If becomes the branch that it took and a Loop is unrolled, so the trace is one flat
list of nodes that computes the same outputs.
"""

import itertools
from collections.abc import Sequence

import numpy as np
import onnx
import onnx.inliner
from onnx import helper, numpy_helper

from .engines import OracleError, run_oracle
from .trial import Trial, Values, attributes, bodies, constant, declare, reads, rename, vendor_declarations


class Trace:
    def __init__(self, trial: Trial, flatten: bool = True) -> None:
        self.trial = trial
        self.nodes: list[onnx.NodeProto] = []
        self.values: Values = {
            tensor.name: numpy_helper.to_array(tensor) for tensor in trial.model.graph.initializer
        } | trial.feeds
        self._flatten = flatten
        self._serial = itertools.count()
        inline = flatten and trial.model.functions
        for node in (onnx.inliner.inline_local_functions(trial.model) if inline else trial.model).graph.node:
            self._run(node)

    def alone(self, node: onnx.NodeProto) -> Trial:
        """A trial of one node, with the values that it had."""
        names = dict.fromkeys(reads(node))
        if any(self.values.get(name) is None for name in names):
            raise OracleError("an empty optional or a sparse tensor cannot be fed")
        feeds = {name: self.values[name] for name in names}
        told = {port.name: port for port in vendor_declarations(node, self.values)}
        if node.op_type.startswith("TreeEnsemble"):
            # onnxruntime runs these on a vector only if it was not told the rank.
            told = {name: declare(name, value) for name, value in feeds.items()}
            for port in told.values():
                port.type.tensor_type.ClearField("shape")
        graph = helper.make_graph(
            [node],
            "alone",
            [told.get(name) or declare(name, value) for name, value in feeds.items()],
            [told.get(name) or helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        model = self.trial.model
        settings = {"opset_imports": model.opset_import, "ir_version": model.ir_version}
        return Trial(helper.make_model(graph, functions=model.functions, **settings), feeds)

    def without(self, cut: Sequence[onnx.NodeProto], outputs: Sequence[str] | None = None) -> Trial:
        """The traced model, in which the results of `cut` are fed."""
        nodes = [node for node in self.nodes if not any(node is other for other in cut)]
        return self.trial.with_graph(nodes, outputs or self.trial.outputs, self.values)

    def _run(self, node: onnx.NodeProto) -> None:
        if self._flatten and node.op_type == "If":
            branch = "then_branch" if self.values[node.input[0]].item() else "else_branch"
            self._copy(self._inline(attributes(node)[branch], []), node.output)
        elif not (self._flatten and node.op_type == "Loop" and self._unroll(node)):
            if node.op_type == "Constant" and node.attribute[0].name == "value":
                self.values[node.output[0]] = numpy_helper.to_array(node.attribute[0].t)
            else:
                self.values |= run_oracle(self.alone(node))
            self.nodes.append(node)

    def _unroll(self, loop: onnx.NodeProto) -> bool:
        """False for a loop that does not run at all."""
        limit, condition, *carried = loop.input
        rounds: list[list[str]] = []
        while (not limit or len(rounds) < self.values[limit].item()) and (
            not condition or self.values[condition].item()
        ):
            given = [self._constant(np.int64(len(rounds))), condition or self._constant(True), *carried]
            condition, *results = self._inline(bodies(loop)[0], given)
            carried = results[: len(carried)]
            rounds.append(results[len(carried) :])
        if rounds:
            self._copy(carried, loop.output[: len(carried)])
            for name, pieces in zip(loop.output[len(carried) :], zip(*rounds, strict=True), strict=True):
                rows = [f"{name} row {next(self._serial)}" for _ in pieces]
                for piece, row in zip(pieces, rows, strict=True):
                    if self.trial.opset < 13:
                        self._run(helper.make_node("Unsqueeze", [piece], [row], axes=[0]))
                    else:
                        self._run(helper.make_node("Unsqueeze", [piece, self._constant([0])], [row]))
                self._run(helper.make_node("Concat", rows, [name], axis=0))
        return bool(rounds)

    def _inline(self, body: onnx.GraphProto, arguments: Sequence[str]) -> list[str]:
        suffix = f" {next(self._serial)}"
        own = [tensor.name for tensor in body.initializer] + [
            n for node in body.node for n in node.output if n
        ]
        names = {name: name + suffix for name in own}
        names |= {port.name: argument for port, argument in zip(body.input, arguments, strict=True)}
        for tensor in body.initializer:
            self._run(constant(names[tensor.name], numpy_helper.to_array(tensor)))
        renamed = onnx.GraphProto(node=body.node)
        rename(renamed, names)
        for node in renamed.node:
            self._run(node)
        return [names.get(port.name, port.name) for port in body.output]

    def _copy(self, sources: Sequence[str], targets: Sequence[str]) -> None:
        for source, target in zip(sources, targets, strict=True):
            self.nodes.append(helper.make_node("Identity", [source], [target]))
            self.values[target] = self.values[source]

    def _constant(self, value: object) -> str:
        name = f"constant {next(self._serial)}"
        self._run(constant(name, value))
        return name

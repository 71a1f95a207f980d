"""A model with its inputs, and the edits that keep the two in step."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

Options = Mapping[str, object]
# An array, a list of arrays for a sequence, or None for an empty optional.
Values = dict[str, Any]


@dataclass(frozen=True)
class Trial:
    model: onnx.ModelProto
    feeds: Values
    # Whittle runs the model once with each of these session options.
    settings: Sequence[Options] = ({}, {"optimize": 0})

    @property
    def outputs(self) -> list[str]:
        return [port.name for port in self.model.graph.output]

    @property
    def opset(self) -> int:
        return next(
            (entry.version for entry in self.model.opset_import if entry.domain in ("", "ai.onnx")), 0
        )

    def copy(self) -> "Trial":
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        return replace(self, model=model, feeds=dict(self.feeds))

    def with_default_domain(self) -> "Trial":
        """A copy to which standard operators can be added."""
        copy = self.copy()
        if not self.opset:
            copy.model.opset_import.append(helper.make_opsetid("", 21))
        return copy

    def with_graph(self, nodes: Iterable[onnx.NodeProto], outputs: Iterable[str], values: Values) -> "Trial":
        """Keeps what `outputs` need of `nodes`. What nothing defines is fed from `values`."""
        old = self.model.graph
        outputs = list(outputs)
        needed = dict.fromkeys(outputs)
        kept: list[onnx.NodeProto] = []
        for node in reversed(list(nodes)):
            if any(name in needed for name in node.output):
                kept.insert(0, node)
                needed.update(dict.fromkeys(reads(node)))
        made = {name for node in kept for name in node.output}
        constants = [
            tensor for tensor in old.initializer if tensor.name in needed and tensor.name not in made
        ]
        sparse = [tensor for tensor in old.sparse_initializer if tensor.values.name in needed]
        made |= {tensor.name for tensor in constants} | {tensor.values.name for tensor in sparse}
        feeds = {name: values[name] for name in needed if name not in made or name in self.feeds}
        ports = {port.name: port for port in (*old.output, *old.input)}
        inputs = [port for port in old.input if port.name in needed]
        inputs += [declare(name, value) for name, value in feeds.items() if name not in self.feeds]
        graph = helper.make_graph(
            kept,
            old.name,
            inputs,
            [ports.get(name) or declare(name, values[name], shaped=False) for name in outputs],
            constants,
            sparse_initializer=sparse,
        )
        called = {node.op_type for body in (graph, *self.model.functions) for node in all_nodes(body)}
        model = helper.make_model(
            graph,
            opset_imports=self.model.opset_import,
            functions=[function for function in self.model.functions if function.name in called],
            ir_version=max(self.model.ir_version, 4),
        )
        return replace(self, model=model, feeds=feeds)

    def save(self, folder: Path, expected: Values) -> None:
        """Writes ONNX's backend layout."""
        data = folder / "test_data_set_0"
        data.mkdir(parents=True, exist_ok=True)
        onnx.save(self.model, folder / "model.onnx")
        graph = self.model.graph
        for stem, ports, values in (("input", graph.input, self.feeds), ("output", graph.output, expected)):
            for index, port in enumerate(port for port in ports if port.name in values):
                (data / f"{stem}_{index}.pb").write_bytes(_proto(port, values[port.name]).SerializeToString())


def declare(name: str, value: Any, shaped: bool = True) -> onnx.ValueInfoProto:
    if isinstance(value, dict):
        element_type = helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [])
        return helper.make_value_info(name, helper.make_map_type_proto(_key_type(value), element_type))
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return helper.make_empty_tensor_value_info(name)
    if isinstance(value, list):
        element = helper.np_dtype_to_tensor_dtype(value[0].dtype) if value else onnx.TensorProto.FLOAT
        return helper.make_tensor_sequence_value_info(name, element, None)
    element = helper.np_dtype_to_tensor_dtype(value.dtype)
    # Shape inference needs the length of a list, such as Resize's sizes. Other shapes it might only reject.
    shape = value.shape if value.ndim == 1 else [None] * value.ndim
    return helper.make_tensor_value_info(name, element, shape if shaped else None)


def vendor_declarations(node: onnx.NodeProto, values: Values) -> list[onnx.ValueInfoProto]:
    """What onnxruntime has to be told about a node of com.microsoft, in the order of its inputs and outputs.

    Embeddings and weights in blocks need their sizes, and MultiHeadAttention the type of its scores.
    """

    def like(name: str, source: str, shaped: bool) -> onnx.ValueInfoProto:
        element = helper.np_dtype_to_tensor_dtype(values[source].dtype)
        return helper.make_tensor_value_info(name, element, values[source].shape if shaped else None)

    if node.op_type.endswith(("EmbedLayerNormalization", "MatMulNBits", "GatherBlockQuantized")):
        return [like(name, name, shaped=True) for name in node.input if name]
    if node.op_type == "MultiHeadAttention":
        return [like(name, node.input[0], shaped=False) for name in node.output[3:] if name]
    return []


def bodies(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def all_nodes(graph: onnx.GraphProto | onnx.FunctionProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for body in bodies(node):
            yield from all_nodes(body)


def reads(node: onnx.NodeProto) -> list[str]:
    """The node's inputs, and what its bodies capture."""
    names = [name for name in node.input if name]
    for body in bodies(node):
        own = {item.name for item in (*body.input, *body.initializer)}
        own.update(name for inner in body.node for name in inner.output)
        used = [name for inner in body.node for name in reads(inner)] + [port.name for port in body.output]
        names += [name for name in used if name not in own]
    return names


def rename(graph: onnx.GraphProto, names: Mapping[str, str]) -> None:
    for item in (*graph.input, *graph.initializer, *graph.output):
        item.name = names.get(item.name, item.name)
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
        node.ClearField("name")
        for body in bodies(node):
            rename(body, names)


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    values = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    return {name: value.decode() if isinstance(value, bytes) else value for name, value in values.items()}


def constant(name: str, array: Any) -> onnx.NodeProto:
    return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(np.asarray(array)))


def _key_type(entries: Mapping[Any, Any]) -> int:
    return onnx.TensorProto.STRING if any(isinstance(key, str) for key in entries) else onnx.TensorProto.INT64


def _proto(port: onnx.ValueInfoProto, value: Any) -> Any:
    if port.type.HasField("optional_type"):
        return numpy_helper.from_optional(value, port.name)
    if isinstance(value, dict):
        items = numpy_helper.from_list([np.array(item, np.float32) for item in value.values()])
        keys = [key.encode() if isinstance(key, str) else key for key in value]
        return helper.make_map(port.name, _key_type(value), keys, items)
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return helper.make_sequence(port.name, onnx.SequenceProto.MAP, [_proto(port, row) for row in value])
    convert = numpy_helper.from_list if isinstance(value, list) else numpy_helper.from_array
    return convert(value, port.name)

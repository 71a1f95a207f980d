"""Cases in ONNX's backend layout: a model, and data sets of inputs and expected outputs beside it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from .compare import Tolerance

SUITE = Path(onnx.__file__).parent / "backend/test/data"
SUITE_FOLDERS = [SUITE / name for name in ("node", "simple", "pytorch-converted", "pytorch-operator")]


@dataclass(frozen=True)
class DataSet:
    name: str
    inputs: dict[str, Any]
    outputs: dict[str, Any]


@dataclass(frozen=True)
class Case:
    name: str
    model: Path
    default_tolerance: Tolerance

    def graph(self) -> onnx.GraphProto:
        return onnx.load(self.model, load_external_data=False).graph

    def operators(self) -> set[str]:
        model = onnx.load(self.model, load_external_data=False)
        return {name for body in (model.graph, *model.functions) for name in _operators(body.node)}

    def tolerance(self) -> Tolerance:
        file = self.model.with_name("data.json")
        if not file.exists():
            return self.default_tolerance
        settings = json.loads(file.read_text())
        return Tolerance(**{key: settings[key] for key in ("rtol", "atol") if key in settings})

    def data_sets(self) -> Iterator[DataSet]:
        graph = self.graph()
        constants = {tensor.name for tensor in graph.initializer}
        constants |= {tensor.values.name for tensor in graph.sparse_initializer}
        inputs = [port for port in graph.input if port.name not in constants]
        for folder in sorted(self.model.parent.glob("test_data_set_*")):
            fed = inputs
            files = list(folder.glob("input_*.pb"))
            if len(files) > len(inputs):  # the others override the initializers that they name
                names = {onnx.load_tensor(file).name for file in files}
                fed = [port for port in graph.input if port.name in names or port.name not in constants]
            yield DataSet(folder.name, _read(folder, "input", fed), _read(folder, "output", graph.output))
        # The oldest models of the zoo keep their data like this.
        for file in sorted(self.model.parent.glob("test_data_*.npz")):
            with np.load(file, encoding="bytes") as archive:
                yield DataSet(
                    file.name,
                    {port.name: array for port, array in zip(inputs, archive["inputs"], strict=True)},
                    {port.name: array for port, array in zip(graph.output, archive["outputs"], strict=True)},
                )


def find_cases(folders: Sequence[Path] = tuple(SUITE_FOLDERS)) -> list[Case]:
    return [
        Case(f"{folder.resolve().name}/{model.parent.name}", model, Tolerance())
        for folder in folders
        for model in sorted(folder.glob("*/model.onnx"))
    ]


def _operators(nodes: Sequence[onnx.NodeProto]) -> Iterator[str]:
    for node in nodes:
        yield node.op_type
        for attribute in node.attribute:
            yield from _operators(attribute.g.node)


def _read(folder: Path, stem: str, ports: Sequence[onnx.ValueInfoProto]) -> dict[str, Any]:
    count = len(list(folder.glob(f"{stem}_*.pb")))
    if count != len(ports):
        raise ValueError(f"{folder} has {count} {stem} files, and the model has {len(ports)} {stem}s")
    protos = [_parse(folder / f"{stem}_{index}.pb", port.type) for index, port in enumerate(ports)]
    # Files are in the order of the ports, unless their own names say otherwise.
    names = [proto.name for proto in protos]
    if sorted(names) != sorted(port.name for port in ports):
        names = [port.name for port in ports]
    return {name: _to_python(proto) for name, proto in zip(names, protos, strict=True)}


def _parse(file: Path, declared: onnx.TypeProto) -> Any:
    messages: dict[str | None, Any] = {
        "sequence_type": onnx.SequenceProto,
        "optional_type": onnx.OptionalProto,
    }
    return messages.get(declared.WhichOneof("value"), onnx.TensorProto).FromString(file.read_bytes())


def _to_python(proto: Any) -> Any:
    if isinstance(proto, onnx.SequenceProto):
        return numpy_helper.to_list(proto)
    if isinstance(proto, onnx.OptionalProto):
        return numpy_helper.to_optional(proto)
    return numpy_helper.to_array(proto)

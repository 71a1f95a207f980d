"""Makes a failing trial as small as it can while it still fails."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from .engines import OracleError
from .rewrites import as_initializers
from .trace import Trace
from .trial import Trial, all_nodes

MOST_ATTEMPTS = 600


def shrink(trial: Trial, fails: Callable[[Trial], bool]) -> Trial:
    attempts = 0
    for candidates in (
        _flattened,
        _fewer_outputs,
        _fewer_nodes,
        _fewer_outputs,
        _fewer_nodes,
        _smaller_tensors,
    ):
        improved = True
        while improved:
            improved = False
            with contextlib.suppress(OracleError):
                for candidate in candidates(trial):
                    attempts += 1
                    if attempts > MOST_ATTEMPTS:
                        return trial
                    if fails(candidate):
                        trial, improved = candidate, True
                        break
    return trial


def _flattened(trial: Trial) -> Iterator[Trial]:
    if _size(trial) > len(trial.model.graph.node):
        flat = Trace(trial).without([])
        if _size(flat) - len(flat.model.graph.node) < _size(trial) - len(trial.model.graph.node):
            yield flat


def _fewer_outputs(trial: Trial) -> Iterator[Trial]:
    outputs = trial.outputs
    if len(outputs) > 1:
        singles = [[name] for name in outputs]
        for kept in singles + [outputs[:index] + outputs[index + 1 :] for index in range(len(outputs))]:
            yield trial.with_graph(trial.model.graph.node, kept, trial.feeds)


def _fewer_nodes(trial: Trial) -> Iterator[Trial]:
    """Ends the graph early, or feeds what some of its nodes computed."""
    trace = Trace(trial, flatten=False)
    nodes = [node for node in trace.nodes if node.op_type != "Constant"]

    def candidates() -> Iterator[Trial]:
        for node in nodes:
            yield trace.without([], [name for name in node.output if name])
        for node in reversed(trace.nodes):
            yield trace.without([node])
        # A pass may match only where an operand is a constant.
        for node in reversed(nodes):
            rest = trace.without([node])
            yield as_initializers(rest, [n for n in node.output if isinstance(rest.feeds.get(n), np.ndarray)])

    return (candidate for candidate in candidates() if 0 < _size(candidate) < _size(trial))


def _smaller_tensors(trial: Trial) -> Iterator[Trial]:
    """Shortens every axis of one length, or one axis of one input. The oracle refuses what no longer fits."""
    arrays = {tensor.name: tuple(tensor.dims) for tensor in _constants(trial.model)}
    fed = {name: value.shape for name, value in trial.feeds.items() if isinstance(value, np.ndarray)}
    for length in sorted({size for shape in (arrays | fed).values() for size in shape if size > 1})[::-1]:
        for shorter in sorted({1, length // 2, length - 1}):
            yield _cropped(trial, lambda _, __, size, old=length, new=shorter: new if size == old else size)
    for name, shape in fed.items():
        for axis in (axis for axis, size in enumerate(shape) if size > 1):
            yield _cropped(trial, lambda *at, to=(name, axis): at[2] // 2 if at[:2] == to else at[2])


def _cropped(trial: Trial, length: Callable[[str, int, int], int]) -> Trial:
    def crop(name: str, array: Any) -> Any:
        window = tuple(slice(length(name, axis, size)) for axis, size in enumerate(array.shape))
        return np.array(array[window], array.dtype)

    smaller = trial.copy()
    for tensor in _constants(smaller.model):
        tensor.CopyFrom(numpy_helper.from_array(crop("", numpy_helper.to_array(tensor)), tensor.name))
    for port in smaller.model.graph.input:
        if isinstance(smaller.feeds.get(port.name), np.ndarray):
            array = smaller.feeds[port.name] = crop(port.name, smaller.feeds[port.name])
            for dim, size in zip(port.type.tensor_type.shape.dim, array.shape, strict=False):
                if dim.HasField("dim_value"):
                    dim.dim_value = size
    for port in smaller.model.graph.output:
        if port.type.HasField("tensor_type"):
            port.type.tensor_type.ClearField("shape")
    return smaller


def _constants(model: onnx.ModelProto) -> list[onnx.TensorProto]:
    stated = [node.attribute[0] for node in all_nodes(model.graph) if node.op_type == "Constant"]
    return [*model.graph.initializer, *(attribute.t for attribute in stated if attribute.name == "value")]


def _size(trial: Trial) -> int:
    return sum(1 for body in (trial.model.graph, *trial.model.functions) for _ in all_nodes(body))

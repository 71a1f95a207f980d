"""The onnx package's `light` models, whose weights are all ConstantOfShape nodes, with seeded weights."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from .samples import Feeds, images

LOGIT_SPREAD = 1.5  # a softmax over these is neither flat nor one-hot


def randomized(path: Path, name: str) -> Feeds:
    model = onnx.load(Path(onnx.__file__).parent / f"backend/test/data/light/light_{name}.onnx")
    graph = model.graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    (picture,) = (value for value in graph.input if value.name not in constants)
    feeds: Feeds = {picture.name: images(1, seed=1)}
    used = {name for node in graph.node for name in node.input}
    constants = {name: array for name, array in constants.items() if name in used}

    shapes = {name: array.shape for name, array in constants.items() if array.dtype == np.float32}
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        shapes[node.output[0]] = tuple(constants.pop(node.input[0]).tolist())
        graph.node.remove(node)
    random = np.random.default_rng(0)
    for weight, shape in shapes.items():
        constants[weight] = _draw(random, shape, *_use_of(graph, weight))
    _store(graph, picture, constants)

    classifier = next(node for node in reversed(graph.node) if node.op_type in ("Conv", "Gemm"))
    weight = classifier.input[1]
    if weight not in constants:
        weight = next(node.input[0] for node in graph.node if weight in node.output)
    constants[weight] = constants[weight] * np.float32(LOGIT_SPREAD / _logits(model, feeds).std())
    _store(graph, picture, constants)
    onnx.save(model, path)
    return feeds


def _use_of(graph: onnx.GraphProto, name: str) -> tuple[str, int]:
    """The operator that reads a weight and the position it reads it at, looking through reshapes."""
    node = next(node for node in graph.node if name in node.input)
    if node.op_type in ("Unsqueeze", "Reshape"):
        return _use_of(graph, node.output[0])
    return node.op_type, list(node.input).index(name)


def _draw(
    random: np.random.Generator, shape: tuple[int, ...], operator: str, position: int
) -> NDArray[np.float32]:
    if operator in ("Conv", "Gemm") and position == 1:
        fan_in = int(np.prod(shape[1:])) if operator == "Conv" else shape[-1]
        return random.standard_normal(shape, np.float32) * np.float32(np.sqrt(2 / fan_in))
    if operator == "Mul" or (operator == "BatchNormalization" and position in (1, 4)):
        return random.uniform(0.7, 1.2, shape).astype(np.float32)
    return random.normal(0, 0.1, shape).astype(np.float32)


def _store(graph: onnx.GraphProto, picture: onnx.ValueInfoProto, constants: Feeds) -> None:
    """These files are of IR version 3, which lists every initializer as an input too."""
    del graph.initializer[:], graph.input[:]
    graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in constants.items())
    graph.input.append(picture)
    graph.input.extend(helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in graph.initializer)


def _logits(model: onnx.ModelProto, feeds: Feeds) -> NDArray[np.float32]:
    last = model.graph.node[-1]
    name = last.input[0] if last.op_type == "Softmax" else last.output[0]
    model.graph.output.append(helper.make_empty_tensor_value_info(name))
    serialized = model.SerializeToString()
    model.graph.output.pop()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return np.asarray(onnxruntime.InferenceSession(serialized, options).run([name], feeds)[0])

"""Small models and cases, made with the onnx package."""

import json
import subprocess

import onnx
from onnx import helper, numpy_helper


def port(name, dtype=onnx.TensorProto.FLOAT, shape=None):
    return helper.make_tensor_value_info(name, dtype, shape)


def save_model(path, nodes, inputs, outputs, constants=None, opset=25):
    weights = [numpy_helper.from_array(array, name) for name, array in (constants or {}).items()]
    graph = helper.make_graph(nodes, "graph", inputs, outputs, weights)
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)]), path)
    return path


def save_echo(path, **types):
    """A model that gives each input NAME back as NAME_out. A type is a TypeProto or an element type."""
    types = {
        name: helper.make_tensor_type_proto(kind, None) if isinstance(kind, int) else kind
        for name, kind in types.items()
    }
    return save_model(
        path,
        [helper.make_node("Identity", [name], [f"{name}_out"]) for name in types],
        [helper.make_value_info(name, kind) for name, kind in types.items()],
        [helper.make_value_info(f"{name}_out", kind) for name, kind in types.items()],
    )


def save_data_set(case, inputs, outputs, number=0):
    folder = case / f"test_data_set_{number}"
    folder.mkdir(parents=True)
    for kind, protos in (("input", inputs), ("output", outputs)):
        for index, proto in enumerate(protos):
            (folder / f"{kind}_{index}.pb").write_bytes(proto.SerializeToString())


def report(result):
    return json.loads(result.stdout)


def run(*command, status=0, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert status in (None, result.returncode), f"{command}\n{result.stdout}\n{result.stderr}"
    return result

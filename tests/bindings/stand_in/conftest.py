import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from commands.support import port


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def stand_in(build_dir):
    return build_dir / "lib/whittle/full-onnxruntime"


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """A folder with numbers.onnx, which has metadata and a default for an input, and kinds.onnx."""
    folder = tmp_path_factory.mktemp("models")

    def save(name, nodes, inputs, outputs, constants=(), **fields):
        graph = helper.make_graph(
            nodes, f"{name} graph", inputs, outputs, constants, doc_string="Of the graph"
        )
        opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", 3)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=9, **fields)
        if fields:
            helper.set_model_props(model, {"language": "français", "rate": "16000"})
        onnx.save(model, folder / f"{name}.onnx")

    node, info, tensor = helper.make_node, helper.make_value_info, helper.make_tensor_type_proto
    save(
        "numbers",
        [
            node("Mul", ["x", "scale"], ["scaled"]),
            node("Where", ["keep", "scaled", "x"], ["y"]),
            node("Shape", ["x"], ["size"]),
        ],
        [port("x", shape=["rows", 2]), port("keep", TensorProto.BOOL, [2]), port("scale", shape=[1])],
        [port("y", shape=["rows", 2]), port("size", TensorProto.INT64, [2])],
        [numpy_helper.from_array(np.array([3], "f"), "scale")],
        producer_name="maker",
        domain="org.example",
        doc_string="Of the model",
        model_version=7,
    )
    scores = helper.make_sequence_type_proto(
        helper.make_map_type_proto(TensorProto.STRING, tensor(TensorProto.FLOAT, []))
    )
    save(
        "kinds",
        [
            node("Identity", ["words"], ["same"]),
            node("SequenceInsert", ["items", "row"], ["longer"]),
            node("ZipMap", ["row"], ["scores"], domain="ai.onnx.ml", classlabels_strings=["cat", "dog"]),
        ],
        [
            port("words", TensorProto.STRING, [2]),
            helper.make_tensor_sequence_value_info("items", TensorProto.FLOAT, None),
            port("row", shape=[1, 2]),
        ],
        [
            port("same", TensorProto.STRING, [2]),
            helper.make_tensor_sequence_value_info("longer", TensorProto.FLOAT, None),
            info("scores", scores),
        ],
    )
    return folder

"""The commands read models themselves, and must take and refuse the files that the runtime does."""

import os
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.numpy_helper import from_array

from commands.support import port, report, save_data_set, save_model

X, W = np.float32([1, 2, 3]), np.float32([10, 0, 30])


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, *parts):
    content = b"".join(part if isinstance(part, bytes) else part.SerializeToString() for part in parts)
    return varint(number << 3 | 2) + varint(len(content)) + content


def group(number, content):
    return varint(number << 3 | 3) + content + varint(number << 3 | 4)


def subtraction(*more_graph, weight=None, ir_version=10):
    """The bytes of y = x - w, with more fields for its graph."""
    weights = [field(5, weight or from_array(W, "w"))] if weight is not False else []
    graph = helper.make_graph(
        [helper.make_node("Sub", ["x", "w"], ["y"])], "g", [port("x", shape=[3])], [port("y")]
    )
    header = onnx.ModelProto(ir_version=ir_version, opset_import=[helper.make_opsetid("", 21)])
    return header.SerializeToString() + field(7, graph, *weights, *more_graph)


def external(**entries):
    tensor = TensorProto(name="w", dims=[3], data_type=TensorProto.FLOAT, data_location=TensorProto.EXTERNAL)
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=value)
    return subtraction(weight=tensor)


def in_parts():
    """The graph, an input's type and a Constant's tensor each come twice."""
    tensor = field(5, TensorProto(dims=[3])) + field(5, TensorProto(data_type=1, float_data=W))
    constant = field(
        1,
        helper.make_node("Constant", [], ["w"]),
        field(5, onnx.AttributeProto(name="value", type=4), tensor),
    )
    element, shape = field(2, field(1, b"\x08\x01")), field(2, field(1, field(2, field(1, b"\x08\x03"))))
    rest = helper.make_graph([helper.make_node("Sub", ["x", "w"], ["y"])], "g", [], [port("y")])
    header = onnx.ModelProto(ir_version=10, opset_import=[helper.make_opsetid("", 21)])
    return (
        field(7, constant, field(11, field(1, b"x"), element, shape))
        + header.SerializeToString()
        + field(7, rest)
    )


SPARSE = helper.make_sparse_tensor(from_array(W[[0, 2]], "w"), from_array(np.array([0, 2])), [3])
UNPACKED = b"\x0a\x01\x03\x10\x01" + field(8, b"w") + b"\x25" + W[:1].tobytes() + field(4, W[1:].tobytes())
FILES = {
    "fields in parts": in_parts(),
    "groups": subtraction(group(1, group(99, field(1, b"x")))) + group(7, b"\x08\x01"),
    "other wire types": subtraction(b"\x08\x01", b"\x5d1234") + b"\x38\x01",
    "a reserved number": subtraction(field(19500, b"x")),
    "packed and not": subtraction(weight=UNPACKED),
    "raw data twice": subtraction(weight=field(9, X.tobytes()) + from_array(W, "w").SerializeToString()),
    "stored twice": subtraction(field(5, from_array(W, "w"))),
    "sparse input": subtraction(field(15, SPARSE), field(11, port("w", shape=[3])), weight=False),
    "length of zero": external(location="w.bin", length="0"),
    "down and up": external(location="sub/../w.bin"),
    "up and down": external(location="../case/w.bin"),
}


def save_case(content):
    Path("case/sub").mkdir(parents=True)
    Path("case/w.bin").write_bytes(W.tobytes())
    Path("case/model.onnx").write_bytes(content)
    save_data_set(Path("case"), [from_array(X, "x")], [from_array(X - W, "y")])
    return Path("case/model.onnx")


def check_that_it_is_taken(cc, full_package, model):
    np.testing.assert_array_equal(onnxruntime.InferenceSession(model).run(None, {"x": X})[0], X - W)

    assert report(cc("cc-infer", "-m", model, "-r", "r", "--json"))["models"][0]["inputs"] == "generated x[3]"
    cc("cc-verify", full_package, "--cases", model.parent)
    cc("cc-subgraphs", "-m", model, "-o", "suite", "--keep-weights")
    (piece,) = Path("suite").rglob("model.onnx")
    np.testing.assert_array_equal(numpy_helper.to_array(onnx.load(piece).graph.initializer[0]), W)


@pytest.mark.parametrize("name", FILES)
def test_what_onnxruntime_takes(cc, full_package, name):
    check_that_it_is_taken(cc, full_package, save_case(FILES[name]))


def test_a_hugging_face_cache(cc, full_package):
    model = save_case(external(location="w.bin"))
    Path("blobs").mkdir()
    for file in (model, model.with_name("w.bin")):
        file.rename(f"blobs/{file.stem}")
        file.symlink_to(f"../blobs/{file.stem}")

    check_that_it_is_taken(cc, full_package, model)


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"location": "link"}, "not inside the model's folder"),
        ({"location": "none/../link"}, "not inside the model's folder"),
        ({"location": "folder/secret"}, "not inside the model's folder"),
        ({"location": "../case2/secret"}, "not inside the model's folder"),
        ({"location": "w.bin", "offset": "abc"}, "offset"),
        ({"location": "w.bin", "length": "8"}, "8 bytes"),
    ],
)
def test_bad_external_data_is_refused(cc, full_package, entries, cause):
    model = save_case(external(**entries))
    Path("case2").mkdir()
    Path("case2/secret").write_bytes(W.tobytes())
    os.symlink("../case2/secret", "case/link")
    os.symlink("../case2", "case/folder")

    assert cause in cc("cc-subgraphs", "-m", model, "-o", "suite", "--keep-weights", status=2).stderr
    assert cause in cc("cc-verify", full_package, "--cases", "case", status=2).stdout
    assert cause in cc("cc-infer", "-m", model, "-r", "r", status=2).stderr


def test_an_overridable_initializer_is_fed_by_name_or_left_alone(cc, full_package):
    model = save_case(subtraction(field(11, port("w", shape=[3]))))
    save_data_set(
        Path("case"), [from_array(2 * W, "w"), from_array(X, "x")], [from_array(X - 2 * W)], number=1
    )
    np.savez("both.npz", x=X, w=2 * W)

    cc("cc-verify", full_package, "--cases", "case")
    cc("cc-infer", "-m", model, "-i", "both.npz", "-r", "r")
    np.testing.assert_array_equal(np.load("r/model.onnx.npz")["y"], X - 2 * W)
    assert "from generated x[3] (" in cc("cc-infer", "-m", model, "-r", "r").stdout
    model.write_bytes(subtraction(field(11, port("w", shape=[3])), ir_version=3))
    assert "IR version 4" in cc("cc-infer", "-m", model, "-i", "both.npz", "-r", "r", status=2).stderr


def test_the_files_of_a_case_go_by_their_names_or_else_by_their_numbers(cc, full_package):
    nodes = [helper.make_node("Sub", ["a", "b"], ["y"]), helper.make_node("Neg", ["a"], ["z"])]
    save_model(Path("case/model.onnx"), nodes, [port("a"), port("b")], [port("y"), port("z")])
    save_data_set(
        Path("case"), [from_array(W, "b"), from_array(X, "a")], [from_array(-X, "z"), from_array(X - W, "y")]
    )
    save_data_set(
        Path("case"), [from_array(X, "b"), from_array(W, "c")], [from_array(X - W), from_array(-X)], number=1
    )

    cc("cc-verify", full_package, "--cases", "case")


def test_a_scalar_input_takes_a_vector_of_one(cc):
    model = save_model(
        Path("m.onnx"), [helper.make_node("Neg", ["x"], ["y"])], [port("x", shape=[])], [port("y")]
    )
    np.savez("in.npz", x=X[:1])

    cc("cc-infer", "-m", model, "-i", "in.npz", "-r", "r")

    np.testing.assert_array_equal(np.load("r/m.onnx.npz")["y"], -X[:1])
    cc("cc-subgraphs", "-m", model, "-i", "in.npz", "-o", "suite")

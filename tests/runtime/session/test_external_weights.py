"""Weights in other files, and which files a model may name."""

import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper

import whittle
from operators.harness import assert_same, floats, graph

X = floats(1, -2, 3)
make = helper.make_node


def external_model(folder, location="weights.bin", **entries):
    weights = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[3], data_location=TensorProto.EXTERNAL)
    for key, value in ({"location": location, "offset": "4"} | entries).items():
        weights.external_data.add(key=key, value=value)
    model = graph([make("Add", ["x", "w"], ["y"])], {"x": X}, ["y"]).model
    model.graph.initializer.append(weights)
    folder.mkdir(exist_ok=True)
    (folder / "weights.bin").write_bytes(floats(9, 10, 20, 30).tobytes())
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def test_external_weights_through_links_and_from_memory(tmp_path):
    path = external_model(tmp_path / "blobs")
    (tmp_path / "snapshot").mkdir()
    for name in "model.onnx", "weights.bin":
        (tmp_path / "snapshot" / name).symlink_to(f"../blobs/{name}")
    for session in (
        whittle.InferenceSession(tmp_path / "snapshot/model.onnx"),
        whittle.InferenceSession(path.read_bytes(), options={"data_dir": str(path.parent)}),
    ):
        assert_same(session.run(None, {"x": X}), [floats(11, 18, 33)])
    with pytest.raises(whittle.Error, match="data_dir"):
        whittle.InferenceSession(path.read_bytes())


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": ""}, "not inside the model's folder"),
        ({"location": "a/../../weights.bin"}, "not inside the model's folder"),
        ({"location": "/weights.bin"}, "not inside the model's folder"),
        ({"location": "other.bin"}, r"other\.bin': No such file"),
        ({"offset": "8"}, "cut short"),
        ({"length": "8"}, "needs 12"),
        *(({"offset": text}, "is not a whole number") for text in ("abc", "", "4x", "-4", " 4", "0x4")),
        ({"length": "twelve"}, "is not a whole number"),
    ],
)
def test_bad_external_weights(tmp_path, entries, message):
    with pytest.raises(whittle.Error, match=message):
        whittle.InferenceSession(external_model(tmp_path / "model", **entries))


def outcome(runtime, path):
    """The output, or None if the model is refused."""
    try:
        return runtime.InferenceSession(str(path)).run(None, {"x": X})[0].tolist()
    except Exception:  # onnxruntime's errors share no narrower class.
        return None


@pytest.mark.parametrize(
    ("location", "links", "loads"),
    [
        ("sub/../weights.bin", {}, True),
        ("../model/weights.bin", {}, True),
        ("./weights.bin", {}, True),
        ("link", {"link": "weights.bin"}, True),
        ("link", {"link": "../model/weights.bin"}, True),
        ("link/weights.bin", {"link": "."}, True),
        ("../model2/weights.bin", {}, False),
        ("link", {"link": "../model2/weights.bin"}, False),
        ("link/weights.bin", {"link": "../model2"}, False),
        ("link/../model2/weights.bin", {"link": "."}, False),
        ("link", {"link": "sub/next", "sub/next": "../../model2/weights.bin"}, False),
        ("link", {"link": "link"}, False),
        ("sub", {}, False),
    ],
)
@pytest.mark.parametrize("opened", ["model/model.onnx", "alias/model.onnx"])
def test_locations_and_links_as_in_onnxruntime(tmp_path, location, links, loads, opened):
    # The other folder's name starts with this one's.
    external_model(tmp_path / "model2")
    external_model(tmp_path / "model", location)
    (tmp_path / "model/sub").mkdir()
    (tmp_path / "alias").symlink_to("model")
    for name, target in links.items():
        (tmp_path / "model" / name).symlink_to(target)

    expected = [11, 18, 33] if loads else None
    assert outcome(whittle, tmp_path / opened) == outcome(onnxruntime, tmp_path / opened) == expected


def test_a_linked_model_allows_only_its_own_two_folders(tmp_path):
    external_model(tmp_path / "blobs")
    external_model(tmp_path / "private")
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot/model.onnx").symlink_to("../blobs/model.onnx")
    (tmp_path / "snapshot/weights.bin").symlink_to("../private/weights.bin")

    assert outcome(onnxruntime, tmp_path / "snapshot/model.onnx") is None
    with pytest.raises(whittle.Error, match="not inside the model's folder"):
        whittle.InferenceSession(tmp_path / "snapshot/model.onnx")
    content = (tmp_path / "blobs/model.onnx").read_bytes()
    with pytest.raises(whittle.Error, match="not inside the model's folder"):
        whittle.InferenceSession(content, options={"data_dir": tmp_path / "snapshot"})


def test_a_bare_file_name_and_a_length_of_zero(tmp_path, monkeypatch):
    monkeypatch.chdir(external_model(tmp_path, length="0").parent)
    assert outcome(whittle, "model.onnx") == outcome(onnxruntime, "model.onnx") == [11, 18, 33]


FEW_DESCRIPTORS = """
import resource, sys, whittle
resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
print(whittle.InferenceSession(sys.argv[1]).run(None, {})[0].mean())
"""


def test_more_files_than_a_process_may_keep_open(tmp_path):
    weights = {f"w{index}": np.full(2000, index, np.float32) for index in range(100)}
    model = graph([make("Sum", list(weights), ["y"])], {}, ["y"], initializers=weights).model
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, all_tensors_to_one_file=False)

    command = [sys.executable, "-c", FEW_DESCRIPTORS, tmp_path / "model.onnx"]
    assert subprocess.check_output(command, text=True) == "4950.0\n"

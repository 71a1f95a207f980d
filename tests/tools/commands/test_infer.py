import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper

from commands.support import port, report, save_echo, save_model

FLOAT, INT64, STRING = TensorProto.FLOAT, TensorProto.INT64, TensorProto.STRING
FLOATS = helper.make_tensor_type_proto(FLOAT, None)


@pytest.fixture
def infer(cc):
    def run(model, *arguments):
        cc("cc-infer", "-m", model, "-r", "out", *arguments)
        return dict(np.load(f"out/{model.name}.npz"))

    return run


def test_matches_onnxruntime_in_the_full_build_and_a_package(infer, example_model, package):
    inputs = example_model.with_suffix(".npz")
    (expected,) = onnxruntime.InferenceSession(example_model).run(None, dict(np.load(inputs)))

    for arguments in (["-d", "CPU"], ["--package", package, "--threads", 2]):
        actual = infer(example_model, f"-i={inputs}", *arguments)["probabilities"]
        np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_arrays_arrive_however_numpy_saved_them(infer, save):
    block = np.arange(24).reshape(2, 3, 4)
    arrays = {
        code: block.astype(code)
        for code in ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
    }
    arrays |= {
        "fortran": np.asfortranarray(block, "f4"),
        "big_endian": block.astype(">i4"),
        "both": np.asfortranarray(block, ">f8"),
        "scalar": np.array(2.5),
        "empty": np.zeros((0, 3), "f4"),
        "a/é:0": block,
    }
    save("in.npz", **arrays)
    types = {
        name: helper.np_dtype_to_tensor_dtype(array.dtype.newbyteorder("=")) for name, array in arrays.items()
    }

    outputs = infer(save_echo(Path("echo.onnx"), **types), "-i", "in.npz")

    for name, array in arrays.items():
        np.testing.assert_array_equal(
            outputs[f"{name}_out"], array.astype(array.dtype.newbyteorder("=")), name, strict=True
        )


def test_strings(infer):
    words = np.array([["", "über"], ["two words", "𝄞"]])
    np.savez("in.npz", text=words, swapped=np.asfortranarray(words, ">U9"), raw=np.array([b"\xff\0a", b"b"]))

    outputs = infer(save_echo(Path("echo.onnx"), text=STRING, swapped=STRING, raw=STRING), "-i", "in.npz")

    assert outputs["text_out"].tolist() == outputs["swapped_out"].tolist() == words.tolist()
    assert outputs["raw_out"].tolist() == [b"\xff\0a", b"b"]


@pytest.mark.parametrize("name", ["BFLOAT16", "FLOAT8E4M3FN", "FLOAT8E5M2", "FLOAT4E2M1", "INT4"])
def test_types_that_numpy_lacks_travel_as_raw_elements(infer, name):
    element = getattr(TensorProto, name)
    array = np.array([1, -2, 3], "f4").astype(helper.tensor_dtype_to_np_dtype(element))
    np.save("in.npy", array)

    outputs = infer(save_echo(Path("echo.onnx"), x=element), "-i", "in.npy")

    assert outputs["x_out"].view(array.dtype).astype("f4").tolist() == [1, -2, 3]


def test_sequences_and_optionals(infer):
    sequence, optional = helper.make_sequence_type_proto(FLOATS), helper.make_optional_type_proto(FLOATS)
    model = save_echo(Path("echo.onnx"), items=sequence, none=sequence, some=optional, absent=optional)
    np.savez("in.npz", **{"items/0": np.float32([1]), "items/1": np.float32([2, 3]), "some": np.float32([4])})

    outputs = {name: array.tolist() for name, array in infer(model, "-i", "in.npz").items()}

    assert outputs == {"items_out/0": [1], "items_out/1": [2, 3], "some_out": [4]}


def cut_short(path):
    np.savez(path, x=np.zeros(100, "f4"))
    path.write_bytes(path.read_bytes()[:300])


def with_a_flipped_bit(path):
    np.savez(path, x=np.zeros(100, "f4"))
    content = bytearray(path.read_bytes())
    content[300] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: np.savez(path, x=np.zeros(2)), "must be float32, but the array is float64"),
        (lambda path: np.savez(path, np.zeros(2, "f4")), "no array for the input 'x'. Its arrays: 'arr_0'"),
        (lambda path: np.savez(path, x=np.zeros(2, "f4"), typo=1), "has the array 'typo'"),
        (lambda path: np.savez(path, x=np.array(["a"], object)), "pickled"),
        (lambda path: np.savez(path, x=np.zeros(2, "f4,i4")), "structured"),
        (lambda path: np.savez(path, x=np.zeros(2, "M8[s]")), "not supported"),
        (lambda path: path.touch(), "it is empty"),
        (cut_short, "cut short"),
        (with_a_flipped_bit, "CRC"),
    ],
)
def test_bad_inputs_are_named_and_earlier_results_stay(cc, infer, write, cause):
    model = save_echo(Path("echo.onnx"), x=FLOAT)
    infer(model)
    earlier = Path("out/echo.onnx.npz").read_bytes()
    write(Path("in.npz"))

    assert cause in cc("cc-infer", "-m", model, "-i", "in.npz", "-r", "out", status=2).stderr
    assert Path("out/echo.onnx.npz").read_bytes() == earlier


def test_generated_indices_cover_a_table_and_repeat(infer):
    nodes = [helper.make_node("Gather", ["table", "ids"], ["rows"])]
    model = save_model(
        Path("m.onnx"),
        nodes,
        [port("ids", INT64, ["n"])],
        [port("rows")],
        {"table": np.arange(11, dtype="f4")},
    )

    rows = infer(model, "--shape", "ids=500")["rows"]
    first = Path("out/m.onnx.npz").read_bytes()
    infer(model, "--shape", "ids=500")

    assert (rows.shape, set(rows)) == ((500,), set(range(11)))
    assert Path("out/m.onnx.npz").read_bytes() == first


def test_a_size_that_does_not_run_is_followed_by_other_guesses(cc, infer):
    def needing(frames):
        nodes = [helper.make_node("Add", ["x", "positions"], ["y"])]
        positions = {"positions": np.zeros((frames, 2), "f4"), "shape": np.array([frames, 2])}
        nodes.append(helper.make_node("Reshape", ["x", "shape"], ["z"]))
        return save_model(
            Path("m.onnx"), nodes, [port("x", FLOAT, [1, "n", 2])], [port("y"), port("z")], positions
        )

    assert infer(needing(3000))["y"].shape == (1, 3000, 2)
    assert "--shape" in cc("cc-infer", "-m", needing(37), "-r", "out", status=2).stderr
    assert infer(needing(37), "--shape", "x=1x37x2")["y"].shape == (1, 37, 2)


def test_models_of_one_name_keep_their_folders_and_a_bad_one_stops_no_other(cc):
    save_echo(Path("a, [é]/model.onnx"), x=FLOAT)
    save_echo(Path("b/model.onnx"), x=FLOAT)
    Path("bad.onnx").write_text("<html>")
    for name, value in (("1", 1), ("2", 2)):
        np.savez(name, x=np.float32([value]))
    pairs = {"a, [é]/model.onnx": "1.npz", "bad.onnx": "1.npz", "b/model.onnx": "2.npz"}
    arguments = [word for model, inputs in pairs.items() for word in ("-m", model, "-i", inputs)]

    result = report(cc("cc-infer", *arguments, "-r", "out", "--json", status=2))

    assert {model["name"]: model["ok"] for model in result["models"]} == {
        name: name != "bad.onnx" for name in pairs
    }
    assert np.load("out/a, [é]/model.onnx.npz")["x_out"] == 1
    assert np.load("out/b/model.onnx.npz")["x_out"] == 2


def test_a_model_that_the_package_left_out_has_status_one(cc, package):
    model = save_model(Path("m.onnx"), [helper.make_node("Sin", ["x"], ["y"])], [port("x")], [port("y")])

    assert "Sin" in cc("cc-infer", "-m", model, "-r", "out", "--package", package, status=1).stderr
    assert (
        "Sin" in cc("cc-infer", "-m", model, "-r", "out", env={"WHITTLE_PACKAGE": package}, status=1).stderr
    )
    cc("cc-infer", "-m", model, "-r", "out")


def test_a_library_that_is_no_runtime_is_named(cc, example_model, build_dir):
    Path("other/lib").mkdir(parents=True)
    shutil.copy(build_dir / "lib/whittle/libcc_collector.so", "other/lib/libwhittle.so")

    result = cc("cc-infer", "-m", example_model, "-r", "out", "--package", "other", status=2)

    assert "not a Whittle runtime" in result.stderr


def test_bench_repeats_the_run_and_needs_no_results(cc, example_model, tmp_path):
    (model,) = report(cc("cc-infer", "-m", example_model, "--bench", "--threads", 1, "--json"))["models"]

    assert model["bench"]["runs"] >= 5
    assert model["outputs"] == [{"name": "probabilities", "type": "float32", "shape": [1, 4]}]
    assert list(tmp_path.iterdir()) == []

"""The second build: a package as input, its earlier models, and inputs that belong to one model."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from onnx import helper

from commands.support import port, report, run, save_model

MANIFEST = "share/whittle/manifest.json"


def unary(name, op, shape=("n",)):
    return save_model(Path(name), [helper.make_node(op, ["x"], ["y"])], [port("x", shape=shape)], [port("y")])


def manifest(package):
    return json.loads(Path(package, MANIFEST).read_text())


def checked(result):
    return {(check["name"], check["inputs"]) for check in result["checks"]}


def test_a_package_brings_its_target_to_another_output(cc):
    cc(
        "cc-build",
        "--keep",
        "Relu<f32>",
        "--toolchain",
        "aarch64-linux-gnu",
        "--isa",
        "baseline",
        "-o",
        "arm",
    )

    cc("cc-build", "arm", "--keep", "Sin<f32>", "-o", "other")

    assert "AArch64" in run("readelf", "-h", "other/lib/libwhittle.so").stdout
    assert manifest("other")["isa"] == ["baseline"]


def test_settings_that_disagree_or_are_unknown_are_refused(cc, package):
    for name, change in (("a", {"isa": ["baseline"]}), ("b", {"options": {"CMAKE_CXX_FLAGS": "-DUNSEEN"}})):
        shutil.copytree(package, name, symlinks=True)
        Path(name, MANIFEST).write_text(json.dumps(manifest(name) | change))

    assert "different instruction sets" in cc("cc-build", package, "a", "-o", "out", status=2).stderr
    assert "-DCMAKE_CXX_FLAGS, which could run" in cc("cc-build", "b", "-o", "out", status=2).stderr
    assert not Path("out").exists()


def test_earlier_models_are_verified_again_and_archives_are_made_again(cc, tmp_path_factory, monkeypatch):
    np.savez("real.npz", x=np.arange(3, dtype="f"))
    models = ["-m", unary("kept.onnx", "Cos"), "-m", unary("gone.onnx", "Cos", [2])]
    cc(
        "cc-build",
        *models,
        "-i",
        "kept.onnx:real.npz",
        "--archive",
        "tar.gz",
        "--archive-version",
        "7",
        "-o",
        "p",
    )
    Path("gone.onnx").unlink()
    first = Path.cwd()
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))

    result = report(
        cc("cc-build", first / "p", "-m", unary("new.onnx", "Sin", [5]), "-o", first / "p", "--json")
    )

    assert checked(result["verify"]) == {
        ("new.onnx", "generated x[5]"),
        ("kept.onnx", str(first / "real.npz")),
    }
    assert list(result["verify"]["models_not_run"]) == ["gone.onnx"]
    (archive,) = (first / "p/dist").glob("*-7-*linux.tar.gz")
    run("tar", "-xf", archive, "--strip-components=1")
    cc("cc-verify", ".", "-m", "new.onnx", "--loads")


def test_the_command_of_a_refusal_works_on_an_unpacked_archive(cc, new_model):
    cc("cc-build", "-m", unary("cos.onnx", "Cos"), "--archive", "tar.gz", "-o", "p")
    Path("theirs").mkdir()
    for archive in Path("p/dist").glob("*.tar.gz"):
        run("tar", "-xf", archive, "-C", "theirs", "--strip-components=1")
    Path("theirs/notes.txt").write_text("mine")

    elsewhere = {"WHITTLE_CACHE": Path("cache").absolute()}
    result = cc("cc-build", f"theirs/{MANIFEST}", "-m", new_model, "-o", "theirs", env=elsewhere)

    assert "PASS  cos.onnx" in result.stdout
    assert Path("theirs/notes.txt").read_text() == "mine"


def test_inputs_and_shapes_can_belong_to_one_model(cc):
    models = [word for name in ("a.onnx", "in/b.onnx", "c.onnx") for word in ("-m", unary(name, "Sin"))]
    for size in (2, 3):
        np.savez(f"{size}.npz", x=np.arange(size, dtype="f"))

    def sizes(*options, status=0):
        result = report(cc("cc-infer", *models, *options, "-r", "out", "--json", status=status))
        return result.get("error") or [len(np.load(model["file"])["y"]) for model in result["models"]]

    assert sizes("-i", "b.onnx:2.npz", "--shape", "./a.onnx:x=7", "--shape", "x=9") == [7, 2, 9]
    assert sizes("-i", "3.npz", "-i", "in/b.onnx:2.npz") == [3, 2, 3]
    assert "a.onnx has no such input" in sizes("--shape", "a.onnx:z=1", status=2)


def test_whittle_json_ties_them_too(cc):
    unary("a.onnx", "Cos")
    unary("b.onnx", "Sin")
    np.savez("a.npz", x=np.arange(3, dtype="f"))
    models = [{"file": "a.onnx", "inputs": "a.npz"}, {"file": "b.onnx", "shapes": {"x": "6"}}]
    Path("whittle.json").write_text(json.dumps({"format": 1, "packages": {"p": {"models": models}}}))

    (package,) = report(cc("cc-build", "--config", "whittle.json", "--json"))["packages"]

    assert checked(package["verify"]) == {("a.onnx", "a.npz"), ("b.onnx", "generated x[6]")}


@pytest.mark.parametrize(
    ("model", "words"), [({"inputs": "a.npz"}, 'needs "file"'), ({"file": "a", "shape": {}}, "shapes")]
)
def test_a_wrong_model_object_is_named(cc, model, words):
    Path("whittle.json").write_text(json.dumps({"format": 1, "packages": {"p": {"models": [model]}}}))

    assert words in cc("cc-build", "--config", "whittle.json", status=2).stderr


def test_each_package_remembers_its_own_inputs_and_says_what_became_of_them(cc):
    np.savez("real.npz", x=np.arange(3, dtype="f"))
    model = unary("own.onnx", "Cos", ["length"])
    cc("cc-build", "-m", model, "-i", "real.npz", "--isa", "baseline", "-o", "first")
    cc("cc-build", "-m", model, "--isa", "baseline", "-o", "unrelated")

    def add():
        return report(cc("cc-build", "first", "-m", unary("new.onnx", "Cos"), "-o", "second", "--json"))[
            "verify"
        ]

    assert any(name == "own.onnx" and "real.npz" in inputs for name, inputs in checked(add()))
    Path("real.npz").unlink()
    assert "real.npz are gone" in add()["models_not_run"]["own.onnx"]
    unary("own.onnx", "Sin", ["length"])
    assert "has changed" in add()["models_not_run"]["own.onnx"]

import csv
import hashlib
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from commands.support import port, report, save_model


def gates(file):
    with open(file, newline="") as stream:
        return {row["name"] for row in csv.DictReader(stream) if not row["domain"].startswith("cc.")}


def files(folder):
    return sorted(path for path in Path(folder).rglob("*") if path.is_file())


def save_sine():
    return save_model(Path("sine.onnx"), [helper.make_node("Sin", ["x"], ["y"])], [port("x")], [port("y")])


def test_all_models_go_into_one_file(cc, example_model):
    result = report(
        cc("cc-collect", "-o", "new folder/run", f"-m={example_model}", "-m", save_sine(), "--json")
    )

    (file,) = files("new folder")
    assert re.fullmatch(r"run\.pid-\d+\.csv", file.name)
    assert {"Conv<f32>", "Softmax<f32>", "Sin<f32>"} <= gates(file)
    assert (result["files"], result["gates"]) == ([str(file)], len(gates(file)))
    assert result["models"] == [{"name": "shapes.onnx", "ran": True}, {"name": "sine.onnx", "ran": True}]


def test_a_run_on_generated_inputs_only_warns_but_one_on_given_inputs_fails(cc):
    nodes = [helper.make_node("Reshape", ["x", "shape"], ["y"])]
    model = save_model(
        Path("m.onnx"), nodes, [port("x", shape=["n"])], [port("y")], {"shape": np.array([37])}
    )
    np.savez("in.npz", x=np.zeros(5, "f4"))

    assert "warning: m.onnx loaded but did not run" in cc("cc-collect", "-o", "a/run", "-m", model).stderr
    assert "warning" not in cc("cc-collect", "-o", "b/run", "-m", model, "--shape", "x=37").stderr
    assert "Reshape" in cc("cc-collect", "-o", "c/run", "-m", model, "-i", "in.npz", status=2).stderr

    assert gates(*files("a")) == gates(*files("b"))
    assert files("c") == []


def test_a_model_that_does_not_load_adds_no_stats_and_keeps_earlier_ones(cc, example_model):
    cc("cc-collect", "-o", "stats/run", "-m", example_model)
    earlier = {file: file.read_bytes() for file in files("stats")}
    Path("cut.onnx").write_bytes(example_model.read_bytes()[:5000])

    result = cc("cc-collect", "-o", "stats/run", "-m", save_sine(), "-m", "cut.onnx", status=2)

    assert "error: cut.onnx: " in result.stderr
    assert {file: file.read_bytes() for file in files("stats")} == earlier


def test_a_command_keeps_its_streams_and_status_and_each_child_gets_a_file(cc, build_dir, example_model):
    infer = f"{build_dir}/bin/cc-infer -r out >&2 -m"
    script = f"cat; {infer} {example_model}; mkdir inner; cd inner; {infer} ../{save_sine()}; exit 7"

    result = cc("cc-collect", "-o", "stats/run", "--", "sh", "-c", script, input="hello", status=7)

    assert result.stdout == "hello"
    assert sorted("Sin<f32>" in gates(file) for file in files("stats")) == [False, True]


def test_a_server_that_is_stopped_by_a_signal_ends_normally(cc, build_dir, example_model):
    serve = "trap 'exit 0' TERM; kill -TERM $PPID; for i in $(seq 300); do sleep 0.1; done; exit 9"
    script = f"{build_dir}/bin/cc-infer -r out -m {example_model}; {serve}"

    assert "recorded" in cc("cc-collect", "-o", "run", "--", "sh", "-c", script).stderr


def test_openvinos_spelling(cc, build_dir, example_model):
    Path("collector").mkdir()
    shutil.copy(build_dir / "lib/whittle/libcc_collector.so", "collector")
    command = [build_dir / "bin/cc-infer", f"-m={example_model}", "-d=CPU", "-r=out"]

    result = cc("cc-collect", "--output=stats/run", "--bindir=collector", "--json", "!", *command)

    assert "Conv<f32>" in gates(*report(result)["files"])


def test_the_command_is_told_the_package(cc, instrumented_package):
    package = shutil.copytree(instrumented_package, Path("a: b").resolve())
    script = 'echo "$WHITTLE_PACKAGE"; echo "$0"; grep -c "a: b/lib/libwhittle.so" /proc/self/maps'

    result = cc(
        "cc-collect", "-o", "run", "--package", package, "--", "sh", "-c", script, "{pkg}/x", status=1
    )

    variable, argument, mappings = result.stdout.splitlines()
    assert (variable, argument, int(mappings) > 0) == (str(package), f"{package}/x", True)


def test_recording_nothing_fails_even_beside_earlier_stats(cc, example_model, full_package):
    cc("cc-collect", "-o", "stats/run", "-m", example_model)
    earlier = files("stats")
    shutil.copytree(full_package / "lib", "plain/lib")

    for arguments, status in (
        (["--", "true"], 1),
        (["--", "sh", "-c", "exit 5"], 5),
        (["-m", example_model, "--package", "plain"], 1),
    ):
        assert "nothing was recorded" in cc("cc-collect", "-o", "stats/run", *arguments, status=status).stderr
    assert files("stats") == earlier


def test_a_model_is_known_by_its_file_name_and_all_of_its_bytes(cc):
    for folder, value in (("private-a", 1), ("private-b", 2), ("private-c", 2)):
        nodes = [helper.make_node("Add", ["x", "w"], ["y"])]
        weights = {"w": np.full(4, value, "f4")}
        inline = save_model(Path(folder, "inline.onnx"), nodes, [port("x", shape=[4])], [port("y")], weights)
        external = {"save_as_external_data": True, "location": "weights", "size_threshold": 0}
        onnx.save(onnx.load(inline), f"{folder}/model.onnx", **external)
        cc("cc-collect", "-o", "stats/run", "-m", f"{folder}/model.onnx")
    cc("cc-collect", "-o", "stats/run", "-m", inline)

    models = {m["name"]: m["sha256"] for m in report(cc("cc-stats", "show", "stats", "--json"))["models"]}

    assert Path("private-a/model.onnx").read_bytes() == Path("private-b/model.onnx").read_bytes()
    assert models.pop("inline.onnx") == hashlib.sha256(inline.read_bytes()).hexdigest()
    assert len(models) == 2
    assert all(name == f"model.onnx#{digest[:8]}" for name, digest in models.items())
    assert not any("private" in file.read_text() for file in files("stats"))


def test_the_command_in_a_refusal_gives_a_shell_the_path_as_it_is(cc, package):
    model = save_sine().rename("it's $(a) '.onnx")

    refusal = cc("cc-infer", "--package", package, "-m", model, "-r", "out", status=1).stderr

    words = shlex.split(refusal.partition("To add them: ")[2].splitlines()[0])
    assert Path(words[words.index("-m") + 1]).name == model.name

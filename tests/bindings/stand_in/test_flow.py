"""An unchanged Python application, from the one command to its wheel."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import whittle
from commands.support import report, run
from commands.test_size import section_bytes

APP = """import sys, numpy as np, onnxruntime as ort
model = sys.argv[1]
(scores,) = ort.InferenceSession(model).run(None, dict(np.load(model.replace(".onnx", ".npz"))))
is_ours = hasattr(ort, "whittle_version")
"""
API = ("--api", "onnxruntime")


@pytest.fixture(scope="module")
def built(cc, example_model, tmp_path_factory):
    """The model runs in a child process."""
    folder = tmp_path_factory.mktemp("built")
    (folder / "app.py").write_text(
        APP + "print(scores.argmax(axis=1), scores[0, 0]); np.save('scores', scores)"
    )
    command = ("sh", "-c", f"{sys.executable} app.py {example_model}")
    result = cc(
        "cc-build", *API, "-o", "pkg", "--peer", "--archive", "wheel", "--json", "--", *command, cwd=folder
    )
    return folder, report(result)


def test_one_command_gives_a_package_for_the_unchanged_application(built, example_model, package_for):
    folder, result = built
    environment = os.environ | {"PYTHONPATH": "pkg/python", "PYTHONDONTWRITEBYTECODE": "1"}

    assert run(sys.executable, "app.py", example_model, cwd=folder, env=environment).stdout.startswith(
        "[0 1 2 3]"
    )
    assert result["verify"]["against"] == ["the full build", "onnxruntime"]
    assert result["size"]["replaced"]["onnxruntime for Python"] > 10_000_000
    plain = package_for(example_model) / "lib/libwhittle.so"
    assert section_bytes(folder / "pkg/lib/libonnxruntime.so") - section_bytes(plain) <= 16_000
    assert b"OrtGetApiBase" not in plain.read_bytes()


def test_its_wheel_meets_a_requirement_on_onnxruntime(built, example_model):
    folder, _ = built
    (wheel,) = (folder / "pkg/dist").glob("*.whl")
    pip = (sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", "site")
    run(*pip, "--find-links", wheel.parent, "onnxruntime>=1.14,<2")

    assert [info.name for info in Path("site").glob("*.dist-info")] == [
        info.name for info in folder.glob("pkg/python/*.dist-info")
    ]
    check = APP + "assert is_ours and ort.__file__.startswith(sys.path[1]); print(scores.argmax(axis=1))"
    assert (
        run(sys.executable, "-c", check, example_model, env=os.environ | {"PYTHONPATH": "site"}).stdout
        == "[0 1 2 3]\n"
    )


def test_nothing_is_replaced_without_the_option(cc, example_model, full_package):
    command = ("--", sys.executable, "-c", APP, example_model)

    assert "--api onnxruntime" in cc("cc-collect", "-o", "run", *command, status=1).stderr
    assert "does not stand in" in cc("cc-verify", full_package, *API, *command, status=2).stderr


def test_a_process_that_gets_the_real_one_fails_collection_and_verification(cc, built, example_model):
    Path("app.py").write_text(APP + "print(scores.argmax(axis=1))")
    command = ("--", "sh", "-c", f"for flag in -B -I; do {sys.executable} $flag app.py {example_model}; done")

    assert "loaded the real onnxruntime" in cc("cc-collect", "-o", "run", *API, *command, status=1).stderr
    assert "loaded the real onnxruntime" in cc("cc-verify", built[0] / "pkg", *API, *command, status=1).stdout


@pytest.mark.parametrize(
    ("code", "status", "cause"),
    [
        ("print(scores * (1 + 1e-6 * is_ours))", 0, "against onnxruntime"),
        ("print(scores * (1 + 0.01 * is_ours))", 1, "standard output differs in line 1"),
        ("print('class', 10000 + is_ours)", 1, "class 10001"),
        ("np.save('s', scores + 0.01 * is_ours)", 1, "the file s.npy"),
        ("(scores + 1e-6 * is_ours).tofile('s.raw')", 3, "rounding cannot be told from a fault"),
        ("print([np.array([3], 'l' if is_ours else 'q')])", 0, "against onnxruntime"),
        ("print('done'); print(3 + is_ours, file=sys.stderr)", 3, "standard error differs"),
        ("print('done'); print(f'took {3 + is_ours} ms', file=sys.stderr)", 0, "against onnxruntime"),
        ("print('done'); np.save('.hidden', scores + 0.01 * is_ours)", 3, ".hidden.npy differs"),
        ("print(scores if is_ours else np.random.rand())", 3, "differ between two runs on onnxruntime"),
    ],
)
def test_the_peer_tells_rounding_from_a_fault(cc, built, example_model, code, status, cause):
    package = built[0] / "pkg"

    assert (
        cause
        in cc(
            "cc-verify",
            package,
            "--peer",
            "--",
            sys.executable,
            "-c",
            APP + code,
            example_model,
            status=status,
        ).stdout
    )


def test_a_library_that_needs_onnxruntime_is_loaded_after_the_module(cc, example_model):
    Path("versions").write_text("VERS_1.20 { global: *; };")
    Path("own.c").write_text("void* OrtGetApiBase(void) { return 0; }")
    Path("user.c").write_text("void* OrtGetApiBase(void); int found(void) { return OrtGetApiBase() != 0; }")
    shared = ("gcc", "-shared", "-fPIC")
    run(*shared, "own.c", "-Wl,--version-script=versions", "-o", "libonnxruntime.so")
    run(*shared, "user.c", "-L.", "-lonnxruntime", "-Wl,-rpath,$ORIGIN", "-o", "user.so")
    program = APP + "import ctypes; print(ctypes.CDLL('./user.so').found())"

    assert (
        cc("cc-collect", "-o", "run", *API, "--", sys.executable, "-c", program, example_model).stdout
        == "1\n"
    )


def test_a_stand_in_is_no_peer(cc, built, stand_in, example_model):
    command = ("--", sys.executable, "-c", APP + "print(scores)", example_model)

    result = cc(
        "cc-verify", built[0] / "pkg", "--peer", *command, env={"PYTHONPATH": stand_in / "python"}, status=3
    )

    assert "did not use a real onnxruntime" in result.stdout


@pytest.mark.parametrize("options", [(), ("--enable_type_reduction",)])
def test_a_config_of_onnxruntimes_own_tool_builds_a_package_for_its_model(cc, example_model, options):
    model = onnx.load(example_model)
    model.graph.node[-1].output[0] = "last"
    model.graph.node.append(onnx.helper.make_node("Identity", ["last"], [model.graph.output[0].name]))
    onnx.save(model, "m.onnx")
    run(
        sys.executable,
        "-m",
        "onnxruntime.tools.convert_onnx_models_to_ort",
        "m.onnx",
        "--optimization_style",
        "Fixed",
        *options,
    )
    (config,) = Path().glob("*.config")
    config.write_bytes(config.read_text().replace("\n", "\r\n").encode("utf-8-sig"))

    cc("cc-build", config, "-o", "pkg")

    (scores,) = whittle.InferenceSession("m.onnx", "pkg").run(
        None, dict(np.load(example_model.with_suffix(".npz")))
    )
    assert scores.argmax(axis=1).tolist() == [0, 1, 2, 3]
    gates = json.loads(Path("pkg/share/whittle/manifest.json").read_text())["gates"]
    assert ("MaxPool<f64>" in gates["ops_pool"]) == (not options) and "ops_recurrent" not in gates


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ai.onnx;Add", "line 1: it should be DOMAIN;OPSET"),
        ('# A comment\nai.onnx;14;Add{"inputs": {"0": ["real"]}}', 'line 2: "real" is not one'),
        ('ai.onnx;14;Add{"inputs": ', "braces do not match"),
        ("# A comment\rai.onnx;Add", "line 2: it should be"),
        ("my.domain;1;Custom", "lists no operator"),
    ],
)
def test_a_mistake_in_a_config_is_named(cc, text, cause):
    Path("required_operators.config").write_text(text)

    assert cause in cc("cc-build", "required_operators.config", "-o", "pkg", status=2).stderr


def test_a_toolchain_whose_links_became_copies_still_stands_in(cc, build_dir, example_model):
    """That is how a wheel holds it."""
    shutil.copytree(build_dir / "lib/whittle/instrumented-onnxruntime", "copies")
    command = ("--package", "copies", "--", sys.executable, "-c", APP + "assert is_ours", example_model)

    cc("cc-collect", "-o", "run", *API, *command)

    assert any("ops_conv" in stats.read_text() for stats in Path().glob("run.pid*.csv"))


@pytest.mark.parametrize(
    "name", ["lib/libonnxruntime.so.1", "lib/libonnxruntime.so", "python/onnxruntime/capi/libonnxruntime.so"]
)
def test_a_copy_of_the_library_that_differs_is_named(cc, built, example_model, name):
    shutil.copytree(built[0] / "pkg", "copies")
    with Path("copies", name).open("ab") as library:
        library.write(b"other bytes")

    assert f"{name} differs" in cc("cc-verify", "copies", "-m", example_model, status=2).stderr


def test_a_package_of_copies_passes_until_its_module_lacks_the_library(cc, built, example_model):
    shutil.copytree(built[0] / "pkg", "copies")
    cc("cc-verify", "copies", "--", sys.executable, "-c", APP + "print(is_ours, scores)", example_model)

    Path("copies/python/onnxruntime/capi/libonnxruntime.so").unlink()

    assert "lacks python/" in cc("cc-verify", "copies", "-m", example_model, status=2).stderr

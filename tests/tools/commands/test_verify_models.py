import json
import shutil
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper

from commands.support import port, report, run, save_echo, save_model


def sets_with_kernels(package):
    """The example has no integers, so the sets that only multiply bytes add nothing to its package."""
    manifest = json.loads((package / "share/whittle/manifest.json").read_text())
    whole = [isa for isa in manifest["isa"] if isa in ("baseline", "avx2", "avx512")]
    assert manifest["isa_unused"] == [isa for isa in manifest["isa"] if isa not in whole]
    return whole


def test_every_instruction_set_and_input_file_is_checked(cc, package, full_package, example_model):
    np.savez("more.npz", image=np.ones((3, 1, 28, 28), "f4"))
    inputs = [str(example_model.with_suffix(".npz")), "more.npz"]

    result = cc("cc-verify", package, "-m", example_model, "-i", inputs[0], "-i", inputs[1], "--json")

    sets = sets_with_kernels(package)
    expected = [
        (isa, file) for isa in sets for file in inputs if f"not verified for {isa}" not in result.stderr
    ]
    assert [(check["isa"], check["inputs"]) for check in report(result)["checks"]] == expected
    assert report(result)["reference"] == str(full_package)


def test_one_wrong_bit_fails_unless_a_tolerance_covers_it(cc, faulty_package):
    np.savez("in.npz", x=np.float32([[4, 1, 4]]))
    arguments = [
        "cc-verify",
        faulty_package,
        "-m",
        save_echo(Path("m.onnx"), x=TensorProto.FLOAT),
        "-i",
        "in.npz",
    ]
    fault = {"FAULT": "last bit"}

    assert "bit for bit" in cc(*arguments).stdout
    assert (
        "first at [0,1]: 1.0000001 instead of 1, off by 1.19e-07"
        in cc(*arguments, env=fault, status=1).stdout
    )
    for option in ("--rtol", "--atol"):
        cc(*arguments, option, "1.2e-7", env=fault)
        result = report(cc(*arguments, option, "1.1e-7", "--json", env=fault, status=1))
        (difference,) = result["checks"][0]["differences"]
        assert difference["worst"] == {
            "position": [0, 1],
            "actual": "1.0000001",
            "expected": "1",
            "error": 2**-23,
        }


def test_a_fault_in_kernels_that_this_cpu_would_not_choose_is_found(cc, faulty_package, example_model):
    result = cc(
        "cc-verify", faulty_package, "-m", example_model, "--json", env={"FAULT": "baseline"}, status=1
    )

    assert [check["isa"] for check in report(result)["checks"] if not check["ok"]] == ["baseline"]


def test_a_crash_is_a_result(cc, faulty_package):
    np.savez("in.npz", x=np.float32([-1]))
    model = save_echo(Path("m.onnx"), x=TensorProto.FLOAT)

    result = cc("cc-verify", faulty_package, "-m", model, "-i", "in.npz", env={"FAULT": "crash"}, status=1)

    assert "fails in the package: the process was killed by signal 6" in result.stdout


def test_a_model_that_the_package_left_out_fails_and_others_go_on(cc, package, example_model):
    model = save_model(Path("m.onnx"), [helper.make_node("Sin", ["x"], ["y"])], [port("x")], [port("y")])

    checks = report(cc("cc-verify", package, "-m", model, "-m", example_model, "--json", status=1))["checks"]

    assert {(check["name"], check["ok"]) for check in checks} == {("m.onnx", False), ("shapes.onnx", True)}
    assert "Sin" in checks[0]["errors"][0]


def test_a_model_that_fails_on_both_sides_does_not_pass(cc, full_package):
    shutil.copytree(full_package, "twin")
    nodes = [helper.make_node("Reshape", ["x", "shape"], ["y"])]
    never_runs = save_model(
        Path("m.onnx"), nodes, [port("x", shape=["n"])], [port("y")], {"shape": np.array([37])}
    )
    Path("page.onnx").write_text("<html>")

    assert "--shape" in cc("cc-verify", "twin", "-m", never_runs, status=1).stdout
    assert "fails in both" in cc("cc-verify", "twin", "-m", "page.onnx", status=2).stdout
    cc("cc-verify", "twin", "-m", never_runs, "--shape", "x=37")


def test_outputs_without_a_finite_number_are_inconclusive(cc, full_package):
    shutil.copytree(full_package, "twin")
    np.savez("in.npz", x=np.float32([np.nan, np.inf]))

    result = cc(
        "cc-verify", "twin", "-m", save_echo(Path("m.onnx"), x=TensorProto.FLOAT), "-i", "in.npz", status=3
    )

    assert "the outputs are all NaN, infinite or empty" in result.stdout


def test_a_library_that_only_forwards_to_another_is_caught(cc, full_package, example_model):
    Path("hollow/lib").mkdir(parents=True)
    link = [f"-L{full_package}/lib", f"-Wl,--no-as-needed,-rpath,{full_package}/lib", "-lwhittle"]
    run("cc", "-shared", "-xc", "-", "-o", "hollow/lib/libwhittle.so", *link, input="int x;")

    assert "the code that ran is that of" in cc("cc-verify", "hollow", "-m", example_model, status=1).stderr


def test_an_instruction_set_that_did_not_run_is_named_and_none_is_inconclusive(cc, package, example_model):
    arguments = ["cc-verify", package, "-m", example_model, "--json"]
    sets = sets_with_kernels(package)

    some = report(cc(*arguments, env={"WHITTLE_ISA": "baseline"}))
    none = report(cc(*arguments, env={"WHITTLE_ISA": "other"}, status=3))

    assert some["isa_not_run"] == [isa for isa in sets if isa != "baseline"]
    assert {"lib/libwhittle.so", "lib/libwhittle.a"} <= set(some["files"])
    assert set(none["not_run"]) == {"lib/libwhittle.so", "lib/libwhittle.a"}


def test_the_static_library_is_linked_and_run(cc, build_dir, full_package, package):
    model = save_model(Path("m.onnx"), [helper.make_node("Sin", ["x"], ["y"])], [port("x")], [port("y")])
    archive = shutil.copytree(full_package, Path("mixed")) / "lib/libwhittle.a"
    shutil.copy(package / "lib/libwhittle.a", archive)
    infer = ["--", build_dir / "bin/cc-infer", "-m", model, "-r", "results"]

    for workload in (["-m", model], ["-m", model, "--loads"], infer):
        checks = report(cc("cc-verify", "mixed", "--json", *workload, status=1))["checks"]
        assert {check.get("library") for check in checks if not check["ok"]} == {"lib/libwhittle.a"}

    archive.write_text("no archive")
    assert "not a static library" in cc("cc-verify", "mixed", "-m", model, status=1).stdout

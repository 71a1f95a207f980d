import shutil
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper

from commands.support import port, report, save_echo, save_model


@pytest.fixture
def infer(build_dir, example_model):
    """A command that uses the runtime, and is silent."""
    return f"{build_dir}/bin/cc-infer -m {example_model} -r results >/dev/null"


@pytest.fixture
def verify_script(cc, package, infer):
    """Runs a shell script in which `package` is true on the package's side alone."""

    def run(script, *arguments, status=1, **options):
        start = f'package() {{ test "$WHITTLE_PACKAGE" = {package}; }}; {infer}'
        return cc(
            "cc-verify", package, "--", "sh", "-c", f"{start}; {script}", *arguments, status=status, **options
        )

    return run


def test_the_same_behaviour_passes_and_the_files_stay(verify_script):
    Path("input").write_text("read twice")
    with open("input") as stream:
        result = verify_script("cat > copy; echo $$ >&2", status=0, stdin=stream)

    assert "status, output and 2 files the same" in result.stdout
    assert "the lines of standard error that change from run to run" in result.stdout
    assert Path("copy").read_text() == "read twice"


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (
            "echo same; package && echo one || echo two",
            "differs in line 2\n        package:    one\n        full build: two",
        ),
        ("echo same; package || echo more", "package:    (the end)"),
        (
            "if package; then echo broken >&2; exit 3; fi",
            "with the package, it exited with status 3\n        broken",
        ),
        ("if package; then kill -SEGV $$; fi", "with the package, it was killed by signal 11"),
        ("exit 4", "with the full build, it exited with status 4"),
        (
            "mkdir -p a/b; (package && printf 'a\\0b' || printf 'a\\0c') > a/b/data",
            "a/b/data differs from byte 2",
        ),
        ("if package; then echo > extra; fi", "extra was written only with the package"),
        ("package || echo > extra", "extra was written only with the full build"),
    ],
)
def test_each_kind_of_difference_fails(verify_script, script, cause):
    assert cause in verify_script(script).stdout


def test_a_file_that_an_argument_names_is_compared_wherever_it_is(verify_script, tmp_path_factory):
    file = tmp_path_factory.mktemp("elsewhere") / "result"

    result = verify_script('(package && echo one || echo two) > "${0#--out=}"', f"--out={file}")

    assert f"{file} differs in line 1" in result.stdout


def test_arrays_in_files_are_compared_as_numbers(cc, build_dir, faulty_package):
    np.savez("in.npz", x=np.float32([4, 1]))
    model = save_echo(Path("m.onnx"), x=TensorProto.FLOAT)
    # The faulty library stands in front of a second one, so the sides here are two programs.
    for side, runtime in (("ours", faulty_package), ("theirs", build_dir / "lib/whittle/full")):
        cc(
            "cc-infer",
            "-m",
            model,
            "-i",
            "in.npz",
            "-r",
            side,
            "--package",
            runtime,
            env={"FAULT": "last bit"},
        )
        Path(side, "bin").mkdir()
        shutil.copy("/bin/cp", f"{side}/bin/copy")
    arguments = ["cc-verify", "ours", "--reference", "theirs", "--json"]
    command = ["--", "copy", "{pkg}/m.onnx.npz", "out.npz"]

    (check,) = report(cc(*arguments, *command, status=1))["checks"]

    assert [(d["name"], d["first"]["position"]) for d in check["differences"]] == [("out.npz:x_out", [1])]
    cc(*arguments, "--atol", "1e-6", *command)


def test_a_command_that_ignores_the_package_does_not_pass(cc, package, infer, full_package):
    assert "used no library or program" in cc("cc-verify", package, "--", "echo", "hello", status=1).stdout
    result = cc("cc-verify", package, "--", "sh", "-c", f"{infer} --package {full_package}", status=1)
    assert f"with the package, it loaded {full_package}/lib/libwhittle.so" in result.stdout


def test_a_package_path_that_the_loader_cannot_spell(cc, package, infer):
    shutil.copytree(package, "a: b, [é]")

    assert cc("cc-verify", "a: b, [é]", "--", "sh", "-c", infer).stderr == ""


def test_a_refusal_that_the_program_hides_fails(verify_script, build_dir):
    save_model(Path("m.onnx"), [helper.make_node("Sin", ["x"], ["y"])], [port("x")], [port("y")])

    result = verify_script(f"{build_dir}/bin/cc-infer -m m.onnx -r hidden >/dev/null 2>&1; rm -rf hidden")

    assert "it needed 'Sin" in result.stdout

"""whittle.json, and the GitHub scripts over it."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy
import onnxruntime
import pytest
from onnx import TensorProto, helper

from commands.support import port, report, run, save_model
from toolchain.projects import save_model_with_weights
from toolchain.support import contents, manifest


def write_config(**packages):
    Path("whittle.json").write_text(json.dumps({"format": 1, "packages": packages}))


def test_it_builds_and_gates_all_and_keeps_the_last_good_package(cc, example_model, new_model):
    def release(*arguments, status=0):
        packages = report(cc("cc-build", "--config", "whittle.json", "--json", *arguments, status=status))[
            "packages"
        ]
        return {package["name"]: (package["built"], package["ok"]) for package in packages}

    shutil.copy(new_model, "a.onnx")
    cc("cc-collect", "-o", "stats/run", "-m", new_model)
    write_config(
        a={"models": ["a.onnx"], "baseline": "a.json", "archives": ["tar.gz"]},
        b={"stats": ["stats/*.csv"], "budget": "1MB"},
    )

    assert release("--update-baseline") == {"a": (True, True), "b": (True, True)}
    good = contents(Path("packages/a"))
    shutil.copy(example_model, "a.onnx")
    Path("packages/b/lib/libwhittle.a").unlink()
    assert release("--reports", "reports", status=1) == {"a": (False, False), "b": (True, True)}
    assert "Conv" in Path("reports/a.md").read_text()
    assert contents(Path("packages/a")) == good
    assert Path("packages/b/lib/libwhittle.a").exists()
    assert release("--only", "b") == {"b": (True, True)}


def test_external_weights_that_changed_or_vanished_are_noticed(cc):
    save_model_with_weights(Path("m.onnx"), numpy.ones(4, numpy.float32))
    write_config(a={"models": ["m.onnx"]})
    command = ("cc-build", "--config", "whittle.json", "--reports", "reports")
    cc(*command)
    assert Path("reports/a.md").exists()

    Path("weights.bin").write_bytes(b"cut")
    assert "weights.bin" in cc(*command, status=2).stderr
    Path("weights.bin").unlink()
    assert "weights.bin" in cc(*command, status=2).stderr
    assert not Path("reports/a.md").exists()


def test_a_target_that_cannot_run_here_needs_allow_unverified(cc, action, repo, new_model):
    stock = (repo / "cmake_modules/toolchains/aarch64-linux-gnu.cmake").read_text()
    Path("board.cmake").write_text(stock.replace("qemu-aarch64", "no-such-emulator"))
    package = {"models": [str(new_model)], "target": "board.cmake", "budget": "1MB"}
    write_config(a=package)
    assert "inconclusive" in action(3, config="whittle.json")
    assert not Path("packages/a").exists()

    write_config(a=package | {"allow_unverified": True})
    assert "UNVERIFIED" in cc("cc-build", "--config", "whittle.json", "--reports", "reports").stdout
    assert manifest(Path("packages/a"))["unverified"] is True
    assert "not verified" in Path("reports/a.md").read_text()


def test_the_peer_is_named_in_the_reports_and_asked_for_on_every_run(cc, new_model):
    write_config(a={"models": [str(new_model)], "peer": True}, b={"models": [str(new_model)], "peer": False})
    env = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    peer = f"onnxruntime {onnxruntime.__version__}"

    table = cc("cc-build", "--config", "whittle.json", "--reports", "reports", env=env).stdout

    assert table.count(peer) == 1
    for kind in ("md", "xml", "html"):
        assert peer in Path(f"reports/a.{kind}").read_text()
        assert peer not in Path(f"reports/b.{kind}").read_text()
    Path("onnxruntime.py").write_text("raise ImportError('it is gone')")
    gone = cc("cc-build", "--config", "whittle.json", env=env | {"PYTHONPATH": Path.cwd()}, status=2)
    assert "it is gone" in gone.stderr


def test_a_package_that_the_peer_does_not_confirm_is_not_written(cc):
    ports = [[port(name, TensorProto.BFLOAT16, [4])] for name in "xy"]
    save_model(Path("m.onnx"), [helper.make_node("Sin", ["x"], ["y"])], *ports, opset=22)
    write_config(a={"models": ["m.onnx"], "peer": sys.executable})

    assert "fails in onnxruntime" in cc("cc-build", "--config", "whittle.json", status=1).stderr
    assert not Path("packages/a").exists()


@pytest.mark.parametrize(
    ("package", "cause"),
    [
        ({"model": ["m.onnx"]}, "Did you mean models"),
        ({"models": ["missing.onnx"]}, "missing.onnx, which does not exist"),
        ({"keep": ["Sin"], "budget": "much"}, '"budget"'),
        ({"keep": ["Sin"], "max_growth": "1%"}, 'needs "baseline"'),
        ({"keep": ["Sin"], "peer": True}, '"peer" needs "models"'),
        ({"keep": ["Sin"], "peer": 1}, "true, false or a path"),
        ({"keep": ["Sin"], "peer": "lib/missing.so"}, "missing.so, which does not exist"),
        ({"keep": ["Sin"], "allow_unverified": "yes"}, "true or false"),
        ({"budget": "1MB"}, 'it needs "models"'),
    ],
)
def test_a_mistake_is_named_before_anything_is_built(cc, package, cause):
    write_config(good={"keep": ["Sin"]}, bad=package)

    assert cause in cc("cc-build", "--config", "whittle.json", status=2).stderr
    assert not Path("packages").exists()


@pytest.fixture
def action(repo, build_dir):
    def start(status, **inputs):
        variables = {f"INPUT_{name.upper()}": str(value) for name, value in inputs.items()}
        variables |= {"PATH": f"{build_dir}/bin:{os.environ['PATH']}", "GITHUB_STEP_SUMMARY": "summary.md"}
        assert all(
            f"{name}: ${{{{ inputs." in (repo / "action.yml").read_text()
            for name in variables
            if "INPUT" in name
        )
        Path("summary.md").write_text("")
        run(repo / "scripts/check-packages", env=os.environ | variables, status=status)
        return Path("summary.md").read_text()

    return start


def test_the_action_writes_the_summary_whatever_the_verdict(action, package, new_model):
    write_config(small={"models": [str(new_model)], "budget": "1MB"})

    assert "under the budget" in action(0, config="whittle.json")
    assert "over the budget" in action(1, package=package, budget="1KB", reports="my reports")
    assert "missing.json" in action(2, config="missing.json")
    assert {file.suffix for file in Path("my reports").iterdir()} == {".md", ".xml", ".html"}


def test_a_workflow_job_keeps_its_logs_and_its_failure(repo):
    Path("tests.sh").write_text('#!/bin/sh\necho "$CXX $*"\nexit 8\n')
    Path("tests.sh").chmod(0o755)

    run(
        repo / "scripts/ci-job",
        "clang",
        "out",
        env=os.environ | {"WHITTLE_TEST_COMMAND": "./tests.sh"},
        status=8,
    )

    assert (
        Path("out/tests.log").read_text() == f"clang++-19 --output-junit {Path('out/tests.xml').absolute()}\n"
    )
    assert Path("out/runtime-full.log").stat().st_size > 0

"""What pip installs."""

import os
import subprocess
import sys

import pytest
import tomllib

import whittle


@pytest.fixture(scope="module")
def project(repo):
    return tomllib.loads((repo / "pyproject.toml").read_text())["project"]


def test_every_command_has_an_entry_point(project, build_dir):
    assert sorted(project["scripts"]) == sorted(file.name for file in build_dir.glob("bin/cc-*"))


def test_versions_agree(project, cc):
    assert whittle.__version__ == project["version"]
    assert whittle.__version__ in cc("cc-build", "--version").stdout.split()


@pytest.mark.slow
def test_a_wheel_built_from_a_git_url_holds_the_whole_toolchain(repo, example_model, tmp_path):
    """It is built from the last commit, in a clone that is gone by the time it is installed."""
    env = {key: value for key, value in os.environ.items() if not key.startswith(("WHITTLE_", "PYTHONPATH"))}

    def run(*command):
        result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    programs = tmp_path / "venv/bin"
    run(sys.executable, "-m", "venv", "venv")
    run(programs / "pip", "wheel", "--no-deps", f"git+{repo.as_uri()}")
    (wheel,) = tmp_path.glob("whittle_tools-*-py3-none-linux_*.whl")
    run(programs / "pip", "install", wheel)

    inputs = example_model.with_suffix(".npz")
    (tmp_path / "app.py").write_text(
        "import numpy, whittle\n"
        f"session = whittle.InferenceSession('{example_model}')\n"
        f"print(session.run(None, dict(numpy.load('{inputs}')))[0].argmax(axis=1))\n"
    )
    assert run(programs / "python", "app.py") == "[0 1 2 3]\n"
    run(programs / "cc-collect", "-o", "app", "--", programs / "python", "app.py")
    run(programs / "cc-build", *tmp_path.glob("app.pid*.csv"), "-o", "package")
    run(programs / "cc-verify", "package", "--", programs / "python", "app.py")
    run(programs / "cc-size", "package")
    (tmp_path / "theirs.py").write_text(
        (tmp_path / "app.py")
        .read_text()
        .replace("whittle.", "onnxruntime.")
        .replace("numpy, whittle", "numpy, onnxruntime")
    )
    run(
        programs / "cc-build",
        "--api",
        "onnxruntime",
        "-o",
        "stand-in",
        "--",
        programs / "python",
        "theirs.py",
    )
    env["PATH"] = f"{programs}:{env['PATH']}"
    run("cmake", "-S", repo / "examples/product", "-B", "product")
    run("cmake", "--build", "product")

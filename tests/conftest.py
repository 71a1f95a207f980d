"""Fixtures and options that all of the Python tests share."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from model_recipes import cache
from model_recipes.catalog import CATALOG

REPO = Path(__file__).resolve().parents[1]


def pytest_addoption(parser):
    parser.addoption(
        "--slow",
        action="store_true",
        default=os.environ.get("WHITTLE_SLOW") == "1",
        help="also run the slow tier (or set WHITTLE_SLOW=1)",
    )
    parser.addoption("--model_zoo_dir", type=Path, help="check every model under this folder")
    parser.addoption(
        "--model_zoo_xfail", action="store_true", help="expect the zoo's known_failures.txt to fail"
    )


def pytest_configure():
    # Tests and their children use the build under test and this checkout's Python code, wherever they run.
    os.environ["WHITTLE_BUILD_DIR"] = str(
        Path(os.environ.get("WHITTLE_BUILD_DIR") or REPO / "build").resolve()
    )
    os.environ["PYTHONPATH"] = os.pathsep.join(
        str(REPO / folder) for folder in ("python", "tests", "tests/flows", "tests/runtime", "tests/tools")
    )


def pytest_collection_modifyitems(config, items):
    if not config.getoption("slow"):
        for item in items:
            if item.get_closest_marker("slow"):
                item.add_marker(pytest.mark.skip(reason="it is in the slow tier"))


@pytest.fixture(scope="session")
def repo():
    return REPO


@pytest.fixture(scope="session")
def build_dir():
    folder = Path(os.environ["WHITTLE_BUILD_DIR"])
    if not folder.is_dir():
        pytest.fail(f"{folder} does not exist: run scripts/test, or set WHITTLE_BUILD_DIR", pytrace=False)
    return folder


@pytest.fixture(scope="session")
def full_package(build_dir):
    return build_dir / "lib/whittle/full"


@pytest.fixture(scope="session")
def instrumented_package(build_dir):
    return build_dir / "lib/whittle/instrumented"


@pytest.fixture(scope="session")
def example_model():
    return REPO / "examples/shapes/shapes.onnx"


@pytest.fixture(scope="session")
def cases_dir():
    return REPO / "tests/cases"


@pytest.fixture(scope="session")
def cc(build_dir):
    """cc("cc-size", package) runs a command and checks its exit status, unless that is None."""

    def run(command, *arguments, status=0, env=None, **options):
        result = subprocess.run(
            [build_dir / "bin" / command, *map(str, arguments)],
            capture_output=True,
            text=True,
            env=os.environ | {key: str(value) for key, value in (env or {}).items()},
            **options,
        )
        assert status in (None, result.returncode), f"{result.args}\n{result.stdout}\n{result.stderr}"
        return result

    return run


@pytest.fixture(scope="session")
def model(pytestconfig):
    """model("minilm") is the path of a model of scripts/models.py. Its inputs are the .npz beside it."""

    def find(name):
        if CATALOG[name].needs_torch and not pytestconfig.getoption("slow"):
            pytest.fail(f"{name} needs torch, so this test belongs in the slow tier", pytrace=False)
        return cache.ensure(name)

    return find


@pytest.fixture(scope="session")
def package_for(cc, model, tmp_path_factory):
    """package_for("minilm", "--isa", "avx2") collects, builds and verifies once. Do not change the result."""

    @functools.cache
    def build(name_or_path, *arguments):
        path = name_or_path if isinstance(name_or_path, Path) else model(name_or_path)
        inputs = path.with_suffix(".npz")
        package = tmp_path_factory.mktemp(path.stem) / "package"
        cc("cc-build", "-m", path, *(["-i", inputs] if inputs.exists() else []), "-o", package, *arguments)
        return package

    return build


@pytest.fixture(scope="session")
def real():
    """The prefix of onnxruntime's own library and headers, as conda-forge builds them."""
    prefix = Path(os.environ.get("WHITTLE_CACHE") or Path.home() / ".cache/whittle") / "onnxruntime-cpp"
    if not (prefix / "lib/libonnxruntime.so").exists():
        if not shutil.which("micromamba"):
            pytest.skip("onnxruntime's headers come from conda-forge, and there is no micromamba")
        create = ["micromamba", "create", "--yes", "--prefix", prefix, "--channel", "conda-forge"]
        subprocess.run([*create, "onnxruntime-cpp=1.24.2=*cpu"], check=True)
    return prefix


@pytest.fixture(scope="session")
def headers(real):
    return f"-isystem{real}/include/onnxruntime/core/session"

"""One test for each model under --model_zoo_dir. Without that option, tests/cases stands in for the zoo."""

import subprocess
import sys
from pathlib import Path

import pytest

from conformance import expectations

TIMEOUT_SECONDS = 1800


class CheckFailed(Exception):
    """The only kind of failure that can be known: a crash never is."""


def find_models(zoo):
    """Models that have data sets beside them. Archives made on macOS also hold `._NAME.onnx` files."""
    return sorted(
        model
        for model in zoo.rglob("*.onnx")
        if model.is_file() and not model.name.startswith("._") and any(model.parent.glob("test_data_*"))
    )


def pytest_generate_tests(metafunc):
    zoo = (metafunc.config.getoption("model_zoo_dir") or Path(__file__).parents[1] / "cases").resolve()
    models = {str(model.relative_to(zoo)): model for model in find_models(zoo)}
    if not models:
        pytest.fail(f"no .onnx file with test_data_set_* beside it under {zoo}", pytrace=False)
    known = {}
    if metafunc.config.getoption("model_zoo_xfail") and (zoo / "known_failures.txt").exists():
        known = expectations.read(zoo / "known_failures.txt")

    def marks(name):
        return [pytest.mark.xfail(reason=known[name], raises=CheckFailed)] if name in known else []

    parameters = [pytest.param(name, model, id=name, marks=marks(name)) for name, model in models.items()]
    metafunc.parametrize(("name", "path"), parameters)


def test_model(name, path, build_dir):
    log = build_dir / "zoo-logs" / f"{name}.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w") as output:
        command = [sys.executable, "-m", "zoo", path]
        status = subprocess.call(command, stdout=output, stderr=output, timeout=TIMEOUT_SECONDS)
    assert status >= 0, f"killed by signal {-status}\n{log.read_text()}(log: {log})"
    if status:
        raise CheckFailed(f"{log.read_text()}(log: {log})")

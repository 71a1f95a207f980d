import functools
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass(frozen=True)
class Built:
    model: Path
    inputs: Path
    stats: Path  # a folder
    package: Path


@pytest.fixture(scope="session")
def built(cc, model, tmp_path_factory):
    """built(subject) runs cc-collect and cc-build, once. Do not change the result."""

    @functools.cache
    def build(subject):
        folder = tmp_path_factory.mktemp(subject.name)
        path = model(subject.name)
        cc("cc-collect", "-o", folder / "stats/run", "-m", path)
        cc("cc-build", folder / "stats/run.pid*.csv", "-o", folder / "package", *subject.options)
        return Built(path, path.with_suffix(".npz"), folder / "stats", folder / "package")

    return build

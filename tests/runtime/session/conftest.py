import csv
import os
import subprocess
from pathlib import Path

import onnx
import pytest


@pytest.fixture(scope="session")
def collect_gates(cc, tmp_path_factory):
    """collect_gates(case) is the names that cc-collect records for its model, in all domains or in one."""

    def collect(case, domain=None):
        folder = tmp_path_factory.mktemp("gates")
        onnx.save(case.model, folder / "model.onnx")
        cc("cc-collect", "-o", folder / "run", "-m", folder / "model.onnx")
        (stats,) = folder.glob("run.pid*.csv")
        with stats.open() as rows:
            return {row["name"] for row in csv.DictReader(rows) if domain in (None, row["domain"])}

    return collect


@pytest.fixture(scope="session")
def compile_host(repo, full_package, tmp_path_factory):
    """compile_host("name.c") is that program of programs/, linked to the library that Python would use."""

    def build(name, package=None):
        library = Path(package or os.environ.get("WHITTLE_PACKAGE") or full_package) / "lib"
        program = tmp_path_factory.mktemp("host") / Path(name).stem
        source = Path(__file__).with_name("programs") / name
        flags = [f"-I{repo}/runtime/include", f"-L{library}", f"-Wl,-rpath,{library}", "-lwhittle", "-lm"]
        subprocess.run(["cc", "-pthread", source, *flags, "-o", program], check=True)
        return program

    return build

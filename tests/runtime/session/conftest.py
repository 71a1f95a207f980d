import csv
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest


@pytest.fixture(scope="session")
def collect_rows(cc, tmp_path_factory):
    def collect(case, runs):
        folder = tmp_path_factory.mktemp("gates")
        onnx.save(case.model, folder / "model.onnx")
        if runs:
            np.savez(folder / "inputs.npz", **case.feeds)
        inputs = ["-i", folder / "inputs.npz"] if runs else []
        cc("cc-collect", "-o", folder / "run", "-m", folder / "model.onnx", *inputs)
        (stats,) = folder.glob("run.pid*.csv")
        with stats.open() as rows:
            return list(csv.DictReader(rows))

    return collect


@pytest.fixture(scope="session")
def collect_gates(collect_rows):
    """collect_gates(case) is the names that cc-collect records for its model, in all domains or in one.

    The domain "passes" gives only whole passes, without the gates of their rules.
    """

    def collect(case, domain=None):
        names = {row["name"] for row in collect_rows(case, runs=False) if domain in (None, row["domain"])}
        return {name for name in names if domain != "passes" or "." not in name}

    return collect


@pytest.fixture(scope="session")
def count_gates(collect_rows):
    """count_gates(case) maps each gate to how often one run of the model executes a node under it."""
    # A gate that was never timed counts how often it was passed instead.
    return lambda case: {
        row["name"]: int(row["count"]) if int(row["total"]) else 0 for row in collect_rows(case, runs=True)
    }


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

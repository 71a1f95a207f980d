import csv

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

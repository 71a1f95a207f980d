"""Size budgets of the benchmark's packages. They are built from stored stats, so this needs no models."""

import csv
import json
import os
import platform
from pathlib import Path

import pytest

from bench.__main__ import MODELS

STATS = Path(__file__).with_name("stats")


def gates(stats):
    with stats.open() as file:
        rows = {(row["domain"], row["name"]) for row in csv.DictReader(file)}
    return {row for row in rows if not row[0].startswith("cc.")}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the budgets are for AVX2")
@pytest.mark.parametrize(
    ("models", "budget"),
    [(["resnet50"], 128_000), (["minilm"], 160_000), (MODELS, 400_000)],
    ids=["resnet50", "minilm", "all ten"],
)
def test_package_is_within_its_budget(cc, full_package, tmp_path, models, budget):
    # Stats that do not name these sources would keep more, in case the passes had changed.
    sources = json.loads((full_package / "share/whittle/manifest.json").read_text())["sources"]
    stored = "".join((STATS / f"{name}.csv").read_text() for name in models)
    (tmp_path / "stats.csv").write_text(f"{stored}cc.source,Whittle {sources},0,0,0,0,1\n")

    cc("cc-build", tmp_path / "stats.csv", "--isa", "avx2", "-o", tmp_path / "package")

    assert (tmp_path / "package/lib/libwhittle.so").stat().st_size <= budget


def test_full_library_is_within_its_budget(full_package):
    assert (full_package / "lib/libwhittle.so").stat().st_size <= 2_500_000


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[] if name.startswith("minilm") else [pytest.mark.slow]) for name in MODELS],
)
def test_stored_stats_are_current(cc, model, tmp_path, name):
    path, stored = model(name), STATS / f"{name}.csv"
    cc("cc-collect", "-o", tmp_path / "run", "-m", path, "-i", path.with_suffix(".npz"))
    (collected,) = tmp_path.glob("run.pid*.csv")
    if os.environ.get("WHITTLE_UPDATE_STATS") == "1":
        rows = [("cc.format", "1"), *sorted(gates(collected))]
        with stored.open("w") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(["domain", "name", "min", "max", "avg", "total", "count"])
            writer.writerows([*row, 0, 0, 0, 0, 1] for row in rows)
    assert gates(stored) == gates(collected), "to store the new gates, run with WHITTLE_UPDATE_STATS=1"

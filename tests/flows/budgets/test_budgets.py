"""Size budgets of the benchmark's packages. They are built from stored stats, so this needs no models."""

import csv
import json
import os
import platform
from pathlib import Path

import pytest

from bench.__main__ import SETS

MODELS = SETS["main"][:10]
STATS = Path(__file__).with_name("stats")
# The budgets are bytes of sections with g++ 12. Clang 19 makes about 12% more.
OTHER_COMPILERS = 1.25


def gates(stats):
    with stats.open() as file:
        rows = {(row["domain"], row["name"]) for row in csv.DictReader(file)}
    return {row for row in rows if not row[0].startswith("cc.")}


def assert_within(cc, package, budget):
    compiler = json.loads((package / "share/whittle/manifest.json").read_text())["compiler"]
    is_measured = (compiler["id"], compiler["version"].split(".")[0]) == ("GNU", "12")
    sections = json.loads(cc("cc-size", package, "--json").stdout)["total"]["sections"]

    assert sections <= budget * (1 if is_measured else OTHER_COMPILERS)
    assert not is_measured or budget <= sections * 1.03, "the library has shrunk: lower its budget"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the budgets are for AVX2")
@pytest.mark.parametrize(
    ("models", "budget"),
    [(["resnet50"], 86_500), (["minilm"], 81_600), (MODELS, 212_000)],
    ids=["resnet50", "minilm", "all ten"],
)
def test_package_is_within_its_budget(cc, full_package, tmp_path, models, budget):
    # Stats that do not name these sources would keep more, in case the passes had changed.
    sources = json.loads((full_package / "share/whittle/manifest.json").read_text())["sources"]
    stored = "".join((STATS / f"{name}.csv").read_text() for name in models)
    (tmp_path / "stats.csv").write_text(f"{stored}cc.source,Whittle {sources},0,0,0,0,1\n")

    cc("cc-build", tmp_path / "stats.csv", "--isa", "avx2", "-o", tmp_path / "package")

    assert_within(cc, tmp_path / "package", budget)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the budget is for x86-64")
def test_full_library_is_within_its_budget(cc, full_package):
    assert_within(cc, full_package, 900_000)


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

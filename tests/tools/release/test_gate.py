"""cc-size as a gate, and its account of the bytes."""

import gzip
import json
import re
import shutil
from pathlib import Path

import pytest

from commands.support import report, run
from commands.test_size import section_bytes

LIBRARY = "lib/libwhittle.so"


def test_the_story_of_a_model_with_a_new_operator(cc, example_model, new_model):
    gate = ("cc-size", "pkg", "--baseline", "size.json")
    cc("cc-build", "-m", example_model, "-o", "pkg")
    cc(*gate, "--update-baseline")
    cc(*gate)
    before = section_bytes(f"pkg/{LIBRARY}")

    cc("cc-build", "pkg", "-m", new_model, "-o", "pkg")
    growth = section_bytes(f"pkg/{LIBRARY}") - before
    failure = cc(*gate, status=1).stderr

    assert f"grew by {growth:,} bytes" in failure
    assert re.search(r"new gate \w+/Sin<f32>, needed by new.onnx", failure)
    cc(*gate, "--max-growth", growth)
    cc(*gate, "--max-growth", growth - 1, status=1)
    cc(*gate, "--max-growth", f"{100 * growth / before + 0.01:.3f}%")
    cc(*gate, "--max-growth", f"{100 * growth / before - 0.01:.3f}%", status=1)
    cc(*gate, "--update-baseline")
    cc(*gate)


@pytest.mark.parametrize("file", ["", LIBRARY, "lib/libwhittle.a"])
def test_a_budget_holds_to_the_byte(cc, package, file):
    content = (package / (file or LIBRARY)).read_bytes()

    total = report(cc("cc-size", package / file, "--budget", len(content), "--json"))["total"]

    assert total["compressed"] == pytest.approx(len(gzip.compress(content)), rel=0.01)
    assert "1 over the budget" in cc("cc-size", package / file, "--budget", len(content) - 1, status=1).stderr


@pytest.mark.parametrize("file", ["", "lib/libwhittle.a", "/bin/ls"])
def test_rows_add_up_to_the_file(cc, package, file):
    tables = report(cc("cc-size", package / file, "--by", "section,folder,source,symbol", "--json"))["by"]

    assert {sum(row["bytes"] for row in rows) for rows in tables.values()} == {
        (package / (file or LIBRARY)).stat().st_size
    }


def test_the_stripped_library_is_attributed_through_its_debug_file(cc, package):
    build_id = re.search("Build ID: (..)(.*)", run("readelf", "-n", package / LIBRARY).stdout)
    sections = run("size", "-A", package / LIBRARY).stdout
    symbols = run("nm", "-S", package / f"lib/debug/.build-id/{build_id[1]}/{build_id[2]}.debug").stdout

    by = report(cc("cc-size", package, "--by", "section,folder,symbol", "--json"))["by"]
    rows = {name: {row["name"]: row["bytes"] for row in table} for name, table in by.items()}

    assert ".symtab" not in run("readelf", "-S", package / LIBRARY).stdout
    assert rows["section"][".text"] == int(re.search(r"\.text +(\d+)", sections)[1])
    assert rows["symbol"]["whittle_port_dim"] == int(re.search(r"(\w+) T whittle_port_dim\n", symbols)[1], 16)
    assert (
        sum(size for name, size in rows["folder"].items() if not name.startswith("["))
        > 0.9 * rows["section"][".text"]
    )


def test_what_dropping_a_model_saves_is_what_a_build_without_it_saves(cc, package, larger_package):
    rows = report(cc("cc-size", larger_package, "--by", "model", "--json"))["by"]["model"]

    saving = section_bytes(larger_package / LIBRARY) - section_bytes(package / LIBRARY)
    assert {"name": "new.onnx", "bytes": saving} in rows
    assert sum(row["bytes"] for row in rows) == (larger_package / LIBRARY).stat().st_size


def test_rows_by_gate_add_up_and_name_the_operator(cc, new_model):
    cc("cc-build", "-m", new_model, "-o", "pkg")

    rows = report(cc("cc-size", "pkg", "--by", "gate", "--json"))["by"]["gate"]

    assert sum(row["bytes"] for row in rows) == Path("pkg", LIBRARY).stat().st_size
    assert any("Sin" in row["name"] and row["bytes"] > 0 for row in rows)


def test_a_baseline_opens_as_editors_save_it_or_the_cause_is_named(cc, package):
    gate = ("cc-size", package, "--baseline", "size.json")
    assert "--update-baseline" in cc(*gate, status=2).stderr
    cc(*gate, "--update-baseline")
    text = Path("size.json").read_text()

    for saved in (
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        text.encode("utf-16"),
        f"// why\n{text}".encode(),
    ):
        Path("size.json").write_bytes(saved)
        cc(*gate)
    for saved, cause in {
        '<<<<<<< HEAD\n{"name": "my project"}': "conflict",
        text[:200]: "line",
        json.dumps(json.loads(text) | {"format": 2}): "format 2",
        '{"name": "my project"}': "not a baseline",
    }.items():
        Path("size.json").write_text(saved)
        assert cause in cc(*gate, "--update-baseline", status=2).stderr
        assert Path("size.json").read_text() == saved


def test_a_debug_file_of_another_build_is_not_used(cc, package, larger_package):
    shutil.copy(package / LIBRARY, "lib.so")
    (other,) = (larger_package / "lib/debug").rglob("*.debug")

    assert "build id is" in cc("cc-size", "lib.so", "--debug", other).stderr

"""Stats say what a model needs without passes, so that they outlive a change of the passes."""

import csv
import json
import re
import shlex

import numpy as np
import onnx
import pytest

import whittle
from operators.harness import assert_same, onnxruntime
from session import test_passes, test_quantized_passes
from session.models import model

DENSE = model("p = MatMul(x, w)  a = Add(p, b)  y = Relu(a)", {"x": (2, 9)}, {"w": (9, 5), "b": (5,)})


def rows_of(file):
    with file.open() as stream:
        return {(row["domain"], row["name"]) for row in csv.DictReader(stream)}


def unoptimized_in(file):
    return {tuple(name.split(" ", 1)) for domain, name in rows_of(file) if domain == "cc.unoptimized"}


def gates_of(package):
    domains = json.loads((package / "share/whittle/manifest.json").read_text())["gates"]
    return {name for names in domains.values() for name in names}


def collect(cc, case, folder):
    folder.mkdir(exist_ok=True)
    onnx.save(case.model, folder / "model.onnx")
    np.savez(folder / "inputs.npz", **case.feeds)
    cc("cc-collect", "-o", folder / "run", "-m", folder / "model.onnx", "-i", folder / "inputs.npz")
    return next(folder.glob("run.pid*.csv"))


def without_passes(folder, package):
    session = whittle.InferenceSession(folder / "model.onnx", package=package, options={"optimize": 0})
    return session.run(None, DENSE.feeds)


def test_the_command_in_a_refusal_makes_optimize_0_work(cc, tmp_path):
    cc("cc-build", collect(cc, DENSE, tmp_path), "-o", tmp_path / "first")
    assert not {"Add", "Relu"} & gates_of(tmp_path / "first")

    with pytest.raises(whittle.Error, match="Relu") as refusal:
        without_passes(tmp_path, tmp_path / "first")
    command = str(refusal.value).split("To add them: ")[1].replace("-o PKG", "-o second")
    cc(*shlex.split(command.replace("PKG", "first")), cwd=tmp_path)

    assert_same(without_passes(tmp_path, tmp_path / "second"), onnxruntime(DENSE))
    # The manifest remembers the option for the next model that is added.
    other = collect(cc, test_passes.CASES["gelu"][1], tmp_path / "other")
    cc("cc-build", "second", other, "-o", "second", cwd=tmp_path)
    assert "Erf" in gates_of(tmp_path / "second")


def test_a_config_asks_for_them_and_a_manifest_of_other_sources_keeps_them(cc, tmp_path):
    stats = collect(cc, DENSE, tmp_path)
    packages = {"lean": {"stats": [stats.name]}, "whole": {"stats": [stats.name], "unoptimized": True}}
    (tmp_path / "whittle.json").write_text(json.dumps({"format": 1, "packages": packages}))
    cc("cc-build", "--config", tmp_path / "whittle.json")
    manifest = json.loads((tmp_path / "packages/lean/share/whittle/manifest.json").read_text())
    (tmp_path / "earlier.json").write_text(json.dumps(manifest | {"sources": "0123456789abcdef"}))

    cc("cc-build", tmp_path / "earlier.json", "-o", tmp_path / "rebuilt")

    # Such stats also get the features that an earlier version always kept.
    features = set(
        json.loads((tmp_path / "rebuilt/share/whittle/manifest.json").read_text())["gates"]["features"]
    )
    rebuilt = gates_of(tmp_path / "rebuilt") - features
    assert {"subgraphs", "strings"} < features
    assert rebuilt == gates_of(tmp_path / "packages/whole") - features
    assert rebuilt - gates_of(tmp_path / "packages/lean") == {
        "Add",
        "Add<f32>",
        "Relu",
        "Relu<f32>",
    }
    assert_same(without_passes(tmp_path, tmp_path / "rebuilt"), onnxruntime(DENSE))


# The first release recorded the operators that these replace.
LATER_PASSES = {
    "fuse_dequantized_product",
    "fuse_hard_swish",
    "keep_compact",
    "keep_quantized",
    "move_quantized",
}


def as_the_first_release_wrote(stats):
    # It prepared conversions before the passes, so their gates were always ordinary rows.
    # It always had the code of the features, and no pass replaced a ConvInteger.
    stats = re.sub(
        r'(?m)^cc\.unoptimized,("?)(features|ops_quantize|ops_cast|ops_integer_conv) ', r"\2,\1", stats
    )
    return re.sub(r"(?m)^cc\.unoptimized,.*\n", "", stats)


def test_what_is_inferred_for_stats_without_the_rows_covers_every_pass(cc, tmp_path):
    for index, (_, case) in enumerate([*test_passes.CASES.values(), *test_quantized_passes.CASES.values()]):
        stats = collect(cc, case, tmp_path / str(index))
        if {name for domain, name in rows_of(stats) if domain == "passes"} & LATER_PASSES:
            continue
        earlier, migrated = stats.with_name("earlier.csv"), stats.with_name("migrated.csv")
        earlier.write_text(as_the_first_release_wrote(stats.read_text()))

        cc("cc-stats", "merge", earlier, "-o", migrated)

        assert set() < unoptimized_in(stats) <= rows_of(earlier) | unoptimized_in(migrated), str(case)

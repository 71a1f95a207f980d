"""An operator's definition is all that the passes and --keep need, shown with com.microsoft's Gelu."""

import csv

import numpy as np
import onnx
import pytest
from onnx import helper

import whittle
from operators.harness import assert_same, graph, onnxruntime, random

RNG = np.random.default_rng(1)
GELU = helper.make_node("Gelu", ["c"], ["y"], domain="com.microsoft")


def after_conv(*outputs):
    nodes = [helper.make_node("Conv", ["x", "w"], ["c"]), GELU]
    feeds, weights = {"x": random(RNG, (1, 32, 5, 4))}, {"w": random(RNG, (32, 32, 1, 1))}
    return graph(nodes, feeds, outputs, initializers=weights, domains={"com.microsoft": 1})


def counts(cc, case, folder):
    onnx.save(case.model, folder / "m.onnx")
    np.savez(folder / "m.npz", **case.feeds)
    cc("cc-collect", "-o", folder / "run", "-m", folder / "m.onnx", "-i", folder / "m.npz")
    assert_same(whittle.InferenceSession(folder / "m.onnx").run(None, case.feeds), onnxruntime(case), 1e-5)
    with next(folder.glob("run.pid*.csv")).open() as file:
        return {row["name"]: int(row["count"]) for row in csv.DictReader(file)}


def test_it_is_fused_into_a_product(cc, tmp_path):
    assert "fuse_activation" in counts(cc, after_conv("y"), tmp_path)


def test_it_keeps_an_image_channels_last(cc, tmp_path):
    # The product is an output too, so the two are not fused. The input and each output are transposed.
    recorded = counts(cc, after_conv("c", "y"), tmp_path)

    assert "fuse_activation" not in recorded
    assert recorded["Transpose"] == 3


def test_keep_tells_it_from_the_standard_one(cc, tmp_path):
    feeds = {"c": random(RNG, (37,))}
    theirs = graph([GELU], feeds, ["y"], domains={"com.microsoft": 1})
    standard = graph([helper.make_node("Gelu", ["c"], ["y"])], feeds, ["y"])

    cc("cc-build", "--keep", "ops_microsoft_*/Gelu", "-o", tmp_path / "pkg")

    session = whittle.InferenceSession(theirs.model.SerializeToString(), package=tmp_path / "pkg")
    assert_same(session.run(None, feeds), onnxruntime(theirs), 1e-6)
    with pytest.raises(whittle.Error, match=r"\n  Gelu on f32"):
        whittle.InferenceSession(standard.model.SerializeToString(), package=tmp_path / "pkg")

"""A Python application goes through cc-collect, cc-build and cc-verify unchanged."""

import sys

import numpy as np
import onnx
import pytest

import whittle

APP = """
import sys, numpy, whittle
model, package = sys.argv[1:]
session = whittle.InferenceSession(model, package)
(scores,) = session.run(None, dict(numpy.load(model.replace(".onnx", ".npz"))))
print(scores.argmax(axis=1), scores.tobytes().hex())
"""
TANH = onnx.parser.parse_model(
    '<ir_version: 8, opset_import: ["": 17]> g (float[1] x) => (float[1] y) { y = Tanh(x) }'
).SerializeToString()


@pytest.fixture(scope="module")
def app(example_model, full_package):
    """It names the full build, which the commands have to override."""
    return [sys.executable, "-c", APP, example_model, full_package]


@pytest.fixture(scope="module")
def package(cc, app, tmp_path_factory):
    folder = tmp_path_factory.mktemp("app")
    assert cc("cc-collect", "-o", folder / "app", "--", *app).stdout.startswith("[0 1 2 3]")
    (stats,) = folder.glob("app.pid*.csv")
    cc("cc-build", stats, "-o", folder / "package")
    return folder / "package"


def test_the_application_gives_the_same_bits_in_its_package(cc, app, package, tmp_path):
    # cc-verify compares what is written in the current folder, and ctest writes under the checkout.
    assert "Verified" in cc("cc-verify", package, "--", *app, cwd=tmp_path).stdout


def test_two_libraries_live_side_by_side(package, example_model):
    feeds = dict(np.load(example_model.with_suffix(".npz")))
    full = whittle.InferenceSession(example_model)
    small = whittle.InferenceSession(example_model, package=package / "lib/libwhittle.so")

    np.testing.assert_equal(small.run(None, feeds), full.run(None, feeds))
    np.testing.assert_allclose(
        whittle.InferenceSession(TANH).run(None, {"x": [1]}), [[np.tanh(1)]], rtol=1e-6
    )
    with pytest.raises(whittle.Error, match="Tanh") as caught:
        whittle.InferenceSession(TANH, package=package)
    assert caught.value.code == whittle.ErrorCode.NOT_IN_PACKAGE


def test_the_environment_overrides_the_argument(package, full_package, monkeypatch):
    monkeypatch.setenv("WHITTLE_PACKAGE", str(package))
    with pytest.raises(whittle.Error, match="Tanh"):
        whittle.InferenceSession(TANH, package=full_package)

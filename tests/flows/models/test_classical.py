"""Models of scikit-learn, LightGBM and XGBoost, against the libraries that trained them and onnxruntime."""

import json
import platform
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import whittle
from commands.support import report
from model_recipes.catalog import CLASSICAL
from operators.text_models import parsed

pytestmark = pytest.mark.usefixtures("build_dir")

QUICK = {
    "sklearn_binary_forest",
    "sklearn_mixed",
    "sklearn_tfidf",
    "sklearn_dictionary",
    "lightgbm_classifier",
}
NAMES = [pytest.param(name, marks=[] if name in QUICK else [pytest.mark.slow]) for name in CLASSICAL]


def inputs_of(path):
    arrays = dict(np.load(path.with_suffix(".npz")))
    if "X/keys" in arrays:
        return {"X": dict(zip(arrays["X/keys"].tolist(), arrays["X/values"].tolist(), strict=True))}
    return arrays


def peer_checks(result):
    return [check for check in report(result)["checks"] if check["kind"] == "peer"]


@pytest.mark.parametrize("name", NAMES)
def test_predicts_what_the_library_that_trained_it_does(model, name):
    path = model(name)
    expected = json.loads({entry.key: entry.value for entry in onnx.load(path).metadata_props}["expected"])

    prediction, *scores = whittle.InferenceSession(path).run(None, inputs_of(path))

    if prediction.dtype.kind == "f":
        np.testing.assert_allclose(prediction.ravel(), expected["prediction"], rtol=1e-4)
    else:
        assert prediction.tolist() == expected["prediction"]
    if "probabilities" in expected:
        rows = [list(row.values()) if isinstance(row, dict) else row for row in scores[0]]
        np.testing.assert_allclose(rows, expected["probabilities"], atol=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_matches_onnxruntime(cc, model, full_package, name):
    path = model(name)
    given = ["-m", path, "-i", path.with_suffix(".npz"), "--peer", sys.executable, "--json"]

    checks = peer_checks(cc("cc-verify", full_package, *given))

    assert checks
    assert not any("explained" in check for check in checks)


@pytest.mark.slow
@pytest.mark.parametrize("name", CLASSICAL)
def test_one_command_builds_and_verifies_its_package(cc, model, tmp_path, name):
    result = cc("cc-build", "-m", model(name), "-o", tmp_path / "package", "--peer", sys.executable)

    assert "against onnxruntime" in result.stdout + result.stderr


def test_one_package_serves_several_on_generated_inputs(cc, model, tmp_path):
    models = [word for name in sorted(QUICK) for word in ("-m", model(name))]
    cc("cc-build", *models, "-o", tmp_path / "package", "--isa", "baseline")

    checks = peer_checks(cc("cc-verify", tmp_path / "package", *models, "--peer", sys.executable, "--json"))

    assert len(checks) == len(QUICK)


def test_generated_inputs_reach_every_class(cc, model, tmp_path):
    names = ["sklearn_binary_forest", "sklearn_mixed", "sklearn_tfidf"]

    cc("cc-infer", *(word for name in names for word in ("-m", model(name))), "-r", tmp_path)

    for name in names:
        results = np.load(tmp_path / f"{name}.onnx.npz")
        assert set(results["output_label"]) == set(results["output_probability/keys"])
        assert len(np.unique(results["output_probability/values"], axis=0)) > 16


def test_cc_infer_takes_a_map(cc, model, tmp_path):
    path = model("sklearn_dictionary")
    np.savez(tmp_path / "half.npz", **{"X/keys": ["age"]})

    cc("cc-infer", "-m", path, "-i", path.with_suffix(".npz"), "-r", tmp_path)
    refusal = cc("cc-infer", "-m", path, "-i", tmp_path / "half.npz", "-r", tmp_path, status=2)

    (expected,) = whittle.InferenceSession(path).run(None, inputs_of(path))
    assert np.load(tmp_path / "sklearn_dictionary.onnx.npz")["variable"] == expected
    assert "no array 'X/values'" in refusal.stderr


@pytest.mark.slow
def test_a_suite_is_cut_from_them_without_their_words(cc, model, full_package, tmp_path):
    models = [word for name in sorted(QUICK) for word in ("-m", model(name))]

    result = cc("cc-subgraphs", *models, "-o", tmp_path / "suite")

    assert "warning" not in result.stderr
    cc("cc-verify", full_package, "--cases", tmp_path / "suite", "--peer", sys.executable)
    files = b"".join(file.read_bytes() for file in (tmp_path / "suite").rglob("*.*") if file.is_file())
    assert b"ZipMap" in files
    assert b"DictVectorizer" in files
    assert not any(word in files for word in (b"Oslo", b"penalties", b"travel"))


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the size is for AVX2")
def test_a_package_of_boosted_trees_is_small_and_says_what_it_left_out(cc, model, tmp_path):
    cc("cc-build", "-m", model("lightgbm_500"), "--isa", "avx2", "-o", tmp_path / "package")
    halves = parsed("g (float16[2] x) => (y) <float16[2] w = {1, 2}> { y = Add(x, w) }").model

    def refusal(content):
        with pytest.raises(whittle.Error, match="left out of this package") as raised:
            whittle.InferenceSession(content, tmp_path / "package")
        return str(raised.value)

    assert all(name in refusal(halves.SerializeToString()) for name in ("tensors", "half_floats", "Add"))
    assert "softmax_scores" in refusal(model("xgboost_classifier"))
    assert "weight_lists" in refusal(model("sklearn_forest"))
    assert "ai.onnx.ml.DictVectorizer" in refusal(model("sklearn_dictionary"))
    compiler = json.loads((tmp_path / "package/share/whittle/manifest.json").read_text())["compiler"]
    if (compiler["id"], compiler["version"].split(".")[0]) == ("GNU", "12"):
        assert (tmp_path / "package/lib/libwhittle.so").stat().st_size <= 70_000


def test_the_peers_library_takes_and_gives_maps(cc, model, full_package):
    library = next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*"))
    models = ["-m", model("sklearn_dictionary"), "-m", model("sklearn_mixed")]

    checks = peer_checks(cc("cc-verify", full_package, *models, "--peer", library, "--json"))

    assert {check["name"] for check in checks} == {"sklearn_dictionary.onnx", "sklearn_mixed.onnx"}

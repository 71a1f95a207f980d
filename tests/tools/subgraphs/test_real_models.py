import shutil

import pytest

from commands.support import report
from subgraphs.support import cases, check_with_onnx_and_onnxruntime, leaks
from toolchain.support import contents, manifest

TEN = [
    "resnet50",
    "resnet18",
    "mobilenetv2",
    "mobilenetv2_int8",
    "efficientnet_b0",
    "minilm",
    "minilm_int8",
    "distilgpt2",
    "whisper_encoder",
    "lstm",
]


def options(paths):
    return [word for path in paths for word in ("-m", path)]


def patterns(suite, model):
    return [
        (meta["operators"], source["count"])
        for meta in cases(suite, "pattern").values()
        for source in meta["sources"]
        if source["model"] == model
    ]


@pytest.fixture(scope="module")
def suite(cc, model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("suite")
    cc("cc-subgraphs", *options([model("minilm"), model("light_resnet50")]), "-o", folder)
    return folder


def test_it_finds_the_encoder_layer_and_the_bottleneck_block(suite):
    layers = [
        count
        for operators, count in patterns(suite, "minilm.onnx")
        if (operators.get("Softmax"), operators.get("Erf"), operators.get("MatMul")) == (1, 1, 8)
    ]

    assert layers == [6]
    # The other four of the sixteen have a convolution in their shortcut.
    assert ({"BatchNormalization": 3, "Conv": 3, "Relu": 3, "Sum": 1}, 12) in patterns(
        suite, "light_resnet50.onnx"
    )


def test_the_cases_are_valid_and_right_and_hold_no_weights(suite, model):
    check_with_onnx_and_onnxruntime(suite)

    assert leaks(model("minilm"), suite) == []


def test_a_dynamic_case_knows_its_shapes(suite):
    softmax = next(
        meta
        for meta in cases(suite, "operator").values()
        if meta["operators"] == {"Softmax": 1} and meta["dynamic"]
    )

    assert (softmax["inputs"][0]["min_shape"], softmax["inputs"][0]["max_shape"]) == (
        [1, 12, 24, 24],
        [2, 12, 48, 48],
    )


@pytest.mark.slow
def test_the_ten_benchmark_models(cc, model, tmp_path):
    models = [model(name) for name in TEN]

    result = report(cc("cc-subgraphs", *options(models), "-o", tmp_path / "suite", "--json"))
    cc("cc-subgraphs", *options(reversed(models)), "-o", tmp_path / "reversed")
    cc("cc-collect", "-o", tmp_path / "stats/run", *options(models))

    assert result["bytes"] < 0.1 * sum(path.stat().st_size for path in models)
    assert [text for entry in result["models"] for text in entry["skipped"]] == []
    assert contents(tmp_path / "suite") == contents(tmp_path / "reversed")
    assert ({"Add": 1, "Conv": 3, "Relu": 3}, 12) in patterns(tmp_path / "suite", "resnet50.onnx")
    check_with_onnx_and_onnxruntime(tmp_path / "suite")
    assert [name for path in models for name in leaks(path, tmp_path / "suite")] == []
    gates = report(cc("cc-stats", "show", tmp_path / "stats", "--json"))["gates"]
    fusions = {
        gate["name"] for gate in gates if gate["domain"] == "passes" and gate["name"].startswith("fuse_")
    }
    assert fusions <= {
        name for meta in cases(tmp_path / "suite", "fused").values() for name in meta["passes"]
    }


def test_a_fault_in_one_kernel_is_named_and_costs_its_share(cc, repo, example_model, tmp_path):
    for folder in ("cmake_modules", "itt_stubs"):
        shutil.copytree(repo / folder, tmp_path / folder)
    source = shutil.copytree(repo / "runtime", tmp_path / "runtime")
    softmax = source / "ops/nn/softmax.cpp"
    assert "size, length);" in softmax.read_text()
    softmax.write_text(softmax.read_text().replace("size, length);", "size, length - 1);"))
    cc("cc-subgraphs", "-m", example_model, "-o", tmp_path / "suite")
    built = report(
        cc("cc-build", "-m", example_model, "--cases", tmp_path / "suite", "-o", tmp_path / "sound", "--json")
    )
    cc(
        "cc-build",
        tmp_path / "sound",
        "--source",
        source,
        "-o",
        tmp_path / "faulty",
        env={"WHITTLE_CACHE": tmp_path / "cache"},
    )

    rates = report(cc("cc-verify", tmp_path / "faulty", "--cases", tmp_path / "suite", "--json", status=1))[
        "rates"
    ]

    metas = cases(tmp_path / "suite").values()
    share = sum(meta["weight"] for meta in metas if "Softmax" in meta["operators"]) / sum(
        meta["weight"] for meta in metas
    )
    assert rates["failing_operators"] == ["Softmax"]
    assert 0 < share < 0.5 and rates["weighted"] == pytest.approx(1 - share)
    assert built["verify"]["rates"]["weighted"] == 1 and built["bytes_for_cases"] > 0
    assert [entry["name"] for entry in manifest(tmp_path / "sound")["models"]] == ["shapes.onnx"]

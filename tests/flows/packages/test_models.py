"""Real models through cc-collect, cc-build, cc-infer, cc-verify and cc-size."""

import json
import re

import numpy as np
import onnx
import onnxruntime
import pytest

from commands.support import report, run
from model_recipes.agreement import disagreement
from packages.subjects import MINILM, RESNET, SUBJECTS, parameters

each_subject = pytest.mark.parametrize("subject", parameters(SUBJECTS))


@pytest.fixture
def infer(cc, tmp_path):
    def outputs(model, inputs, package, *arguments, isa=None):
        options = ["--package", package, "-r", tmp_path, *arguments]
        cc("cc-infer", "-m", model, "-i", inputs, *options, env={"WHITTLE_ISA": isa} if isa else None)
        return list(np.load(tmp_path / f"{model.name}.npz").values())

    return outputs


def bits(arrays):
    return [(array.dtype, array.shape, array.tobytes()) for array in arrays]


def in_onnxruntime(model, inputs):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options).run(None, dict(np.load(inputs)))


@each_subject
def test_the_package_gives_the_full_builds_bits_and_onnxruntimes_numbers(
    cc, built, infer, full_package, subject
):
    flow = built(subject)

    outputs = infer(flow.model, flow.inputs, flow.package)

    assert len(list(flow.stats.iterdir())) == 1
    assert bits(outputs) == bits(infer(flow.model, flow.inputs, full_package, isa=subject.isa))
    assert disagreement(outputs, in_onnxruntime(flow.model, flow.inputs)) <= 1e-4
    assert "NaN" not in cc("cc-verify", flow.package, "-m", flow.model).stderr


@each_subject
def test_the_library_is_small_and_needs_only_libc_and_libm(cc, built, full_package, subject):
    package = built(subject).package
    library = package / "lib/libwhittle.so"

    assert library.stat().st_size < (full_package / "lib/libwhittle.so").stat().st_size
    if subject.budget:
        assert library.stat().st_size <= subject.budget
    assert all(
        each["file"]["difference"] < 0 for each in report(cc("cc-size", package, "--json"))["libraries"]
    )
    needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", run("readelf", "--dynamic", library).stdout))
    assert needed in ({"libc.so.6"}, {"libc.so.6", "libm.so.6"})


@pytest.fixture(scope="module")
def cmake_folder(tmp_path_factory):
    """One for all models, as when a user's stats change."""
    return tmp_path_factory.mktemp("cmake")


@each_subject
def test_plain_cmake_builds_the_package_too(cc, built, build_dir, cmake_folder, tmp_path, subject):
    flow = built(subject)

    run(
        *("cmake", "-GNinja", "-S", build_dir / "share/whittle/src/runtime", "-B", cmake_folder),
        *(f"-DCMAKE_PROGRAM_PATH={build_dir}/bin", f"-DWHITTLE_ISA={subject.isa or ''}"),
        *("-DSELECTIVE_BUILD=ON", f"-DSELECTIVE_BUILD_STAT={flow.stats}/run.pid*.csv"),
    )
    run("cmake", "--build", cmake_folder)
    run("cmake", "--install", cmake_folder, "--prefix", tmp_path)

    cc("cc-verify", tmp_path, "-m", flow.model, "-i", flow.inputs)
    library = "lib/libwhittle.so"
    assert (tmp_path / library).read_bytes() == (flow.package / library).read_bytes()


@pytest.mark.parametrize(
    ("batch", "tokens", "threads"), [(1, 1, 1), (3, 7, 3), (2, 131, 5), (9, 33, 2), (1, 512, 4)]
)
def test_minilm_at_sizes_and_thread_counts_never_collected(
    built, infer, full_package, tmp_path, batch, tokens, threads
):
    flow = built(MINILM)
    random = np.random.default_rng(tokens)
    inputs = tmp_path / "inputs.npz"
    np.savez(
        inputs,
        input_ids=random.integers(30522, size=(batch, tokens)),
        attention_mask=(np.arange(tokens) <= random.integers(tokens, size=(batch, 1))).astype(np.int64),
        token_type_ids=random.integers(2, size=(batch, tokens)),
    )

    outputs = infer(flow.model, inputs, flow.package, "--threads", threads)

    assert bits(outputs) == bits(infer(flow.model, inputs, full_package, "--threads", 1, isa=MINILM.isa))
    assert disagreement(outputs, in_onnxruntime(flow.model, inputs)) <= 1e-4


def test_the_resnet_package_refuses_minilm_with_one_message_that_lists_what_is_missing(cc, built, tmp_path):
    resnet, minilm = built(RESNET), built(MINILM)

    result = cc("cc-infer", "-m", minilm.model, "--package", resnet.package, "-r", tmp_path, status=1)

    # Passes and expansions bring operators, such as Transpose, that ResNet's file does not have.
    gates = json.loads((resnet.package / "share/whittle/manifest.json").read_text())["gates"]
    missing = {node.op_type for node in onnx.load(minilm.model).graph.node}.difference(*gates.values())
    assert missing >= {"Gather", "ReduceMean", "Erf"}
    assert set(re.findall(r"^  (\w+)", result.stderr, re.MULTILINE)) == missing | {"variable_weights"}
    assert result.stderr.count("error:") == 1
    assert "cc-build" in result.stderr
    assert list(tmp_path.iterdir()) == []

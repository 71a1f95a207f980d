"""What holds for each built-in target."""

import json
import os
import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from commands.support import report, run

ZIG = ["x86_64-linux-gnu.2.17", "aarch64-linux-gnu.2.17", "x86_64-linux-musl", "aarch64-macos"]
NARROW = ["wasm32", "armv7-linux-gnueabihf"]
TARGETS = [*NARROW, "wasm32-threads", "x86_64-windows", "aarch64-linux-gnu", *ZIG]
SUITE = Path(onnx.__file__).parent / "backend/test/data"


def test_the_list_says_what_to_install(cc, repo):
    without_programs = {"PATH": "/nowhere"}
    listed = report(cc("cc-build", "--list-targets", "--json", env=without_programs))["targets"]

    targets = {target["name"]: target for target in listed}
    assert targets.keys() == set(TARGETS) == {file.stem for file in repo.glob("cmake_modules/toolchains/*")}
    assert (
        targets["x86_64-windows"]["install"] == "sudo apt-get install g++-mingw-w64-x86-64-win32 wine wine64"
    )
    refusal = cc(
        "cc-build", "--keep", "Sin", "--target", "aarch64-macos", "-o", "p", env=without_programs, status=2
    )
    assert "pip install ziglang" in refusal.stderr
    assert re.search(r"wasm32 +ready +ready", cc("cc-build", "--list-targets").stdout)


@pytest.fixture(scope="module")
def matrix(cc, with_zig, model, tmp_path_factory):
    """One command builds ShuffleNet's package for every target, from the same stats."""
    folder = tmp_path_factory.mktemp("matrix")
    cc("cc-collect", "-o", folder / "stats/run", "-m", model("light_shufflenet"))
    packages = {target: {"stats": "stats", "target": target, "budget": 200_000} for target in TARGETS}
    for target in ("x86_64-linux-gnu.2.17", "x86_64-linux-musl", "armv7-linux-gnueabihf"):
        packages[target]["archives"] = ["wheel"]
    (folder / "whittle.json").write_text(json.dumps({"format": 1, "packages": packages}))
    cc("cc-build", "--config", folder / "whittle.json")
    return folder / "packages"


@pytest.mark.slow
@pytest.mark.parametrize("target", [target for target in TARGETS if target != "aarch64-macos"])
def test_shufflenet_gives_onnxruntimes_numbers(cc, matrix, model, target):
    path = model("light_shufflenet")
    inputs = path.with_suffix(".npz")
    np.savez("expected.npz", *onnxruntime.InferenceSession(path).run(None, dict(np.load(inputs))))

    cc("cc-verify", matrix / target, "-m", path, "-i", inputs, "--expected", "expected.npz", "--threads", 2)


@pytest.mark.slow
@pytest.mark.parametrize("target", ZIG[:2])
def test_nothing_is_newer_than_glibc_2_17(matrix, target):
    versions = re.findall(
        r"GLIBC_2\.(\d+)", run("readelf", "-V", matrix / target / "lib/libwhittle.so").stdout
    )

    assert max(map(int, versions)) <= 17


@pytest.mark.slow
def test_wheels_are_tagged_for_what_they_run_on(matrix):
    tags = {wheel.stem.split("-")[-1] for wheel in matrix.glob("*/dist/*.whl")}

    assert tags == {"manylinux_2_17_x86_64", "musllinux_1_2_x86_64", "manylinux_2_34_armv7l"}


@pytest.mark.slow
def test_macos_links_and_is_never_called_verified(cc, matrix, model):
    package = matrix / "aarch64-macos"
    exports = run(
        "llvm-nm-19", "-gU", "--format=just-symbols", package / "lib/libwhittle.dylib"
    ).stdout.split()
    result = report(cc("cc-size", package, "--budget", "200000", "--by", "symbol", "--json"))

    assert "_whittle_session_run" in exports and all(name.startswith(("_whittle_", "__")) for name in exports)
    assert sum(row["bytes"] for row in result["by"]["symbol"] if "whittle::" in row["name"]) > 50_000
    cc("cc-verify", package, "-m", model("light_shufflenet"), status=3)


def failures(cc, package, isa):
    folders = [
        word
        for name in ("node", "simple", "pytorch-converted", "pytorch-operator")
        for word in ("--cases", SUITE / name)
    ]
    options = ["--threads", 1, "--json"]
    checks = report(cc("cc-verify", package, *folders, *options, env={"WHITTLE_ISA": isa}, status=None))[
        "checks"
    ]
    assert len(checks) > 1900
    return {check["name"] for check in checks if not check["ok"]}


@pytest.fixture(scope="module")
def failures_here(cc, full_package):
    return failures(cc, full_package, "baseline")


@pytest.mark.slow
@pytest.mark.parametrize("target", [*NARROW, "x86_64-windows"])
def test_conformance_is_within_ten_cases_of_linux(cc, full_build, failures_here, target):
    options = ("--isa", "baseline,avx2") if target == "x86_64-windows" else ()

    worse = failures(cc, full_build(target, *options), "avx2" if options else "baseline") - failures_here

    print(target, len(failures_here), sorted(worse))
    assert len(worse) <= 10


@pytest.mark.slow
@pytest.mark.parametrize("target", NARROW)
def test_what_is_too_large_for_32_bits_is_refused(cc, full_build, target):
    header = '<ir_version: 8, opset_import: ["": 17]> g (float[1] x) => (float[a, b] y)'
    onnx.save(
        onnx.parser.parse_model(header + "<int64[2] size = {65536, 65537}> { y = Expand(x, size) }"),
        "result.onnx",
    )
    model = onnx.parser.parse_model(header + "{ y = Add(x, w) }")
    weights = model.graph.initializer.add(
        name="w", data_type=onnx.TensorProto.FLOAT, dims=[1, 1], data_location=1
    )
    weights.external_data.add(key="location", value="w.bin")
    weights.external_data.add(key="offset", value=str(1 << 32))
    onnx.save(model, "offset.onnx")
    for name in ("w.bin", "file.onnx"):
        Path(name).write_bytes(Path("result.onnx").read_bytes())
    os.truncate("file.onnx", (1 << 32) + Path("result.onnx").stat().st_size)

    for name in ("result.onnx", "offset.onnx", "file.onnx"):
        result = cc("cc-infer", "-m", name, "--package", full_build(target), "-r", "out", status=2)
        assert "too large for a 32-bit system" in result.stdout + result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("target", NARROW)
def test_damaged_models_do_not_crash_a_32_bit_build(cc, full_build, repo, target):
    files = sorted((repo / "fuzz/corpus/model").iterdir())
    models = [word for file in files for word in ("-m", file)]

    result = report(
        cc("cc-infer", *models, "--package", full_build(target), "-r", "out", "--json", status=None)
    )

    assert len(result["models"]) == len(files)
    assert [model for model in result["models"] if "the process" in model.get("error", "")] == []

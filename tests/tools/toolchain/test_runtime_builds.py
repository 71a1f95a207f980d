"""cc-build and plain CMake on the ONNX runtime, from the build tree and from an installation."""

import hashlib
import json
import platform
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from toolchain.support import REPO, contents, manifest, run

LIBRARY = "lib/libwhittle.so"


def save_model(file, operator):
    ports = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [4])] for name in "xy"]
    graph = helper.make_graph([helper.make_node(operator, ["x"], ["y"])], "g", *ports)
    file.parent.mkdir(exist_ok=True)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), file)
    return file


def test_the_installed_runtimes_are_packages_of_the_same_sources(full_package, instrumented_package):
    full, instrumented = manifest(full_package), manifest(instrumented_package)
    assert (full["mode"], instrumented["mode"]) == ("off", "collect")
    for field in ("project", "sources", "compiler", "isa", "options"):
        assert full[field] == instrumented[field]


def test_plain_cmake_gives_the_library_that_cc_build_gives(
    cc, build_dir, package_for, example_model, tmp_path
):
    package = package_for(example_model)
    cc("cc-collect", "-o", tmp_path / "run", "-m", example_model)
    compiler = manifest(package)["compiler"]
    run(
        *("cmake", "-S", REPO / "runtime", "-B", tmp_path / "build", "-GNinja"),
        *("-DSELECTIVE_BUILD=ON", f"-DSELECTIVE_BUILD_STAT={tmp_path}/run.pid*.csv"),
        *(f"-DCMAKE_PROGRAM_PATH={build_dir}/bin", "-DCMAKE_BUILD_TYPE=Release"),
        "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache",
        env={"CC": compiler["c"], "CXX": compiler["cxx"], "CCACHE_BASEDIR": tmp_path / "build"},
    )
    assert "warning" not in run("cmake", "--build", tmp_path / "build").stdout
    run("cmake", "--install", tmp_path / "build", "--prefix", tmp_path / "package")
    for library in (LIBRARY, "lib/libwhittle.a"):
        assert (tmp_path / "package" / library).read_bytes() == (package / library).read_bytes()


def test_adding_a_model_recompiles_little_and_names_both(cc, tmp_path):
    def build(*arguments):
        cache = {"WHITTLE_CACHE": tmp_path / "cache"}
        result = cc("cc-build", *arguments, "-o", tmp_path / "package", "--json", env=cache)
        assert "warning" not in result.stderr
        report = json.loads(result.stdout)
        assert report["ok"] and report["verify"]["ok"] and report["size"]["ok"]
        return set(re.findall(r"Building CXX object \S+\.dir/(\S+)\.o", Path(report["log"]).read_text()))

    first, second = save_model(tmp_path / "a/m.onnx", "Relu"), save_model(tmp_path / "b/m.onnx", "Softmax")
    build("-m", first)
    recompiled = build(tmp_path / "package", "-m", second, "-m", first)
    families = [name for name in recompiled if re.match("ops/(?!framework/)", name)]
    assert families == ["ops/nn/softmax.cpp"]
    assert not [name for name in recompiled if name.startswith(("base/", "onnx/"))]

    models = manifest(tmp_path / "package")["models"]
    assert len({model["name"] for model in models}) == 2
    needs = {model["sha256"]: json.dumps(model["needs"]) for model in models}
    for file, own, other in [(first, "Relu", "Softmax"), (second, "Softmax", "Relu")]:
        digest = hashlib.sha256(file.read_bytes()).hexdigest()
        assert own in needs[digest]
        assert other not in needs[digest]


def test_adding_a_model_keeps_the_instruction_sets(cc, example_model, tmp_path):
    cc("cc-build", "-m", example_model, "--isa", "baseline", "-o", tmp_path / "package")
    cc(
        "cc-build",
        tmp_path / "package",
        "-m",
        save_model(tmp_path / "m.onnx", "Sin"),
        "-o",
        tmp_path / "package",
    )
    assert manifest(tmp_path / "package")["isa"] == ["baseline"]


# An operator of each kind that leads to the kernels which multiply bytes, with its weights.
BYTE_PRODUCTS = {
    "MatMulNBits": (
        {"domain": "com.microsoft", "K": 32, "N": 4, "block_size": 32, "accuracy_level": 4},
        {"w": np.arange(64, dtype=np.uint8).reshape(4, 1, 16), "s": np.ones(4, np.float32)},
    ),
    "MatMulInteger": ({}, {"w": np.arange(128, dtype=np.uint8).reshape(32, 4)}),
    "ConvInteger": ({}, {"w": np.arange(24, dtype=np.uint8).reshape(4, 2, 3)}),
}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the sets are those of x86-64")
@pytest.mark.parametrize(
    "operator",
    [
        "MatMulInteger",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("ConvInteger", "MatMulNBits")),
    ],
)
def test_a_set_for_bytes_brings_its_base_and_is_verified_or_named(cc, operator, tmp_path):
    attributes, weights = BYTE_PRODUCTS[operator]
    given, result = (TensorProto.FLOAT,) * 2 if attributes else (TensorProto.UINT8, TensorProto.INT32)
    graph = helper.make_graph(
        [helper.make_node(operator, ["x", *weights], ["y"], **attributes)],
        "g",
        [helper.make_tensor_value_info("x", given, [1, 2, 32])],
        [helper.make_tensor_value_info("y", result, None)],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), tmp_path / "m.onnx")
    package = tmp_path / "package"

    cc("cc-build", "-m", tmp_path / "m.onnx", "--isa", "baseline,avxvnni", "-o", package)
    narrowed = cc("cc-verify", package, "-m", tmp_path / "m.onnx", "--json", env={"WHITTLE_ISA": "baseline"})

    assert manifest(package)["isa"] == ["baseline", "avx2", "avxvnni"]
    assert "isa_unused" not in manifest(package)
    assert json.loads(narrowed.stdout)["isa_not_run"] == ["avx2", "avxvnni"]


def test_a_model_that_fails_leaves_the_earlier_package(cc, package_for, example_model, tmp_path):
    package = shutil.copytree(package_for(example_model), tmp_path / "package")
    before = contents(package)
    unknown = save_model(tmp_path / "unknown.onnx", "NoSuchOperator")
    assert "NoSuchOperator" in cc("cc-build", "-m", unknown, "-o", package, status=2).stderr

    # This one loads and builds, but generated inputs do not fit it, so it cannot be verified.
    model = onnx.load(save_model(tmp_path / "reshape.onnx", "Reshape"))
    model.graph.node[0].input.append("shape")
    model.graph.initializer.append(helper.make_tensor("shape", TensorProto.INT64, [1], [7919]))
    for port, name in [(model.graph.input[0], "n"), (model.graph.output[0], "m")]:
        port.type.tensor_type.shape.dim[0].dim_param = name
    onnx.save(model, tmp_path / "reshape.onnx")
    result = cc("cc-build", "-m", tmp_path / "reshape.onnx", "-o", package, status=1)
    assert "was not written" in result.stderr
    assert contents(package) == before


def build_with_moved_prefix(prefix, example_model, tmp_path):
    moved = prefix.rename(tmp_path / "moved [here], é")
    model = shutil.copy(example_model, tmp_path)
    environment = {"WHITTLE_CACHE": tmp_path / "cache", "PATH": "/usr/bin:/bin"}
    result = run(
        moved / "bin/cc-build", "-m", model, "-o", "package", "--json", cwd=tmp_path, env=environment
    )
    assert "warning" not in result.stderr
    assert json.loads(result.stdout)["verify"]["ok"]
    assert not (tmp_path / "cache/references").exists(), "the installed full build is the reference"
    return tmp_path / "package"


def test_a_moved_installation_needs_no_checkout(build_dir, package_for, example_model, tmp_path):
    run("cmake", "--install", build_dir, "--prefix", tmp_path / "prefix")
    assert all(
        path.resolve().is_relative_to(tmp_path / "prefix") for path in (tmp_path / "prefix").rglob("*")
    )
    package = build_with_moved_prefix(tmp_path / "prefix", example_model, tmp_path)
    assert contents(package) == contents(package_for(example_model))

    # The tests run from the checkout, so show that the build read nothing in it. The slow tier deletes it.
    build = tmp_path / "cache/builds/latest/build"
    used = (build / "build.ninja").read_text() + run("ninja", "-C", build, "-t", "deps").stdout
    assert "whittle.h" in used
    assert f"{REPO}/" not in used
    assert f"{build_dir}/" not in used


@pytest.mark.slow
def test_an_installation_outlives_its_checkout(example_model, tmp_path):
    checkout = tmp_path / "checkout"
    checkout.mkdir()
    shutil.copy(REPO / "CMakeLists.txt", checkout)
    for folder in (
        "packaging",
        "cmake_modules",
        "collector",
        "itt_stubs",
        "js",
        "python",
        "runtime",
        "tools",
    ):
        shutil.copytree(REPO / folder, checkout / folder)
    run("cmake", "-B", "build", "-DBUILD_TESTING=OFF", cwd=checkout)
    run("cmake", "--build", "build", "--parallel", 2, cwd=checkout)
    run("cmake", "--install", "build", "--prefix", tmp_path / "prefix", cwd=checkout)
    shutil.rmtree(checkout)
    package = build_with_moved_prefix(tmp_path / "prefix", example_model, tmp_path)
    assert (package / LIBRARY).is_file()

"""whittle_add_runtime() in a product's own build."""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from commands.support import run
from size.support import commit, git
from toolchain.projects import save_model_with_weights

CLASSIFIER = "shapes/shapes.onnx"


@pytest.fixture
def product(repo):
    for name in ("product", "shapes"):
        shutil.copytree(repo / "examples" / name, name)


def configure(*options, source="product"):
    prefix = run("cc-build", "--print-prefix").stdout.strip()
    return run("cmake", "-S", source, "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", *options)


def build(*options, status=0):
    result = run("cmake", "--build", "build", *options, status=status)
    return result.stdout + result.stderr


def classify(*program):
    return run(*program, CLASSIFIER, input=Path("product/drawing.txt").read_text()).stdout


def swap_in_a_larger_model():
    """It has a further head, whose operators the first model lacks. Its file is older than any build."""
    model = onnx.load(CLASSIFIER)
    generator = np.random.default_rng(0)
    for name, shape in (("wide", (4, 17_000)), ("narrow", (17_000, 4))):
        model.graph.initializer.append(
            numpy_helper.from_array(generator.normal(0, 1e-3, shape).astype("f"), name)
        )
    model.graph.node[-1].output[0] = "scores"
    steps = [
        ("MatMul", "scores wide", "a"),
        ("Tanh", "a", "b"),
        ("MatMul", "b narrow", "c"),
        ("Sin", "c", "d"),
    ]
    for operator, inputs, output in [*steps, ("Add", "scores d", "probabilities")]:
        model.graph.node.append(helper.make_node(operator, inputs.split(), [output]))
    onnx.save(model, CLASSIFIER)
    os.utime(CLASSIFIER, (1e9, 1e9))


def test_a_pull_request_that_swaps_the_model(product):
    git("init")
    Path(".gitignore").write_text("build\n")
    configure(
        "-GNinja",
        "-DCMAKE_BUILD_TYPE=Release",
        "-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON",
        "-DCMAKE_CXX_FLAGS=-flto -Werror -Wconversion -Wno-error=sign-conversion",
    )
    assert "Verified" in build()
    assert classify("build/sketch") == "square\n"
    build("--target", "accept-size")
    commit("Ship the first model")
    assert not re.search("Verified|Linking", build("--target", "check-size"))
    model_before = Path(CLASSIFIER).stat().st_size

    git("switch", "--create", "larger-model")
    swap_in_a_larger_model()
    commit("Swap the model")

    assert "Verified" in build()
    assert classify("build/sketch") == "square\n"
    failure = build("--target", "check-size", status=1)
    assert f"+{Path(CLASSIFIER).stat().st_size - model_before:,} bytes in share/sketch/model.onnx" in failure
    in_program, from_runtime = (
        int(re.search(rf"\+([\d,]+) bytes {place}", failure)[1].replace(",", ""))
        for place in ("in bin/sketch", "from Whittle's runtime")
    )
    # In the file, the code and the constants each grow by whole pages.
    assert from_runtime > 500 and abs(in_program - from_runtime) < 2 * 4096
    build("--target", "accept-size")
    build("--target", "check-size")
    assert git("status", "--short") == "M product/size.json"
    assert str(Path.cwd()) not in Path("product/size.json").read_text()


def cache_of(folder):
    return dict(
        re.findall(r"(?m)^(\w+):(?!INTERNAL|STATIC)\w+=(.*)", Path(folder, "CMakeCache.txt").read_text())
    )


@pytest.mark.parametrize("way", ["find_package(WhittleTools REQUIRED)", "add_subdirectory({repo} whittle)"])
def test_the_parents_cache_and_folders_stay_as_they_are(repo, example_model, way):
    head = "cmake_minimum_required(VERSION 3.22)\nproject(Parent C)\n"
    tail = "file(WRITE ${CMAKE_BINARY_DIR}/seen [${CMAKE_RUNTIME_OUTPUT_DIRECTORY}${CMAKE_CXX_STANDARD}])\n"
    Path("CMakeLists.txt").write_text(head + tail)
    configure(source=".")
    before, files = cache_of("build"), set(os.listdir("build"))
    Path("CMakeLists.txt").write_text(
        f"{head}{way.format(repo=repo)}\nwhittle_add_runtime(r MODELS {example_model})\n{tail}"
    )

    configure(source=".")

    assert {name for name, _ in cache_of("build").items() ^ before.items()} <= {
        "WhittleTools_DIR",
        "SELECTIVE_BUILD",
        "SELECTIVE_BUILD_STAT",
        "CMAKE_PREFIX_PATH",
    }
    assert set(os.listdir("build")) - files <= {"whittle", "whittle_r"}
    assert Path("build/seen").read_text() == "[]"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [("", "needs MODELS"), ("m.onnx", "does not know 'm.onnx'"), ("KEEP Add STATIC SHARED", "either")],
)
def test_a_mistake_is_named(build_dir, arguments, cause):
    Path("CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.22)\nproject(P NONE)\nfind_package(WhittleTools)\n"
        f"whittle_add_runtime(r {arguments})"
    )

    assert cause in run("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={build_dir}", status=1).stderr


@pytest.mark.slow
def test_a_cross_build_with_several_configurations(product, build_dir):
    Path("arm.cmake").write_text(
        "set(CMAKE_SYSTEM_NAME Linux)\nset(CMAKE_SYSTEM_PROCESSOR aarch64)\nadd_compile_options(-flto)\n"
        "add_link_options(-flto)\nset(CMAKE_C_COMPILER ${TRIPLE}-gcc)\n"
        "set(CMAKE_CXX_COMPILER ${TRIPLE}-g++)\n"
        "list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES TRIPLE)\n"
    )
    emulator = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
    configure(
        "-GNinja Multi-Config",
        f"--toolchain={Path.cwd()}/arm.cmake",
        "-DTRIPLE=aarch64-linux-gnu",
        f"-DCMAKE_CROSSCOMPILING_EMULATOR={';'.join(emulator)}",
    )

    assert "Verified" in build("--config", "Release")
    assert "Verified" not in build("--config", "Debug")

    assert {classify(*emulator, f"build/{name}/sketch") for name in ("Debug", "Release")} == {"square\n"}


@pytest.mark.slow
def test_a_shared_runtime_follows_external_weights_and_a_bad_model_fails_every_build(repo):
    save_model_with_weights(Path("m.onnx").absolute(), np.ones(4, "f"))
    Path("id.c").write_text(
        "#include <stdio.h>\n#include <whittle/whittle.h>\nint main() { puts(whittle_package_id()); }"
    )
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(P C)\nfind_package(WhittleTools REQUIRED)\n"
        'whittle_add_runtime(runtime SHARED MODELS m.onnx KEEP "Sin<f32>")\nadd_executable(id id.c)\n'
        "target_link_libraries(id runtime)\ninstall(IMPORTED_RUNTIME_ARTIFACTS runtime)\n"
    )
    configure("-GUnix Makefiles", source=".")
    build()
    manifest = json.loads(Path("build/whittle_runtime/share/whittle/manifest.json").read_text())
    assert (
        run("build/id").stdout == manifest["id"] + "\n"
        and "Sin<f32>" in manifest["gates"]["ops_trigonometry"]
    )
    run("cmake", "--install", "build", "--prefix", "dist")
    assert Path("dist/lib/libwhittle_runtime.so").exists()

    Path("weights.bin").write_bytes(np.full(4, 2, "f").tobytes())
    assert "Verified" in build()
    Path("weights.bin").write_bytes(b"")
    for _ in range(2):
        assert "was not built" in build(status=2)


@pytest.mark.slow
def test_fetch_content_builds_the_commands_too(product, repo, monkeypatch):
    monkeypatch.setenv("PATH", os.environ["PATH"].partition(":")[2])
    lists = Path("product/CMakeLists.txt")
    fetch = f"include(FetchContent)\nFetchContent_Declare(whittle SOURCE_DIR {repo})\n"
    fetch += "FetchContent_MakeAvailable(whittle)"
    lists.write_text(lists.read_text().replace("find_package(WhittleTools REQUIRED)", fetch))
    run("cmake", "-S", "product", "-B", "build", "-GNinja")

    build()

    assert classify("build/sketch") == "square\n"
    build("--target", "accept-size")

"""Results depend neither on the host's floating-point mode nor on the flags that a build inherits."""

import shutil
import subprocess

import numpy as np
import onnx
import pytest

from operators.text_models import parsed
from toolchain.support import run

MODES = 6
# Enough for the pool's threads to take part.
X = np.resize(np.float32([1e-39, 1, 0.1, -7e-45, 3e38, 0, np.nan, 16777215]), 1 << 19)
# `folded` is computed at load.
CASE = parsed(
    """g (float[N] x) => (y) <float[2] a = {1e-30, 1}, float[2] b = {1e9, 3}, float three = {3}> {
      third = Div(x, three)
      square = Mul(x, x)
      ratio = Div(x, x)
      undefined = IsNaN(ratio)
      marked = Where(undefined, three, ratio)
      folded = Div(a, b)
      y = Concat<axis = 0>(third, square, marked, folded)
    }"""
)


def check_every_mode(command, model):
    with np.errstate(all="ignore"):
        folded = np.float32([1e-30, 1]) / np.float32([1e9, 3])
        expected = np.concatenate([X / np.float32(3), X * X, np.where(np.isnan(X / X), 3, X / X), folded])
    written = subprocess.check_output([*command, model], input=X.tobytes())
    for result in np.frombuffer(written, np.float32).reshape(MODES, -1):
        np.testing.assert_array_equal(result, expected)


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("modes") / "model.onnx"
    onnx.save(CASE.model, path)
    return path


@pytest.fixture(scope="module")
def stats(cc, model_file):
    cc("cc-collect", "-o", model_file.with_name("run"), "-m", model_file)
    return next(model_file.parent.glob("run.pid*.csv"))


def test_the_mode_of_the_host(compile_host, model_file):
    check_every_mode([compile_host("float_modes.c")], model_file)


PARENT = """
cmake_minimum_required(VERSION 3.22)
project(Parent C CXX)
add_compile_options(-fno-fast-math -O2 -Os -Ofast -ffast-math -ffinite-math-only)
add_link_options(-ffast-math)
add_subdirectory("{runtime}" whittle)
"""


def test_flags_from_the_environment_and_a_parent_project(
    repo, build_dir, compile_host, model_file, stats, tmp_path
):
    (tmp_path / "CMakeLists.txt").write_text(PARENT.format(runtime=repo / "runtime"))
    flags = "-Ofast -ffast-math -funsafe-math-optimizations -freciprocal-math -ffp-contract=fast"
    run(
        *(
            "cmake",
            "-S",
            tmp_path,
            "-B",
            tmp_path / "build",
            "-GNinja",
            f"-DCMAKE_PROGRAM_PATH={build_dir}/bin",
        ),
        *("-DSELECTIVE_BUILD=ON", f"-DSELECTIVE_BUILD_STAT={stats}"),
        env={"CFLAGS": flags, "CXXFLAGS": flags, "LDFLAGS": flags},
    )
    run("cmake", "--build", tmp_path / "build", "--target", "whittle")
    check_every_mode([compile_host("float_modes.c", tmp_path / "build/whittle")], model_file)


@pytest.mark.skipif(not shutil.which("qemu-aarch64"), reason="needs qemu and the cross compiler")
def test_the_mode_of_an_arm_host(cc, repo, model_file, stats, tmp_path):
    toolchain = repo / "cmake_modules/toolchains/aarch64-linux-gnu.cmake"
    cc("cc-build", stats, "--toolchain", toolchain, "-o", tmp_path / "package")
    source, program = repo / "tests/runtime/session/programs/float_modes.c", tmp_path / "float_modes"
    run(
        *("aarch64-linux-gnu-gcc", "-static", source, f"-I{tmp_path}/package/include"),
        *(tmp_path / "package/lib/libwhittle.a", "-lm", "-pthread", "-o", program),
    )
    check_every_mode(["qemu-aarch64", program], model_file)

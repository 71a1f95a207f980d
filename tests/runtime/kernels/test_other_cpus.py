"""The kernel tests for sets that this CPU may lack: Arm's under qemu, and AVX-512 by a model."""

import platform
import re
import sys
from pathlib import Path

import pytest

from toolchain.support import run

HERE = Path(__file__).parent


def build_kernel_tests(folder, *definitions):
    run("cmake", "-S", HERE, "-B", folder, "-G", "Ninja", *(f"-D{item}" for item in definitions))
    run("cmake", "--build", folder)
    return folder / "kernel_tests"


def sets_that_pass(*command):
    return set(re.findall(r"OK \] Isa/Integers\.Gemm/(\w+)", run(*command).stdout))


@pytest.mark.slow
def test_kernels_on_arm(tmp_path):
    cross = ["SYSTEM_NAME=Linux", "SYSTEM_PROCESSOR=aarch64", "EXE_LINKER_FLAGS=-static"]
    cross += ["C_COMPILER=aarch64-linux-gnu-gcc", "CXX_COMPILER=aarch64-linux-gnu-g++"]
    tests = build_kernel_tests(tmp_path, *(f"CMAKE_{option}" for option in cross))

    # A kernel that used an instruction of a later set would stop the earlier CPUs.
    assert sets_that_pass("qemu-aarch64", "-cpu", "cortex-a53", tests) == {"baseline"}
    integers = "--gtest_filter=*Integers*:*Compact*"
    assert sets_that_pass("qemu-aarch64", "-cpu", "neoverse-n1", tests, integers) == {"baseline", "dotprod"}
    assert sets_that_pass("qemu-aarch64", "-cpu", "max", tests, f"{integers}:-*/baseline:*/dotprod") == {
        "i8mm"
    }


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the model is compiled for x86-64")
def test_kernels_for_avx512_and_vnni_on_any_x86_cpu(tmp_path):
    tests = build_kernel_tests(
        tmp_path,
        *("CMAKE_C_COMPILER=clang-19", "CMAKE_CXX_COMPILER=clang++-19"),
        f"CMAKE_CXX_COMPILER_LAUNCHER={sys.executable};{HERE / 'without_avx512.py'}",
        *("WHITTLE_ISA=avxvnni,avx512vnni", "MODEL_AVX512=ON"),
    )
    emulator = [] if "avx2" in Path("/proc/cpuinfo").read_text() else ["qemu-x86_64", "-cpu", "max"]

    assert not re.search(r"%zmm|%k[0-7]|\tvpdp", run("objdump", "-d", tests).stdout)
    assert sets_that_pass(*emulator, tests, "--gtest_filter=-*/avx2") == {"avxvnni", "avx512", "avx512vnni"}

"""The kernel tests, cross-compiled for NEON and run under qemu."""

import subprocess

import pytest


@pytest.mark.slow
def test_kernels_on_neon(repo, tmp_path):
    cross = ["SYSTEM_NAME=Linux", "SYSTEM_PROCESSOR=aarch64", "EXE_LINKER_FLAGS=-static"]
    cross += ["C_COMPILER=aarch64-linux-gnu-gcc", "CXX_COMPILER=aarch64-linux-gnu-g++"]
    options = [f"-DCMAKE_{option}" for option in cross]
    subprocess.run(
        ["cmake", "-S", repo / "tests/runtime/kernels", "-B", tmp_path, "-G", "Ninja", *options], check=True
    )
    subprocess.run(["cmake", "--build", tmp_path], check=True)
    result = subprocess.run(["qemu-aarch64", tmp_path / "kernel_tests"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    assert "OK ] Isa/Products.Gemm/baseline" in result.stdout

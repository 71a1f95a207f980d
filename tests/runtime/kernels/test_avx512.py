"""The default build has no AVX-512 kernels, so the operator tests get a build that has."""

import sys
from pathlib import Path

import pytest

from toolchain.support import run

FEATURES = {"avx512f", "avx512dq", "avx512bw", "avx512vl", "avx512cd"}


@pytest.mark.skipif(
    not set(Path("/proc/cpuinfo").read_text().split()) >= FEATURES, reason="this CPU lacks AVX-512"
)
def test_the_operators_with_avx512(cc, repo, tmp_path):
    cc("cc-build", "--mode", "off", "--isa", "baseline,avx2,avx512", "-o", tmp_path / "pkg")
    env = {"WHITTLE_PACKAGE": tmp_path / "pkg"}

    result = run(sys.executable, "-m", "pytest", "-q", "tests/runtime/operators", env=env, cwd=repo)

    assert "avx512" not in result.stdout, "tests were skipped"

"""Packages on an emulated x86-64 CPU that has nothing newer than SSE3."""

import os
from pathlib import Path

import pytest

from commands.support import run
from packages.subjects import MINILM, SUBJECTS, parameters

OLD_CPU = ("qemu-x86_64", "-cpu", "qemu64")
UNSUPPORTED_CPU = 6


@pytest.fixture(scope="module")
def fingerprint(full_package, tmp_path_factory):
    program = tmp_path_factory.mktemp("fingerprint") / "fingerprint"
    source = Path(__file__).parent / "programs/fingerprint.cpp"
    run(
        "c++",
        "-std=c++17",
        source,
        f"-I{full_package}/include",
        f"-L{full_package}/lib",
        "-lwhittle",
        "-o",
        program,
    )
    return program


def using(package, **variables):
    return os.environ | {"LD_LIBRARY_PATH": str(package / "lib")} | variables


@pytest.mark.parametrize("subject", parameters(subject for subject in SUBJECTS if not subject.isa))
def test_the_default_package_runs_and_gives_the_baselines_bits(built, fingerprint, full_package, subject):
    flow = built(subject)

    emulated = run(*OLD_CPU, fingerprint, flow.model, env=using(flow.package)).stdout

    assert emulated.startswith("baseline ")
    assert emulated == run(fingerprint, flow.model, env=using(full_package, WHITTLE_ISA="baseline")).stdout


def test_an_avx2_package_returns_an_error(built, fingerprint):
    flow = built(MINILM)

    error = run(*OLD_CPU, fingerprint, flow.model, env=using(flow.package), status=1).stderr

    assert f"error {UNSUPPORTED_CPU}: " in error
    assert "avx2" in error.lower()

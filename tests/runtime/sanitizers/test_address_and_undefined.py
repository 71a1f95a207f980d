"""The runtime and the parsers under AddressSanitizer and UBSan."""

import json
import platform
import sys

import pytest

from conformance import expectations
from conformance.check import PASSED
from toolchain.support import run

TARGETS = {"model": "model", "outline": "model", "stats": "stats", "arrays": "arrays", "manifest": "manifest"}


@pytest.fixture(scope="module")
def sanitized(repo, build_dir):
    run(repo / "scripts/fuzz")
    return build_dir / "fuzz"


@pytest.mark.parametrize(
    "target", [pytest.param(name, marks=[] if name == "model" else [pytest.mark.slow]) for name in TARGETS]
)
def test_the_corpus_replays_cleanly(repo, sanitized, target):
    run("cmake", "--build", sanitized, "--target", f"fuzz_{target}")
    files = sorted((repo / "fuzz/corpus" / TARGETS[target]).iterdir())

    assert (
        run(sanitized / f"fuzz_{target}", "-timeout=60", *files).stderr.count("Executed ") == len(files) > 0
    )


def test_the_conformance_suite_is_clean(repo, sanitized):
    library = run("clang-19", f"-print-file-name=libclang_rt.asan-{platform.machine()}.so").stdout.strip()
    # Python keeps memory until it exits. The fuzzers look for leaks.
    env = {
        "LD_PRELOAD": library,
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
        "WHITTLE_PACKAGE": sanitized / "runtime",
    }

    outcomes = json.loads(run(sys.executable, "-m", "conformance", "--json", env=env).stdout)

    assert {name for name, outcome in outcomes.items() if outcome["status"] != PASSED} == set(
        expectations.read(repo / "tests/runtime/conformance/expected_failures.txt")
    )
    assert b"__ubsan_handle" in (sanitized / "runtime/lib/libwhittle.so").read_bytes()

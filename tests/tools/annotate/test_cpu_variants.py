"""Which code stays for CPUs that the workload never saw."""

import platform

import pytest

from commands.support import report
from toolchain.support import write_stats

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the variants are for x86-64")

PLAIN = "(int x) { return rand() + x; }\n"
WIDE = '__attribute__((target("avx2"))) int '
SOURCE = f"""#include <emmintrin.h>
#include <stdlib.h>
int blur_c{PLAIN}{WIDE}blur_avx2{PLAIN}int sharpen_c{PLAIN}{WIDE}sharpen_avx2{PLAIN}
int (*blur)(int), (*sharpen)(int), (*scale)(int);
void choose(int wide) {{ blur = wide ? blur_avx2 : blur_c; sharpen = wide ? sharpen_avx2 : sharpen_c; }}
int by_hand{PLAIN}{WIDE}in_bulk{PLAIN}
int rotate(int x) {{ return __builtin_cpu_supports("avx2") ? in_bulk(x) : by_hand(x); }}
int baseline(int x) {{ return _mm_cvtsi128_si32(_mm_set1_epi32(x)); }}
int start{PLAIN}"""
GATES = {"blur_c", "blur_avx2", "sharpen_c", "sharpen_avx2", "by_hand", "in_bulk", "rotate", "baseline"}


@pytest.fixture(scope="module")
def copy(cc, tmp_path_factory):
    folder = tmp_path_factory.mktemp("variants")
    (folder / "source").mkdir()
    (folder / "source/a.c").write_text(SOURCE)
    (folder / "source/CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(P C)\n"
        "add_compile_options(-msse2)\nadd_library(a a.c)\n"
    )
    cc("cc-annotate", folder / "source", "-o", folder / "copy")
    return folder / "copy"


@pytest.mark.parametrize(
    ("ran", "kept"),
    [
        ([], set()),
        (["blur_avx2"], {"blur_c"}),
        (["sharpen_c"], {"sharpen_avx2"}),
        (["rotate", "in_bulk"], {"by_hand"}),
        (["rotate", "by_hand"], {"in_bulk"}),
    ],
)
def test_a_variant_stays_only_with_a_sibling_that_ran(cc, copy, tmp_path, ran, kept):
    def cut(*more):
        write_stats(
            tmp_path / "run.csv", *(("P", f"a.c:{name}") for name in ["start", "choose", *ran, *more])
        )
        return report(cc("cc-stats", "cuts", copy, tmp_path / "run.csv", "--policy", "aggressive", "--json"))[
            "cut"
        ]

    assert cut() == cut(*kept) == len(GATES - kept - set(ran))

"""What each policy keeps of code that no workload reached."""

import json
from pathlib import Path

import pytest

from commands.support import report
from toolchain.support import write_stats

LARGE = " ".join(f'x = x * {n} + (x >> 3); if (x == {n}) puts("{n}");' for n in range(3, 90))
WRITERS = {
    "appends": 'fopen(p, "a");',
    "updates": 'fopen(p, "r+");',
    "opens_somehow": "fopen(p, getenv(p));",
    "writes_through_a_wrapper": 'open_as(p, "wb");',
    "passes_its_mode_on": "open_as(p, p);",
    "opens": "open(p, O_WRONLY | O_CLOEXEC);",
    "truncates": "ftruncate(3, 0);",
    "renames": "std::rename(p, p);",
    "unlinks": "unlink(p);",
    "streams": "std::ofstream out(p);",
    "makes_a_stream": "std::make_unique<std::ofstream>(p);",
    "removes": "std::filesystem::remove_all(p);",
    "rolls_back": "truncates(p, x);",
    "abandons": "rolls_back(p, x);",
    "gives_up": "abandons(p, x);",
    "rolls_back_through_a_pointer": "shorten(3L);",
}
READERS = {
    "reads": 'fopen(p, "rb");',
    "reads_through_a_wrapper": 'open_as(p, "rb");',
    "opens_to_read": "open(p, O_RDONLY | O_CLOEXEC);",
    "streams_in": "std::ifstream in(p); in.get();",
    "looks": "std::filesystem::exists(p);",
}
HEADERS = ("cstdio", "cstdlib", "fcntl.h", "unistd.h", "fstream", "filesystem", "memory")
SOURCE = (
    "".join(f"#include <{header}>\n" for header in HEADERS)
    + "static int cut_short(long size) { return ftruncate(3, size); }\nint (*shorten)(long) = cut_short;\n"
    + "static FILE* open_as(const char* name, const char* mode) { return fopen(name, mode); }\n"
    + "".join(
        f"int {name}(const char* p, int x) {{ {code} {LARGE} return x; }}\n"
        for name, code in (WRITERS | READERS).items()
    )
    + f"""
extern bool cpu_has_avx2;
void mix_avx2(short*);
static void fast_mix(short* p) {{ void (*chosen)(short*) = mix_avx2; chosen(p); }}
static void faster_mix(short* p) {{ fast_mix(p); }}
static void plain_mix(short* p) {{ int x = *p; {LARGE} }}
static int slow_sum(short* p, int x) {{ {LARGE} return *p + x; }}
int sum(short* p) {{ return cpu_has_avx2 ? (faster_mix(p), 0) : slow_sum(p, 1); }}
int main(int argc, char**) {{
  short sample = 0;
  if (argc) faster_mix(&sample); else plain_mix(&sample);
  switch (argc) {{ case '\xe9': return puts("accent"); }}
}}
"""
)


@pytest.fixture(scope="module")
def folder(cc, tmp_path_factory):
    folder = tmp_path_factory.mktemp("policies")
    (folder / "source").mkdir()
    (folder / "source/a.cpp").write_text(SOURCE, encoding="latin-1")
    (folder / "source/CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(P CXX)\n"
        "set(CMAKE_CXX_STANDARD 17)\nadd_library(a a.cpp)\n"
    )
    cc("cc-annotate", folder / "source", "-o", folder / "copy")
    write_stats(folder / "run.csv", ("P", "a.cpp:main"), ("P", "a.cpp:sum(short *)"))
    return folder


def cuts(cc, folder, *options, stats="run.csv"):
    return report(cc("cc-stats", "cuts", folder / "copy", folder / stats, *options, "--json"))


def test_careful_keeps_what_writes_files_and_the_rival_of_a_wrapped_cpu_variant(cc, folder):
    careful = cuts(cc, folder, "--policy", "careful")

    assert {cut["name"] for cut in careful["largest"]} == {
        f"a.cpp:{name}(const char *, int)" for name in READERS
    }
    assert careful["cut"] == len(READERS)


def test_the_default_cuts_nothing_and_says_what_the_others_would(cc, folder):
    default = cuts(cc, folder)

    assert default["cut"] == 0
    assert default["would_cut"]["careful"]["gates"] == len(READERS)
    assert default["would_cut"]["aggressive"]["gates"] > len(READERS | WRITERS)
    assert 0 < default["would_cut"]["careful"]["share"] < default["would_cut"]["aggressive"]["share"] < 1


@pytest.mark.parametrize(("named", "kept"), [("aggressive", "aggressive"), ("", "careful"), ("none", "none")])
def test_a_manifest_passes_its_policy_on(cc, folder, named, kept):
    manifest = json.loads((Path(__file__).parents[2] / "compatibility/samples/manifest-1.json").read_text())
    manifest |= {
        "project": "P",
        "policy": named,
        "gates": {"P": ["a.cpp:main", "a.cpp:sum(short *)"]},
        "models": [],
    }
    (folder / "manifest.json").write_text(json.dumps(manifest))

    assert cuts(cc, folder, stats="manifest.json")["cut"] == cuts(cc, folder, "--policy", kept)["cut"]


def test_a_latin1_label_gets_a_name_that_can_be_fed_back(cc, folder):
    kept = cuts(cc, folder, "--policy", "aggressive", "--keep", "a.cpp:main/case '\\xE9'")

    assert kept["cut"] == cuts(cc, folder, "--policy", "aggressive")["cut"] - 1

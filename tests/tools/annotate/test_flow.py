"""The commands around an annotated copy, on a small calculator."""

import json
import re
from pathlib import Path

import pytest

from commands.support import report, run
from toolchain.support import contents, manifest

LARGE = " ".join(f'x = x * {n} + (x >> 3); if (x == {n}) puts("{n}");' for n in range(3, 90))
CALCULATOR = f"""#include <stdio.h>
#include <string.h>
static unsigned scramble(unsigned x) {{ {LARGE} return x; }}
static unsigned shuffle(unsigned x) {{ {LARGE} return x + 1; }}
static int complain(const char* word) {{ return printf("what is %s?\\n", word) < 0; }}
static int greet(char language) {{
  switch (language) {{
    case 'e': return puts("hello") < 0;
    default: return puts("hej") < 0;
  }}
}}
int main(int argc, char** argv) {{
  if (!strcmp(argv[1], "scramble")) return printf("%u\\n", scramble(argc)) < 0;
  if (!strcmp(argv[1], "shuffle")) return printf("%u\\n", shuffle(argc)) < 0;
  return argv[1][1] ? complain(argv[1]) : greet(argv[1][0]);
}}
"""
CMAKE = "cmake_minimum_required(VERSION 3.22)\nproject(Calc C)\nadd_executable(calc calc.c)\n"


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WHITTLE_CACHE", str(tmp_path / ".cache"))
    folder = Path("my calc, é")
    folder.mkdir()
    (folder / "calc.c").write_text(CALCULATOR)
    (folder / "CMakeLists.txt").write_text(CMAKE)
    return folder


@pytest.fixture
def collect(cc, source):
    cc("cc-annotate", source, "-o", "copy")
    cc("cc-build", "--source", "copy", "--mode", "collect", "-o", "instrumented")
    return lambda *words: [
        cc("cc-collect", "-o", f"stats/{word}", "--package", "instrumented", "--", "calc", word)
        for word in words
    ]


def test_one_step_cuts_only_what_is_large_and_leaves_the_sources_alone(cc, source):
    before = contents(source)

    result = cc("cc-build", "--source", source, "--policy", "careful", "-o", "pkg", "--", "calc", "scramble")

    assert contents(source) == before
    assert "Verified: 1 of 1" in result.stdout
    assert run("pkg/bin/calc", "nonsense").stdout == "what is nonsense?\n"
    assert run("pkg/bin/calc", "shuffle", status=-6).stderr.startswith(
        "calc.c:4: gate 'calc.c:shuffle' was left out"
    )
    assert manifest(Path("pkg"))["policy"] == "careful"


def test_the_name_in_a_stop_can_be_fed_back_and_so_can_a_function_or_a_file(cc, collect):
    collect("e")
    build = ("cc-build", "--source", "copy", "stats", "--policy", "aggressive", "-o", "pkg")
    largest = report(cc(*build, "--json"))["cuts"]["largest"]
    name = re.search("gate '(.*)' was", run("pkg/bin/calc", "s", status=-6).stderr)[1]

    assert name == "calc.c:greet/default"
    assert {cut["name"] for cut in largest[:2]} == {"calc.c:scramble", "calc.c:shuffle"}
    for rule, word, still_cut in (
        (name, "s", "shuffle"),
        ("sh*", "shuffle", "s"),
        ("calc.c", "scramble", None),
    ):
        cc(*build, "--keep", rule)
        run("pkg/bin/calc", word)
        if still_cut:
            run("pkg/bin/calc", still_cut, status=-6)
    assert "Did you mean shuffle" in cc(*build, "--keep", "shufle", status=2).stderr


def test_an_application_handles_the_stop(cc, source):
    Path("app.c").write_text("""#include <stdio.h>
        #include <stdlib.h>
        void cc_on_removed_gate(const char* domain, const char* name) {
          printf("%s %s", domain, name);
          exit(7);
        }
        int calc(int, char**);
        int main(int argc, char** argv) { return calc(argc, argv); }""")
    (source / "CMakeLists.txt").write_text(
        CMAKE.replace("add_executable(calc", "add_compile_definitions(main=calc)\nadd_library(calc SHARED")
    )
    cc("cc-build", "--source", source, "--mode", "off", "-o", "full")
    run("cc", "app.c", "-Lfull/lib", "-lcalc", "-o", "app")

    cc("cc-build", "--source", source, "--policy", "careful", "-o", "pkg", "--", "./app", "e")
    run("cc", "app.c", "-Lpkg/lib", "-lcalc", "-o", "app")

    assert run("env", "LD_LIBRARY_PATH=pkg/lib", "./app", "shuffle", status=7).stdout == "Calc calc.c:shuffle"


def test_leaving_each_workload_out_says_how_often_a_new_one_would_stop(cc, collect):
    collect("e", "scramble", "nonsense", "rubbish")

    careful = report(cc("cc-stats", "cuts", "copy", "stats", "--policy", "careful", "--json"))
    aggressive = report(cc("cc-stats", "cuts", "copy", "stats", "--policy", "aggressive", "--json"))

    assert careful["workloads"] == 4
    assert [(Path(miss["workload"]).name, miss["gate"]) for miss in careful["misses"]] == [
        ("scramble", "calc.c:scramble")
    ]
    assert [Path(miss["workload"]).name for miss in aggressive["misses"]] == ["e", "scramble"]


def test_stats_survive_edits_and_a_changed_function_is_kept_whole(cc, source, collect):
    collect("e", "scramble")
    edited = "/* a new\nheader */\nint added(void) { return 1; }\n" + CALCULATOR.replace(
        '"hello"', '"good day"'
    )
    (source / "calc.c").write_text(edited.replace("return x; }", "/* no change */\nreturn x; }"))
    cc("cc-annotate", source, "-o", "copy")

    result = cc("cc-build", "--source", "copy", "stats", "--policy", "aggressive", "-o", "pkg", "--json")

    assert report(result)["cuts"]["changed"] == ["calc.c:greet"]
    assert "calc.c:greet" in result.stderr
    assert run("pkg/bin/calc", "s").stdout == "hej\n"
    run("pkg/bin/calc", "scramble")
    assert "calc.c:8: gate 'calc.c:shuffle'" in run("pkg/bin/calc", "shuffle", status=-6).stderr


@pytest.mark.parametrize(
    ("edited", "what"),
    [
        ("calc.c", "has changed"),
        ("CMakeLists.txt", "has changed"),
        ("VERSION", "has changed"),
        ("more.c", "is new"),
    ],
)
def test_a_copy_that_lacks_the_latest_edit_makes_no_package(cc, source, edited, what):
    (source / "CMakeLists.txt").write_text(CMAKE + "file(STRINGS VERSION version)\n")
    for name in ("VERSION", "results.log"):
        (source / name).write_text("1")
    build = ("cc-build", "--source", "copy", "-o", source / "pkg", "--", "calc", "e")
    cc("cc-annotate", source, "-o", "copy")
    with (source / edited).open("a") as file:
        file.write("\n")

    assert f"out of date: {edited} {what}" in cc(*build, status=2).stderr
    assert not (source / "pkg").exists()

    cc("cc-annotate", source, "-o", "copy")
    (source / "results.log").write_text("written by the program")
    cc(*build)


def test_a_dry_run_writes_nothing_and_an_unparsable_file_is_left_as_it_is(cc, source):
    nested = "int outer(int x) { int inner(void) { return x; } return inner(); }\n"
    (source / "gnu.c").write_text(nested)
    (source / "CMakeLists.txt").write_text(
        CMAKE + "target_sources(calc PRIVATE gnu.c)\nadd_compile_options(-fno-tree-dominator-opts)"
    )

    dry = cc("cc-annotate", source, "--dry-run", "-o", "copy")
    assert not Path("copy").exists()
    cc("cc-annotate", source, "-o", "copy")

    assert "Clang cannot parse it: gnu.c:1: function definition is not allowed" in dry.stdout
    assert "parsed 2 of 2 files" in dry.stderr
    assert Path("copy/gnu.c").read_text() == nested


def test_the_copy_is_the_same_from_any_folder_and_builds_with_plain_cmake(cc, source):
    (source / "calc.c").write_bytes(b"\xef\xbb\xbf" + CALCULATOR.replace("\n", "\r\n").encode())
    cc("cc-annotate", source, "-o", source / "inside")
    cc("cc-annotate", source.rename("moved"), "-o", "copy", "-j", "1")
    run("cmake", "-S", "copy", "-B", "plain", "-G", "Ninja")
    run("cmake", "--build", "plain")

    assert contents(Path("copy")) == contents(Path("moved/inside"))
    assert json.loads(Path("copy/whittle-gates.json").read_text())["format"] == 1
    assert run("plain/calc", "e").stdout == "hello\n"


def test_bad_input_is_named_and_loses_nothing(cc, source):
    cc("cc-annotate", source, "-o", "copy")
    before = contents(Path("copy"))

    assert "already an annotated copy" in cc("cc-annotate", "copy", "-o", "again", status=2).stderr
    assert "is not a copy" in cc("cc-annotate", source, "-o", source, status=2).stderr
    assert "no CMakeLists.txt" in cc("cc-annotate", ".", "-o", "copy", status=2).stderr
    (source / "CMakeLists.txt").write_text(CMAKE + "message(FATAL_ERROR broken)")
    assert "broken" in cc("cc-annotate", source, "-o", "copy", status=2).stderr
    assert contents(Path("copy")) == before

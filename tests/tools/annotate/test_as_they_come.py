"""Ordinary CMake projects, each with something that gets in the way of adding gates.

Each `try.sh` in projects/ does what a user would, and exits with 0 only if the right thing happens.
"""

import os
import platform
from pathlib import Path

import pytest

from commands.support import report, run

QUICK = {"cmake_in_subfolder", "one_source_built_twice", "target_without_libc", "variants_of_unused_code"}
ONLY_X86 = {"headers_of_gcc", "variants_of_unused_code"}
SCRIPTS = [
    pytest.param(script, id=script.parent.name, marks=() if script.parent.name in QUICK else pytest.mark.slow)
    for script in sorted(Path(__file__).parent.glob("projects/*/try.sh"))
]


@pytest.mark.parametrize("script", SCRIPTS)
def test_the_right_thing_happens(script, build_dir):
    if script.parent.name in ONLY_X86 and platform.machine() != "x86_64":
        pytest.skip("this project is for x86-64")

    run("sh", script, env=os.environ | {"PATH": f"{build_dir / 'bin'}:{os.environ['PATH']}"}, input="")


CMAKE = """cmake_minimum_required(VERSION 3.24)
cmake_policy(SET CMP0119 OLD)
project(Mixed C CXX)
add_compile_options(-Wall -Wextra -Werror -Wunused-macros -Wmissing-noreturn
  "@${CMAKE_SOURCE_DIR}/flags.txt")
include(FetchContent)
FetchContent_Declare(Dependency URL "${CMAKE_SOURCE_DIR}/dependency.tar")
FetchContent_MakeAvailable(Dependency)
file(GLOB odd "odd/*.c")
add_library(odd OBJECT ${odd})
set_source_files_properties(table.S PROPERTIES LANGUAGE C COMPILE_OPTIONS -w)
add_library(table STATIC table.S)
add_library(static_link INTERFACE)
target_link_options(static_link INTERFACE -static)
add_executable(mixed main.cpp)
set_target_properties(mixed PROPERTIES UNITY_BUILD ON)
target_precompile_headers(mixed PRIVATE <cstdio>)
target_link_libraries(mixed dependency odd table static_link)
install(TARGETS mixed)
"""
MAIN = """extern "C" int fetched(), quoted(), accented();
int main(int argc, char** argv) {
  if (argc == 1) return std::puts(WORD) < 0;
  return argv[1][0] == 'f' ? fetched() : argv[1][0] == 'q' ? quoted() : accented();
}
"""


def function(name):
    return f"""#include <stdio.h>
        static const char text[9000] = "a";
        int {name}(void) {{ return puts(text); }}
        """


@pytest.mark.parametrize(
    "compilers", [("gcc", "g++"), pytest.param(("clang-19", "clang++-19"), marks=pytest.mark.slow)], ids=min
)
def test_many_obstacles_at_once(cc, tmp_path, monkeypatch, compilers):
    monkeypatch.chdir(tmp_path)
    for name, text in {
        "source/CMakeLists.txt": CMAKE,
        "source/main.cpp": MAIN,
        "source/flags.txt": r"-DWORD=\"Hello\"" + " -Wno-unused-macros" * ("clang" in compilers[0]),
        "source/table.S": '.section .note.GNU-stack,"",%progbits\n',
        "source/odd/it's.c": function("quoted"),
        os.fsdecode(b"source/odd/caf\xe9.c"): function("accented"),
        "dependency/CMakeLists.txt": "add_library(dependency STATIC fetched.c)\n",
        "dependency/fetched.c": function("fetched"),
    }.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    run("tar", "cf", "source/dependency.tar", "dependency")
    env = {"CC": compilers[0], "CXX": compilers[1], "WHITTLE_CACHE": tmp_path / "my cache"}
    build = ("cc-build", "--source", "source", "--policy", "aggressive", "-o", "pkg", "--json")

    assert report(cc(*build, "--", "mixed", env=env))["verdict"] == "pass"
    for word, gate in {
        "f": "whittle-deps/dependency-src/fetched.c:fetched",
        "q": "odd/it's.c:quoted",
        "a": r"odd/caf\xE9.c:accented",
    }.items():
        assert f"gate '{gate}' was left out" in run("pkg/bin/mixed", word, status=-6).stderr

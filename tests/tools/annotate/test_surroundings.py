"""An annotated project builds and runs as it does for its user."""

import shutil
from pathlib import Path

import pytest

from commands.support import run
from toolchain.support import contents

START = "cmake_minimum_required(VERSION 3.22)\nproject(App C)\n"
MAIN = "#include <stdio.h>\nint main(void) { return puts(TEXT) < 0; }\n"
SAYS_VERSION = """execute_process(COMMAND git describe --tags --dirty WORKING_DIRECTORY "${CMAKE_SOURCE_DIR}"
  OUTPUT_VARIABLE version OUTPUT_STRIP_TRAILING_WHITESPACE)
add_executable(app app.c)
target_compile_definitions(app PRIVATE TEXT="${version}")
"""


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WHITTLE_CACHE", str(tmp_path / ".cache"))


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def instrument(cc, source):
    cc("cc-annotate", source, "-o", "copy")
    cc("cc-build", "--source", "copy", "--mode", "collect", "-o", "pkg")


@pytest.mark.parametrize(("tree", "version"), [("repo", "v1"), ("second", "v1"), ("repo", "v1-dirty")])
def test_git_answers_as_in_the_users_checkout(cc, tree, version):
    write({"repo/app/CMakeLists.txt": START + SAYS_VERSION, "repo/app/app.c": MAIN, "repo/docs/notes": "a"})
    for command in ("init", "add .", "commit -m Start", "tag v1", "worktree add ../second"):
        run("git", "-C", "repo", "-c", "user.name=A", "-c", "user.email=a@example.org", *command.split())
    if "dirty" in version:
        write({"repo/docs/notes": "b"})
    before = contents(Path("repo"))

    instrument(cc, f"{tree}/app")

    assert run("pkg/bin/app").stdout == version + "\n"
    assert contents(Path("repo")) == before


def test_paths_that_leave_the_tree_resolve_and_nothing_is_written_there(cc):
    moves = 'file(RENAME "${CMAKE_CURRENT_SOURCE_DIR}/config.h" "${CMAKE_CURRENT_SOURCE_DIR}/config.old")\n'
    write(
        {
            "all/app/CMakeLists.txt": START
            + moves
            + "add_subdirectory(../lib lib)\nadd_executable(app app.c)\n",
            "all/app/app.c": '#include "../common/text.h"\n' + MAIN,
            "all/app/config.h": "",
            "all/lib/CMakeLists.txt": moves,
            "all/lib/config.h": "",
            "all/common/text.h": '#define TEXT "outside"\n',
        }
    )
    before = contents(Path("all"))

    instrument(cc, "all/app")
    cc("cc-annotate", "--check", "all/app", status=2)

    assert run("pkg/bin/app").stdout == "outside\n"
    assert contents(Path("all")) == before


def test_what_cmake_writes_beside_the_tree_does_not_reach_the_users_files(cc):
    rules = """set(TOP ${CMAKE_SOURCE_DIR}/..)
        set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${TOP}/bin)
        file(WRITE ${TOP}/include/${PROJECT_NAME}/config.h "#define TEXT \\"made\\"")
        file(APPEND ${TOP}/log "configured")
        add_executable(app app.c)
        install(TARGETS app)"""
    write(
        {
            "all/src/CMakeLists.txt": START + rules,
            "all/src/app.c": '#include "../include/App/config.h"\n' + MAIN,
        }
    )
    write(dict.fromkeys(("all/bin/app", "all/include/App/config.h", "all/log"), "mine"))
    before = contents(Path("all"))

    cc("cc-build", "--source", "all/src", "-o", "pkg", "--", "app")

    assert run("pkg/bin/app").stdout == "made\n"
    assert contents(Path("all")) == before


def test_a_program_that_needs_a_file_of_the_build_folder_is_not_verified(cc):
    rules = """configure_file(text text)
        add_executable(app app.c)
        target_compile_definitions(app PRIVATE FILE_NAME="${CMAKE_BINARY_DIR}/text")
        install(TARGETS app)"""
    reads = MAIN.replace("TEXT", 'fopen(FILE_NAME, "r") ? "found" : "lost"')
    write({"app/CMakeLists.txt": START + rules, "app/app.c": reads, "app/text": ""})

    assert (
        "not in the package" in cc("cc-build", "--source", "app", "-o", "pkg", "--", "app", status=3).stdout
    )


def test_the_users_compiler_and_cmake_files_are_honoured(cc):
    write(
        {
            "app/CMakeLists.txt": START + "add_executable(app app.c)\n",
            "app/app.c": MAIN.replace("TEXT", "FIRST SECOND"),
            "toolchain.cmake": 'add_compile_definitions(FIRST="a")\n',
            "include.cmake": 'add_compile_definitions(SECOND="b")\n',
        }
    )
    variables = {"CC": "ccache gcc", "CMAKE_TOOLCHAIN_FILE": Path("toolchain.cmake").resolve()}

    cc(
        "cc-annotate",
        "app",
        "-o",
        "copy",
        f"-DCMAKE_PROJECT_INCLUDE={Path.cwd()}/include.cmake",
        env=variables,
    )

    assert "CC_AT(0)" in Path("copy/app.c").read_text()


def test_installed_headers_are_the_projects_own_and_a_library_beats_an_rpath(cc):
    header = """#include <stdio.h>
        static inline int say(int x) { switch (x) { case 1: { return puts("one"); } } return 0; }"""
    rules = """add_library(words SHARED words.c)
        install(TARGETS words)
        install(FILES words.h DESTINATION include)"""
    write(
        {
            "words/CMakeLists.txt": START + rules,
            "words/words.h": header,
            "words/words.c": '#include "words.h"\nint greet(void) { return say(1) < 0; }\n',
            "app.c": "int greet(void);\nint main(void) { return greet(); }\n",
        }
    )
    run("cc", "-shared", "-fPIC", "words/words.c", "-o", "libwords.so")
    run("cc", "app.c", "-L.", "-lwords", f"-Wl,--disable-new-dtags,-rpath,{Path.cwd()}", "-o", "app")

    instrument(cc, "words")

    assert "CC_AT" in Path("copy/words.h").read_text()
    assert Path("pkg/include/words.h").read_text() == header
    assert cc("cc-collect", "-o", "run", "--package", "pkg", "--", "./app").stdout == "one\n"


def test_a_library_that_nobody_asks_for_is_not_loaded(cc):
    greets = '__attribute__((constructor)) static void greet(void) { puts("loaded"); }'
    write({"plugin.c": "#include <stdio.h>\n" + greets})
    Path("pkg/lib").mkdir(parents=True)
    run("cc", "-shared", "-fPIC", "plugin.c", "-Wl,-soname,libplugin.so", "-o", "pkg/lib/libplugin.so")

    assert (
        cc(
            "cc-collect", "-o", "run", "--package", "pkg", "--", shutil.which("echo"), "alone", status=1
        ).stdout
        == "alone\n"
    )

"""What linking again could change without a word: the order of things, and exports that are needed late."""

import os
from pathlib import Path

import pytest

from commands.support import run

ENTRY = """#include <stdio.h>
    __attribute__((constructor)) static void start(void) { printf("start %d\\n"); }
    __attribute__((used, section("table"))) static int first = %d0, second = %d1;"""
FILES = {
    "source/CMakeLists.txt": """cmake_minimum_required(VERSION 3.22)
        project(Parts C CXX)
        add_library(inner STATIC 3.c)
        set_target_properties(inner PROPERTIES POSITION_INDEPENDENT_CODE ON)
        add_library(parts SHARED 1.c 2.c rate.cpp price.cpp parts.c)
        target_link_libraries(parts PRIVATE -Wl,--whole-archive inner -Wl,--no-whole-archive)
        install(TARGETS parts)""",
    **{f"source/{number}.c": ENTRY.replace("%d", str(number)) for number in (1, 2, 3)},
    "source/rate.cpp": '#include <cstdlib>\nint rate = std::getenv("FREE") ? 0 : 20;\n'
    "struct Shape { virtual int sides(); };\nint Shape::sides() { return rate; }",
    "source/price.cpp": 'extern int rate;\nextern "C" { int price = 100 + rate; }',
    "source/parts.c": """#include <stdio.h>
        extern int price, __start_table[], __stop_table[];
        void show(int all) {
          for (int* at = __start_table; all && at != __stop_table; ++at) printf("%d %d\\n", *at, price);
        }
        int for_plugin(void) { return 1; }
        int handed_on(void) { return 2; }
        int in_array(void) { return 3; }""",
    "helper.c": "#include <dlfcn.h>\nint has(const char* name) { return dlsym(0, name) != 0; }",
    "plugin.c": "int for_plugin(void);\nint later(void) { return for_plugin(); }",
    "app.c": """#include <dlfcn.h>
        #include <stdio.h>
        void show(int);
        int has(const char*);
        int main(int argc, char** argv) {
          char name[] = "in_array";
          show(argc == 2);
          if (argc == 2) printf("%d %d\\n", has("handed_on"), has(name));
          return argc == 3 && !dlopen(argv[1], RTLD_LAZY);
        }""",
    "newer.c": "void show(int), added(void);\nint main(int argc) { argc > 1 ? added() : show(0); }",
    "added.c": "void show(int all) {}\nvoid added(void) {}",
}


@pytest.fixture(scope="module")
def folder(cc, tmp_path_factory):
    folder = tmp_path_factory.mktemp("same")
    (folder / "source").mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    run("cmake", "-Ssource", "-Bown", "-DCMAKE_BUILD_TYPE=Release", cwd=folder)
    run("cmake", "--build", "own", cwd=folder)
    for name in ("helper", "plugin"):
        run("cc", "-shared", "-fPIC", f"{name}.c", "-o", f"lib{name}.so", cwd=folder)
    link = ["-Lown", "-lparts", "-L.", "-lhelper", f"-Wl,-rpath,{folder}"]
    run("cc", "-O2", "app.c", *link, "-o", "app", cwd=folder)
    cc("cc-build", "--source", "source", "--app", "app", "-o", "pkg", cwd=folder)
    return folder


@pytest.fixture(autouse=True)
def in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


def output(program, libraries):
    return run(program, "all", env=os.environ | {"LD_LIBRARY_PATH": libraries}).stdout


def test_constructors_tables_and_lookups_are_those_of_the_users_own_build():
    expected = output("./app", "own")
    archive = ["-Wl,--whole-archive", "pkg/lib/libparts.a", "-Wl,--no-whole-archive", "-lstdc++"]
    run("cc", "-O2", "-flto", "-rdynamic", "app.c", "helper.c", *archive, "-o", "static")

    assert " 120\n" in expected and expected.endswith("1 1\n")
    assert output("./app", "pkg/lib") == expected
    assert output("./static", "") == expected


def test_a_plugin_that_misses_an_export_fails_the_check(cc):
    result = cc("cc-verify", "pkg", "--", "./app", "./libplugin.so", "only", status=1)

    assert "libplugin.so, which imports for_plugin" in result.stdout


def test_a_program_of_another_build_is_refused(cc):
    Path("other").mkdir()
    run("cc", "-shared", "-fPIC", "added.c", "-Wl,-soname,libparts.so", "-o", "other/libparts.so")
    run("cc", "-w", "newer.c", "-Lother", "-lparts", "-o", "newer")

    assert (
        "imports added" in cc("cc-build", "--source", "source", "--app", "newer", "-o", "no", status=2).stderr
    )


def test_a_class_that_is_listed_keeps_its_type_information(cc):
    Path("list").write_text("Shape::*")

    cc("cc-build", "--source", "source", "--exports", "list", "-o", "listed")

    assert "typeinfo for Shape" in run("nm", "-DC", "listed/lib/libparts.so").stdout

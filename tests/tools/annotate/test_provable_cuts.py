"""cc-build --app and --exports, on a library with versioned and unversioned exports, and one that uses it."""

import json
import os
import shutil
from pathlib import Path

import pytest

from commands.support import report, run
from toolchain.support import contents, manifest

FUNCTIONS = ("used", "old", "unused", "by_name", "by_library", "by_sibling", "listed")
FILES = {
    "source/CMakeLists.txt": """cmake_minimum_required(VERSION 3.22)
        project(Words C)
        add_library(inner STATIC inner.c)
        set_target_properties(inner PROPERTIES POSITION_INDEPENDENT_CODE ON)
        add_library(words SHARED words.c)
        target_link_libraries(words PRIVATE inner)
        target_link_options(words PRIVATE "LINKER:--version-script,${CMAKE_SOURCE_DIR}/words.map")
        add_library(more SHARED more.c)
        add_executable(tool tool.c)
        target_link_libraries(more words)
        target_link_libraries(tool words)
        install(TARGETS words more tool)""",
    "source/words.map": "WORDS_1 { global: old; local: say; };",
    "source/inner.c": "#include <stdio.h>\nint say(const char* text) { return puts(text) < 0; }\n",
    "source/words.c": "int say(const char*);\nint counter = 7;\n"
    + "".join(
        f'int {name}(void) {{ static const char text[9000] = "{name}"; return say(text); }}\n'
        for name in FUNCTIONS
    ),
    "source/more.c": "int by_sibling(void), unused(void);\nint more(void) { return by_sibling(); }\n"
    "int less(void) { return unused(); }\n",
    "source/tool.c": "int unused(void);\nint main(void) { return unused(); }\n",
    "other.c": "int by_library(void);\nint other(void) { return by_library(); }\n",
    "app.c": """#include <dlfcn.h>
        int used(void), old(void), more(void), other(void);
        extern int counter;
        int main(int argc, char** argv) {
          if (argc > 1) return other() + ((int (*)(void))dlsym(0, argv[1][0] ? argv[1] : "by_name"))();
          return used() + old() + more() + counter - 7;
        }""",
    "static.c": "int used(void);\nint main(void) { return used(); }\n",
}
NEEDED = {"used", "old@@WORDS_1", "counter", "by_name", "by_library", "by_sibling"}


@pytest.fixture(scope="module")
def folder(cc, tmp_path_factory):
    folder = tmp_path_factory.mktemp("provable")
    (folder / "source").mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    cc("cc-build", "--source", "source", "--mode", "off", "-o", "full", cwd=folder)
    run("cc", "-shared", "-fPIC", "other.c", "-Lfull/lib", "-lwords", "-o", "libother.so", cwd=folder)
    libraries = ["-Lfull/lib", "-lwords", "-lmore", "-L.", "-lother", f"-Wl,-rpath,{folder}"]
    run("cc", "app.c", *libraries, "-o", "app", cwd=folder)
    return folder


@pytest.fixture(autouse=True)
def in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


@pytest.fixture(scope="module")
def built(cc, folder):
    return report(cc("cc-build", "--source", "source", "--app", "app", "-o", "pkg", "--json", cwd=folder))


def exports(library):
    return set(run("nm", "-Dj", "--defined-only", library).stdout.split()) - {"WORDS_1"}


def test_only_what_the_application_can_reach_is_exported(built):
    env = os.environ | {"LD_LIBRARY_PATH": "pkg/lib", "LD_BIND_NOW": "1"}

    assert exports("pkg/lib/libwords.so") == NEEDED
    assert exports("pkg/lib/libmore.so") == {"more"}
    assert run("./app", env=env).stdout.split() == ["used", "old", "by_sibling"]
    assert run("./app", "", env=env).stdout.split() == ["by_library", "by_name"]
    assert built["savings"]["left_out"] == ["bin/tool"]
    assert not Path("pkg/bin/tool").exists()
    sizes = built["savings"]["files"]["lib/libwords.so"]
    assert sizes["static"] < sizes["provable"] < sizes["full"] - 12000


@pytest.mark.parametrize("flags", ["-flto", "-flto -g", "-fno-lto"])
@pytest.mark.usefixtures("built")
def test_the_archive_links_with_and_without_lto(flags):
    run("cc", "-O2", *flags.split(), "static.c", "pkg/lib/libwords.a", "-Wl,--gc-sections", "-o", "static")

    assert run("./static").stdout == "used\n"
    assert (" say\n" in run("nm", "static").stdout) == (flags == "-fno-lto")


@pytest.mark.usefixtures("built")
def test_a_workload_that_needs_a_dropped_symbol_fails(cc):
    assert "FAIL" in cc("cc-verify", "pkg", "--reference", "full", "--", "./app", "listed", status=1).stdout


@pytest.mark.usefixtures("built")
def test_reading_an_archive_is_not_using_it(cc):
    shutil.copytree("full", "with-archive", symlinks=True)
    shutil.copy("pkg/lib/libwords.a", "with-archive/lib")
    command = ("sh", "-c", "cksum <{pkg}/lib/libwords.a")

    assert (
        "used no library"
        in cc("cc-verify", "pkg", "--reference", "with-archive", "--", *command, status=1).stdout
    )


def test_a_list_and_a_program_of_the_package_work_from_a_config(cc):
    Path("names.txt").write_text("\ufeff# for dlsym\r\nlis*\r\n")
    package = {"source": "source", "apps": ["app", "{pkg}/bin/tool"], "exports": "names.txt"}
    package |= {"command": ["./app", "listed"], "policy": "none", "budget": "1MB"}
    Path("whittle.json").write_text(json.dumps({"format": 1, "packages": {"words": package}}))

    assert report(cc("cc-build", "--config", "whittle.json", "--json"))["packages"][0]["verdict"] == "pass"
    assert exports("packages/words/lib/libwords.so") == NEEDED | {"listed", "unused"}
    assert run("packages/words/bin/tool").stdout == "unused\n"


def test_without_an_application_the_report_says_what_one_would_save(cc):
    result = report(cc("cc-build", "--source", "source", "-o", "whole", "--json", "--", "./app"))

    sizes = result["savings"]["files"]["lib/libwords.so"]
    assert sizes["with_app"] < sizes["provable"] - 30000
    assert exports("whole/lib/libwords.so") == exports("full/lib/libwords.so")


@pytest.mark.slow
@pytest.mark.usefixtures("built")
def test_the_same_order_gives_the_same_bytes(cc):
    cc("cc-build", "--source", "source", "--app", "app", "-o", "again", env={"CCACHE_DISABLE": 1})

    assert contents(Path("again")) == contents(Path("pkg"))


@pytest.mark.slow
def test_a_release_has_no_lto_code_since_that_names_folders(cc):
    cc("cc-build", "--source", "source", "--app", "app", "--archive", "tar.gz", "-o", "release")
    run("cc", "static.c", "release/lib/libwords.a", "-o", "released")

    assert "lto_" not in run("readelf", "-SW", "release/lib/libwords.a").stdout
    assert run("./released").stdout == "used\n"


@pytest.mark.slow
def test_a_package_that_is_added_to_keeps_its_exports(cc):
    Path("one.txt").write_text("listed")
    cc("cc-build", "--source", "source", "--app", "app", "-o", "grown", "--", "./app")

    cc("cc-build", "--source", "source", "grown", "--exports", "one.txt", "-o", "grown")

    assert exports("grown/lib/libwords.so") == NEEDED | {"listed"}
    assert "listed" in manifest(Path("grown"))["choices"]["symbols"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--app missing", "there is no file missing"),
        ("--app app.c", "not an ELF file"),
        ("--app app --policy careful", "needs stats, or a workload"),
        ("--app app --mode off", "are for minimizing"),
        ("--exports typo.txt", "Did you mean listed"),
        pytest.param("--app /bin/true", "no --app imports anything", marks=pytest.mark.slow),
    ],
)
def test_bad_input_is_named(cc, arguments, message):
    Path("typo.txt").write_text("lissted\n")

    assert message in cc("cc-build", "--source", "source", *arguments.split(), "-o", "bad", status=2).stderr
    assert not Path("bad").exists()

"""A manifest is data, and a reference is as fresh as a build from nothing."""

import json
import os
import shutil
from pathlib import Path

import pytest

from commands.support import report, run

PROJECT = """cmake_minimum_required(VERSION 3.20)
project(greet C)
add_executable(greet greet.c)
target_include_directories(greet PRIVATE ../outside)
install(TARGETS greet)
"""
PROGRAM = '#include <stdio.h>\n#include "word.h"\nint main(void) { return puts(WORD) < 0; }\n'
MANIFEST = "share/whittle/manifest.json"


@pytest.fixture(autouse=True)
def project(in_own_folder, monkeypatch):
    monkeypatch.setenv("WHITTLE_CACHE", str(Path("cache").resolve()))
    for name, text in {
        "project/CMakeLists.txt": PROJECT,
        "project/greet.c": PROGRAM,
        "outside/word.h": '#define WORD "hello"\n',
    }.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)


def build(cc, *options, output="package"):
    cc("cc-build", "--source", "project", "--mode", "off", "-o", output, *options)


def edit_manifest(package, **changes):
    file = Path(package, MANIFEST)
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def arm_package(name, word, toolchain):
    Path(name, "bin").mkdir(parents=True)
    source = PROGRAM.replace('#include "word.h"', f'#define WORD "{word}"')
    run("aarch64-linux-gnu-gcc", "-xc", "-", "-o", f"{name}/bin/greet", input=source)
    Path(name, MANIFEST).parent.mkdir(parents=True)
    manifest = {"format": 1, "project": "greet", "sources": "0", "mode": "off", "target": "aarch64-linux"}
    manifest |= {"compiler": {"id": "GNU", "version": "1"}, "toolchain": toolchain}
    Path(name, MANIFEST).write_text(json.dumps(manifest))


@pytest.fixture
def arm_toolchain(repo):
    return (repo / "cmake_modules/toolchains/aarch64-linux-gnu.cmake").read_text()


def test_no_program_that_only_a_manifest_names_is_started(cc):
    build(cc)
    marker, tool = Path("ran").resolve(), Path("tool").resolve()
    tool.write_text(f'#!/bin/sh\ntouch {marker}\nexec cc "$@"\n')
    tool.chmod(0o755)
    Path("code.cmake").write_text(f"file(TOUCH {marker})")
    compiler = json.loads(Path("package", MANIFEST).read_text())["compiler"]

    for name, changes in {
        "CC=": {"compiler": compiler | {"c": str(tool)}},
        "CC=tool": {"compiler": compiler | {"c": "tool"}},
        "--toolchain": {"toolchain": Path("code.cmake").read_text()},
        "-DCMAKE_C_COMPILER_LAUNCHER": {"options": {"CMAKE_C_COMPILER_LAUNCHER": str(tool)}},
        "-DCMAKE_PROJECT_INCLUDE": {"options": {"CMAKE_PROJECT_INCLUDE": str(Path("code.cmake").resolve())}},
        "CFLAGS": {"options": {"ENV{CFLAGS}": f"-O2 -wrapper {tool}"}},
        "withholds -DTOKEN": {"options": {"TOKEN": "<withheld>"}},
    }.items():
        edit_manifest(shutil.copytree("package", "theirs", dirs_exist_ok=True), **changes)
        env = {"PATH": f"{Path.cwd()}:{os.environ['PATH']}"}
        for command in (["cc-verify", "theirs", "--", "greet"], ["cc-size", "theirs"]):
            message = cc(*command, status=2, env=env).stderr
            assert name in message
            assert "--reference" in message

    cc("cc-verify", "theirs", "--reference", "package", "--", "greet")
    assert not marker.exists()


def test_the_users_own_settings_need_no_reference_and_it_is_never_stale(cc):
    build(cc, "-DGREETING=any text")
    cc("cc-verify", "package", "--", "greet")

    header = Path("outside/word.h")
    header.write_text('#define WORD "howdy"\n')
    os.utime(header, (1e9, 1e9))

    assert "full build: howdy" in cc("cc-verify", "package", "--", "greet", status=1).stdout


@pytest.mark.parametrize("command", [["greet"], ["{pkg}/bin/greet"], ["sh", "-c", "greet | cat"]])
def test_a_command_of_a_cross_build_runs_under_the_emulator(cc, arm_toolchain, command):
    for name, word in (("good", "hello"), ("bad", "hullo"), ("full", "hello")):
        arm_package(name, word, arm_toolchain)

    result = report(cc("cc-verify", "good", "--reference", "full", "--json", "--", *command))

    assert "bin/greet" in result["files"]
    assert "hullo" in cc("cc-verify", "bad", "--reference", "full", "--", *command, status=1).stdout


def test_a_target_without_an_emulator_is_inconclusive(cc, arm_toolchain):
    Path("own.cmake").write_text(arm_toolchain.replace("qemu-aarch64", "no-such-emulator"))
    arm_package("bare", "hello", "")
    arm_package("own", "hello", Path("own.cmake").read_text())

    for arguments in (["bare"], ["own", "--toolchain", "own.cmake"]):
        result = report(cc("cc-verify", *arguments, "--json", "--", "greet", status=3))
        assert "CMAKE_CROSSCOMPILING_EMULATOR" in result["checks"][0]["errors"][0]
        assert list(result["not_run"]) == ["bin/greet"]


def test_an_emulator_is_not_taken_from_a_strangers_toolchain(cc, arm_toolchain):
    marker = Path("ran").resolve()
    arm_package("theirs", "hello", f"{arm_toolchain}file(TOUCH {marker})\n")
    shutil.copytree("theirs", "also-theirs")
    arm_package("full", "hello", arm_toolchain)

    for options in ([], ["--reference", "also-theirs"]):
        assert "--toolchain" in cc("cc-verify", "theirs", *options, "--", "greet", status=2).stderr
    cc("cc-verify", "theirs", "--reference", "full", "--", "greet")

    assert not marker.exists()

"""What daemons do to themselves loses no gate, whether it was written by hand or by cc-annotate."""

import os
import shutil
from pathlib import Path

import pytest

from commands.support import report, run
from toolchain.support import PROGRAMS, compile_program, contents

CMAKE = """cmake_minimum_required(VERSION 3.22)
project(Daemon C)
add_executable(daemon daemon.c)
target_compile_definitions(daemon PRIVATE PLAIN)
"""
# A stats file serves for these.
MILD = ["chdir", "clearenv", "close", "close reuse", "no_descriptors", "nobody", "chroot", "nobody fork"]
MILD += ["detach nobody"]
# These need the journal.
HARSH = ["close nobody", "close no_descriptors", "close chroot", "close no_growth", "detach close nobody"]


@pytest.fixture(scope="module", params=["by hand", "annotated"])
def package(request, cc, tmp_path_factory):
    folder = tmp_path_factory.mktemp("daemon")
    if request.param == "by hand":
        (folder / "pkg/bin").mkdir(parents=True)
        compile_program("gcc", "daemon.c", "collect", folder).rename(folder / "pkg/bin/daemon")
    else:
        (folder / "source").mkdir()
        shutil.copy(PROGRAMS / "daemon.c", folder / "source")
        (folder / "source/CMakeLists.txt").write_text(CMAKE)
        cc("cc-annotate", folder / "source", "-o", folder / "copy")
        build = ("cc-build", "--source", folder / "copy", "--mode", "collect", "-o", folder / "pkg")
        cc(*build, env={"WHITTLE_CACHE": folder / "cache"})
    return folder / "pkg"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("stats").mkdir()
    # The prefix is a valid path inside the jail too.
    Path(f"jail{tmp_path}/stats").mkdir(parents=True)


def steps_of(text):
    if os.geteuid() != 0 and ("nobody" in text or "chroot" in text):
        pytest.skip("this needs root")
    return text.split()


def recorded(cc):
    gates = report(cc("cc-stats", "show", "stats", "--json"))["gates"]
    return {gate["name"].removeprefix("daemon.c:") for gate in gates} - {"main"}


def run_as_a_service(build_dir, package, steps):
    variables = {
        "CC_COLLECT_PREFIX": "stats/run",
        "INTEL_LIBITTNOTIFY64": str(build_dir / "lib/whittle/libcc_collector.so"),
    }
    run(package / "bin/daemon", *steps_of(steps), env=variables)


@pytest.mark.parametrize("steps", [*MILD, *HARSH, "exec", "fork exec", "detach exec", "close nobody exec"])
def test_cc_collect_gets_every_gate(cc, package, steps):
    cc("cc-collect", "-o", "stats/run", "--package", package, "--", "daemon", *steps_of(steps))

    assert recorded(cc) == {"before", "after"}
    assert contents(Path("jail")) == {}
    assert "reuse" not in steps or Path("own.txt").read_text() == ""


@pytest.mark.parametrize("steps", MILD)
def test_a_service_keeps_recording(cc, build_dir, package, steps):
    run_as_a_service(build_dir, package, steps)

    assert recorded(cc) == {"before", "after"}


@pytest.mark.parametrize("steps", [steps for steps in HARSH if "detach" not in steps])
def test_a_service_that_loses_a_gate_spoils_its_stats(cc, build_dir, package, steps):
    run_as_a_service(build_dir, package, steps)

    assert "lacks gates that its process could not write" in cc("cc-stats", "show", "stats", status=2).stderr


def test_cc_collect_fails_if_it_cannot_write_either(build_dir, package):
    collect = [build_dir / "bin/cc-collect", "-o", "stats/run", "--package", package, "--", "daemon", "close"]

    result = run("sh", "-c", 'trap "" XFSZ; ulimit -f 0; exec "$@"', "sh", *collect, status=1)

    assert "gates were lost" in result.stderr
    assert "File too large" in result.stderr


def test_cc_collect_fails_if_a_process_has_marked_a_loss(cc, package):
    script = "CC_COLLECT_JOURNAL=1 daemon close no_growth"

    result = cc("cc-collect", "-o", "stats/run", "--package", package, "--", "sh", "-c", script, status=1)

    assert "gates were lost" in result.stderr
    assert "File too large" in result.stderr


def test_nothing_is_written_unless_somebody_asks(package):
    before = contents(package)

    run(package / "bin/daemon", "fork", env={})

    assert (contents(Path()), contents(package)) == ({}, before)

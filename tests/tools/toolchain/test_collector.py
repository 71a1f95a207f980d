"""The collector, loaded into real processes."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from toolchain.support import HEADER, compile_program, counts, rows, run


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("processes")
    return compile_program("g++", "processes.cpp", "collect", folder, "-std=c++20", "-pthread")


@pytest.fixture
def record(program, collecting, tmp_path):
    """Runs the program and gives all files that it left."""

    def run_it(way, **options):
        run(program, way, env=collecting("run"), cwd=tmp_path, timeout=120, **options)
        files = sorted(tmp_path.iterdir())
        assert files == sorted(tmp_path.glob("run.pid*.csv"))
        return files

    return run_it


def test_a_process_that_passes_no_gate_writes_nothing(record):
    assert record("nothing") == []


def test_threads_lose_no_hit_and_a_clean_exit_sorts_the_rows(record):
    (file,) = record("threads")
    assert file.read_text().startswith(HEADER + "cc.format,1,0,0,0,0,1\ncc.source,Demo 1234,0,0,0,0,1\n")
    assert list(counts(file).items()) == [("after", 8), ("before", 1), ("shared", 160_000)]


def test_times_are_in_nanoseconds(record):
    row = rows(record("sleep")[0])["demo", "slept"]
    assert row["min"] == row["max"] == row["avg"] == row["total"]
    assert int(row["total"]) >= 2_000_000  # usleep promises at least this


def test_deep_recursion_is_counted(record):
    assert counts(record("deep")[0])["deep"] == 5000


def test_sigkill_loses_no_gate(record):
    (file,) = record("kill", status=-signal.SIGKILL)
    assert set(counts(file)) == {"before", "unfinished"}


def test_a_forked_child_has_its_own_file_with_its_own_gates(record):
    files = record("fork")
    assert sorted((counts(file) for file in files), key=len) == [
        {"after": 1, "shared": 1},
        {"before": 1, "parent": 1, "shared": 1},
    ]
    assert all(("cc.source", "Demo 1234") in rows(file) for file in files)


def test_200_children_of_a_threaded_process(record):
    assert [counts(file) for file in record("crowd")].count({"shared": 1}) == 200


def test_exec_repeats_the_pid_and_overwrites_nothing(record):
    second, first = record("exec")
    assert second.name == first.name.replace(".csv", "-2.csv")
    assert counts(first) == {"before": 1}
    assert counts(second)["shared"] == 160_000


def test_a_daemon_that_closes_descriptors_and_leaves_its_folder(record):
    assert set(counts(record("daemon")[0])) == {"before", "after"}


def test_a_file_that_is_taken_away_comes_back_whole(program, collecting, tmp_path):
    environment = os.environ | collecting(tmp_path / "run")
    with subprocess.Popen(
        [program, "pause"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
    ) as child:
        child.stdout.readline()
        file = tmp_path / f"run.pid-{child.pid}.csv"
        file.unlink()
        child.communicate(b"\n")
    assert counts(file) == {"after": 1, "before": 1}


def test_gates_are_charged_to_models_and_late_ones_are_flagged(record):
    reserved = {key for key in rows(record("models")[0]) if key[0] in ("cc.model", "cc.need", "cc.late")}
    assert reserved == {
        ("cc.model", "aa /models/a, b.onnx"),
        ("cc.need", "aa demo before"),
        ("cc.need", "aa demo marked"),
        ("cc.late", "demo after"),
    }


def test_failures_are_reported_once_and_spare_the_program(program, collecting, tmp_path):
    stderr = run(program, "threads", env=collecting(tmp_path / "absent/run")).stderr
    assert stderr.count("cannot write") == 1
    assert "No such file or directory" in stderr
    stderr = run(program, "threads", env={"INTEL_LIBITTNOTIFY64": tmp_path / "absent.so"}).stderr
    assert stderr.count("gates are not being recorded") == 1


def test_it_records_intels_own_libittnotify(collecting, tmp_path):
    script = """
import ittapi
for _ in range(3):
    with ittapi.task("outer", domain="intel"), ittapi.task("inner, nested", domain="intel"):
        pass
"""
    run(sys.executable, "-c", script, env=collecting(tmp_path / "run"))
    (file,) = tmp_path.iterdir()
    assert counts(file) == {"outer": 3, "inner, nested": 3}
    recorded = rows(file)
    assert int(recorded["intel", "outer"]["total"]) > int(recorded["intel", "inner, nested"]["total"]) > 0


def test_it_brings_only_itt_functions_and_no_cpp_library(collecting):
    library = collecting("")["INTEL_LIBITTNOTIFY64"]
    exports = run("nm", "-D", "--defined-only", "--format=just-symbols", library).stdout.split()
    assert exports
    assert all(name.startswith("__itt_") for name in exports)
    assert "libstdc++" not in run("readelf", "-d", library).stdout


def test_odd_task_names_spoil_nothing_and_are_no_formulas(cc, collecting, tmp_path):
    script = r"""
import ctypes, os
itt = ctypes.CDLL(os.environ["INTEL_LIBITTNOTIFY64"])
itt.__itt_domain_create.restype = itt.__itt_string_handle_create.restype = ctypes.c_void_p
class Id(ctypes.Structure):
    _fields_ = [("parts", ctypes.c_uint64 * 3)]
for name in (b"", b"caf\xe9", b"=SUM(1)", b"'=SUM(1)", b"'tis", b"@a,b", b"#NAME?"):
    domain, name = itt.__itt_domain_create(b"-d"), itt.__itt_string_handle_create(name)
    itt.__itt_marker(ctypes.c_void_p(domain), Id(), ctypes.c_void_p(name), 0)
"""
    run(sys.executable, "-c", script, env=collecting(tmp_path / "run"))
    cc("cc-stats", "merge", tmp_path, "-o", tmp_path / "all.csv")

    assert len(list(tmp_path.iterdir())) == 2
    for file in tmp_path.iterdir():
        gates = json.loads(cc("cc-stats", "show", file, "--json").stdout)["gates"]
        assert {(gate["domain"], gate["name"]) for gate in gates} == {
            ("-d", name)
            for name in ("(unnamed)", "caf\\xE9", "=SUM(1)", "'=SUM(1)", "'tis", "@a,b", "#NAME?")
        }
        assert not any(field[0] in "=+-@" for key in rows(file) for field in key)


def test_a_foreign_task_does_not_pass_for_a_gate(cc, program, tmp_path):
    (tmp_path / "pkg/bin").mkdir(parents=True)
    shutil.copy(program, tmp_path / "pkg/bin")
    command = [sys.executable, "-c", "import ittapi\nwith ittapi.task('work', domain='other'): pass"]

    result = cc("cc-collect", "-o", tmp_path / "run", "--package", tmp_path / "pkg", "--", *command, status=1)

    assert "nothing was recorded" in result.stderr
    assert [counts(file) for file in tmp_path.glob("run.*")] == [{"work": 1}]


def test_every_way_to_begin_a_task_is_recorded(collecting, tmp_path):
    script = """
import ctypes, os
itt = ctypes.CDLL(os.environ["INTEL_LIBITTNOTIFY64"])
itt.__itt_domain_create.restype = itt.__itt_string_handle_create.restype = ctypes.c_void_p
class Id(ctypes.Structure):
    _fields_ = [("parts", ctypes.c_uint64 * 3)]
domain = ctypes.c_void_p(itt.__itt_domain_create(b"d"))
clock, libc = (None, ctypes.c_uint64(5)), ctypes.CDLL(None)
def name(text):
    return ctypes.c_void_p(itt.__itt_string_handle_create(text))
itt.__itt_task_begin_fn(domain, Id(), Id(), libc.qsort)
itt.__itt_task_begin_overlapped(domain, Id(), Id(), name(b"overlapped"))
itt.__itt_task_begin_overlapped_ex(domain, *clock, Id(), Id(), name(b"overlapped_ex"))
itt.__itt_marker_ex(domain, *clock, Id(), name(b"marker_ex"), 0)
itt.__itt_task_begin_ex(domain, *clock, Id(), Id(), name(b"ex"))
itt.__itt_task_begin_fn_ex(domain, *clock, Id(), Id(), libc.bsearch)
itt.__itt_task_end_ex(domain, *clock)
itt.__itt_task_end_ex(domain, *clock)
itt.__itt_task_end(domain)
"""
    run(sys.executable, "-c", script, env=collecting(tmp_path / "run"))

    (file,) = tmp_path.iterdir()
    assert counts(file) == dict.fromkeys(
        ("qsort", "overlapped", "overlapped_ex", "marker_ex", "ex", "bsearch"), 1
    )
    assert int(rows(file)["d", "qsort"]["total"]) > 0

"""The gate macros in each mode, compiler and language."""

import signal

import pytest

from toolchain.support import compile_program, counts, run, write_stats

AWKWARD = '1 "quoted", \\ */ ??/ é'


def generate(cc, folder, *stats):
    cc("cc-codegen", "--project", "Demo", "--sources", "1234", "--domains", "demo", "-o", folder, *stats)


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
@pytest.mark.parametrize("standard", ["-std=c++17", "-std=c++20"])
def test_every_kind_of_gate_is_recorded_kept_and_removed(compiler, standard, cc, collecting, tmp_path):
    def build(mode, *flags):
        return compile_program(compiler, "every_gate.cpp", mode, tmp_path, "-xc++", standard, *flags)

    everything = ["scope", "awkward", "optional", "circle", "square", "size1", "try8", "try5"]
    expected = [f"inside {word}" for word in [*everything[:5], "narrow", "wide"]] + ["no case"]
    full, instrumented = build("off"), build("collect")
    assert run(full, *everything).stdout.splitlines() == expected
    assert run(instrumented, *everything).stdout.splitlines() == expected
    assert b"cc-gate" not in full.read_bytes()

    workload = ["awkward", "circle", "size1", "try1"]
    run(instrumented, *workload, env=collecting(tmp_path / "run"))
    (stats,) = tmp_path.glob("run.pid*.csv")
    assert counts(stats) == {AWKWARD: 1, "circle": 1, "size<i8>": 2}

    # FORBID_WIDE fails to compile if the removed case is instantiated, and to link if the entry is kept.
    generate(cc, tmp_path, stats)
    for level in ("-O0", "-O2"):
        small = build("on", "-DFORBID_WIDE", level)
        assert run(small, *workload).stdout == run(full, *workload).stdout
    assert run(small, "optional", "square", "try8").stdout.splitlines() == ["fallback", "no entry", "removed"]
    for word, gate in [("scope", "scope"), ("size8", "size<i64>")]:
        assert f"gate '{gate}' of domain 'demo'" in run(small, word, status=-signal.SIGABRT).stderr
    for gone in [b"inside scope", b"inside optional", b"inside wide", b"cc-gate"]:
        assert gone not in small.read_bytes()


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
@pytest.mark.parametrize(
    "language", [("-xc", "-std=c89"), ("-xc++", "-std=c++98"), ("-xc++", "-std=c++14")], ids=str
)
def test_scope_gates_in_old_languages(compiler, language, cc, collecting, tmp_path):
    def build(mode):
        return compile_program(compiler, "scope_gates.c", mode, tmp_path, "-fno-exceptions", *language)

    assert run(build("off"), "scope", "optional", "kept").stdout == "inside scope\ninside optional\nyes\n"
    run(build("collect"), "scope", "kept", env=collecting(tmp_path / "run"))
    (stats,) = tmp_path.glob("run.pid*.csv")
    assert counts(stats) == {"scope": 1}

    generate(cc, tmp_path, stats)
    small = build("on")
    assert run(small, "scope", "optional", "kept").stdout == "inside scope\nfallback\nno\n"
    assert "gate 'scop'" in run(small, "prefix", status=-signal.SIGABRT).stderr
    assert b"inside prefix" not in small.read_bytes()


@pytest.mark.parametrize(("exits", "status"), [(1, 7), (0, -signal.SIGABRT)])
def test_an_application_handles_a_removed_gate(exits, status, cc, tmp_path):
    generate(cc, tmp_path, write_stats(tmp_path / "a.csv", ("demo", "optional")))
    program = compile_program("gcc", "scope_gates.c", "on", tmp_path, f"-DHANDLER_EXITS={exits}")
    result = run(program, "scope", status=status)
    assert result.stdout == "handler: demo scope\n"
    assert ("left out of this build" in result.stderr) == (not exits)


def test_a_name_in_stats_is_never_code(cc, tmp_path):
    names = ['"; int broken = ; "', "*/ #error x", "ends with \\", "??/", "\\nscope\\n"]
    generate(cc, tmp_path, write_stats(tmp_path / "a.csv", *[("demo", name) for name in names]))
    program = compile_program("gcc", "scope_gates.c", "on", tmp_path, "-std=c89")
    run(program, "scope", status=-signal.SIGABRT)

    stats = write_stats(tmp_path / "b.csv", ("demo", "x\nscope"))
    result = cc("cc-codegen", "--project", "Demo", "--domains", "demo", "-o", tmp_path, stats, status=2)
    assert "control character" in result.stderr

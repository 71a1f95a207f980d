"""strace kills each command at a system call that writes, or makes that call find the disk full."""

import os
import re
import shutil
from pathlib import Path

import pytest
from onnx import helper

from commands.support import port, run, save_model
from toolchain.support import contents

WRITING_CALLS = "write,writev,sendfile,copy_file_range,fsync,rename,renameat2"
# Two runs that write different things into out/, and whether it changes as a whole.
COMMANDS = {
    "cc-collect": ("-o out/run -m a.onnx", "-o out/run -m b.onnx", False),
    "cc-infer": ("-m a.onnx -r out --shape x=3", "-m a.onnx -r out --shape x=9", True),
    "cc-stats": ("merge a.csv -o out/all.csv", "merge a.csv b.csv -o out/all.csv", True),
    "cc-size": (
        "/bin/true --baseline out/size.json --update-baseline",
        "/bin/ls --baseline out/size.json --update-baseline",
        False,
    ),
    "cc-subgraphs": ("-m a.onnx -o out", "-m b.onnx -o out", False),
    "cc-annotate": ("one -o out", "two -o out", True),
    "cc-build": (
        "--source one --mode off --archive tar.gz -o out",
        "--source two --mode off --archive tar.gz -o out",
        True,
    ),
}


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setenv("WHITTLE_CACHE", str(tmp_path / "cache"))
    for name, op, project in (("a", "Sin", "one"), ("b", "Cos", "two")):
        nodes = [helper.make_node("Neg", ["x"], ["v"]), helper.make_node(op, ["v"], ["y"])]
        save_model(Path(f"{name}.onnx"), nodes, [port("x", shape=["n"])], [port("y")])
        Path(f"{name}.csv").write_text(f"domain,name,min,max,avg,total,count\nops,{op},0,0,0,0,1\n")
        Path(project).mkdir()
        Path(project, "main.c").write_text(
            f'#include <stdio.h>\nint main(void) {{ return puts("{op}") < 0; }}\n'
        )
        Path(project, "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.22)\nproject(P C)\nadd_executable(p main.c)\n"
        )


def results():
    """Stats files are named after a pid and hold times, so their gates stand for them."""
    found = {name: data for name, data in contents(Path("out")).items() if "/." not in f"/{name}"}
    for name in [name for name in found if ".pid" in name]:
        found[tuple(line.split(b",")[1] for line in found.pop(name).splitlines())] = b""
    return found


@pytest.mark.parametrize("fault", ["signal=KILL", "error=ENOSPC"])
@pytest.mark.parametrize("command", COMMANDS)
def test_earlier_results_stay_whole_and_the_next_run_works(cc, build_dir, command, fault):
    first, second, as_a_whole = COMMANDS[command]
    traced = ("strace", "-o", "calls", "-e", f"trace={WRITING_CALLS}")
    program = (build_dir / "bin" / command, *second.split())
    cc(command, *second.split())
    shutil.rmtree("out")
    cc(command, *first.split())
    old = results()
    shutil.copytree("out", "earlier", symlinks=True)
    run(*traced, *program)
    new = results()
    calls = re.findall(r"(?m)^(\w+)\(", Path("calls").read_text())
    points = {
        (call, calls[: at + 1].count(call))
        for at in range(len(calls) - 1, -1, -1 - len(calls) // 8)
        for call in [calls[at]]
    }
    points |= {(call, calls.count(call)) for call in calls}
    failures = 0

    for call, number in sorted(points):
        shutil.rmtree("out")
        shutil.copytree("earlier", "out", symlinks=True)
        status = run(*traced, "-e", f"inject={call}:{fault}:when={number}", *program, status=None).returncode
        now = results()
        failures += status != 0

        assert status in ((0, -9) if "KILL" in fault else (0, 2)), (call, number)
        assert now in ([new] if status == 0 else [old, new]) or not (as_a_whole or status == 0), (
            call,
            number,
        )
        assert old.keys() & new.keys() <= now.keys(), (call, number)
        assert all(data in (old.get(name), new.get(name)) for name, data in now.items()), (call, number)
        cc(command, *second.split())
        assert results() == new, (call, number)
    assert old != new and failures > 0


def test_a_report_that_cannot_be_written_fails_the_command(build_dir):
    result = run("sh", "-c", '"$0" /bin/ls --json >/dev/full', build_dir / "bin/cc-size", status=2)

    assert "cannot write the report" in result.stderr


def test_odd_paths_work_in_every_command(cc):
    odd = Path("ä b, [c] (d)")
    odd.mkdir()
    model = shutil.copy("a.onnx", odd / "m ö,[1].onnx")
    env = {"WHITTLE_CACHE": odd.absolute() / "cache"}

    for command in (
        ("cc-collect", "-o", odd / "s t/r[1]", "-m", model),
        ("cc-stats", "merge", odd / "s t", "-o", odd / "all [é].csv"),
        ("cc-subgraphs", "-m", model, "-o", odd / "suite"),
        ("cc-build", odd / "all [é].csv", "--cases", odd / "suite", "-o", odd / "p,k[g]"),
        ("cc-verify", odd / "p,k[g]", "-m", model),
        ("cc-infer", "--package", odd / "p,k[g]", "-m", model, "-r", odd / "r"),
        (
            "cc-size",
            odd / "p,k[g]",
            "--baseline",
            odd / "b.json",
            "--update-baseline",
            "--html",
            odd / "p.html",
        ),
        ("cc-annotate", shutil.copytree("one", odd / "one"), "-o", odd / "copy"),
        ("cc-build", "--source", odd / "copy", "-o", odd / "small", "--", "p"),
    ):
        cc(*command, env=env)

    assert os.listdir(odd / "r") == ["m ö,[1].onnx.npz"]

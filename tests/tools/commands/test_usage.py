"""What the commands have in common."""

import os
import signal
import subprocess

import pytest

from commands.support import report

COMMANDS = [
    "cc-annotate",
    "cc-build",
    "cc-collect",
    "cc-infer",
    "cc-size",
    "cc-stats",
    "cc-subgraphs",
    "cc-verify",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_version_and_bad_usage(cc, command):
    assert f"\n  {command} " in cc(command, "--help").stdout.partition("Example")[2]
    assert cc(command, "--version").stdout.split()[0] == command
    for arguments in ([], ["--no-such-option"]):
        result = cc(command, *arguments, status=2)
        assert (result.stdout, "--help" in result.stderr) == ("", True)
    assert report(cc(command, "--json", status=2))["ok"] is False


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("cc-collect -o stats", "or a command after"),
        ("cc-collect -o stats -m MODEL -- true", "or a command after"),
        ("cc-collect -o stats/ -m MODEL", "such as stats/stats"),
        ("cc-collect -o stats -m missing.onnx", "missing.onnx: No such file"),
        ("cc-collect -o stats -m .", "it is a folder"),
        ("cc-collect -o stats -i in.npz -- true", "need a model"),
        ("cc-collect -o stats --package PKG -m MODEL", "is not instrumented"),
        ("cc-collect -o stats --bindir . -- true", "no libcc_collector.so"),
        ("cc-collect -o stats -- ./missing", "cannot run ./missing"),
        ("cc-collect -o MODEL/stats -m MODEL", "cannot create the folder"),
        ("cc-infer -m MODEL", "-r"),
        ("cc-infer -m MODEL -r out -d GPU", "the only device is CPU"),
        ("cc-infer -m MODEL -r out --threads -1", "--threads"),
        ("cc-infer -m MODEL -r out --shape pixels=1", "no model has such an input"),
        ("cc-infer -m MODEL -r out --shape image=1x3x28x28", "declares [batch,1,28,28]"),
        ("cc-infer -m MODEL -r out -i MODEL", "not a file that numpy"),
        ("cc-infer -m MODEL -r out --package .", "is not a package"),
        ("cc-size missing", "does not exist"),
        ("cc-size MODEL --measure weight", "choose from file"),
        ("cc-verify PKG", "give models with -m"),
        ("cc-verify PKG -m MODEL --rtol -1", "not negative"),
        ("cc-verify PKG -m MODEL --atol nan", "finite"),
        ("cc-verify PKG --threads 2 -- true", "does not reach a command"),
        ("cc-verify PKG --cases .", "there is no case"),
    ],
)
def test_bad_input_has_status_two_and_names_the_cause(cc, package, example_model, tmp_path, line, cause):
    words = [word.replace("MODEL", str(example_model)).replace("PKG", str(package)) for word in line.split()]

    assert cause in cc(*words, status=2).stderr
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("line", ["cc-collect -o stats", "cc-verify PKG"])
def test_a_signal_stops_the_child_too_and_leaves_no_scratch_files(build_dir, package, tmp_path, line, stop):
    command, *arguments = (str(package) if word == "PKG" else word for word in line.split())
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    os.mkfifo("pid")
    with subprocess.Popen(
        [build_dir / "bin" / command, *arguments, "--", "sh", "-c", "echo $$ > pid; exec sleep 1000"],
        env=os.environ | {"TMPDIR": str(scratch)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # background jobs ignore it
    ) as process:
        child = int((tmp_path / "pid").read_text())
        process.send_signal(stop)

    assert process.returncode == -stop
    assert not os.path.exists(f"/proc/{child}")
    assert list(scratch.iterdir()) == []

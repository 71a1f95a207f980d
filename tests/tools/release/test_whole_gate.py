"""cc-size passes only if it measured all of this very package, and its reports destroy nothing."""

import hashlib
import json
import os
import shutil
import stat
from pathlib import Path
from xml.etree import ElementTree

import pytest

from commands.support import report, run

GATE = ("cc-size", "pkg", "--baseline", "size.json")
BUDGET = ("cc-size", "pkg", "--budget", "1MB")


def compile_to(path, *flags, size=100, compiler="gcc"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    source = f"const char table[{size}] = {{1}}; int main(int n, char** v) {{ return table[n]; }}"
    run(compiler, "-O1", "-xc", "-", *flags, "-o", path, input=source)
    return Path(path)


@pytest.fixture(autouse=True)
def app(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return compile_to("pkg/bin/app")


def test_binaries_count_once_wherever_they_lie(cc, app):
    inside = ["pkg/sbin/daemon", "pkg/libexec/app/engine", "pkg/.hidden/tool", "pkg/top", "pkg/lib/liba.so.1"]
    outside = ["elsewhere/plugins/one.so", "elsewhere/libb.so"]
    for name in inside + outside:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(app, name)
    links = {"lib64": "lib", "lib/liba.so": "liba.so.1", "lib/loop": "..", "up": "..", "a": "sbin"}
    links |= {"plugins": "../elsewhere/plugins", "lib/libb.so": "../../elsewhere/libb.so"}
    for name, target in links.items():
        Path("pkg", name).symlink_to(target)
    total = 8 * app.stat().st_size

    found = report(cc("cc-size", "pkg", "--budget", total, "--json"))["libraries"]

    assert {f"pkg/{entry['path']}" for entry in found} == {
        *inside,
        "pkg/bin/app",
        "pkg/plugins/one.so",
        "pkg/lib/libb.so",
    }
    cc("cc-size", "pkg", "--budget", total - 1, status=1)


@pytest.mark.parametrize(
    ("compiler", "flag", "ar", "cause"),
    [("gcc", "-flto", "rc", "LTO"), ("clang-19", "-flto", "rcT", "LTO")],
)
def test_an_archive_that_cannot_be_measured_is_refused(cc, app, compiler, flag, ar, cause):
    objects = compile_to("plain.o", "-c"), compile_to("odd.o", "-c", flag, compiler=compiler)
    run("ar", ar + "S", "pkg/libx.a", *objects)

    assert cause in cc("cc-size", "pkg/libx.a", status=2).stderr
    # Beside a program all of it counts.
    (listed,) = (entry for entry in report(cc(*BUDGET, "--json"))["libraries"] if "unmeasured" in entry)
    assert cause in listed["unmeasured"] and listed["sections"] == listed["file"]
    app.unlink()
    assert cause in cc(*GATE, "--update-baseline", status=2).stderr
    assert not Path("size.json").exists()


def test_fat_lto_objects_are_measured_and_a_cut_archive_is_not(cc):
    run("ar", "rc", "libx.a", compile_to("a.o", "-c", "-flto", "-ffat-lto-objects", size=5000))
    whole = Path("libx.a").stat().st_size
    assert report(cc("cc-size", "libx.a", "--json"))["total"]["sections"] > 5000

    run("ar", "q", "libx.a", compile_to("b.o", "-c"))
    os.truncate("libx.a", whole + 30)

    assert "cut short" in cc("cc-size", "libx.a", status=2).stderr


@pytest.mark.parametrize("target", ["wasm32", "arm64-apple-macos"])
def test_code_in_another_format_counts_unless_it_is_damaged(cc, repo, app, target):
    code = compile_to("pkg/share/whittle/code", "-c", f"--target={target}", compiler="clang-19")
    shutil.copy(repo / "tests/compatibility/samples/manifest-1.json", "pkg/share/whittle/manifest.json")

    assert report(cc(*BUDGET, "--json"))["total"]["file"] == app.stat().st_size + code.stat().st_size
    os.truncate(code, 42)
    assert "code: it is cut short" in cc(*BUDGET, status=2).stderr


def test_a_module_with_a_section_of_a_new_kind_counts_whole(cc, app):
    Path("pkg/new.wasm").write_bytes(b"\0asm\1\0\0\0" + bytes([99, 2, 0, 0]))

    assert report(cc(*BUDGET, "--json"))["total"]["file"] == app.stat().st_size + 12
    assert "new.wasm: it is WebAssembly" in cc(*BUDGET, "--measure", "ram", status=2).stderr


def test_a_broken_link_is_refused_unless_installing_mends_it(cc):
    Path("pkg/bin/alias").symlink_to("/opt/somewhere/bin/app")
    cc(*BUDGET)
    Path("pkg/bin/engine").symlink_to("../../gone/engine")

    assert "bin/engine" in cc(*BUDGET, status=2).stderr


def test_a_library_that_vanished_fails_and_a_new_version_does_not(cc):
    library = compile_to("pkg/lib/libwords.so.1.2", "-shared", "-fPIC")
    shutil.copytree("pkg", "full")
    cc(*GATE, "--update-baseline")
    library = library.rename("pkg/lib/libwords.so.1.3")
    cc(*GATE)
    library.unlink()

    assert "lib/libwords.so.1.2 is in the baseline" in cc(*GATE, status=1).stderr
    assert "lib/libwords.so.1.2" in cc("cc-size", "pkg", "--reference", "full", status=1).stderr
    cc(*GATE, "--update-baseline")
    cc(*GATE)


@pytest.mark.parametrize("stored", [False, True])
def test_a_baseline_of_another_target_is_refused_and_kept(cc, repo, stored):
    if stored:
        shutil.copy(repo / "tests/compatibility/samples/baseline-1.json", "size.json")
    else:
        cc(*GATE, "--update-baseline")
    before = Path("size.json").read_text()
    compile_to("pkg/bin/app", compiler="aarch64-linux-gnu-gcc")

    for options in (("--max-growth", "1000%"), ("--update-baseline",)):
        assert "another target" in cc(*GATE, *options, status=2).stderr
    assert Path("size.json").read_text() == before


def test_a_gate_starts_nothing_that_the_manifest_names(cc, repo):
    compiler = Path("their-cc").absolute()
    compiler.write_text(f"#!/bin/sh\ntouch {Path('started').absolute()}\n")
    compiler.chmod(0o755)
    manifest = json.loads((repo / "tests/compatibility/samples/manifest-1.json").read_text())
    manifest["compiler"] |= {"c": str(compiler), "cxx": str(compiler)}
    Path("pkg/share/whittle").mkdir(parents=True)
    Path("pkg/share/whittle/manifest.json").write_text(json.dumps(manifest))
    # The sources are known here, so that only the compiler stands in the way of a rebuild.
    note = Path("cache/sources", hashlib.sha256(manifest["sources"].encode()).hexdigest())
    note.parent.mkdir(parents=True)
    note.write_text(str(repo / "examples/digest"))
    env = {"WHITTLE_CACHE": Path("cache").absolute()}

    cc(*GATE, "--update-baseline", "--budget", "1MB", env=env)
    cc(*GATE, "--by", "section", env=env)
    for options in ((), (*BUDGET[2:], "--by", "gate"), (*BUDGET[2:], "--by", "model")):
        assert "their-cc" in cc("cc-size", "pkg", *options, env=env, status=2).stderr
    assert not Path("started").exists()


def write_verification(app, **changes):
    check = {"name": "m.onnx", "ok": True, "errors": [], "differences": []}
    files = {"bin/app": hashlib.sha256(app.read_bytes()).hexdigest()}
    whole = {"ok": True, "verdict": "pass", "allow_unverified": False, "checks": [check], "files": files}
    Path("verify.json").write_text(json.dumps({"verify": whole | changes}))
    return (*BUDGET, "--verification", "verify.json")


@pytest.mark.parametrize(
    ("changes", "status", "cause"),
    [
        ({}, 0, "PASS  m.onnx"),
        ({"files": {}}, 1, "does not vouch for bin/app"),
        ({"files": {"bin/app": "0" * 64}}, 1, "another bin/app"),
        ({"checks": []}, 1, "no checks"),
        (
            {"checks": [{"kind": "model", "name": "m", "ok": True, "errors": [], "differences": []}]},
            0,
            "no outputs were compared",
        ),
        ({"verdict": "fail"}, 1, "did not pass"),
        ({"verdict": "inconclusive"}, 3, "INCONCLUSIVE"),
    ],
)
def test_a_verification_must_be_this_packages_and_have_passed(cc, app, changes, status, cause):
    assert cause in cc(*write_verification(app, **changes), status=status).stdout


def test_a_program_that_nothing_ran_is_named(cc, app):
    spare = compile_to("pkg/bin/spare", size=200)
    gate = write_verification(app, not_run={"bin/spare": hashlib.sha256(spare.read_bytes()).hexdigest()})

    assert "bin/spare: it was not run" in cc(*gate).stdout
    cc("cc-size", spare, *gate[2:], status=3)
    cc("cc-size", app, *gate[2:])


def test_every_report_shows_an_allowed_inconclusive_verification(cc, app):
    gate = write_verification(app, verdict="inconclusive", allow_unverified=True, checks=[])

    text = cc(*gate, "--markdown", "r.md", "--junit", "r.xml", "--html", "r.html").stdout

    assert "INCONCLUSIVE" in text
    assert Path("r.md").read_text().startswith("## Inconclusive")
    assert "inconclusive" in ElementTree.parse("r.xml").find(".//skipped").text
    assert '"inconclusive":true' in Path("r.html").read_text()
    assert report(cc(*gate, "--json"))["inconclusive"]


@pytest.mark.parametrize(
    "option", [["--junit"], ["--markdown"], ["--html"], ["--update-baseline", "--baseline"]]
)
def test_links_stay_and_files_keep_their_mode(cc, option):
    Path("store").mkdir()
    Path("store/hop").symlink_to("real")
    Path("out").symlink_to("store/hop")
    cc(*BUDGET, *option, "out")
    Path("store/real").chmod(0o640)
    before = Path("store/real").read_text()
    compile_to("pkg/bin/app", size=9000)

    cc(*BUDGET, *option, "out")

    assert Path("out").is_symlink() and Path("store/hop").is_symlink()
    assert Path("store/real").read_text() != before
    assert stat.S_IMODE(Path("store/real").stat().st_mode) == 0o640


@pytest.mark.parametrize("option", [["--junit"], ["--update-baseline", "--baseline"]])
def test_a_pipe_is_written_to(cc, option):
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    cc(*BUDGET, *option, "file")

    cc(*BUDGET, *option, "pipe")

    assert os.read(reader, 1 << 16) == Path("file").read_bytes()
    assert Path("pipe").is_fifo()
    os.close(reader)


def test_a_device_stays(cc):
    try:
        os.mknod("null", stat.S_IFCHR | 0o666, os.makedev(1, 3))
        Path("null").write_text("")
    except PermissionError:
        pytest.skip("no device can be made here")

    cc(*BUDGET, "--junit", "null")

    assert Path("null").is_char_device()


def test_standard_output_keeps_what_is_already_there(build_dir):
    # This is where /dev/stdout leads. A faulty build can replace only the test's own link.
    Path("stdout").symlink_to("/proc/self/fd/1")
    script = '{ echo before; "$0" pkg --budget 1MB --markdown stdout; echo after; } >log'

    run("sh", "-c", script, build_dir / "bin/cc-size")

    log = Path("log").read_text()
    assert log.startswith("before\n## Passed") and "PASS  budget" in log and log.endswith("after\n")


def test_a_loop_of_links_is_named(cc):
    Path("out").symlink_to("out")

    assert "loop" in cc(*BUDGET, "--junit", "out", status=2).stderr

"""What a command reads, writes and hides, with two builds of a tiny program."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from commands.support import report, run

PROGRAM = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int main(int argc, char** argv) {
  if (argc > 1 && strcmp(argv[1], "risky") == 0 && PACKAGE) abort();
  if (argc == 1) puts(PACKAGE ? "one" : "two");
  return 0;
}
"""


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sides")
    for name, flag in (("package", 1), ("full", 0)):
        (folder / name / "bin").mkdir(parents=True)
        run("cc", "-static", f"-DPACKAGE={flag}", "-xc", "-", "-o", folder / name / "bin/app", input=PROGRAM)
    return folder / "package", folder / "full"


@pytest.fixture
def verify(cc, sides):
    """In the script, `app` prints another word on each side."""

    def check(script, *options, status=1, package=sides[0], reference=sides[1], **more):
        command = ["--", "sh", "-c", f"app quiet; {script}"]
        return cc("cc-verify", package, "--reference", reference, *options, *command, status=status, **more)

    return check


def test_a_command_that_leaves_nothing_is_inconclusive(verify):
    np.save("nan.npy", np.float32([np.nan]))

    for script in ("app > /dev/null", ": > empty", "cp nan.npy out.npy"):
        result = report(verify(script, "--json", status=3))
        assert (result["ok"], result["verdict"], result["allow_unverified"]) == (False, "inconclusive", False)
        assert "print its results" in result["checks"][0]["errors"][0]

    allowed = report(verify("true", "--json", "--allow-unverified", status=0))
    assert (allowed["ok"], allowed["verdict"], allowed["allow_unverified"]) == (True, "inconclusive", True)
    assert report(verify("app", "--json", "--allow-unverified"))["verdict"] == "fail"


def test_the_package_itself_is_no_reference(verify, sides):
    Path("link").symlink_to(sides[0])
    shutil.copytree(sides[0], "copy")

    for reference in (sides[0], "link", "copy"):
        assert "is the package itself" in verify("app", reference=reference, status=3).stdout


@pytest.mark.parametrize("place", [".hidden/deep/result", "linked/result", "$ELSEWHERE/result", "dangling"])
def test_results_are_found_wherever_they_go(verify, tmp_path_factory, place):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    Path("linked").symlink_to(elsewhere)
    Path("dangling").symlink_to(elsewhere / "result")
    Path(".hidden/deep").mkdir(parents=True)
    env = {"ELSEWHERE": elsewhere}

    assert "result differs" in verify(f"echo done; app > {place}", env=env).stdout
    assert "1 file the same" in verify(f"echo same > {place}", env=env, status=0).stdout


@pytest.mark.parametrize(
    "script",
    [
        "test -e cached || app > cached; cat cached",
        "test -d .cache || { mkdir draft; app > draft/x; mv draft .cache; }; cat .cache/x",
        "test -s old || app > old; cat old",
    ],
)
def test_the_first_run_does_not_spare_the_second(verify, script):
    Path("old").touch()

    assert "standard output differs" in verify(script).stdout


def test_both_runs_find_the_same_files(verify):
    Path("log").write_text("before\n")
    Path("queue/jobs").mkdir(parents=True)
    Path("queue/jobs/first").write_text("job\n")
    Path("input").write_text("eaten\n")

    verify(
        "set -e; echo more >> log; mkdir new; mv queue new; cat new/queue/jobs/first input; rm input",
        status=0,
    )

    assert Path("log").read_text() == "before\nmore\n"
    assert sorted(map(str, Path().rglob("*"))) == [
        "log",
        "new",
        "new/queue",
        "new/queue/jobs",
        "new/queue/jobs/first",
    ]


def test_putting_a_file_back_harms_no_other(verify):
    Path("latest").write_text("old")
    Path("precious").write_text("kept")

    verify("cat latest; ln -f precious latest", status=0)

    assert Path("precious").read_text() == "kept"


def test_what_another_program_writes_meanwhile_is_left_alone(verify):
    os.mkfifo("started")
    os.mkfifo("written")
    with subprocess.Popen(
        ["sh", "-c", "for n in 1 2; do cat started; echo $n >> theirs; echo > written; done"]
    ):
        verify("echo > started; cat written", status=0, timeout=60)

    assert Path("theirs").read_text() == "1\n2\n"


def test_another_programs_lines_in_a_shared_log_are_not_erased(verify):
    os.mkfifo("started")
    os.mkfifo("written")
    with subprocess.Popen(["sh", "-c", "for n in 1 2; do cat started; echo $n >> log; echo > written; done"]):
        result = verify("echo ours >> log; echo > started; cat written", status=3, timeout=60)

    assert "another program wrote to log" in result.stdout
    assert Path("log").read_text() == "ours\n1\nours\n2\n"


def test_another_packages_program_does_not_stand_in(verify, sides):
    shutil.copytree(sides[0], "earlier")
    Path("earlier/share/whittle").mkdir(parents=True)
    Path("earlier/share/whittle/manifest.json").touch()

    assert "which is another package's" in verify("earlier/bin/app").stdout


def test_a_step_with_a_cleared_environment_is_seen_to_use_another_runtime(
    cc, build_dir, package, example_model
):
    infer = f"{build_dir}/bin/cc-infer -m {example_model} -r results"

    result = cc(
        "cc-verify", package, "--", "sh", "-c", f"{infer} >/dev/null; env -i {infer} >/dev/null", status=1
    )

    assert "full/lib/libwhittle.so, which is not from" in result.stdout


def test_both_runs_get_piped_input(verify):
    text = "".join(f"{number}\n" for number in range(200_000))

    verify("cat > copy", input=text, status=0)

    assert Path("copy").read_text() == text
    assert "differs" in verify("echo start; if read line; then app; fi", input="go\n").stdout


def test_a_pipe_that_stays_open_is_not_waited_for(verify):
    reader, writer = os.pipe()
    os.write(writer, b"first\n")

    verify("head -n 1 > copy", stdin=reader, status=0, timeout=60)

    assert Path("copy").read_text() == "first\n"
    os.close(reader)
    os.close(writer)


@pytest.mark.parametrize(
    "line", ["$(app)", "[$$] $(app)", "score $(app | cksum)", "pid $$, total $(app | cksum)"]
)
def test_a_lasting_difference_on_standard_error_fails(verify, line):
    assert "standard error differs each time" in verify(f'echo done; echo "{line}" >&2').stdout


@pytest.mark.parametrize("line", ["pid $$", "took $(app | cksum | cut -c1-5) ms", "in $WHITTLE_PACKAGE"])
def test_noise_on_standard_error_and_in_logs_passes(verify, line):
    verify(f'echo done; echo "{line}" >&2; mkdir -p .logs; echo "{line}" > .logs/run', status=0)


def test_an_abort_that_a_parent_swallows_fails(verify):
    assert "only with the package, app aborted" in verify("exec 2>/dev/null; app risky; echo done").stdout


@pytest.mark.parametrize("flags", [[], ["-static"]])
def test_a_stop_that_a_handler_swallows_fails(cc, repo, flags):
    source = r"""
    #include <cc/impl/removed.h>
    #include <setjmp.h>
    static jmp_buf back;
    void cc_on_removed_gate(const char* domain, const char* name) { longjmp(back, 1); }
    int main(void) {
      if (PACKAGE && !setjmp(back)) cc_impl_removed("codec", "fast path");
      return puts("done") < 0;
    }
    """
    for name, flag in (("package", 1), ("full", 0)):
        Path(name, "bin").mkdir(parents=True)
        options = [*flags, f"-DPACKAGE={flag}", f"-I{repo}/itt_stubs/include"]
        run("cc", *options, "-xc", "-", "-o", f"{name}/bin/app", input=source)

    result = cc("cc-verify", "package", "--reference", "full", "--", "env", "-i", "{pkg}/bin/app", status=1)

    assert "it needed 'fast path', which was left out" in result.stdout


def test_only_what_ran_is_vouched_for(verify, sides):
    package = shutil.copytree(sides[0], Path("package"))
    shutil.copy("/bin/true", package / "bin/spare")
    (package / "NOTICE").write_text("text")

    result = report(verify("echo done", "--json", package=package, status=0))

    def hashes(*names):
        return {name: hashlib.sha256((package / name).read_bytes()).hexdigest() for name in names}

    assert (result["files"], result["not_run"]) == (hashes("NOTICE", "bin/app"), hashes("bin/spare"))
    changed = verify("echo done; echo $$ > package/NOTICE", package=package).stdout
    assert "NOTICE changed while it was being verified" in changed

"""Programs, files and machines that are not as ours."""

import io
import struct

import numpy as np
import onnx
import pytest

from commands.support import run, save_echo

OPENS_A_MODEL = """#include <stdio.h>
#include <whittle/whittle.h>
int main(int argc, char** argv) {
  whittle_session* session;
  if (whittle_session_open(argv[1], NULL, &session)) return 1;
  puts(whittle_port_name(whittle_session_input(session, 0)));
  whittle_session_free(session);
}"""


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_program_with_asan_is_collected_and_verified(cc, full_package, package_for, example_model):
    library = [
        f"-I{full_package}/include",
        f"-L{full_package}/lib",
        f"-Wl,-rpath,{full_package}/lib",
        "-lwhittle",
    ]
    run("gcc", "-fsanitize=address", "-xc", "-", *library, "-o", "app", input=OPENS_A_MODEL)

    assert "recorded" in cc("cc-collect", "-o", "run", "--", "./app", example_model).stderr
    cc("cc-verify", package_for(example_model), "--", "./app", example_model)


def test_a_failure_is_short_and_starts_with_its_verdict(cc, build_dir, package_for, example_model):
    load = f"{build_dir}/bin/cc-infer -m {example_model} -r results >/dev/null"
    spoil = 'for n in $(seq 300); do cksum <"$WHITTLE_PACKAGE/lib/libwhittle.so" >$n.txt; done'
    bar = "seq 200000 | tr '\\n' '\\r' >&2; echo last words >&2; exit 1"

    def verify(script, *options):
        command = ["sh", "-c", f"{load}; {script}"]
        return cc("cc-verify", package_for(example_model), *options, "--", *command, status=1).stdout

    brief, noisy = verify(spoil), verify(bar)
    assert brief.startswith("Not verified: 0 of 1 check passed") and len(brief.splitlines()) < 25
    assert "the file 1.txt differs" in brief and "--details" in brief
    assert verify(spoil, "--details").count("differs in line") == 300
    assert len(noisy) < 2000 and "last words" in noisy


def test_an_unusable_tmpdir_is_named(cc, example_model):
    result = cc("cc-collect", "-o", "run", "-m", example_model, env={"TMPDIR": "/no/such"}, status=2)

    assert "/no/such" in result.stderr and "TMPDIR" in result.stderr


def test_a_full_tmpdir_is_named(build_dir, example_model, tmp_path):
    script = 'mount -t tmpfs -o size=4k none "$TMPDIR" && head -c 4096 /dev/zero >"$TMPDIR/x" && exec "$@"'
    unshare = [
        "unshare",
        "--map-root-user",
        "--mount",
        "env",
        f"TMPDIR={tmp_path}/small",
        "sh",
        "-c",
        script,
        "-",
    ]
    (tmp_path / "small").mkdir()
    if run(*unshare, "true", status=None).returncode:
        pytest.skip("no small file system can be mounted here")

    result = run(*unshare, build_dir / "bin/cc-collect", "-o", "run", "-m", example_model, status=2)

    assert "is full. Set TMPDIR" in result.stderr


@pytest.mark.parametrize("command", ["cc-build", "cc-collect", "cc-verify"])
def test_the_usage_line_has_the_command(cc, command):
    (line,) = (line for line in cc(command, "--help").stdout.splitlines() if "[OPTIONS]" in line)

    assert line.endswith("[-- COMMAND...]")


@pytest.mark.filterwarnings("ignore:Reading `.npy`")
@pytest.mark.parametrize(
    "header",
    [
        '{"descr": "<f4", "fortran_order": True, "shape": (2, 3)}',
        "{'descr': '<f4', 'fortran_order': False, 'shape': (2L, 3L), }",
        "{'shape' : (2,\t3), 'fortran_order' :True,\n'descr':'<f4'}",
    ],
)
def test_headers_that_numpy_reads(cc, tmp_path, header):
    data = np.arange(6, dtype="f").tobytes()
    file = b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + data
    (tmp_path / "in.npy").write_bytes(file)

    cc(
        "cc-infer",
        "-m",
        save_echo(tmp_path / "echo.onnx", x=onnx.TensorProto.FLOAT),
        "-i",
        "in.npy",
        "-r",
        ".",
    )

    np.testing.assert_array_equal(np.load("echo.onnx.npz")["x_out"], np.load(io.BytesIO(file)))


@pytest.mark.parametrize(
    ("release", "status"),
    [
        ("ID=ubuntu\nVERSION_ID=22.04", 2),
        ("ID=debian\nVERSION_ID=11", 2),
        ("ID=ubuntu\nVERSION_ID=24.04", 0),
        ("ID=debian", 0),
    ],
)
def test_the_set_up_refuses_an_old_release(repo, tmp_path, release, status):
    (tmp_path / "os-release").write_text(release)

    run("bash", "-euc", f'source "{repo}/scripts/common.sh"; check_release ./os-release', status=status)

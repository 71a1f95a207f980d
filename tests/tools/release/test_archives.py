"""Archives are reproducible, and each runs its model where it is installed."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from commands.support import run
from toolchain.support import contents

ALL = ("--archive", "tar.gz,deb,wheel")
PROGRAM = r"""#include <stdio.h>
    #include <whittle/whittle.h>
    int main(int argc, char** argv) {
      const float x[4] = {0, 1, 2, 3};
      const int64_t dims[1] = {4};
      whittle_session* session;
      whittle_value *input, *output;
      if (whittle_session_open(argv[1], NULL, &session) ||
          whittle_tensor_wrap(WHITTLE_FLOAT32, dims, 1, x, sizeof x, &input) ||
          whittle_session_run(session, (const whittle_value**)&input, 1, &output, 1)) return 1;
      printf("%.4f", ((const float*)whittle_tensor_data(output))[2]);
      return 0;
    }"""
SINE_OF_TWO = "0.9093"


@pytest.fixture(scope="module")
def released(cc, example_model, new_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    for name, model in (("a", example_model), ("b", new_model)):
        cc("cc-collect", "-o", folder / "stats" / name, "-m", model)
    cc("cc-build", *sorted((folder / "stats").iterdir()), *ALL, "-o", folder / "package")
    return folder


def archive(released, pattern):
    (file,) = (released / "package/dist").glob(pattern)
    return file


def link_and_run(prefix, model, *flags, compiler="cc", emulator=()):
    run(compiler, "-xc", "-", "-xnone", f"-I{prefix}/include", *flags, "-lm", "-o", "app", input=PROGRAM)
    return run("env", "-i", f"LD_LIBRARY_PATH={prefix}/lib", *emulator, "./app", model).stdout


def test_a_build_elsewhere_from_renamed_stats_without_ccache_is_the_same(cc, released):
    first, second = sorted((released / "stats").iterdir())
    stats = [shutil.copy(second, "0.csv"), shutil.copy(first, "z [1].csv")]

    cc(
        "cc-build",
        *stats,
        *ALL,
        "-o",
        "else where/é",
        umask=0o077,
        env={"WHITTLE_CACHE": Path("other cache").absolute(), "CCACHE_DISABLE": "1", "TZ": "Asia/Tokyo"},
    )

    ours, theirs = contents(Path("else where/é")), contents(released / "package")
    assert [name for name in ours | theirs if ours.get(name) != theirs.get(name)] == []
    assert run("sha256sum", "--check", "SHA256SUMS", cwd=released / "package/dist").stdout.count(": OK") == 4


def test_the_tarball_links_shared_and_static(released, new_model):
    run("tar", "-xf", archive(released, "*linux.tar.gz"), "--strip-components=1")

    assert link_and_run(".", new_model, "-Llib", "-lwhittle") == SINE_OF_TWO
    assert link_and_run(".", new_model, "lib/libwhittle.a", "-static") == SINE_OF_TWO
    assert any("Highway" in file.read_text() for file in Path("share/doc").rglob("*") if file.is_file())


def test_dpkg_installs_the_deb(released, new_model):
    Path("root/var/lib/dpkg").mkdir(parents=True)
    libc = run("dpkg-query", "--status", "libc6").stdout
    Path("root/var/lib/dpkg/status").write_text(
        "".join(
            line
            for line in libc.splitlines(True)
            if line.startswith(("Package", "Status", "Architecture", "Version", "Maintainer", "Description"))
        )
    )

    run(
        "dpkg",
        f"--root={Path('root').absolute()}",
        "--force-not-root",
        "--force-bad-path",
        "--log=/dev/null",
        "--install",
        archive(released, "*.deb"),
    )

    assert link_and_run("root/usr", new_model, "-Lroot/usr/lib", "-lwhittle") == SINE_OF_TWO


def test_pip_installs_the_wheel(released, example_model):
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-index",
        "--target",
        "site",
        archive(released, "*.whl"),
    )
    inputs = example_model.with_suffix(".npz")
    script = f"""import numpy, whittle
session = whittle.InferenceSession({str(example_model)!r})
numpy.save("out.npy", session.run(None, dict(numpy.load({str(inputs)!r})))[0])
print(open("/proc/self/maps").read())"""

    maps = run("env", "-i", "PYTHONPATH=site", sys.executable, "-c", script).stdout

    expected = onnxruntime.InferenceSession(example_model).run(None, dict(np.load(inputs)))[0]
    np.testing.assert_allclose(np.load("out.npy"), expected, atol=1e-4)
    assert f"{os.getcwd()}/site/whittle/package/lib/libwhittle.so" in maps


@pytest.mark.slow
def test_an_arm_package_from_these_stats_is_verified_under_qemu(cc, released, example_model, new_model):
    cc("cc-build", released / "stats", "--toolchain", "aarch64-linux-gnu", "--archive", "deb", "-o", "arm")

    verified = cc("cc-verify", "arm", "-m", example_model, "-m", new_model).stdout

    assert verified.count("bit for bit") == 2
    assert "fmla\tv" in run("aarch64-linux-gnu-objdump", "-d", "arm/lib/libwhittle.so").stdout  # NEON
    assert run("dpkg-deb", "--field", *Path("arm/dist").glob("*.deb"), "Architecture").stdout == "arm64\n"
    emulator = [shutil.which("qemu-aarch64")]
    assert (
        link_and_run(
            "arm",
            new_model,
            "arm/lib/libwhittle.a",
            "-static",
            compiler="aarch64-linux-gnu-gcc",
            emulator=emulator,
        )
        == SINE_OF_TWO
    )
    assert "built for aarch64-linux" in cc("cc-verify", "arm", "--", "true", status=3).stdout


def test_the_toolchain_packs_and_works_from_its_tarball(build_dir, new_model):
    run("cpack", "--config", build_dir / "CPackConfig.cmake", "-B", Path("packed").absolute())
    run("tar", "-xf", *Path("packed").glob("*.tar.gz"), "--strip-components=1")

    assert (
        "Verified"
        in run(
            "bin/cc-build", "-m", new_model, "-o", "pkg", env=os.environ | {"WHITTLE_CACHE": "cache"}
        ).stdout
    )
    assert "./usr/bin/cc-subgraphs" in run("dpkg-deb", "--contents", *Path("packed").glob("*.deb")).stdout

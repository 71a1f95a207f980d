"""The toolchain on machines that are not set up like this one."""

import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from commands.support import run

pytestmark = pytest.mark.slow
NEWEST = (
    "cxx-compiler cmake ninja pkg-config cli11 fmt nlohmann_json openssl libzip libarchive libhwy"
    " xtensor zlib zstd libiconv llvmdev clangdev"
)


@pytest.fixture(scope="module")
def wheel(repo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(repo / "scripts/wheel", folder)
    (file,) = folder.glob("whittle_tools-*-py3-none-manylinux_*.whl")
    return file


def test_pypi_would_take_the_wheel(wheel):
    run(sys.executable, "-m", "twine", "check", "--strict", wheel)

    assert "manylinux" in run(sys.executable, "-m", "auditwheel", "show", wheel).stdout
    assert any("third-party/libarchive" in name for name in zipfile.ZipFile(wheel).namelist())
    assert wheel.stat().st_size < 100 * 2**20


@pytest.mark.skipif(os.geteuid() != 0, reason="debootstrap and chroot need root")
def test_the_wheel_needs_only_python_a_compiler_and_cmake(wheel, model, repo, tmp_path):
    root, work = tmp_path / "root", tmp_path / "root/trial"
    listed = run("apt-get", "indextargets", "--format", "$(RELEASE) $(REPO_URI)", "Origin: Debian").stdout
    release, mirror = min(listed.splitlines()).split()
    run("debootstrap", "--variant=minbase", "--include=python3-venv,g++,cmake", release, root, mirror)
    run(sys.executable, "-m", "pip", "download", "--dest", work / "wheels", wheel)
    shutil.copy(model("minilm"), work)
    shutil.copytree(repo / "examples/digest", work / "project")
    (work / "steps.sh").write_text("""cd /trial
        mount -t proc proc /proc
        python3 -m venv venv
        venv/bin/pip install --no-index --find-links wheels whittle-tools
        venv/bin/cc-build -m minilm.onnx -o package
        echo "import onnxruntime; onnxruntime.InferenceSession('minilm.onnx'); print('loaded')" > app.py
        venv/bin/cc-build --api onnxruntime -o stand-in -- venv/bin/python app.py
        venv/bin/cc-annotate --dry-run project""")

    inside = ["unshare", "--mount", "chroot", root, "sh", "-e", "/trial/steps.sh"]
    result = run(*inside, env={"PATH": "/usr/sbin:/usr/bin", "HOME": "/root"})

    assert "Verified" in result.stdout
    assert (work / "package/lib/libwhittle.so").stat().st_size < 150_000


@pytest.mark.skipif(not shutil.which("micromamba"), reason="the newest libraries come from conda-forge")
def test_it_builds_with_the_newest_libraries(repo, example_model, tmp_path):
    prefix = Path(os.environ.get("WHITTLE_CACHE") or Path.home() / ".cache/whittle") / "newest"
    run("micromamba", "create", "--yes", "--prefix", prefix, "--channel", "conda-forge", *NEWEST.split())
    inside = ["micromamba", "run", "--prefix", prefix]
    # conda-forge has no protozero, which is only headers.
    (tmp_path / "protozero").symlink_to("/usr/include/protozero")
    options = [
        "-GNinja",
        "-DBUILD_TESTING=OFF",
        f"-DCMAKE_PREFIX_PATH={prefix}",
        f"-DPROTOZERO_INCLUDE_DIR={tmp_path}",
    ]

    run(*inside, "cmake", "-S", repo, "-B", tmp_path / "build", *options)
    run(*inside, "cmake", "--build", tmp_path / "build")

    assert (tmp_path / "build/bin/cc-annotate").exists()
    build = [tmp_path / "build/bin/cc-build", "-m", example_model, "--peer", sys.executable]
    assert "Verified" in run(*inside, *build, "-o", tmp_path / "package").stdout

import functools
import os
import subprocess
import sys

import pytest

ZIG = "ziglang==0.15.2"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def with_zig():
    """Only the slow tier needs its 400 MB."""
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", ZIG], check=True)
    os.environ["PATH"] += os.pathsep + os.path.dirname(sys.executable)


@pytest.fixture(scope="session")
def full_build(cc, tmp_path_factory):
    @functools.cache
    def build(target, *options):
        folder = tmp_path_factory.mktemp("full") / "package"
        cc("cc-build", "--mode", "off", "--target", target, *options, "-o", folder)
        return folder

    return build

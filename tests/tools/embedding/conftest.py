import os

import pytest


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch, build_dir):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{build_dir}/bin:{os.environ['PATH']}")

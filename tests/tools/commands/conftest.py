import shutil
from pathlib import Path

import pytest

from commands.support import run


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def package(package_for, example_model):
    return package_for(example_model)


@pytest.fixture
def package_copy(package, tmp_path):
    return shutil.copytree(package, tmp_path / "copy")


@pytest.fixture(scope="session")
def faulty_package(full_package, tmp_path_factory):
    """The full build, with the fault that $FAULT names."""
    folder = tmp_path_factory.mktemp("faulty")
    shutil.copytree(full_package / "share", folder / "share")
    (folder / "lib").mkdir()
    run(
        *(
            "cc",
            "-shared",
            "-fPIC",
            Path(__file__).with_name("faulty_runtime.c"),
            "-o",
            folder / "lib/libwhittle.so",
        ),
        *(
            f"-I{full_package}/include",
            f"-L{full_package}/lib",
            f"-Wl,-rpath,{full_package}/lib",
            "-lwhittle",
            "-lm",
        ),
    )
    return folder

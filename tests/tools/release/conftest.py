import pytest
from onnx import helper

from commands.support import port, save_model


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def package(package_for, example_model):
    return package_for(example_model)


@pytest.fixture(scope="session")
def new_model(tmp_path_factory):
    """Its operator is not in the example model."""
    path = tmp_path_factory.mktemp("models") / "new.onnx"
    return save_model(path, [helper.make_node("Sin", ["x"], ["y"])], [port("x", shape=[4])], [port("y")])


@pytest.fixture(scope="session")
def larger_package(cc, package, new_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("larger") / "package"
    cc("cc-build", package, "-m", new_model, "-o", folder)
    return folder

"""Random operators draw anew in cc-infer, and draw the same wherever two runs are compared."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from onnx import helper
from onnx.numpy_helper import from_array

from commands.support import port, save_data_set, save_model


@pytest.fixture
def model(monkeypatch):
    monkeypatch.delenv("WHITTLE_SEED", raising=False)
    return save_model(
        Path("case/model.onnx"), [helper.make_node("RandomNormal", [], ["y"], shape=[32])], [], [port("y")]
    )


@pytest.fixture
def draw(cc, model):
    def run(*arguments, **env):
        cc("cc-infer", "-m", model, "-r", "r", *arguments, env=env)
        return np.load("r/model.onnx.npz")["y"].tolist()

    return run


def test_cc_infer_repeats_a_draw_only_with_a_seed(cc, model, draw):
    assert draw() != draw()
    assert draw("--seed", 7) == draw(WHITTLE_SEED=7) == draw("--seed", 7, WHITTLE_SEED=8) != draw("--seed", 8)
    assert "--seed" in cc("cc-infer", "-m", model, "-r", "r", "--seed", "x", status=2).stderr


def test_models_and_commands_are_verified_with_one_seed(cc, build_dir, full_package, model):
    shutil.copytree(full_package, "twin")

    cc(
        "cc-verify",
        "twin",
        "--reference",
        full_package,
        "-m",
        model,
        "--",
        build_dir / "bin/cc-infer",
        "-m",
        model,
        "-r",
        "r",
    )


def test_each_data_set_of_a_case_gets_the_first_draw(cc, full_package, draw):
    for number in range(2):
        save_data_set(Path("case"), [], [from_array(np.float32(draw("--seed", 0)))], number)

    cc("cc-verify", full_package, "--cases", "case")

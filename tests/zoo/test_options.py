"""The zoo tests as a user runs them, on a zoo with one wrong model."""

import os
import shutil
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
from onnx import numpy_helper

WRONG = "vision/wrong/model/shapes-17.onnx"


@pytest.fixture
def zoo(tmp_path, example_model):
    image = np.load(example_model.with_suffix(".npz"))["image"]
    (scores,) = onnxruntime.InferenceSession(example_model).run(None, {"image": image})

    def add(name):
        folder = tmp_path / "zoo/vision" / name / "model"
        folder.mkdir(parents=True)
        shutil.copy(example_model, folder / "shapes-17.onnx")
        return folder

    def add_data_set(folder, number, output):
        (folder / f"test_data_set_{number}").mkdir()
        for stem, array in {"input_0": image, "output_0": output}.items():
            content = numpy_helper.from_array(array).SerializeToString()
            (folder / f"test_data_set_{number}/{stem}.pb").write_bytes(content)

    add_data_set(add("right"), 0, scores)
    np.savez(add("old") / "test_data_0.npz", inputs=[image], outputs=[scores])
    wrong = add("wrong")
    add_data_set(wrong, 0, scores)
    add_data_set(wrong, 1, scores[::-1])
    add("without_data")
    return tmp_path / "zoo"


@pytest.fixture
def run_pytest(repo, full_package, tmp_path):
    def run(*arguments):
        command = [sys.executable, "-m", "pytest", "tests/zoo/test_zoo.py", "-p", "no:cacheprovider"]
        env = os.environ | {"WHITTLE_BUILD_DIR": str(tmp_path), "WHITTLE_PACKAGE": str(full_package)}
        return subprocess.run([*command, *arguments], cwd=repo, env=env, capture_output=True, text=True)

    return run


def test_a_wrong_model_fails_and_logs_are_kept(zoo, run_pytest, tmp_path):
    (zoo / "known_failures.txt").write_text(f"{WRONG}  its second data set is upside down\n")

    result = run_pytest("--model_zoo_dir", zoo, "-n", "auto")

    assert "1 failed, 2 passed" in result.stdout
    assert "test_data_set_1, output 'probabilities'" in (tmp_path / f"zoo-logs/{WRONG}.log").read_text()
    assert len(list(tmp_path.glob("zoo-logs/**/*.log"))) == 3


def test_known_failures_must_fail(zoo, run_pytest):
    (zoo / "known_failures.txt").write_text(
        f"{WRONG}  upside down\n{WRONG.replace('wrong', 'right')}  stale\n"
    )

    result = run_pytest("--model_zoo_dir", zoo, "--model_zoo_xfail")

    assert "1 failed, 1 passed, 1 xfailed" in result.stdout
    assert "[XPASS(strict)] stale" in result.stdout


def test_an_empty_zoo_is_an_error(run_pytest, tmp_path):
    result = run_pytest("--model_zoo_dir", tmp_path)

    assert result.returncode != 0
    assert "no .onnx file" in result.stdout

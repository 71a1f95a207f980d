"""whittle.backend, called directly and by ONNX's own test runner."""

import unittest
import warnings

import numpy as np
import onnx
import onnx.backend.test
import pytest
from onnx import helper

import whittle.backend

pytestmark = pytest.mark.usefixtures("build_dir")


def test_onnx_runner_drives_it():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # from the runner's own generators of cases
        runner = onnx.backend.test.BackendTest(whittle.backend).include(r"^test_(gemm|concat)_\w+_cpu$")
    result = unittest.TestResult()
    runner.test_suite.run(result)

    assert result.failures + result.errors == []
    assert result.testsRun - len(result.skipped) >= 20


def test_inputs_by_position_or_name_and_outputs_by_either(example_model):
    image = np.load(example_model.with_suffix(".npz"))["image"]
    prepared = whittle.backend.prepare(onnx.load(example_model), threads=1)

    for inputs in (image, [image], {"image": image}):
        outputs = prepared.run(inputs)
        assert outputs[0] is outputs["probabilities"]
        assert outputs[0].argmax(axis=1).tolist() == [0, 1, 2, 3]
    with pytest.raises(whittle.Error, match="got 2 inputs for image"):
        prepared.run([image, image])


def test_run_node_skips_unnamed_inputs_and_obeys_the_opset():
    x = np.float32([-3, 0, 3])

    (newest,) = whittle.backend.run_node(
        helper.make_node("Clip", ["x", "", "top"], ["y"]), [x, np.float32(1)]
    )
    (old,) = whittle.backend.run_node(helper.make_node("Clip", ["x"], ["y"], min=-1.0), [x], opset_version=6)

    assert (newest.tolist(), old.tolist()) == ([-3, 0, 1], [-1, 0, 3])


def test_only_the_cpu_is_supported(example_model):
    assert whittle.backend.supports_device("CPU")
    assert not whittle.backend.supports_device("CUDA:0")
    with pytest.raises(whittle.Error, match="CUDA"):
        whittle.backend.prepare(onnx.load(example_model), "CUDA")

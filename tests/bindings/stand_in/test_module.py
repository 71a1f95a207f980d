"""The Python module, against the real one."""

import os
import sys
from pathlib import Path

import pytest

from commands.support import run

OBSERVE = Path(__file__).parent / "programs/observe.py"


@pytest.fixture(scope="module")
def python(stand_in):
    environment = os.environ | {"PYTHONPATH": str(stand_in / "python"), "PYTHONDONTWRITEBYTECODE": "1"}
    run(sys.executable, "-c", "from onnxruntime import whittle_version", env=environment)
    return lambda *arguments, **options: run(sys.executable, *arguments, env=environment, **options)


def test_it_behaves_as_the_real_one(python, models):
    assert (
        python(OBSERVE, models).stdout.splitlines()
        == run(sys.executable, OBSERVE, models).stdout.splitlines()
    )


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (
            "ort.InferenceSession(model, providers=['CUDAExecutionProvider'])",
            "no provider but CPUExecutionProvider",
        ),
        ("options.register_custom_ops_library('x.so')", "no custom operators"),
        ("options.enable_profiling = True; ort.InferenceSession(model, options)", "no profiler"),
        (
            "options.optimized_model_filepath = 'o'; ort.InferenceSession(model, options)",
            "no optimized model",
        ),
        ("ort.InferenceSession(b'\\x14\\0\\0\\0ORTM' + bytes(40))", ".ort format"),
        ("ort.OrtValue.ortvalue_from_shape_and_type([1], 1, 'cuda')", "no 'cuda'"),
        ("ort.SparseTensor", "stand-in for onnxruntime has no 'SparseTensor'"),
    ],
)
def test_what_it_cannot_do_is_an_error_that_says_so(python, models, code, cause):
    start = f"import onnxruntime as ort; options = ort.SessionOptions(); model = '{models}/numbers.onnx'"

    assert cause in python("-c", f"{start}; {code}", status=1).stderr


def test_it_needs_only_numpy_and_runs_leave_nothing_behind(python, models):
    script = f"""
import gc, resource, sys
sys.modules["ml_dtypes"] = sys.modules["whittle"] = None
import numpy as np, onnxruntime as ort
session = ort.InferenceSession("{models}/numbers.onnx")
feed = {{"x": np.ones((500, 2), "f"), "keep": np.ones(2, bool)}}
assert session._fast_run(None, feed) and ort.whittle_version
def state(rounds):
    for _ in range(rounds):
        session.run(["y"], feed), session.run(None, feed | {{"keep": [True, True]}})
        try:
            session.run(None, feed | {{"keep": np.ones(3, bool)}})
        except ort.capi.onnxruntime_pybind11_state.InvalidArgument:
            pass
    gc.collect()
    memory = resource.getrusage(0).ru_maxrss // 4000
    return sys.getrefcount(feed["x"]), sys.getrefcount(feed["x"].dtype), memory
state(100)
before, after = state(1), state(5000)
assert before[:2] == after[:2] and after[2] - before[2] <= 1, (before, after)
(y,) = session.run(["y"], feed)
del session
gc.collect()
y += 1
print(y.sum())
"""
    assert python("-c", script).stdout == "4000.0\n"

"""Runs a trial in onnxruntime or in Whittle."""

import ctypes
import multiprocessing
import signal
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

import whittle

from .trial import Options, Trial, Values

# Shared with forked workers, so that after a crash it tells which engine was running.
in_whittle = multiprocessing.RawValue(ctypes.c_bool)

_OPTIONS = onnxruntime.SessionOptions()
_OPTIONS.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
# It infers a wrong shape for GroupQueryAttention's present keys, and would reuse a buffer by that.
_OPTIONS.enable_mem_reuse = False
_OPTIONS.intra_op_num_threads = 1
_OPTIONS.enable_cpu_mem_arena = False
_OPTIONS.log_severity_level = 4
onnxruntime.set_default_logger_severity(4)

# A run that takes longer ends its process. Some cases show that Whittle is quick where onnxruntime is not.
ORACLE_CPU_SECONDS = 4

# onnxruntime's binding does not convert these to or from numpy.
_RAW_TYPES = ("bfloat16", "float8", "float4", "int4", "int2")


class OracleError(Exception):
    """onnxruntime does not load or run the model."""


def open_oracle(trial: Trial) -> Callable[[Values], Values]:
    """Returns a function that runs the trial, with any further feeds, in unoptimized onnxruntime."""
    feeds = dict(trial.feeds)
    model = trial.model
    if raw := [name for name, value in feeds.items() if _is_raw(str(getattr(value, "dtype", "")))]:
        model = trial.copy().model
        model.graph.initializer.extend(numpy_helper.from_array(feeds.pop(name), name) for name in raw)
    try:
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), _OPTIONS, ["CPUExecutionProvider"], enable_fallback=False
        )
    except Exception as error:  # Its errors have no other common base.
        raise OracleError(str(error)) from None

    def run(further: Values) -> Values:
        feeds.update(further)
        signal.setitimer(signal.ITIMER_PROF, ORACLE_CPU_SECONDS)
        try:
            if any(_is_raw(port.type) for port in session.get_outputs()):
                wrapped = {name: onnxruntime.OrtValue.ortvalue_from_numpy(feeds[name]) for name in feeds}
                outputs = [_from_raw(value) for value in session.run_with_ort_values(None, wrapped)]
            else:
                outputs = session.run(None, feeds)
        except Exception as error:
            raise OracleError(str(error)) from None
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        if not all(isinstance(value, np.ndarray | list | None) for value in outputs):
            raise OracleError("it gives a sparse tensor")
        return dict(zip(trial.outputs, map(_with_plain_booleans, outputs), strict=True))

    return run


def run_oracle(trial: Trial) -> Values:
    return open_oracle(trial)({})


def _shifted(value: Any) -> Any:
    """numpy aligns an array for vectors, which would hide a kernel that counts on it."""
    if not isinstance(value, np.ndarray) or value.dtype.hasobject:
        return value
    shifted = np.empty(value.size + 1, value.dtype)[1:].reshape(value.shape)
    shifted[...] = value
    return shifted


def run_whittle(trial: Trial, options: Options, runs: int = 1) -> list[Values]:
    """The outputs of each of `runs` runs of one session."""
    content = trial.model.SerializeToString()
    in_whittle.value = True
    try:
        session = whittle.InferenceSession(content, options={"threads": 1, **options})
        feeds = {name: _shifted(value) for name, value in trial.feeds.items()}
        results = [session.run(None, feeds) for _ in range(runs)]
        del session
    finally:
        in_whittle.value = False
    return [dict(zip(trial.outputs, outputs, strict=True)) for outputs in results]


def _with_plain_booleans(value: Any) -> Any:
    """Memory that onnxruntime left unwritten holds other bytes than 0 and 1."""
    is_boolean = isinstance(value, np.ndarray) and value.dtype == np.bool_
    return value.view(np.uint8).astype(np.bool_) if is_boolean else value


def _is_raw(type_name: str) -> bool:
    return any(name in type_name for name in _RAW_TYPES)


def _from_raw(value: Any) -> Any:
    size = value.tensor_size_in_bytes()
    content = ctypes.string_at(value.data_ptr(), size) if size else b""
    tensor = onnx.TensorProto(data_type=value.element_type(), dims=value.shape(), raw_data=content)
    return np.asarray(numpy_helper.to_array(tensor))

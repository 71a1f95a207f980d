"""Uses much of onnxruntime's module and prints what it sees. The test runs it on both, and compares."""

import importlib.metadata
import queue
import sys
import warnings
from pathlib import Path

import numpy as np
import onnxruntime as ort
from onnxruntime.capi import onnxruntime_pybind11_state as state
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument, NoSuchFile

numbers, kinds = (Path(sys.argv[1], name) for name in ("numbers.onnx", "kinds.onnx"))
x = np.arange(6, dtype="f").reshape(3, 2)
feed = {"x": x, "keep": np.array([True, False])}


def show(label, action):
    try:
        print(label, repr(action()).replace(", dtype=int64", ""))  # onnxruntime spells that type "long long"
    except Exception as error:
        print(label, "raises", type(error).__name__)


def fields(thing):
    names = [name for name in dir(thing) if name[0] != "_" and not callable(getattr(thing, name))]
    return {name: getattr(getattr(thing, name), "value", getattr(thing, name)) for name in names}


def ports(found):
    return [(one.name, one.type, one.shape) for one in found]


show(
    "version",
    lambda: (ort.__version__, importlib.metadata.version("onnxruntime").partition("+")[0], ort.get_device()),
)
show("defaults", lambda: (fields(ort.SessionOptions()), fields(ort.RunOptions())))
show("same classes", lambda: state.NoSuchFile is NoSuchFile and state.SessionOptions is ort.SessionOptions)
ort.set_default_logger_severity(4)
ort.disable_telemetry_events()
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
options.execution_mode, options.intra_op_num_threads = ort.ExecutionMode.ORT_SEQUENTIAL, 2
options.add_session_config_entry("session.intra_op.allow_spinning", "0")
show("entry", lambda: options.get_session_config_entry("session.intra_op.allow_spinning"))
show("no entry", lambda: options.get_session_config_entry("other"))

with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    session = ort.InferenceSession(
        numbers, options, [("CUDAExecutionProvider", {"device_id": 0}), "CPUExecutionProvider"]
    )
show("warned", lambda: ["CUDAExecutionProvider" in str(warning.message) for warning in caught])
show("providers", lambda: (session.get_providers(), session.get_provider_options()))
show(
    "ports",
    lambda: [
        ports(one)
        for one in (session.get_inputs(), session.get_outputs(), session.get_overridable_initializers())
    ],
)
metadata = fields(session.get_modelmeta())
show("metadata", lambda: metadata | {"custom_metadata_map": sorted(metadata["custom_metadata_map"].items())})
for names in (None, [], ["size"], ("size", "y"), ["y", "y"], ["z"]):
    show(f"outputs {names}", lambda names=names: session.run(names, feed))
for name, other in {
    "override": feed | {"scale": np.array([5], "f")},
    "list": feed | {"x": x.tolist()},
    "strided": feed | {"x": x[::-1]},
    "empty": feed | {"x": x[:0]},
    "values": {name: ort.OrtValue.ortvalue_from_numpy(array) for name, array in feed.items()},
    "missing": {"x": x},
    "unknown": feed | {"z": x},
    "wrong type": feed | {"x": x.astype("d")},
    "wrong rank": feed | {"x": x[0]},
}.items():
    show(name, lambda other=other: session.run(output_names=None, input_feed=other, run_options=None))
assert issubclass(InvalidArgument, Exception)

run_options = ort.RunOptions()
run_options.terminate = True
show("terminated", lambda: session.run(None, feed, run_options))
run_options.terminate = False
show("resumed", lambda: session.run(None, feed, run_options))
answers = queue.Queue()
session.run_async(["y"], feed, lambda results, data, error: answers.put((results, data, error)), "data")
show("async", answers.get)

values = {name: ort.OrtValue.ortvalue_from_numpy(array.copy()) for name, array in feed.items()}
(y,) = session.run_with_ort_values(["y"], values)
show(
    "value",
    lambda: (
        y.shape(),
        y.data_type(),
        y.element_type(),
        y.device_name(),
        y.is_tensor(),
        y.tensor_size_in_bytes(),
        y.numpy(),
    ),
)
values["x"].update_inplace(x + 1)
show(
    "fed back",
    lambda: [session.run_with_ort_values(["y"], one)[0].numpy() for one in (values, values | {"x": y})],
)

binding, memory = session.io_binding(), np.zeros((3, 2), "f")
binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
binding.bind_cpu_input("keep", feed["keep"])
binding.bind_output("size")
binding.bind_output("y", "cpu", 0, np.float32, memory.shape, memory.ctypes.data)
for _ in range(2):
    session.run_with_iobinding(binding)
    show(
        "bound",
        lambda: (
            memory,
            binding.copy_outputs_to_cpu(),
            binding.get_outputs()[1].data_ptr() == memory.ctypes.data,
        ),
    )
    x += 10
binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_shape_and_type([1, 2], np.float32))
show("bound too small", lambda: session.run_with_iobinding(binding))

options.add_free_dimension_override_by_name("rows", 3)
show("fixed", lambda: ports(ort.InferenceSession(numbers.read_bytes(), sess_options=options).get_inputs()))
session = ort.InferenceSession(
    path_or_bytes=str(kinds), providers=["CPUExecutionProvider"], provider_options=[{}]
)
show("kinds", lambda: [one.type for one in session.get_inputs() + session.get_outputs()])
show("run kinds", lambda: session.run(None, {"words": np.array(["é", ""]), "items": [x], "row": x[:1]}))
cells = {"words": np.array([np.nan, None], object), "items": [x], "row": x[:1]}
show("missing cells", lambda: session.run(["same"], cells))
show("no version", lambda: session.get_modelmeta().version)
for model in ("missing.onnx", b"not a model", 3):
    show(f"load {model}", lambda model=model: ort.InferenceSession(model))

import json

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper


def cases(suite, extractor="*"):
    return {
        file.parent: json.loads(file.read_text()) for file in sorted(suite.glob(f"*/{extractor}/*/meta.json"))
    }


def load_value(file, port):
    if port.type.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(file.read_bytes()))
    return numpy_helper.to_array(onnx.load_tensor(file))


def check_with_onnx_and_onnxruntime(suite):
    """onnxruntime runs each case as written: its rewrites of quantized graphs change their results."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    assert cases(suite)
    problems = []
    for case in cases(suite):
        model = onnx.load(case / "model.onnx")
        onnx.checker.check_model(model, full_check=True)
        session = onnxruntime.InferenceSession(case / "model.onnx", options)
        tolerance = json.loads((case / "data.json").read_text())
        assert sum(file.stat().st_size for file in case.rglob("*.*")) < 5 << 20
        for data in case.glob("test_data_set_*"):
            feeds = {
                port.name: load_value(data / f"input_{n}.pb", port)
                for n, port in enumerate(model.graph.input)
            }
            for n, actual in enumerate(session.run(None, feeds)):
                expected = load_value(data / f"output_{n}.pb", model.graph.output[n])
                assert np.shape(actual) == np.shape(expected), case
                if np.asarray(expected).dtype == object:
                    assert np.array_equal(actual, expected), case
                elif not np.allclose(np.float64(actual), np.float64(expected), **tolerance):
                    problems.append((case.name, n, np.abs(np.float64(actual) - expected).max(), tolerance))
    assert problems == []


def leaks(model, suite):
    """The model's learned tensors of which 16 varied bytes in a row are in the suite."""
    everything = b"".join(file.read_bytes() for file in suite.rglob("*.*") if file.is_file())
    found = []
    for tensor in onnx.load(model).graph.initializer:
        data = numpy_helper.to_array(tensor).tobytes()
        runs = [data[at : at + 16] for at in (0, len(data) // 32 * 16, max(0, len(data) - 16))]
        if tensor.data_type != onnx.TensorProto.INT64 and any(
            len(set(run)) > 8 and run in everything for run in runs
        ):
            found.append(tensor.name)
    return found

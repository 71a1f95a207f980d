"""Whittle as an ONNX backend. Needs the `onnx` package. Keyword arguments go to `InferenceSession`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from . import Error, ErrorCode, InferenceSession

__all__ = ["prepare", "run_model", "run_node", "supports_device"]


class _Prepared(base.BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._outputs = base.namedtupledict("Outputs", [port.name for port in session.get_outputs()])

    def run(self, inputs: Any, **_: Any) -> tuple[Any, ...]:
        names = [port.name for port in self._session.get_inputs()]
        outputs: tuple[Any, ...] = self._outputs(*self._session.run(None, _by_name(names, inputs)))
        return outputs


def supports_device(device: str) -> bool:
    return device.partition(":")[0] == "CPU"


def prepare(model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> base.BackendRep:
    if not supports_device(device):
        raise Error(ErrorCode.INVALID_ARGUMENT, f"Whittle runs on the CPU only, not on {device}")
    # ONNX's test runner hands its own settings, such as tolerances, to the backend too.
    settings = {key: kwargs[key] for key in ("package", "threads", "options") if key in kwargs}
    return _Prepared(InferenceSession(model.SerializeToString(), **settings))


def run_model(model: onnx.ModelProto, inputs: Any, device: str = "CPU", **kwargs: Any) -> tuple[Any, ...]:
    return prepare(model, device, **kwargs).run(inputs)


def run_node(
    node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
) -> tuple[Any, ...]:
    """Run one node on tensors, at the newest opset of its domain unless `opset_version` is given."""
    feeds = _by_name([name for name in node.input if name], inputs)
    arrays = {name: np.asarray(value) for name, value in feeds.items()}
    graph = helper.make_graph(
        [node],
        node.op_type,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in arrays.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in node.output if name],
    )
    is_ml = node.domain == "ai.onnx.ml"
    newest = onnx.defs.onnx_ml_opset_version() if is_ml else onnx.defs.onnx_opset_version()
    opset = helper.make_opsetid(node.domain, kwargs.get("opset_version", newest))
    return run_model(helper.make_model(graph, opset_imports=[opset]), arrays, device, **kwargs)


def _by_name(names: Sequence[str], inputs: Any) -> Mapping[str, Any]:
    if isinstance(inputs, Mapping):
        return inputs
    values = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(values) != len(names):
        raise Error(ErrorCode.INVALID_ARGUMENT, f"got {len(values)} inputs for {', '.join(names)}")
    return dict(zip(names, values, strict=True))

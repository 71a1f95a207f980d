"""Export a torch module, and check the file against torch before it is kept."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import onnxruntime
import torch

from .agreement import disagreement
from .catalog import FLOAT_TOLERANCE
from .samples import Feeds


def export(
    module: Any,
    path: Path,
    feeds: Feeds,
    outputs: Sequence[str],
    exporter: Literal["dynamo", "torchscript"],
    **options: Any,
) -> Feeds:
    module.eval()
    if exporter == "dynamo":
        options.update(dynamo=True, external_data=False, verbose=False)
    else:
        options.update(dynamo=False, opset_version=17)
    with torch.no_grad():
        torch.onnx.export(
            module, _tensors(feeds), path, input_names=list(feeds), output_names=outputs, **options
        )
    check(module, path, feeds)
    return feeds


def check(module: Any, path: Path, feeds: Feeds) -> None:
    with torch.no_grad():
        expected = module.eval()(*_tensors(feeds))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    actual = onnxruntime.InferenceSession(path, options).run(None, feeds)
    tensors = expected if isinstance(expected, tuple) else [expected]
    error = disagreement(actual, [tensor.numpy() for tensor in tensors])
    if error > FLOAT_TOLERANCE:
        raise RuntimeError(f"{path.name} differs from torch by {error:.1e} of an output's range")


def _tensors(feeds: Feeds) -> tuple[Any, ...]:
    return tuple(torch.from_numpy(array) for array in feeds.values())

"""Static quantization with onnxruntime's quantizer."""

from pathlib import Path
from typing import Any

import numpy as np
from onnxruntime import quantization

from .samples import Feeds, images


class _Pictures:
    def __init__(self, name: str) -> None:
        self._feeds = ({name: picture[None]} for picture in images(16, seed=2))

    def get_next(self) -> Feeds | None:
        return next(self._feeds, None)


def with_defaults(path: Path, source: Path, **settings: Any) -> Feeds:
    """Unless `settings` say otherwise: QDQ, with signed bytes of full range and one scale for each tensor."""
    feeds = dict(np.load(source.with_suffix(".npz")))
    (name,) = feeds
    prepared = path.with_name("prepared.onnx")
    quantization.quant_pre_process(source, prepared, skip_symbolic_shape=True)
    quantization.quantize_static(prepared, path, _Pictures(name), **settings)
    return feeds


def static(path: Path, source: Path, **settings: Any) -> Feeds:
    """int8 in the QDQ format, unless `settings` for the quantizer say otherwise."""
    # Unsigned activations and 7-bit weights are the quantizer's advice for x86 without VNNI, where
    # onnxruntime's 16-bit intermediate sums would otherwise saturate.
    usual = {"activation_type": quantization.QuantType.QUInt8, "per_channel": True, "reduce_range": True}
    return with_defaults(path, source, **usual | settings)

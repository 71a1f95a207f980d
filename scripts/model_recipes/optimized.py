"""Files from onnxruntime's optimizers and quantizer. Each is checked for the operators that it needs."""

from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization
from onnxruntime.transformers import fusion_options, optimizer

from .quantize import static
from .samples import Feeds


def _require(path: Path, operators: str) -> None:
    """`operators` are names with their least counts, as in "Attention:6 BiasGelu:6"."""
    graph = onnx.load(path).graph
    found = Counter(node.op_type for node in graph.node if node.domain == "com.microsoft")
    wanted = Counter({name: int(count) for name, count in (word.split(":") for word in operators.split())})
    if wanted - found:
        raise RuntimeError(f"{path.name} should have {dict(wanted)} of com.microsoft, and has {dict(found)}")


def _inputs(source: Path) -> Feeds:
    return dict(np.load(source.with_suffix(".npz")))


def fuse(path: Path, source: Path, kind: str, operators: str, heads: int, width: int) -> None:
    """Runs onnxruntime.transformers.optimizer. `kind` is its model type."""
    options = fusion_options.FusionOptions(kind)
    options.use_multi_head_attention = "MultiHeadAttention" in operators
    optimizer.optimize_model(str(source), kind, heads, width, options, opt_level=0).save_model_to_file(
        str(path)
    )
    _require(path, operators)


def minilm(path: Path, source: Path) -> Feeds:
    fuse(
        path,
        source,
        "bert",
        "EmbedLayerNormalization:1 Attention:6 SkipLayerNormalization:12 BiasGelu:6",
        12,
        384,
    )
    return _inputs(source)


def fp16(path: Path, source: Path) -> Feeds:
    model = optimizer.BertOnnxModel(onnx.load(source))
    model.convert_float_to_float16(keep_io_types=True)
    model.save_model_to_file(str(path))
    return _inputs(source)


def saved(path: Path, operators: str, source: Path) -> Feeds:
    """What a session writes at the highest level that suits every CPU."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(source, options)
    _require(path, operators)
    return _inputs(source)


def dynamic_int8(path: Path, operators: str, source: Path) -> Feeds:
    # ONNX cannot infer the types that fused operators give. The weights have 7 bits, as in quantize.static().
    options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantization.quantize_dynamic(source, path, per_channel=True, reduce_range=True, extra_options=options)
    _require(path, operators)
    return _inputs(source)


def qoperator(path: Path, operators: str, source: Path) -> Feeds:
    feeds = static(path, source, quant_format=quantization.QuantFormat.QOperator)
    _require(path, operators)
    return feeds


def int16(path: Path, source: Path) -> Feeds:
    options = {"UseQDQContribOps": True}
    feeds = static(path, source, activation_type=quantization.QuantType.QUInt16, extra_options=options)
    _require(path, "QuantizeLinear:50 DequantizeLinear:100")
    return feeds

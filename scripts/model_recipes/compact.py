"""Models with smaller weights, made by onnxruntime's own converters."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnxruntime.quantization import QuantFormat
from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.float16 import DEFAULT_OP_BLOCK_LIST, convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

from .samples import Feeds


def _save(model: onnx.ModelProto, path: Path, source: Path) -> Feeds:
    """The converters leave their nodes out of order, and onnxruntime's own saving sorts them."""
    OnnxModel(model).save_model_to_file(str(path))
    return dict(np.load(source.with_suffix(".npz")))


def fp16(path: Path, source: Path) -> Feeds:
    """The variances of the layer norms stay in f32. Otherwise onnxruntime's optimizer fails on the result."""
    kept = [*DEFAULT_OP_BLOCK_LIST, "Pow", "ReduceMean", "Sqrt"]
    model = convert_float_to_float16(onnx.load(source), keep_io_types=True, op_block_list=kept)
    return _save(model, path, source)


def four_bits(path: Path, form: str, source: Path) -> Feeds:
    """`form` is QOperator, for MatMulNBits and GatherBlockQuantized, or QDQ, for DequantizeLinear."""
    quantizer = MatMulNBitsQuantizer(
        # The quantizer needs this opset for its 4-bit types, but would only change the number.
        onnx.version_converter.convert_version(onnx.load(source), 21),
        block_size=32,
        is_symmetric=True,
        quant_format=QuantFormat[form],
        op_types_to_quantize=("MatMul",) if form == "QDQ" else ("MatMul", "Gather"),
    )
    quantizer.process()
    return _save(quantizer.model.model, path, source)


def bnb4(path: Path, source: Path) -> Feeds:
    quantizer = MatMulBnb4Quantizer(onnx.load(source), MatMulBnb4Quantizer.NF4, block_size=64)
    quantizer.process()
    return _save(quantizer.model.model, path, source)


def int8_weights(path: Path, source: Path) -> Feeds:
    """DequantizeLinear before each MatMul, with a scale for each column. onnxruntime has no tool for it."""
    model = onnx.version_converter.convert_version(onnx.load(source), 13)
    graph = model.graph
    matrices = {node.input[1] for node in graph.node if node.op_type == "MatMul"}
    for tensor in [tensor for tensor in graph.initializer if tensor.name in matrices]:
        name, weights = tensor.name, numpy_helper.to_array(tensor)
        scales = np.abs(weights).max(axis=0) / np.float32(127)
        tensor.CopyFrom(numpy_helper.from_array(np.round(weights / scales).astype(np.int8), f"{name}.codes"))
        graph.initializer.append(numpy_helper.from_array(scales, f"{name}.scales"))
        graph.node.append(onnx.helper.make_node("DequantizeLinear", [tensor.name, f"{name}.scales"], [name]))
    return _save(model, path, source)

"""Each pass's pattern, repeated to any number of nodes. The repeats share weights, as costs hide there."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper, parser


@dataclass(frozen=True)
class Pattern:
    """`body` leads from x to y, in ONNX's text syntax. A weight is an array, or the shape of one in f32."""

    body: str
    shape: tuple[int, ...]
    weights: dict[str, tuple[int, ...] | NDArray[Any]] = field(default_factory=dict)


def _scalar(value: float, dtype: str = "f4") -> NDArray[Any]:
    return np.array(value, dtype)


_ROW = (1, 8)
_IMAGE = (1, 16, 2, 2)
_CONV = {"w": (16, 16, 1, 1), "b": (16,)}
_NUMBERS = {"one": _scalar(1), "two": _scalar(2), "half": _scalar(0.5), "root": _scalar(2**0.5)}
_BYTES = {"w": np.ones((8, 8), "i1"), "s": _scalar(0.25)}

PATTERNS = {
    "fuse_quantized_product": Pattern(
        """q = QuantizeLinear(x, s)  d = DequantizeLinear(q, s)  f = DequantizeLinear(w, s)
        p = Gemm<transB=1>(d, f)  r = QuantizeLinear(p, s)  y = DequantizeLinear(r, s)""",
        _ROW,
        {**_BYTES},
    ),
    "fuse_dequantized_product": Pattern(
        "q = QuantizeLinear(x, s)  d = DequantizeLinear(q, s)  f = DequantizeLinear(w, s)  y = MatMul(d, f)",
        _ROW,
        {**_BYTES},
    ),
    "move_quantized": Pattern(
        "q = QuantizeLinear(x, s)  d = DequantizeLinear(q, s)  y = Flatten(d)", _ROW, {**_BYTES}
    ),
    "keep_quantized": Pattern(
        """q = QuantizeLinear(x, s)  d = DequantizeLinear(q, s)  t = Tanh(d)  r = QuantizeLinear(t, s)
        y = DequantizeLinear(r, s)""",
        _ROW,
        {**_BYTES},
    ),
    "keep_compact": Pattern("f = DequantizeLinear(w, s)  y = MatMul(x, f)", _ROW, {**_BYTES}),
    "gather_quantized": Pattern(
        "t = DequantizeLinear(w, s)  g = Gather(t, i)  y = Add(x, g)", _ROW, {**_BYTES, "i": np.array([1])}
    ),
    "share_transposed": Pattern(
        "g = Gather(w, i)  a = Add(x, g)  t = Transpose(w)  y = MatMul(a, t)",
        _ROW,
        {"w": (8, 8), "i": np.array([1])},
    ),
    "fold_constants": Pattern("c = Neg(b)  d = Mul(c, b)  y = Add(x, d)", _ROW, {"b": (8,)}),
    "fuse_scaled_matmul": Pattern(
        """q, u, z = DynamicQuantizeLinear(x)  p = MatMulInteger(q, w, z)  f = Cast<to=1>(p)  k = Mul(u, s)
        m = Mul(f, k)  y = Add(m, b)""",
        _ROW,
        {**_BYTES, "b": (8,)},
    ),
    "fuse_layer_norm": Pattern(
        """m = ReduceMean<axes=[-1]>(x)  d = Sub(x, m)  p = Pow(d, two)  v = ReduceMean<axes=[-1]>(p)
        e = Add(v, one)  r = Sqrt(e)  n = Div(d, r)  t = Mul(n, b)  y = Add(t, b)""",
        _ROW,
        {**_NUMBERS, "b": (8,)},
    ),
    "fuse_gelu": Pattern(
        "a = Div(x, root)  e = Erf(a)  p = Add(e, one)  m = Mul(x, p)  y = Mul(m, half)", _ROW, {**_NUMBERS}
    ),
    "fuse_swish": Pattern("s = Sigmoid(x)  y = Mul(x, s)", _ROW),
    "fuse_hard_swish": Pattern(
        "a = Add(x, three)  c = Clip(a, none, six)  m = Mul(x, c)  y = Div(m, six)",
        _ROW,
        {"three": _scalar(3), "none": _scalar(0), "six": _scalar(6)},
    ),
    "fuse_attention": Pattern(
        """q = Reshape(x, size)  k = Transpose<perm=[1,0]>(q)  s = MatMul(q, k)  d = Div(s, two)
        p = Softmax(d)  y = MatMul(p, q)""",
        _ROW,
        {**_NUMBERS, "size": np.array(_ROW)},
    ),
    "fold_into_conv": Pattern("c = Conv(x, w)  y = BatchNormalization(c, b, b, b, b)", _IMAGE, {**_CONV}),
    "channels_last": Pattern(
        "c = Conv(x, w, b)  p = MaxPool<kernel_shape=[1,1]>(c)  y = Max(p, k)",
        _IMAGE,
        {**_CONV, "k": (16, 1, 1)},
    ),
    "fuse_bias": Pattern("p = MatMul(x, w)  y = Add(p, b)", _ROW, {"w": (8, 8), "b": (8,)}),
    "fuse_residual": Pattern("p = MatMul(x, w)  y = Add(p, x)", _ROW, {"w": (8, 8)}),
    "fuse_activation": Pattern("p = MatMul(x, w)  y = Tanh(p)", _ROW, {"w": (8, 8)}),
    "fuse_elementwise": Pattern(
        "a = Add(x, one)  t = Tanh(a)  m = Mul(x, t)  y = Sub(m, b)", _ROW, {**_NUMBERS, "b": (8,)}
    ),
    "fuse_expansion": Pattern(
        "e = Conv(x, up, b)  d = Conv<group=32, pads=[1,1,1,1]>(e, k, b)  y = Conv(d, down)",
        _IMAGE,
        {"up": (32, 16, 1, 1), "b": (32,), "k": (32, 1, 3, 3), "down": (16, 32, 1, 1)},
    ),
}


def repeated(pattern: Pattern, node_count: int) -> onnx.ModelProto:
    """The input is y0."""
    block = parser.parse_graph(f"g () => () {{ {pattern.body} }}").node
    turns = max(node_count // len(block), 1)
    model = helper.make_model(
        helper.make_graph(
            [],
            "pattern",
            [helper.make_tensor_value_info("y0", onnx.TensorProto.FLOAT, pattern.shape)],
            [helper.make_tensor_value_info(f"y{turns}", onnx.TensorProto.FLOAT, None)],
            [
                numpy_helper.from_array(
                    np.full(value, 0.01, "f4") if isinstance(value, tuple) else value, name
                )
                for name, value in pattern.weights.items()
            ],
        ),
        opset_imports=[helper.make_opsetid("", 17)],
        ir_version=10,
    )
    for turn in range(1, turns + 1):
        for node in block:
            model.graph.node.add(
                op_type=node.op_type,
                attribute=node.attribute,
                input=[
                    name if name in pattern.weights else f"y{turn - 1}" if name == "x" else f"{name}{turn}"
                    for name in node.input
                ],
                output=[f"{name}{turn}" for name in node.output],
            )
    return model

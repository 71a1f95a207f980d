"""The passes over quantized graphs fire where they should and nowhere else, and keep the answer.

Scales are powers of two, so the unfused graph's f32 arithmetic is exact too, and the results must be equal.
"""

import numpy as np
import pytest
from onnx import parser

from operators.harness import assert_same, graph, onnxruntime, random, reference, run

RNG = np.random.default_rng(0)
F32 = np.float32


def weights(name, shape, axis=0, unit=1 / 16):
    """Quantized weights, and a bias in `unit` times their scales."""
    scales = (2.0 ** RNG.integers(-9, -6, shape[axis])).astype(F32)
    return {
        name: random(RNG, shape, np.int8, -128, 128),
        f"{name}s": scales,
        f"{name}z": random(RNG, shape[axis], np.int8),
        f"{name}b": random(RNG, shape[axis], np.int32, -900, 900),
        f"{name}bs": scales * F32(unit),
    }


def layer(op, source, name, result):
    """An operator between DequantizeLinear and QuantizeLinear, in ONNX's text syntax."""
    return f"""{name}x = DequantizeLinear({source}, s, z)
        {name}f = DequantizeLinear<axis=0>({name}, {name}s, {name}z)
        {name}bf = DequantizeLinear<axis=0>({name}b, {name}bs)  {name}y = {op}({name}x, {name}f, {name}bf)
        {result} = QuantizeLinear({name}y, s, z) """


def model(body, x, constants, outputs="y"):
    nodes = parser.parse_graph(f"g () => () {{ {body} }}").node
    constants = {"s": F32(1 / 16), "z": np.uint8(121)} | constants
    used = {name: np.asarray(constants[name]) for item in nodes for name in item.input if name in constants}
    return graph(nodes, {"x": x}, outputs.split(), initializers=used)


def image(*shape):
    return random(RNG, shape, np.uint8, 90, 150)


LONG = 2**17


def long_product(op, shape):
    """Each sum is 1.5 * 2**31 times the unit of the operands, and 48 times that of the result."""
    return model(
        f"""xf = DequantizeLinear(x, s)  wf = DequantizeLinear(w, s)  p = {op}(xf, wf)
        y = QuantizeLinear(p, unit, z)""",
        np.full((3, LONG), 128, np.uint8),
        {"w": np.full(shape, 192, np.uint8), "unit": F32(2**18)},
    )


BLOCK = (
    "q = QuantizeLinear(x, s, z) "
    + layer("Conv<pads=[1,1,1,1], strides=[2,2]>", "q", "a", "first")
    + layer("Conv<pads=[1,1,1,1], group=24>", "first", "b", "second")
    + layer("Conv", "second", "c", "third")
    + """u = DequantizeLinear(first, s, z)  v = DequantizeLinear(third, s, z)  sum = Add(u, v)
    y = QuantizeLinear(sum, s, z)  yf = DequantizeLinear(y, s, z)  mean = GlobalAveragePool(yf)
    flat = Flatten(mean)  features = QuantizeLinear(flat, s, z) """
    + layer("Gemm<transB=1>", "features", "d", "logits")
)
BLOCK_WEIGHTS = (
    weights("a", (24, 3, 3, 3))
    | weights("b", (24, 1, 3, 3))
    | weights("c", (24, 24, 1, 1))
    | weights("d", (5, 24))
)
CONV = layer("Conv", "x", "w", "y")
SQUARE = weights("w", (4, 4, 1, 1))
MATMUL = """xf = DequantizeLinear(x, s, z)  wf = DequantizeLinear<axis={}>(w, ws, wz)  p = MatMul(xf, wf)
    y = QuantizeLinear(p, s)"""
DYNAMIC = """q, qs, qz = DynamicQuantizeLinear(x)  sums = MatMulInteger(q, w, qz, wz)  f = Cast<to=1>(sums)
    scales = Mul(qs, {})  m = Mul(f, scales)  y = Add({}, m)"""
DENSE = weights("w", (70, 37), 1) | {"b": random(RNG, 37), "rows": random(RNG, (5, 1))}
DYNAMIC_CONV = """{0}q, {0}k, {0}n = DynamicQuantizeLinear({1})  {0}i = ConvInteger{2}({0}q, {0}, {0}n, z)
    {0}f = Cast<to=1>({0}i)  {0}g = Mul({0}k, s)  {0}m = Mul({0}f, {0}g)  {3} = Add({0}m, {4}) """
DYNAMIC_FILTERS = {
    "a": random(RNG, (40, 4, 3, 3), np.uint8, 0, 256),
    "b": random(RNG, (40, 1, 3, 3), np.uint8, 0, 256),
    "shift": random(RNG, (1, 40, 1, 1)),
    "line": random(RNG, 40),
}
TOKENS = random(RNG, (2, 5, 70))
TABLE = "t = DequantizeLinear<axis=0>(w, {})  y = Gather<axis=1>(t, x)"
INDICES = np.array([[1, -1], [0, 1]])


def between(op, *sources, result="y", code="t, u"):
    """An operator on bytes that have the scale `s`, with a result of the scale `t`. A constant stays f32."""
    reals = [
        f"{result}{index}" if source.islower() else source.lower() for index, source in enumerate(sources)
    ]
    lines = [
        f"{real} = DequantizeLinear({source}, s, z)"
        for real, source in zip(reals, sources, strict=True)
        if source.islower()
    ]
    return " ".join(
        [*lines, f"{result}r = {op}({', '.join(reals)})  {result} = QuantizeLinear({result}r, {code}) "]
    )


def after_conv(body, outputs="y", side=6):
    """`body` reads the image `c`, which is channels last."""
    constants = weights("w", (40, 4, 1, 1)) | STEPS
    return model(layer("Conv", "x", "w", "c") + body, image(2, 4, side, side), constants, outputs)


STEPS = {
    "t": F32(1 / 8),
    "u": np.int8(-3),
    "low": F32(-0.3),
    "high": F32(0.4),
    "shift": random(RNG, (40, 1, 1)),
    "raised": np.full((1, 1, 1), 2, F32),
    "pads": np.array([0, 0, 1, 0, 0, 0, 2, 1]),
    "zoom": np.array([1, 1, 2, 3], F32),
    "twice": np.array([1, 1, 2, 2], F32),
    "shape": np.array([2, 2, 20, -1]),
}
EVERY_BYTE = np.arange(256, dtype=np.uint8)
WINDOW = "kernel_shape=[2,4], strides=[2,1], pads=[1,1,0,2]"
CLAMPED = CONV.replace("y = QuantizeLinear(wy", "r = {}  y = QuantizeLinear(r")
MOVED = "fuse_quantized_product move_quantized"
KEPT = "fuse_quantized_product keep_quantized"

# name: (those of the quantized passes that change the graph, the model)
CASES = {
    "residual block": (
        KEPT,
        model(BLOCK, random(RNG, (2, 3, 8, 16)), BLOCK_WEIGHTS, "y logits second"),
    ),
    "convolution": ("fuse_quantized_product", model(CONV, image(1, 4, 3, 5), SQUARE)),
    "bias in other units": (
        "fuse_dequantized_product",
        model(CONV, image(1, 4, 3, 5), weights("w", (4, 4, 1, 1), unit=1 / 4)),
    ),
    "scales along the inputs": (
        "",
        model(CONV.replace("axis=0>(w,", "axis=1>(w,"), image(1, 4, 3, 5), SQUARE),
    ),
    "real result that is an output": (
        "fuse_dequantized_product",
        model(CONV, image(1, 4, 3, 5), SQUARE, "y wy"),
    ),
    "gemm with a factor": (
        "fuse_dequantized_product",
        model(layer("Gemm<transB=1, alpha=2.0>", "x", "w", "y"), image(3, 6), weights("w", (5, 6))),
    ),
    "matmul": ("fuse_quantized_product", model(MATMUL.format(1), image(2, 3, 6), weights("w", (6, 6), 1))),
    "matmul with scales along the depth": ("", model(MATMUL.format(0), image(2, 3, 6), weights("w", (6, 6)))),
    "bias near the limit of 32 bits": (
        "fuse_dequantized_product",
        model(CONV, image(1, 4, 3, 5), SQUARE | {"wb": np.array([2**31 - 128, -(2**31), 5, 0], np.int32)}),
    ),
    "gemm whose sums outgrow 32 bits": ("", long_product("Gemm<transB=1>", (2, LONG))),
    "matmul whose sums outgrow 32 bits": ("fuse_quantized_product", long_product("MatMul", (LONG, 2))),
    "convolution with no filters": (
        "fuse_quantized_product",
        model(CONV, image(1, 4, 3, 5), weights("w", (0, 4, 1, 1))),
    ),
    "relu before the quantizer": (
        "fuse_quantized_product",
        model(CLAMPED.format("Relu(wy)"), image(1, 4, 3, 5), SQUARE),
    ),
    "clip before the quantizer": (
        "fuse_quantized_product",
        model(CLAMPED.format("Clip(wy, low, high)"), image(1, 4, 3, 5), SQUARE | STEPS),
    ),
    "clip with crossed bounds": (
        "fuse_dequantized_product",
        model(CLAMPED.format("Clip(wy, high, low)"), image(1, 4, 3, 5), SQUARE | STEPS),
    ),
    "activation": ("keep_quantized", model(between("LeakyRelu<alpha=0.25>", "x"), EVERY_BYTE, STEPS)),
    "gated activation": (
        "keep_quantized",
        model(
            between("HardSigmoid<alpha=0.25>", "x", result="g", code="s, z") + between("Mul", "x", "g"),
            EVERY_BYTE,
            STEPS,
        ),
    ),
    "constant that raises the rank": ("", model(between("Sub", "x", "RAISED"), EVERY_BYTE, STEPS)),
    "result that is also an output": ("", model(between("Add", "x", "RAISED"), EVERY_BYTE, STEPS, "y yr")),
    "shift of each channel": (KEPT, after_conv(between("Add", "SHIFT", "c"), side=9)),
    "sum and relu": (
        KEPT,
        after_conv(
            between("Add", "c", "SHIFT").replace("y = QuantizeLinear(yr", "r = Relu(yr) y = QuantizeLinear(r")
        ),
    ),
    "squeeze and excitation": (
        KEPT,
        after_conv(
            between("GlobalAveragePool", "c", result="m", code="s, z") + between("Mul", "c", "m"), side=4
        ),
    ),
    "max pool": (KEPT, after_conv(between(f"MaxPool<{WINDOW}, ceil_mode=1>", "c"))),
    "max pool of bytes": (KEPT, after_conv(f"y = MaxPool<{WINDOW}>(c)")),
    "average pool": (KEPT, after_conv(between(f"AveragePool<{WINDOW}, count_include_pad=1>", "c"))),
    "average pool without its padding": (
        KEPT,
        after_conv(between("AveragePool<kernel_shape=[2,2], pads=[1,1,1,1]>", "c")),
    ),
    "dilated pool": (
        "fuse_quantized_product",
        after_conv(between("MaxPool<kernel_shape=[2,2], dilations=[2,2]>", "c")),
    ),
    "concatenation": (KEPT, after_conv(between("Concat<axis=1>", "c", "c"))),
    "reshape and split": (
        MOVED,
        after_conv(
            """f = DequantizeLinear(c, s, z)  r = Reshape(f, shape)  a, b = Split<axis=1, num_outputs=2>(r)
        y = QuantizeLinear(a, s, z)""",
            "y b",
        ),
    ),
    "matmul with a real result": (
        "fuse_dequantized_product",
        model(MATMUL.format(1), image(2, 3, 6), weights("w", (6, 6), 1), "p"),
    ),
    "small groups": (
        "fuse_quantized_product",
        model(
            layer("Conv<group=12, pads=[1,1,1,1]>", "x", "w", "y"),
            image(2, 36, 4, 5),
            weights("w", (60, 3, 3, 3)),
        ),
    ),
    "padding": (MOVED, after_conv(between("Pad", "c", "PADS", code="s, z"))),
    "padding with a value": ("fuse_quantized_product", after_conv(between("Pad", "c", "PADS", "HIGH"))),
    "nearest resize": (MOVED, after_conv(between("Resize", "c", "", "ZOOM", code="s, z"))),
    "linear resize": (
        "fuse_quantized_product",
        after_conv(between('Resize<mode="linear">', "c", "", "TWICE")),
    ),
    "dynamic": ("fuse_scaled_matmul", model(DYNAMIC.format("ws", "b"), TOKENS, DENSE)),
    "dynamic with one scale and no bias": (
        "fuse_scaled_matmul",
        model(DYNAMIC.format("s", "rows"), TOKENS, DENSE),
    ),
    "dynamic with scales along the rows": ("", model(DYNAMIC.format("rows", "b"), TOKENS, DENSE)),
    "dynamic convolutions": (
        "fuse_scaled_matmul",
        model(
            DYNAMIC_CONV.format("a", "x", "", "c", "shift")
            + DYNAMIC_CONV.format("b", "c", "<group=40, pads=[1,1,1,1]>", "y", "shift"),
            random(RNG, (2, 4, 5, 7)),
            DYNAMIC_FILTERS,
        ),
    ),
    "dynamic convolution plus a line": (
        "fuse_scaled_matmul",
        model(DYNAMIC_CONV.format("a", "x", "", "y", "line"), random(RNG, (1, 4, 4, 42)), DYNAMIC_FILTERS),
    ),
    "table": ("gather_quantized", model(TABLE.format("s"), INDICES, SQUARE)),
    "table with a scale for each row": ("", model(TABLE.format("ws, wz"), INDICES, SQUARE)),
}
PASSES = {
    "move_quantized",
    "fuse_dequantized_product",
    "fuse_quantized_product",
    "fuse_scaled_matmul",
    "gather_quantized",
    "keep_quantized",
}


@pytest.fixture(scope="module")
def gates(collect_gates):
    return {name: collect_gates(case) for name, (_, case) in CASES.items()}


@pytest.mark.parametrize("name", CASES)
def test_exactly_these_passes_change_the_graph(name, gates):
    assert gates[name] & PASSES == set(CASES[name][0].split())


def test_a_quantized_network_needs_no_float_product(gates):
    assert {"QLinearConv", "QLinearConv.depthwise", "channels_last"} <= gates["residual block"]
    assert not {"Conv", "MatMul"} & gates["residual block"]


def test_dynamic_convolutions_stay_channels_last(gates):
    assert {"ScaledConvInteger", "ConvInteger.depthwise", "channels_last.integers"} <= gates[
        "dynamic convolutions"
    ]


@pytest.mark.parametrize(
    ("name", "kernels"),
    [
        ("gated activation", "LookUpBytes"),
        ("shift of each channel", "CombineBytes"),
        ("sum and relu", "CombineBytes"),
        ("squeeze and excitation", "CombineBytes PoolBytes"),
        ("max pool", "PoolBytes"),
        ("max pool of bytes", "PoolBytes"),
        ("average pool", "PoolBytes"),
        ("dilated pool", ""),
        ("concatenation", "LookUpBytes"),
        ("reshape and split", ""),
    ],
)
def test_these_kernels_work_on_the_bytes(name, kernels, gates):
    assert gates[name] & {"LookUpBytes", "CombineBytes", "PoolBytes"} == set(kernels.split())


@pytest.mark.parametrize("options", [{}, {"optimize": 0}, {"isa": "baseline"}, {"threads": 3}], ids=str)
@pytest.mark.parametrize("name", CASES)
def test_answer_is_that_of_the_unfused_graph(name, options):
    case = CASES[name][1]
    # onnxruntime's 8-bit product saturates on AVX2 with weights this large.
    expected = reference(case) if name.startswith("dynamic") else onnxruntime(case)
    assert_same(run(case, **options), expected, 0)

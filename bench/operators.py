"""Time single operators at the sizes that real models give them, against onnxruntime, taking turns.

Exit status: 0 done, 1 the outputs disagree, 2 bad usage.

example: bench/run operators --only Pool
"""

import argparse
import functools
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper, parser

import whittle

Shape = tuple[int, ...]
TURN_SECONDS = 0.003


@dataclass(frozen=True)
class Data:
    """Seeded numbers in [low, high)."""

    shape: Shape
    dtype: str = "float32"
    low: float = -3
    high: float = 3

    def draw(self, random: np.random.Generator) -> NDArray[Any]:
        numbers = random.uniform(self.low, self.high, self.shape)
        return np.asarray(numbers > 0 if self.dtype == "bool" else numbers, self.dtype)


@dataclass(frozen=True)
class Case:
    """`node` is in ONNX's text syntax. It reads the inputs as a, b and c, and the constants by name."""

    name: str
    node: str
    inputs: Sequence[Shape | Data]
    constants: dict[str, Any] = field(default_factory=dict)


_STEM = (1, 64, 112, 112)  # ResNet
_STAGE = (1, 96, 80, 80)  # a text detector
_HIDDEN = (1, 128, 1536)  # MiniLM
_SCORES = (1, 12, 128, 128)
_CLASSES = (1, 21, 128, 128)  # a segmentation
_BOXES = (1, 84, 8400)  # YOLO
_SOUND = (1, 128, 2400)  # a vocoder
_WORDS = (8, 50257)  # GPT-2
_POSITIVE = Data(_SOUND, low=0.01, high=9)
_MASK = Data(_SCORES, "bool")


def _pool(kind: str, size: int, stride: int, shape: Shape) -> Case:
    window = f"kernel_shape=[{size},{size}], strides=[{stride},{stride}], pads={[(size - 1) // 2] * 4}"
    return Case(f"{kind} {size}x{size}, stride {stride}", f"y = {kind}<{window}>(a)", [shape])


def _resize(mode: str, factor: float, shape: Shape) -> Case:
    scales = np.array([1, 1, factor, factor], np.float32)
    return Case(f"Resize {mode} by {factor}", f'y = Resize<mode="{mode}">(a, , s)', [shape], {"s": scales})


def _reduction(kind: str, axes: list[int], shape: Shape) -> Case:
    return Case(f"{kind} of axes {axes}", f"y = {kind}(a, axes)", [shape], {"axes": axes})


def _transpose(order: list[int], shape: Shape) -> Case:
    return Case(f"Transpose {order}", f"y = Transpose<perm={order}>(a)", [shape])


def _cast(source: str, target: str, low: float = -3) -> Case:
    to = helper.np_dtype_to_tensor_dtype(np.dtype(target))
    return Case(f"Cast {source} to {target}", f"y = Cast<to={to}>(a)", [Data(_STAGE, source, low, 200)])


def _conv(name: str, shape: Shape, weights: Shape, kind: str = "Conv", **attributes: int | list[int]) -> Case:
    listed = ", ".join(f"{key}={value}" for key, value in attributes.items())
    numbers = Data(weights, low=-0.03, high=0.03).draw(np.random.default_rng(1))
    return Case(name, f"y = {kind}<{listed}>(a, w)", [shape], {"w": numbers})


def _recurrence(width: int) -> Case:
    body = f"""step (int64 i, bool go, float[1,{width}] h) => (bool on, float[1,{width}] next) {{
        on = Identity(go)  p = MatMul(h, w)  next = Tanh(p) }}"""
    weights = Data((width, width), low=-0.03, high=0.03).draw(np.random.default_rng(1))
    constants = {"w": weights, "steps": 100, "start": True}
    return Case(
        f"A row of {width} in a Loop", f"y = Loop<body={body}>(steps, start, a)", [(1, width)], constants
    )


CASES = [
    _conv("Conv in groups of 4", (1, 128, 56, 56), (128, 4, 3, 3), group=32, pads=[1] * 4),
    _conv("Conv in groups of 16", (1, 288, 14, 14), (288, 16, 3, 3), group=18, pads=[1] * 4),
    _conv("Conv, pointwise in 4 groups", (1, 272, 14, 14), (272, 68, 1, 1), group=4),
    _conv("Conv, depthwise 7x7", (1, 96, 56, 56), (96, 1, 7, 7), group=96, pads=[3] * 4),
    _conv("Conv, depthwise of 31", (1, 256, 500), (256, 1, 31), group=256, pads=[15] * 2),
    _conv("Conv, depthwise with 2 filters each", (1, 64, 56, 56), (128, 1, 3, 3), group=64, pads=[1] * 4),
    _conv("Conv, dilated 3x3", (1, 256, 33, 33), (256, 256, 3, 3), dilations=[6, 6], pads=[6] * 4),
    _conv("Conv, dilated of 7", _SOUND, (128, 128, 7), dilations=[3], pads=[9] * 2),
    _conv("Conv, 3x3x3", (1, 32, 16, 28, 28), (32, 32, 3, 3, 3), pads=[1] * 6),
    _conv("Conv as a Fourier transform", (1, 1, 16000), (258, 1, 256), strides=[128]),
    _conv("ConvTranspose 2x2", (1, 24, 160, 160), (24, 24, 2, 2), "ConvTranspose", strides=[2, 2]),
    _conv("ConvTranspose 3x3", (1, 128, 32, 32), (128, 64, 3, 3), "ConvTranspose", strides=[2, 2]),
    _conv("ConvTranspose of 16", (1, 128, 1500), (128, 64, 16), "ConvTranspose", strides=[8]),
    _conv(
        "ConvTranspose, depthwise", (1, 64, 64, 64), (64, 1, 4, 4), "ConvTranspose", strides=[2, 2], group=64
    ),
    _recurrence(128),
    _recurrence(512),
    _pool("MaxPool", 3, 2, _STEM),
    _pool("MaxPool", 2, 2, _STEM),
    _pool("MaxPool", 3, 1, (1, 192, 28, 28)),
    _pool("MaxPool", 5, 1, (1, 256, 20, 20)),
    _pool("AveragePool", 3, 1, (1, 288, 35, 35)),
    _pool("AveragePool", 2, 2, (1, 128, 56, 56)),
    Case("GlobalAveragePool of 7x7", "y = GlobalAveragePool(a)", [(1, 2048, 7, 7)]),
    Case("GlobalMaxPool of 80x80", "y = GlobalMaxPool(a)", [_STAGE]),
    _resize("nearest", 2, (1, 96, 40, 40)),
    _resize("nearest", 8, (1, 24, 20, 20)),
    _resize("linear", 2, (1, 96, 40, 40)),
    _resize("linear", 0.5, (1, 3, 640, 640)),
    _resize("cubic", 2, (1, 3, 128, 128)),
    Case("Greater than a scalar", "y = Greater(a, k)", [_STAGE], {"k": np.float32(0.3)}),
    Case("Less", "y = Less(a, b)", [_SCORES, _SCORES]),
    Case("Equal", "y = Equal(a, b)", [_SCORES, _SCORES]),
    Case("And", "y = And(a, b)", [_MASK, _MASK]),
    Case("Where", "y = Where(a, b, c)", [_MASK, _SCORES, _SCORES]),
    Case("Where of a mask", "y = Where(a, b, k)", [Data((128, 128), "bool"), _SCORES], {"k": np.float32(-9)}),
    _reduction("ReduceMean", [-1], _HIDDEN),
    _reduction("ReduceMean", [2, 3], _STAGE),
    _reduction("ReduceMean", [1], _STAGE),
    _reduction("ReduceSum", [1], _HIDDEN),
    _reduction("ReduceMax", [-1], _WORDS),
    _reduction("ReduceMax", [1], _BOXES),
    _reduction("ReduceL2", [-1], _HIDDEN),
    Case("ArgMax of the last axis", "y = ArgMax<axis=-1>(a)", [_WORDS]),
    Case("ArgMax of the channels", "y = ArgMax<axis=1>(a)", [_CLASSES]),
    Case("Softmax of the last axis", "y = Softmax(a)", [_SCORES]),
    Case("Softmax of the channels", "y = Softmax<axis=1>(a)", [_CLASSES]),
    Case("LogSoftmax", "y = LogSoftmax(a)", [_WORDS]),
    _transpose([0, 2, 3, 1], _STAGE),
    _transpose([0, 3, 1, 2], (1, 640, 640, 3)),
    _transpose([0, 2, 1], _BOXES),
    _transpose([0, 2, 1, 3], (1, 197, 12, 64)),
    _transpose([0, 2, 1, 3, 4], (1, 4, 34, 28, 28)),
    Case("Pad with zeros", "y = Pad(a, p)", [_STAGE], {"p": [0, 0, 1, 1] * 2}),
    Case("Pad by reflection", 'y = Pad<mode="reflect">(a, p)', [_STAGE], {"p": [0, 0, 1, 1] * 2}),
    Case("Concat of channels", "y = Concat<axis=1>(a, b)", [_STAGE, _STAGE]),
    Case("Concat of the last axis", "y = Concat<axis=-1>(a, b)", [(1, 12, 197, 32)] * 2),
    Case("Gather of rows", "y = Gather(a, b)", [(30522, 384), Data((1, 512), "int64", 0, 30522)]),
    Case("Gather of columns", "y = Gather<axis=2>(a, b)", [_BOXES, Data((1000,), "int64", 0, 8400)]),
    _cast("float32", "float16"),
    _cast("float16", "float32"),
    _cast("uint8", "float32", 0),
    _cast("float32", "int32"),
    _cast("int64", "float32"),
    Case("TopK 50", "y, z = TopK(a, k)", [_WORDS], {"k": [50]}),
    Case("TopK 300", "y, z = TopK(a, k)", [(1, 24000)], {"k": [300]}),
    *(
        Case(kind, f"y = {kind}(a)", [_SOUND])
        for kind in ("Sin", "Cos", "Abs", "Neg", "Floor", "Round", "LeakyRelu", "Elu", "Softplus", "Mish")
    ),
    *(Case(kind, f"y = {kind}(a)", [_POSITIVE]) for kind in ("Log", "Sqrt", "Reciprocal")),
    *(Case(f"Pow {power}", "y = Pow(a, k)", [_POSITIVE], {"k": np.float32(power)}) for power in (2, 0.3)),
    Case("Max", "y = Max(a, b)", [_SOUND, _SOUND]),
    Case("PRelu", "y = PRelu(a, b)", [_STAGE, (96, 1, 1)]),
    Case("Add in f16", "y = Add(a, b)", [Data(_HIDDEN, "float16")] * 2),
]


def build(case: Case) -> tuple[onnx.ModelProto, dict[str, NDArray[Any]]]:
    random = np.random.default_rng(0)
    feeds = {
        name: (data if isinstance(data, Data) else Data(data)).draw(random)
        for name, data in zip("abc", case.inputs, strict=False)
    }
    (node,) = parser.parse_graph(f"g () => () {{ {case.node} }}").node
    graph = helper.make_graph(
        [node],
        case.name,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in feeds.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in node.output],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in case.constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10), feeds


def seconds_of(run: Callable[[], object], repeats: int) -> float:
    """The CPU time of a run, after one that warms the caches."""
    run()
    start = time.thread_time()
    for _ in range(repeats):
        run()
    return (time.thread_time() - start) / repeats


def measure(case: Case, package: Path | None, rounds: int) -> list[float]:
    """The best seconds of Whittle and of onnxruntime."""
    model, feeds = build(case)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(model, file.name)
        sessions = [
            whittle.InferenceSession(file.name, package, 1),
            onnxruntime.InferenceSession(file.name, options),
        ]
    runs = [functools.partial(session.run, None, feeds) for session in sessions]
    for ours, theirs in zip(runs[0](), runs[1](), strict=True):
        tolerance = 1e-3 if ours.dtype == np.float16 else 1e-4
        if ours.shape != theirs.shape or not np.allclose(ours, theirs, tolerance, tolerance):
            sys.exit(f"Whittle and onnxruntime disagree on {case.name}")
    repeats = [int(TURN_SECONDS / seconds_of(run, 1)) + 1 for run in runs]
    turns = [list(map(seconds_of, runs, repeats)) for _ in range(rounds)]
    return [min(times) for times in zip(*turns, strict=True)]


def main(_toolchain: Path, words: list[str]) -> int:
    options = argparse.ArgumentParser(
        prog="bench/run operators", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    options.add_argument("--only", default="", type=re.compile, help="the cases whose names match this")
    options.add_argument("--package", type=Path, help="default: the full build")
    options.add_argument("--rounds", type=int, default=9, help="turns of each runtime (default: 9)")
    arguments = options.parse_args(words)
    cases = [case for case in CASES if arguments.only.search(case.name)]
    if not cases or arguments.rounds < 1:
        options.error("there is nothing to time")

    print("| Operator | Whittle, \u00b5s | onnxruntime, \u00b5s | Ratio |\n|---|--:|--:|--:|")
    ratios = []
    for case in cases:
        ours, theirs = measure(case, arguments.package, arguments.rounds)
        ratios.append(ours / theirs)
        print(f"| {case.name} | {ours * 1e6:,.0f} | {theirs * 1e6:,.0f} | {ratios[-1]:.2f} |", flush=True)
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f}.")
    return 0

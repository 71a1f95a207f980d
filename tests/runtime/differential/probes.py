"""Measures how far rounding errors can move a model's outputs.

Two right implementations round differently, and a cancellation, a tie or a steep function makes a large
difference of that. So the oracle runs a copy of the model in which the operands and results of every operator
that rounds are off by a few random units in the last place. Each run of that copy is a probe.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from .compare import Probe
from .engines import OracleError, open_oracle
from .trace import Trace
from .trial import Trial, Values, attributes, bodies, declare, vendor_declarations

# These only move, select or test their operands, so every implementation has to give the same bits.
EXACT = frozenset(
    """Abs And ArgMax ArgMin Ceil CenterCropPad Clip Compress Concat ConcatFromSequence Constant
    ConstantOfShape DepthToSpace Dropout Equal Expand EyeLike Flatten Floor Gather GatherElements GatherND
    GlobalMaxPool Greater GreaterOrEqual Hardmax Identity If IsInf IsNaN Less LessOrEqual Loop Max MaxPool
    MaxUnpool Min Mod Neg NonZero OneHot Pad ReduceMax ReduceMin Relu Reshape ReverseSequence Round
    SequenceAt SequenceConstruct SequenceInsert Shape Sign Size Slice SpaceToDepth Split SplitToSequence
    Squeeze ThresholdedRelu Tile TopK Transpose Trilu Unique Unsqueeze Where
    ArrayFeatureExtractor Binarizer CastMap DictVectorizer FeatureVectorizer Imputer LabelEncoder MurmurHash3
    OneHotEncoder ZipMap""".split()  # noqa: SIM905
)
# Operands that say what to compute, such as an exponent that has to stay whole.
PARAMETERS = {"Pow": (1,), "Resize": (1, 2), "Upsample": (1,), "Range": (0, 1, 2), "MelWeightMatrix": (3, 4)}
# A feature that equals a threshold has to go the same way.
PARAMETERS |= dict.fromkeys(("TreeEnsembleClassifier", "TreeEnsembleRegressor"), (0,))
# With accuracy_level=4, onnxruntime reads stray memory unless the scales are constants.
PARAMETERS["MatMulNBits"] = (2,)

HALVES = ("float16", "bfloat16")
EPSILON = {"float64": 2.0**-52, "float32": 2.0**-23, "float16": 2.0**-10, "bfloat16": 2.0**-7}
# The relative error in units of EPSILON. Half-precision operators compute in f32 and round once, so have 1.
ULPS = 16
# Winograd's transforms amplify the error of a sum, and the polynomial of a cubic weight cancels.
MORE_ULPS = dict.fromkeys(("Conv", "FusedConv", "Resize", "GridSample"), 64)
# Operators that take a difference with 1, or approximate on a fixed scale, also have an absolute error.
ABSOLUTE_ULPS = {
    **dict.fromkeys(("Sigmoid", "Tanh", "Erf", "Sin", "Cos", "Elu", "Celu", "Selu", "Softplus"), 1),
    **dict.fromkeys(("LogSoftmax", "ReduceLogSumExp", "SoftmaxCrossEntropyLoss", "Log", "ReduceLogSum"), 1),
    **dict.fromkeys(("Gelu", "Swish", "Mish", "LSTM", "GRU", "RNN"), 4),
    **dict.fromkeys(
        ("BiasGelu", "FastGelu", "QuickGelu", "FusedGemm", "FusedConv", "DynamicQuantizeLSTM"), 4
    ),
    **dict.fromkeys(("HannWindow", "HammingWindow", "BlackmanWindow", "AffineGrid"), 2),
    **dict.fromkeys(("LinearClassifier", "LinearRegressor", "SVMClassifier"), 2),
    **dict.fromkeys(("TreeEnsembleClassifier", "TreeEnsembleRegressor"), 1),
    # Results below the normal range may be flushed.
    **dict.fromkeys(("Exp", "Softmax", "GroupQueryAttention"), 2.0**-100),
}
# A margin around a probe does nothing for a step that the probe just missed, so later ones have more noise.
MILD_PROBES = 12
GAIN = 3


@dataclass(frozen=True)
class _Noise:
    """An input that is uniform within `size` of `centre`."""

    name: str
    like: Any
    centre: int
    size: Any

    def draw(self, numbers: np.random.Generator, gain: float) -> Any:
        values = self.centre + gain * numbers.uniform(-self.size, self.size, self.like.shape)
        return np.asarray(values, self.like.dtype)


def probes(trial: Trial, output: str) -> Iterator[Probe]:
    """Endless, unless the oracle cannot run the model with noise in it."""
    numbers = np.random.default_rng(0)
    try:
        noisy, noises = _with_noise(trial.with_graph(trial.model.graph.node, [output], trial.feeds))
        run = open_oracle(noisy)
        for gain in itertools.chain([1] * MILD_PROBES, itertools.repeat(GAIN)):
            yield Probe(run({noise.name: noise.draw(numbers, gain) for noise in noises})[output], gain)
    except OracleError:
        return


def _with_noise(trial: Trial) -> tuple[Trial, list[_Noise]]:
    trace = Trace(trial)
    flat = trace.without([])
    nodes: list[onnx.NodeProto] = []
    noises: list[_Noise] = []
    rounded: set[str] = set()
    told: list[onnx.ValueInfoProto] = []

    def type_of(name: str) -> str:
        value = trace.values.get(name)
        return value.dtype.name if isinstance(value, np.ndarray) and value.size else ""

    def disturb(op: str, name: str, source: str, size: Any, target: str = "") -> str:
        noise = _Noise(f"noise {len(noises)}", _widened(trace.values[name]), int(op == "Mul"), size)
        noises.append(noise)
        nodes.append(helper.make_node(op, [source, noise.name], [target or f"with {noise.name}"]))
        return nodes[-1].output[0]

    for node in flat.model.graph.node:
        op = node.op_type
        if op in EXACT or (op in ("Cast", "CastLike") and type_of(node.output[0]) not in HALVES):
            nodes.append(node)
            continue
        operand = trace.values.get(node.input[0]) if node.input else None
        cancelled = _cancelled_mean(node, trace.values)
        originals = list(node.input)
        for index, name in enumerate(node.input):
            kept = index in PARAMETERS.get(op, ()) or (name in rounded and op not in MORE_ULPS)
            if type_of(name) in EPSILON and not kept:
                node.input[index] = disturb("Mul", name, name, _relative(op, type_of(name)))
        nodes.append(node)
        for index, name in enumerate(node.output):
            if type_of(name) in EPSILON:
                rounded.add(name)
                source = node.output[index] = f"{name} without noise"
                if np.any(size := _absolute(op, type_of(name)) + cancelled):
                    source = disturb("Add", name, source, size)
                size = _relative(op, type_of(name)) + _drift(op, type_of(name), operand, trace.values[name])
                disturb("Mul", name, source, size, target=name)
        widened = {
            new: _widened(trace.values.get(old)) for new, old in zip(node.input, originals, strict=True)
        }
        told += vendor_declarations(node, widened)

    graph = flat.model.graph
    inputs = [*graph.input, *(declare(noise.name, noise.like) for noise in noises)]
    graph = helper.make_graph(
        nodes, "noisy", inputs, graph.output, graph.initializer, sparse_initializer=graph.sparse_initializer
    )
    _widen(graph)
    graph.value_info.extend(told)
    flat.model.graph.CopyFrom(graph)
    feeds = {name: _widened(value) for name, value in flat.feeds.items()}
    return Trial(flat.model, feeds).with_default_domain(), noises


def _relative(op: str, kind: str) -> float:
    return EPSILON[kind] * (1 if kind in HALVES else MORE_ULPS.get(op, ULPS))


def _drift(op: str, kind: str, operand: Any, result: Any) -> float:
    """The errors of a long sum of like terms do not cancel, as random noise on those terms does."""
    terms = (
        operand.shape[-1] if op == "MatMul" else operand.size / result.size if op.startswith("Reduce") else 0
    )
    return terms / 16 * EPSILON["float32" if kind in HALVES else kind]


def _cancelled_mean(node: onnx.NodeProto, values: Values) -> Any:
    """onnxruntime's InstanceNormalization scales before it subtracts, so its error grows with the mean."""
    if node.op_type != "InstanceNormalization":
        return 0
    data, scale = (values[name].astype(np.float64) for name in node.input[:2])
    axes = tuple(range(2, data.ndim))
    with np.errstate(all="ignore"):
        spread = np.sqrt(data.var(axes, keepdims=True) + attributes(node).get("epsilon", 1e-5))
        shift = data.mean(axes, keepdims=True) / spread * scale.reshape(-1, *[1] * len(axes))
    return EPSILON["float32"] * np.abs(np.nan_to_num(shift, posinf=0, neginf=0))


def _absolute(op: str, kind: str) -> float:
    size = ABSOLUTE_ULPS.get(op, 0) * EPSILON["float32" if kind in HALVES else kind]
    # f16 has no finer steps than this.
    return max(size, 2.0**-24) if kind == "float16" else size


def _widen(graph: onnx.GraphProto) -> None:
    """Half precision becomes f32, since an implementation may keep any value between two nodes that wide."""
    halves = (TensorProto.FLOAT16, TensorProto.BFLOAT16)
    for port in (*graph.input, *graph.output):
        if port.type.tensor_type.elem_type in halves:
            port.type.tensor_type.elem_type = TensorProto.FLOAT
    del graph.value_info[:]
    for body in (body for node in graph.node for body in bodies(node)):
        _widen(body)
    settings = [attribute for node in graph.node for attribute in node.attribute]
    for attribute in settings:
        if attribute.name in ("to", "dtype", "output_dtype", "output_datatype") and attribute.i in halves:
            attribute.i = TensorProto.FLOAT
    for tensor in (*graph.initializer, *(attribute.t for attribute in settings)):
        if tensor.data_type in halves:
            tensor.CopyFrom(numpy_helper.from_array(_widened(numpy_helper.to_array(tensor)), tensor.name))


def _widened(value: Any) -> Any:
    return value.astype(np.float32) if isinstance(value, np.ndarray) and value.dtype.name in HALVES else value

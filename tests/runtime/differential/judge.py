"""Decides whether Whittle agrees with onnxruntime on a trial."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import onnx

import whittle

from .accepted import EXCEPTED_OPERATORS, exception_for
from .call import Call, is_float
from .compare import Comparison, Probe, compare, worst
from .engines import OracleError, run_oracle, run_whittle
from .probes import probes
from .trace import Trace
from .trial import Options, Trial, Values, attributes

AGREED = "agreed"
EXCEPTED = "agreed but for an exception"
AS_EXPECTED = "gave the case's outputs"
ILL_CONDITIONED = "ill conditioned"
REFUSED = "refused by onnxruntime"
MISMATCH = "mismatch"
ERROR = "error"
CRASH = "crash"
FAULTS = (MISMATCH, ERROR, CRASH)
STATUSES = (AGREED, EXCEPTED, AS_EXPECTED, ILL_CONDITIONED, REFUSED, *FAULTS)

# More probes are made only while a difference is unexplained. Each flips a near tie with even odds.
PROBE_COUNTS = (0, 3, 12, 64)

# The order of their terms is open, and so is whether one that overflows gives NaN, an infinity or neither.
SUMS = frozenset(
    """Attention AveragePool BatchNormalization Conv ConvTranspose CumSum Einsum Gemm GlobalAveragePool GRU
    LSTM MatMul Mean ReduceL1 ReduceLogSum ReduceMean ReduceSum RNN Sum
    FusedConv FusedGemm FusedMatMul MultiHeadAttention QAttention TransposeMatMul
    GroupQueryAttention MatMulBnb4 MatMulNBits""".split()  # noqa: SIM905
)
# These may or may not overflow in a square on the way to a result that is in range.
NORMS = frozenset(
    """GroupNormalization InstanceNormalization LayerNormalization LpNormalization LpPool
    MeanVarianceNormalization ReduceL2 RMSNormalization SimplifiedLayerNormalization""".split()  # noqa: SIM905
)

NORMS_OF_SUMS = frozenset(
    ("EmbedLayerNormalization", "SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
)


@dataclass(frozen=True)
class Verdict:
    status: str
    message: str = ""
    # The session options under which it failed.
    options: Options | None = None
    # For a test case: the rewriting that failed, or how many models were run in all.
    rewriting: str = ""
    models: int = 1


class Oracle:
    """onnxruntime's outputs for a trial, against which any model that should give the same can be checked."""

    def __init__(self, trial: Trial) -> None:
        self.outputs = run_oracle(trial)
        self._sources = {name: probes(trial, name) for name in self.outputs}
        self._probes: dict[str, list[Probe]] = {name: [] for name in self.outputs}

    def check(self, trial: Trial) -> Verdict:
        verdict = Verdict(AGREED)
        for options in trial.settings:
            try:
                # A second run meets whatever the first left in the session.
                runs = run_whittle(trial, options, runs=1 if options else 2)
            except whittle.Error as error:
                return Verdict(ERROR, str(error), options)
            for outputs in runs:
                result = self.compare(outputs)
                if result.difference:
                    return Verdict(MISMATCH, result.difference, options)
                if result.vague:
                    verdict = Verdict(ILL_CONDITIONED, "rounding decides most of an output")
        return verdict

    def compare(self, outputs: Values) -> Comparison:
        return worst([self._compare(name, value) for name, value in outputs.items()])

    def _compare(self, name: str, value: object) -> Comparison:
        made = self._probes[name]
        for count in PROBE_COUNTS:
            made += itertools.islice(self._sources[name], max(count - len(made), 0))
            result = compare(value, self.outputs[name], made[:count])
            if not result.difference:
                return result
        return Comparison(f"output '{name}': {result.difference}")


def judge(trial: Trial) -> Verdict:
    try:
        oracle = Oracle(trial)
    except OracleError as error:
        return Verdict(REFUSED, str(error))
    verdict = oracle.check(trial)
    return excused(trial, verdict) if verdict.status in FAULTS else verdict


def excused(trial: Trial, fault: Verdict) -> Verdict:
    """Compares again without the nodes on which the two may differ. Returns `fault` if that is no help."""
    try:
        trace = Trace(trial)
        cut, names = [], set()
        graph = trial.model.graph
        constants = {tensor.name for tensor in graph.initializer} - {port.name for port in graph.input}
        constants |= {node.output[0] for node in trace.nodes if node.op_type == "Constant"}
        for node in trace.nodes:
            operands, results = (
                [trace.values.get(name) for name in side] for side in (node.input, node.output)
            )
            call = Call(
                node.op_type,
                trial.opset,
                attributes(node),
                operands,
                results,
                fed=tuple(name not in constants for name in node.input),
            )
            if _overflows(call):
                cut.append(node)
            elif node.op_type in EXCEPTED_OPERATORS and (name := _exception(trace, node, call)):
                cut.append(node)
                names.add(name)
        if not cut:
            return fault
        rest = trace.without(cut)
        if Oracle(rest).check(rest).status in FAULTS:
            return fault
    except OracleError:
        return fault
    return (
        Verdict(EXCEPTED, " ".join(sorted(names))) if names else Verdict(ILL_CONDITIONED, "a sum overflows")
    )


def _exception(trace: Trace, node: onnx.NodeProto, call: Call) -> str | None:
    try:
        (ours,) = run_whittle(trace.alone(node), {})
    except whittle.Error:
        return exception_for(call)
    agrees = not any(compare(value, trace.values[name]).difference for name, value in ours.items())
    # The trace rounds f16 after every node, so it can overflow where the whole graph does not.
    agrees &= all(
        np.isfinite(array).all() for array in call.inputs if getattr(array, "dtype", None) == np.float16
    )
    return exception_for(replace(call, ours=[ours.get(name) for name in node.output], agrees=agrees))


def _overflows(call: Call) -> bool:
    """Whether finite operands take a sum or a product to the end of its type's range."""
    result = call.outputs[0]
    if not is_float(result) or not call.floats():
        return False
    limit = float(np.finfo(np.float64 if result.dtype == np.float64 else np.float32).max) / 1024
    magnitudes = [np.abs(array[np.isfinite(array)]) for array in call.floats()]
    largest = [array.max(initial=1) for array in magnitudes]
    with np.errstate(all="ignore"):
        if call.op in NORMS:
            return bool(largest[0] ** max(call.attributes.get("p", 2), 2) > limit)
        # Both factors of a score come from the first input of com.microsoft's Attention.
        if call.op == "Attention" and "num_heads" in call.attributes and largest[0] ** 2 > limit:
            return True
        if call.op in NORMS_OF_SUMS:
            return bool(max(largest) ** 2 > limit)
        if call.op == "ReduceProd":
            return bool(np.abs(np.log(magnitudes[0][magnitudes[0] > 0])).sum() > np.log(limit))
        in_range = max(largest) < limit and (np.abs(result.astype(np.float64)) < limit).all()
        return bool(call.op in SUMS and np.prod(largest) > limit and not in_range)

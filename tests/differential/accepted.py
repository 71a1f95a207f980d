"""The disagreements with onnxruntime that are accepted. Each is a row of the table in docs/onnxruntime.md.

An exception names operators, and tests the very operands that a node had. It excuses that node alone: the
graph is compared again with onnxruntime's result in the node's place.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Call:
    """What a node was given, and what onnxruntime made of it. A skipped operand or result is None."""

    op: str
    opset: int
    attributes: dict[str, Any]
    inputs: list[Any]
    outputs: list[Any]

    def input(self, index: int) -> Any:
        return self.inputs[index] if index < len(self.inputs) else None

    def floats(self) -> list[NDArray[np.float64]]:
        return [item.astype(np.float64) for item in self.inputs if is_float(item)]


@dataclass(frozen=True)
class Accepted:
    name: str
    operators: list[str]
    applies: Callable[[Call], bool]


ACCEPTED: list[Accepted] = []
RANDOM = (
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
    "Bernoulli",
    "Multinomial",
    "Dropout",
)


def is_float(value: Any) -> bool:
    return isinstance(value, np.ndarray) and "float" in value.dtype.name


def exception_for(call: Call) -> str | None:
    with np.errstate(all="ignore"):
        return next((row.name for row in ACCEPTED if call.op in row.operators and row.applies(call)), None)


def _accept(operators: str) -> Callable[[Callable[[Call], bool]], None]:
    """The function's name is the exception's, and its docstring is the reason."""
    return lambda test: ACCEPTED.append(Accepted(test.__name__, operators.split(), test))


@_accept(" ".join(RANDOM))
def random_draws(call: Call) -> bool:
    """The standard prescribes no generator."""
    return call.op != "Dropout" or bool(call.input(2))


def _has_nan(call: Call) -> bool:
    return any(np.isnan(array).any() for array in call.floats())


@_accept(
    "ArgMax ArgMin GlobalMaxPool Hardmax MaxPool ReduceMax ReduceMin ScatterElements ScatterND TopK Unique"
)
def nan_in_an_ordering(call: Call) -> bool:
    """The standard does not order NaN, and what onnxruntime does depends on where in the tensor it lies."""
    return _has_nan(call)


@_accept("Erf GRU LSTM RNN")
def nan_lost(call: Call) -> bool:
    """onnxruntime clamps the argument of its approximation, which turns NaN into a number."""
    return (
        any(not np.isfinite(array).all() for array in call.floats()) if call.op != "Erf" else _has_nan(call)
    )


@_accept("Cast CastLike")
def float_outside_integer_range(call: Call) -> bool:
    """The standard leaves it undefined, and onnxruntime gives what the CPU does."""
    if not is_float(call.inputs[0]) or call.outputs[0].dtype.kind not in "iu":
        return False
    limits, values = np.iinfo(call.outputs[0].dtype), call.floats()[0]
    return not ((values > limits.min - 1.0) & (values < limits.max + 1.0)).all()


@_accept("DynamicQuantizeLinear")
def quantizing_without_a_range(call: Call) -> bool:
    """With NaN or an infinity in the data there is no scale, and the standard names no result."""
    return not np.isfinite(call.inputs[0]).all()


@_accept(
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
    "ReduceSumSquare"
)
def empty_reduction_over_negative_axis(call: Call) -> bool:
    """For an empty tensor, onnxruntime ignores negative axes and gives a shape that its own inference denies."""
    axes = call.attributes.get("axes", []) if call.input(1) is None else call.input(1)
    return call.inputs[0].size == 0 and any(axis < 0 for axis in axes)


@_accept("ReduceMean")
def mean_of_nothing(call: Call) -> bool:
    """The standard leaves it undefined. onnxruntime gives 0, and numpy and Whittle NaN."""
    return bool(call.inputs[0].size == 0 and call.outputs[0].size)


@_accept("MatMul MatMulInteger QLinearMatMul")
def empty_batch_of_matrices(call: Call) -> bool:
    """onnxruntime broadcasts a batch axis of 1 with one of 0 to 1."""
    return any(0 in array.shape[:-2] for array in call.inputs if array is not None)


@_accept("Pad")
def wrap_wider_than_axis(call: Call) -> bool:
    """onnxruntime reads memory that it has not written."""
    if call.attributes.get("mode") != "wrap":
        return False
    data, pads = call.inputs[:2]
    sizes = np.array(data.shape)[slice(None) if call.input(3) is None else call.input(3)]
    return bool((pads.reshape(2, -1) > sizes).any())


@_accept("Shrink")
def f64_computed_in_f32(call: Call) -> bool:
    """onnxruntime rounds f64 data to f32 on the way."""
    return bool(call.inputs[0].dtype == np.float64)


@_accept("RegexFullMatch")
def regular_expressions(call: Call) -> bool:
    """Whittle refuses the model at load, since it has no regular expression library."""
    return True

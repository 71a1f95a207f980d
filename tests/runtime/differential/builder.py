"""Builds a random graph a node at a time, knowing the type and shape of every value."""

import contextlib
import functools
import math
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper
from onnxruntime.capi import _pybind_state

T = TypeVar("T")
Shape = tuple[int, ...]

MOST_ELEMENTS = 40_000
# Their results hold their operands' own elements.
MOVES = frozenset(("Identity", "Reshape", "Transpose", "Squeeze", "Unsqueeze", "Flatten", "Slice", "Concat"))


class DoesNotFitError(Exception):
    """The node would be invalid, too large, or of a type for which onnxruntime has no kernel."""


@dataclass(frozen=True, eq=False)
class Value:
    name: str
    type: onnx.TypeProto
    dtype: np.dtype[Any]
    shape: Shape
    # False for a sequence, and for a tensor whose shape depends on data.
    known: bool = True
    # No rounding has touched it, so a test for equality or a pole at zero is meaningful.
    exact: bool = False
    data: onnx.TensorProto | None = None

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass
class Scope:
    """The main graph, a body or a function."""

    nodes: list[onnx.NodeProto] = field(default_factory=list)
    initializers: list[onnx.TensorProto] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)
    is_function: bool = False


class Builder:
    def __init__(self, seed: str) -> None:
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(self.random.getrandbits(64))
        self.opset = self.one_of(
            7, 9, 10, 11, 11, 12, 13, 13, 13, 14, 16, 17, 17, 18, 18, 19, 20, 21, 22, 23, 24, 25
        )
        self.float = np.dtype(self.one_of(*[np.float32] * 14, np.float16, np.float16, np.float64))
        # Each graph has at most one kind of hard data, so that most of its outputs still say something.
        self.hazard = self.one_of(*[""] * 9, "empty", "large", "outlier", "non-finite", "ties", "offset")
        # How often a pattern departs from what its pass matches.
        self.oddness = self.one_of(0, 0.03, 0.1)
        self.scopes = [Scope()]
        self.inputs: list[onnx.ValueInfoProto] = []
        self.feeds: dict[str, NDArray[Any]] = {}
        self.functions: list[onnx.FunctionProto] = []
        # What later nodes may read, oldest first.
        self.visible: list[Value] = []
        self._count = 0

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def odd(self) -> bool:
        return self.chance(self.oddness)

    def one_of(self, *choices: T) -> T:
        return self.random.choice(choices)

    def maybe(self, *choices: T) -> T | None:
        return self.one_of(*choices) if self.chance(0.5) else None

    def between(self, least: int, most: int) -> int:
        return self.random.randint(least, most)

    def length(self) -> int:
        if self.hazard == "empty" and self.chance(0.15):
            return 0
        return self.one_of(1, 1, 2, 2, 3, 3, 4, 5) if self.chance(0.88) else self.one_of(7, 8, 9, 16, 17, 33)

    def shape(self, least_rank: int = 0, most_rank: int = 4) -> Shape:
        return tuple(self.length() for _ in range(self.between(least_rank, most_rank)))

    def axis(self, rank: int) -> int:
        if rank == 0:
            raise DoesNotFitError
        return self.between(-rank if self.opset >= 11 else 0, rank - 1)

    def axes(self, rank: int) -> list[int]:
        chosen = self.random.sample(range(rank), self.between(min(rank, 1), rank))
        return [axis - rank if self.opset >= 11 and self.chance(0.4) else axis for axis in chosen]

    def broadcastable(self, shape: Shape, widen: float = 0.15) -> Shape:
        """Mostly a shape that broadcasts to `shape`, and sometimes one that widens it."""
        if self.chance(widen):
            return self.shape(0, 1) + tuple(
                self.length() if size == 1 else self.one_of(1, size) for size in shape
            )
        if self.chance(0.3):
            return shape
        return tuple(1 if self.chance(0.3) else size for size in shape[self.between(0, len(shape)) :])

    def integers(self, shape: Shape, least: int, most: int, dtype: DTypeLike = np.int64) -> NDArray[Any]:
        _check_size(shape)
        return np.asarray(self.numbers.integers(least, max(least, most), shape, endpoint=True)).astype(dtype)

    def uniform(self, shape: Shape, least: float, most: float, dtype: DTypeLike = None) -> NDArray[Any]:
        return np.asarray(self.numbers.uniform(least, most, shape)).astype(dtype or self.float)

    def array(self, shape: Shape, dtype: DTypeLike = None, hard: float = 0.5) -> NDArray[Any]:
        """Random data, which has the graph's hazard with the probability `hard`."""
        dtype = np.dtype(dtype or self.float)
        _check_size(shape)
        hazard = self.hazard if self.chance(hard) else ""
        if dtype.kind == "b":
            return self.integers(shape, 0, 1, dtype)
        if dtype.kind in "iu":
            limits = np.iinfo(dtype)
            if hazard == "large":
                return np.asarray(self.numbers.integers(limits.min, limits.max, shape, dtype, endpoint=True))
            return self.integers(shape, max(limits.min, -9), 9, dtype)
        values = np.asarray(self.numbers.standard_normal(shape))
        half = dtype == np.float16
        if hazard == "large":
            values *= self.one_of(30, 300) if half else self.one_of(1e2, 1e4, 1e9, 1e18, 1e-9)
        elif hazard == "offset":
            values += self.one_of(10, -100, 1000)
        elif hazard == "ties":
            values = np.asarray(np.round(values * 2) / 2)
        elif hazard in ("outlier", "non-finite") and values.size:
            rare = (1e3, -6e4) if half else (1e6, -1e12, 1e30)
            for _ in range(self.between(1, 2)):
                choice = self.one_of(*(rare if hazard == "outlier" else (np.nan, np.inf, -np.inf)))
                values.flat[self.between(0, values.size - 1)] = choice
        return values.astype(dtype)

    def name(self) -> str:
        self._count += 1
        return f"v{self._count}"

    def placeholder(self, dtype: DTypeLike, shape: Shape, **facts: Any) -> Value:
        kind = helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
        return Value(self.name(), kind, np.dtype(dtype), shape, **facts)

    def declare(self, value: Value, shaped: bool = True) -> onnx.ValueInfoProto:
        """With a shape that is fixed, partly open, or not even of a known rank."""
        if value.type.sequence_type.elem_type.HasField("map_type"):
            return helper.make_value_info(value.name, value.type)
        if not value.type.HasField("tensor_type"):
            element = value.type.sequence_type.elem_type.tensor_type.elem_type
            return helper.make_tensor_sequence_value_info(value.name, element, None)
        shape: Sequence[int | str | None] | None = value.shape
        if not shaped or not value.known or self.chance(0.15):
            shape = None
        elif self.chance(0.4):
            shape = [self.one_of(size, None, f"{value.name}_{axis}") for axis, size in enumerate(value.shape)]
        return helper.make_tensor_value_info(value.name, value.type.tensor_type.elem_type, shape)

    def leaf(self, array: NDArray[Any], fed: float) -> Value:
        """An input with the probability `fed`, and otherwise an initializer or a Constant node."""
        array = np.asarray(array)
        tensor = numpy_helper.from_array(array)
        value = self.placeholder(array.dtype, array.shape, exact=True, data=tensor)
        tensor.name = value.name
        scope = self.one_of(self.scopes[0], self.scopes[-1])
        if self.chance(fed):
            self.inputs.append(self.declare(value))
            self.feeds[value.name] = array
        elif self.chance(self.oddness / 2):
            # An input with a default. What is fed replaces it, so nothing may be computed from it at load.
            scope = self.scopes[0]
            self.inputs.append(helper.make_value_info(value.name, value.type))
            scope.initializers.append(tensor)
            if array.dtype.kind == "f" and array.size > 8 and self.chance(0.5):
                self.feeds[value.name] = np.flip(array).copy()
        elif (scope.is_function or self.chance(0.3)) and (self.opset >= 9 or array.dtype.kind == "f"):
            scope.nodes.append(helper.make_node("Constant", [], [value.name], value=tensor))
        else:
            (self.scopes[0] if scope.is_function else scope).initializers.append(tensor)
        if scope is self.scopes[0] or value.name in self.feeds:
            self.visible.append(value)
        return value

    def constant(self, array: Any, dtype: DTypeLike = None) -> Value:
        """What an exporter would store in the model, though now and then it is fed."""
        with np.errstate(over="ignore"):
            return self.leaf(np.asarray(array, dtype), fed=self.oddness)

    def weights(self, shape: Shape, dtype: DTypeLike = None, scale: float = 1) -> Value:
        """Now and then the same that another node has."""
        dtype = np.dtype(dtype or self.float)
        used = [v for v in self.visible if v.data is not None and (v.shape, v.dtype) == (shape, dtype)]
        if used and self.chance(0.4):
            return self.one_of(*used)
        return self.constant(self.array(shape, dtype, hard=0.15) * dtype.type(scale), dtype)

    def tensor(self, shape: Shape, dtype: DTypeLike = None) -> Value:
        """An earlier value of that shape and type, or a new one."""
        dtype = np.dtype(dtype or self.float)
        earlier = [v for v in self.visible if v.known and (v.shape, v.dtype) == (shape, dtype)]
        if earlier and self.chance(0.6):
            return self.one_of(*earlier)
        return self.leaf(self.array(shape, dtype), fed=0.8)

    def pick(
        self, least_rank: int = 0, most_rank: int = 4, dtypes: Sequence[DTypeLike] = (), exact: bool = False
    ) -> Value:
        """Mostly the latest result that fits, so that patterns follow one another."""
        dtypes = dtypes or [self.float]
        fitting = [
            value
            for value in self.visible
            if value.known
            and least_rank <= value.rank <= most_rank
            and value.dtype in dtypes
            and (value.exact or not exact)
            and (value.data is None or value.size > 4)
        ]
        if fitting and self.chance(0.9):
            return fitting[-1] if self.chance(0.7) else self.one_of(*fitting)
        shape = self.shape(least_rank, min(most_rank, max(least_rank, 4)))
        return self.leaf(self.array(shape, self.one_of(*dtypes)), fed=0.9)

    def op(self, op: str, *inputs: Value | None, **named: Any) -> Value:
        result = self.op_with_outputs(op, 1, *inputs, **named)[0]
        if result.known and self.chance(self.oddness / 6):
            return self.op("Identity", result)
        return result

    def either_way(self, op: str, first: Value, second: Value) -> Value:
        return self.op(op, first, second) if self.chance(0.6) else self.op(op, second, first)

    def op_with_outputs(self, op: str, count: int, *inputs: Value | None, **named: Any) -> list[Value]:
        """Each of `named` is an attribute or an input, as the opset has it, or else is left out."""
        schema, attribute_names, input_names = _schema(op, self.opset)
        operands = list(inputs)
        settings = {}
        for key, given in named.items():
            if given is not None and key in attribute_names:
                if not (isinstance(given, list) and not given):
                    settings[key] = given.tolist() if isinstance(given, np.ndarray | np.generic) else given
            elif given is not None and key in input_names:
                position = input_names.index(key)
                operands += [None] * (position + 1 - len(operands))
                whole = np.int64 if isinstance(given, list | int) else None
                operands[position] = given if isinstance(given, Value) else self.constant(given, whole)
        while operands and operands[-1] is None:
            operands.pop()
        names = [operand.name if operand else "" for operand in operands]
        node = helper.make_node(op, names, [self.name() for _ in range(count)], **settings)
        given = [operand for operand in operands if operand]
        try:
            types = onnx.shape_inference.infer_node_outputs(
                schema,
                node,
                {operand.name: operand.type for operand in given} | {"": onnx.TypeProto()},
                {v.name: v.data for v in given if v.data is not None and v.size <= 16},
            )
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
            raise DoesNotFitError from error
        exact = op in MOVES and all(operand.exact for operand in given)
        results = [_value(name, types.get(name), exact) for name in node.output]
        if not _has_kernel(op, self.opset, _type_names(operands), _type_names(results)):
            raise DoesNotFitError
        self.add(node, results)
        return results

    def add(self, node: onnx.NodeProto, results: Sequence[Value]) -> None:
        self.scopes[-1].nodes.append(node)
        self.scopes[-1].results += results
        self.visible += results

    @contextlib.contextmanager
    def scope(self, *parameters: Value, is_function: bool = False) -> Iterator[Scope]:
        before = list(self.visible)
        self.visible += parameters
        self.scopes.append(Scope(is_function=is_function))
        try:
            yield self.scopes[-1]
        finally:
            self.scopes.pop()
            self.visible = before


def _check_size(shape: Shape) -> None:
    if math.prod(max(size, 1) for size in shape) > MOST_ELEMENTS:
        raise DoesNotFitError


def _value(name: str, kind: onnx.TypeProto | None, exact: bool) -> Value:
    if kind is None:
        raise DoesNotFitError
    tensor = kind.tensor_type if kind.HasField("tensor_type") else kind.sequence_type.elem_type.tensor_type
    shape = tuple(dim.dim_value for dim in tensor.shape.dim)
    if not tensor.elem_type or min(shape, default=0) < 0 or len(shape) > 6:
        raise DoesNotFitError
    _check_size(shape)
    known = kind.tensor_type.HasField("shape") and all(dim.HasField("dim_value") for dim in tensor.shape.dim)
    return Value(name, kind, helper.tensor_dtype_to_np_dtype(tensor.elem_type), shape, known, exact)


def _type_names(values: Sequence[Value | None]) -> tuple[int, ...]:
    return tuple(value.type.tensor_type.elem_type if value else 0 for value in values)


@functools.cache
def _schema(op: str, opset: int) -> tuple[onnx.defs.OpSchema, set[str], list[str]]:
    if not onnx.defs.has(op, opset) or (schema := onnx.defs.get_schema(op, opset)).deprecated:
        raise DoesNotFitError
    return schema, set(schema.attributes), [formal.name for formal in schema.inputs]


@functools.cache
def _kernels() -> dict[str, list[Any]]:
    kernels = defaultdict(list)
    for kernel in _pybind_state.get_all_opkernel_def():
        if kernel.domain == "" and kernel.provider == "CPUExecutionProvider":
            kernels[kernel.op_name].append(kernel)
    return kernels


def _serves(first: int, last: int, version: int) -> bool:
    """A kernel without a last version serves only the one that it was written for."""
    return version == first or first < version <= last < 2**31 - 1


@functools.cache
def _has_kernel(op: str, opset: int, inputs: tuple[int, ...], outputs: tuple[int, ...]) -> bool:
    schema = _schema(op, opset)[0]
    pairs = [*zip(schema.inputs, inputs, strict=False), *zip(schema.outputs, outputs, strict=False)]
    bound = {
        p.type_str: f"tensor({onnx.TensorProto.DataType.Name(kind).lower()})" for p, kind in pairs if kind
    }
    # It runs f16 through its f32 kernels.
    widened = {letter: name.replace("(float16", "(float") for letter, name in bound.items()}
    kernels = [k for k in _kernels()[op] if _serves(*k.version_range, schema.since_version)]
    if not kernels:
        if op == "Swish" and opset != schema.since_version:
            return False
        expands = schema.has_function or schema.has_context_dependent_function
        return expands and widened.get("T", "tensor(float)") == "tensor(float)"
    return any(
        all(name in kernel.type_constraints.get(letter, [name]) for letter, name in types.items())
        for kernel in kernels
        for types in (bound, widened)
    )

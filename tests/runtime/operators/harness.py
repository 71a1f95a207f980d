"""Builds small models, runs them in Whittle, and compares the results with an independent source.

check(node("Add", a, b))                           # against ONNX's reference evaluator
check(node("Pad", x, pads, opset=11), onnxruntime)
check(node("Neg", x), [-x])                        # against given outputs
check_error(node("Add", a, c), "do not broadcast")
"""

import functools
import warnings
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import whittle

FLOATS = [np.float32, np.float64, np.float16, ml_dtypes.bfloat16]
SIGNED = [np.int8, np.int16, np.int32, np.int64]
UNSIGNED = [np.uint8, np.uint16, np.uint32, np.uint64]
INTEGERS = SIGNED + UNSIGNED
NUMBERS = FLOATS + INTEGERS

# Both relative and absolute, for inputs of about unit size. Other types have to be equal.
TOLERANCES = {"float64": 1e-12, "float32": 1e-5, "float16": 2e-3, "bfloat16": 1.6e-2}


@dataclass(frozen=True)
class Case:
    model: onnx.ModelProto
    feeds: dict

    def __str__(self):
        """A short description, which also serves as `ids=str`."""
        ops = "-".join(item.op_type for item in self.model.graph.node)
        arrays = [value for value in self.feeds.values() if isinstance(value, np.ndarray)]
        return f"{ops}{self.model.opset_import[0].version}" + "".join(
            f"-{array.dtype}[{'x'.join(map(str, array.shape))}]" for array in arrays[:2]
        )


def graph(nodes, feeds, outputs, *, opset=21, initializers=None, domains=None, functions=()):
    """A model whose inputs have the types and ranks of `feeds` (arrays, or lists of them for sequences).

    `outputs` are names, and `domains` maps further domains to their versions.
    """
    body = helper.make_graph(
        nodes,
        "case",
        [_declare(name, value) for name, value in feeds.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(value, name) for name, value in (initializers or {}).items()],
    )
    imports = [helper.make_opsetid(*pair) for pair in {"": opset, **(domains or {})}.items()]
    return Case(helper.make_model(body, opset_imports=imports, functions=functions, ir_version=10), feeds)


def node(op, *inputs, opset=None, outputs=1, constants=(), domain="", **attributes):
    """A model of one node, by default of the operator's latest version.

    An input of None is skipped, and those whose positions are in `constants` become initializers.
    `outputs` is a count, or a list of names in which "" skips one. An attribute of None is left out.
    """
    opset = opset or onnx.defs.get_schema(op, domain).since_version
    names = ["" if value is None else f"x{index}" for index, value in enumerate(inputs)]
    values = {
        name: value if isinstance(value, list) else np.asarray(value)
        for name, value in zip(names, inputs, strict=True)
        if name
    }
    initializers = {names[index]: values.pop(names[index]) for index in constants if names[index]}
    if isinstance(outputs, int):
        outputs = [f"y{index}" for index in range(outputs)]
    return graph(
        [helper.make_node(op, names, outputs, domain=domain, **attributes)],
        values,
        [name for name in outputs if name],
        initializers=initializers,
        **({"domains": {domain: opset}} if domain else {"opset": opset}),
    )


def run(case, threads=1, **options):
    """Whittle's outputs. `options` are session options, such as optimize=0."""
    session = whittle.InferenceSession(case.model.SerializeToString(), threads=threads, options=options)
    return session.run(None, case.feeds)


def reference(case):
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return ReferenceEvaluator(case.model).run(None, case.feeds)


def onnxruntime(case):
    runtime, options = _onnxruntime()
    return runtime.InferenceSession(case.model.SerializeToString(), options).run(None, case.feeds)


def check(case, expected=reference, *, tolerance=None, **options):
    """Compares types, shapes and values. `expected` is a list of outputs, or a function of the case."""
    expected = expected(case) if callable(expected) else expected
    try:
        assert_same(run(case, **options), list(expected), tolerance)
    except (AssertionError, whittle.Error) as error:
        error.add_note(f"{case}\n{onnx.printer.to_text(case.model.graph)[:2000]}")
        raise


def check_error(case, match, **options):
    """Loading or running fails with a message in which the regular expression is found."""
    with pytest.raises(whittle.Error, match=match):
        run(case, **options)


def check_threads(case):
    """The bits of the outputs do not depend on the number of threads."""
    for alone, shared in zip(run(case, threads=1), run(case, threads=3), strict=True):
        assert alone.tobytes() == shared.tobytes(), str(case)


def assert_same(actual, expected, tolerance=None):
    if expected is None:
        assert actual is None
    elif isinstance(expected, dict):
        assert list(actual) == list(expected)
        assert_same(floats(*actual.values()), floats(*expected.values()), tolerance)
    elif isinstance(expected, list):
        assert isinstance(actual, list)
        for item, expected_item in zip(actual, expected, strict=True):
            assert_same(item, expected_item, tolerance)
    else:
        _assert_same_tensor(actual, np.asarray(expected), tolerance)


def random(rng, shape, dtype=np.float32, low=None, high=None):
    """Uniform in [low, high), by default [-3, 3) for reals and [-9, 10) or [0, 10) for integers."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind == "O":
        return np.asarray(rng.choice(["", "a", "ab", "b", "\u00e9t\u00e9"], shape)).astype(object)
    if dtype.kind in "iu":
        low = (-9 if dtype.kind == "i" else 0) if low is None else low
        return np.asarray(rng.integers(low, 10 if high is None else high, shape, dtype))
    return np.asarray(rng.uniform(-3 if low is None else low, 3 if high is None else high, shape), dtype)


def random_shape(rng, least_rank=0, most_rank=4, least=1, most=5):
    return tuple(rng.integers(least, most + 1, rng.integers(least_rank, most_rank + 1)).tolist())


def broadcastable(rng, shape):
    """A shape that broadcasts to `shape`: some leading axes are dropped and some others are 1."""
    return tuple(1 if rng.random() < 0.3 else dim for dim in shape[rng.integers(len(shape) + 1) :])


def ints(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)


def _assert_same_tensor(actual, expected, tolerance):
    if expected.dtype.kind == "U":
        expected = expected.astype(object)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), (
        f"{actual.dtype}{actual.shape} is not {expected.dtype}{expected.shape}"
    )
    if expected.dtype.kind in "iubOc":
        np.testing.assert_array_equal(actual, expected)
    else:
        tolerance = TOLERANCES.get(expected.dtype.name, 0) if tolerance is None else tolerance
        np.testing.assert_allclose(
            actual.astype(np.float64), expected.astype(np.float64), tolerance, tolerance
        )


def _declare(name, value):
    if isinstance(value, list):
        element = helper.np_dtype_to_tensor_dtype(value[0].dtype) if value else onnx.TensorProto.FLOAT
        return helper.make_tensor_sequence_value_info(name, element, None)
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(value.dtype), [None] * value.ndim
    )


@functools.cache
def _onnxruntime():
    import onnxruntime as runtime

    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return runtime, options

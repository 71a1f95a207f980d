"""whittle.InferenceSession on the full build. Expected values come from numpy and onnxruntime."""

import copy
import gc
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper

import whittle
from whittle import ErrorCode

pytestmark = pytest.mark.usefixtures("build_dir")


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {graph}').SerializeToString()


def identity(value_type):
    ports = [[helper.make_value_info(name, value_type)] for name in "xy"]
    graph = helper.make_graph([helper.make_node("Identity", ["x"], ["y"])], "identity", *ports)
    return whittle.InferenceSession(helper.make_model(graph).SerializeToString())


def tensor_of(element_type):
    return helper.make_tensor_type_proto(element_type, None)


def failure(code, function, *arguments, **options):
    with pytest.raises(whittle.Error) as caught:
        function(*arguments, **options)
    assert caught.value.code == code, caught.value
    return str(caught.value)


ARITHMETIC = parse("""
    g (float[rows, 2] a, float[?, 2] b) => (float[rows, 2] sum, float[rows, 2] product)
    <float[1] two = {2}> { sum = Add(a, b)  ab = Mul(a, b)  product = Mul(ab, two) }""")
A, B = np.float32([[1, 2], [3, 4]]), np.float32([[10, 20], [30, 40]])


@pytest.fixture(scope="module")
def arithmetic():
    return whittle.InferenceSession(ARITHMETIC)


@pytest.mark.parametrize("form", [lambda path: path, str, lambda path: path.read_bytes()])
@pytest.mark.parametrize("settings", [{}, {"threads": 2}, {"options": {"optimize": False}}])
def test_the_example_model_matches_onnxruntime(example_model, form, settings):
    feeds = dict(np.load(example_model.with_suffix(".npz")))
    (expected,) = onnxruntime.InferenceSession(example_model).run(None, feeds)

    (scores,) = whittle.InferenceSession(form(example_model), **settings).run(None, feeds)

    np.testing.assert_allclose(scores, expected, rtol=1e-3, strict=True)
    assert scores.argmax(axis=1).tolist() == [0, 1, 2, 3]


def test_ports_read_as_in_onnxruntime(arithmetic):
    def describe(session):
        return [(port.name, port.type, port.shape) for port in session.get_inputs() + session.get_outputs()]

    assert describe(arithmetic) == describe(onnxruntime.InferenceSession(ARITHMETIC))


def test_outputs_come_in_the_order_asked_for(arithmetic):
    feeds = {"b": B, "a": A}
    np.testing.assert_equal(arithmetic.run(None, feeds), [A + B, 2 * A * B])
    np.testing.assert_equal(arithmetic.run(["product", "sum"], feeds), [2 * A * B, A + B])
    np.testing.assert_equal(arithmetic.run(["product"], feeds), [2 * A * B])


@pytest.mark.parametrize(
    "a",
    [
        np.asfortranarray(A),
        np.repeat(A, 2, axis=1)[:, ::2],
        A.astype(">f4"),
        np.frombuffer(b"\0" + A.tobytes(), np.float32, offset=1).reshape(2, 2),
        [[1, 2], [3, 4]],
    ],
    ids=["column-major", "strided", "big-endian", "unaligned and read-only", "list"],
)
def test_any_layout_of_an_input_works(arithmetic, a):
    np.testing.assert_array_equal(arithmetic.run(["sum"], {"a": a, "b": B})[0], A + B, strict=True)


@pytest.mark.parametrize("name", [name for name in TensorProto.DataType.keys() if name != "UNDEFINED"])  # noqa: SIM118
@pytest.mark.parametrize("shape", [(), (3, 1), (0, 2)], ids=str)
def test_every_element_type_makes_the_round_trip(name, shape):
    element_type = TensorProto.DataType.Value(name)
    values = np.resize([1, -1, 2] if name.startswith(("INT", "FLOAT")) else [1, 0, 2], shape)
    if name == "STRING":
        values = values.astype(str)
    x = values.astype(helper.tensor_dtype_to_np_dtype(element_type))
    session = identity(tensor_of(element_type))

    (y,) = session.run(None, {"x": x})

    assert session.get_inputs()[0].type == f"tensor({name.lower()})"
    assert (y.dtype, y.shape, str(y.tolist())) == (x.dtype, x.shape, str(x.tolist()))


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        (np.array(["", "naïve 木", "a\0b"], object), ["", "naïve 木", "a\0b"]),
        (np.array([["a", "b"], ["cc", "d"]]).T, [["a", "cc"], ["b", "d"]]),
        (np.array([b"bytes", b"\xff"], object), ["bytes", "\udcff"]),
        (["from", "a list"], ["from", "a list"]),
    ],
)
def test_strings(x, expected):
    assert identity(tensor_of(TensorProto.STRING)).run(None, {"x": x})[0].tolist() == expected


@pytest.mark.parametrize("items", [[], [A], [A, B[0], np.float32([])]])
def test_sequences_are_lists(items):
    session = identity(helper.make_sequence_type_proto(tensor_of(TensorProto.FLOAT)))

    np.testing.assert_equal(session.run(None, {"x": items}), [items])
    assert session.get_outputs()[0].type == "seq(tensor(float))"
    assert "list of arrays" in failure(ErrorCode.INVALID_ARGUMENT, session.run, None, {"x": A})


def test_an_empty_optional_is_none():
    session = identity(helper.make_optional_type_proto(tensor_of(TensorProto.FLOAT)))

    assert session.get_inputs()[0].type == "optional(tensor(float))"
    assert session.run(None, {"x": None}) == session.run(None, {}) == [None]
    np.testing.assert_equal(session.run(None, {"x": A}), [A])


def test_outputs_belong_to_the_caller():
    session = whittle.InferenceSession(
        parse("g (float[2] x) => (float[2] y, float[2] c) <float[2] c = {1, 2}> { y = Identity(x) }")
    )
    x = np.float32([5, 6])
    for output in session.run(None, {"x": x}):
        output[:] = 0
    outputs = session.run(None, {"x": x})
    del session
    gc.collect()

    np.testing.assert_equal(outputs, [[5, 6], [1, 2]])


def test_threads_share_a_session(arithmetic):
    def run(number):
        a = np.full((1000 + number, 2), number, np.float32)
        return np.array_equal(arithmetic.run(["sum"], {"a": a, "b": a})[0], 2 * a)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(run, range(200)))


@pytest.mark.parametrize(
    ("names", "feeds", "words"),
    [
        (None, {"a": A}, "input 'b' is missing"),
        (None, {"a": A, "b": B, "typo": B}, "typo"),
        (None, {"a": A, "b": B, "two": np.float32([3])}, "two"),
        (None, {"a": A, "b": B.astype(np.float64)}, "'b'"),
        (None, {"a": A, "b": B[0]}, "'b'"),
        (None, {"a": A, "b": [[1, 2], [3]]}, "input 'b'"),
        (None, {"a": A, "b": np.array(["2020"], "datetime64[D]")}, "no element type for datetime64"),
        (None, {"a": A, "b": np.array([1.0], object)}, "str or bytes, not float"),
        (["difference"], {"a": A, "b": B}, "no output 'difference'; it has sum, product"),
    ],
)
def test_bad_arguments_are_named_and_leave_the_session_usable(arithmetic, names, feeds, words):
    assert words in failure(ErrorCode.INVALID_ARGUMENT, arithmetic.run, names, feeds)
    np.testing.assert_equal(arithmetic.run(["sum"], {"a": A, "b": B}), [A + B])


@pytest.mark.parametrize("values", [[1.5], [300], [-1]])
def test_a_list_is_not_rounded_or_wrapped(values):
    session = identity(tensor_of(TensorProto.UINT8))
    assert "input 'x'" in failure(ErrorCode.INVALID_ARGUMENT, session.run, None, {"x": values})


@pytest.mark.parametrize(
    ("model", "settings", "code", "words"),
    [
        ("missing.onnx", {}, ErrorCode.IO_ERROR, "missing.onnx"),
        ("a\0b", {}, ErrorCode.INVALID_ARGUMENT, "NUL"),
        (42, {}, ErrorCode.INVALID_ARGUMENT, "not int"),
        (ARITHMETIC[:40], {}, ErrorCode.INVALID_MODEL, ""),
        (
            parse("g (float x) => (float y) { y = Frobnicate(x) }"),
            {},
            ErrorCode.NOT_IMPLEMENTED,
            "Frobnicate",
        ),
        (ARITHMETIC, {"threads": -1}, ErrorCode.INVALID_ARGUMENT, "threads"),
        (ARITHMETIC, {"options": {"colour": "red"}}, ErrorCode.INVALID_ARGUMENT, "colour"),
        (ARITHMETIC, {"providers": ["CUDAExecutionProvider"]}, ErrorCode.INVALID_ARGUMENT, "CUDA"),
        (ARITHMETIC, {"package": onnxruntime.SessionOptions()}, ErrorCode.INVALID_ARGUMENT, "options="),
        (ARITHMETIC, {"package": "no/such/folder"}, ErrorCode.IO_ERROR, "no/such/folder"),
        (ARITHMETIC, {"package": __file__}, ErrorCode.IO_ERROR, "cannot load"),
    ],
    ids=lambda value: "model" if isinstance(value, bytes) else None,
)
def test_a_failed_load_has_a_code_and_a_cause(model, settings, code, words):
    assert words in failure(code, whittle.InferenceSession, model, **settings)


def test_errors_can_cross_processes_and_sessions_cannot(arithmetic):
    error = pickle.loads(pickle.dumps(whittle.Error(ErrorCode.RUN_FAILED, "why")))
    assert (error.code, str(error)) == (ErrorCode.RUN_FAILED, "why")
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.copy(arithmetic)


def test_external_weights_of_a_model_in_memory(cases_dir):
    folder = cases_dir / "external_weights"
    x, y = (
        onnx.numpy_helper.to_array(onnx.load_tensor(folder / f"test_data_set_0/{stem}_0.pb"))
        for stem in ("input", "output")
    )
    session = whittle.InferenceSession((folder / "model.onnx").read_bytes(), options={"data_dir": folder})

    np.testing.assert_allclose(session.run(None, {session.get_inputs()[0].name: x})[0], y, rtol=1e-3)


def test_bools_may_lie_at_any_address_and_have_rows_of_any_length():
    session = whittle.InferenceSession(
        parse("g (bool[n, m] a, bool[m] b) => (bool[n, m] y) { y = And(a, b) }")
    )
    truths = np.random.default_rng(0).random(1000) < 0.7
    a, b = truths[1:604].reshape(3, 201), truths[703:904]

    np.testing.assert_array_equal(session.run(None, {"a": a, "b": b})[0], a & b)

"""Reading files, and what a load says about a bad one."""

import os
import threading

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import whittle
from operators.harness import assert_same, check, check_error, floats, graph, ints, node, random, run

X = floats(1, -2, 3)
make = helper.make_node


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(
    "number", [n for n in TensorProto.DataType.values() if n not in (0, TensorProto.STRING)]
)
def test_every_type_of_initializer(number, raw):
    values = np.array([1, 1, 0, 1, 0]).astype(helper.tensor_dtype_to_np_dtype(number))
    tensor = numpy_helper.from_array(values, "w") if raw else helper.make_tensor("w", number, [5], values)
    case = graph([make("Identity", ["w"], ["y"])], {}, ["y"], opset=25)
    case.model.graph.initializer.append(tensor)
    (result,) = run(case)
    expected = numpy_helper.to_array(tensor)
    assert (result.dtype, result.tobytes()) == (expected.dtype, expected.tobytes())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"),
        (b"<!DOCTYPE html><html></html>", "HTML"),
        (b"\x14\0\0\0ORTM\0\0", r"\.ort format"),
        (b"PK\x03\x04\0\0", "zip archive"),
    ],
)
def test_other_files_are_named(tmp_path, content, message):
    (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(whittle.Error, match=rf"model\.onnx: not an ONNX model.*{message}"):
        whittle.InferenceSession(tmp_path / "model.onnx")


def test_every_truncation_is_refused():
    whole = node(
        "Conv", np.ones((1, 1, 3), np.float32), np.ones((2, 1, 2), np.float32), constants=[1], pads=[1, 1]
    )
    content = whole.model.SerializeToString()
    # The opset comes last, and a file that ends before it is a valid one from before opsets existed.
    for size in range(len(content) - len(whole.model.opset_import[0].SerializeToString()) - 2):
        with pytest.raises(whittle.Error, match="not an ONNX model"):
            whittle.InferenceSession(content[:size])


def test_damaged_bytes_give_an_error_or_outputs(example_model):
    content, rng = example_model.read_bytes(), np.random.default_rng(0)
    feeds = dict(np.load(example_model.with_suffix(".npz")))
    refused = 0
    for _ in range(400):
        damaged = bytearray(content)
        # The nodes come first in the file; the weights after them would take any value.
        damaged[rng.integers(1200)] = rng.integers(256)
        try:
            assert whittle.InferenceSession(bytes(damaged), threads=1).run(None, feeds)
        except whittle.Error:
            refused += 1
    assert 0 < refused < 400


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([make("Add", ["x", "y"], ["z"]), make("Relu", ["z"], ["y"])], "cycle"),
        ([make("Relu", ["z"], ["y"])], "'z' is used but never defined"),
        ([make("Relu", ["x"], ["y"])] * 2, "'y' is defined twice"),
        ([make("Relu", ["x"], ["y"], "first", slope=1.0)], "Relu node 'first': attribute 'slope' is unknown"),
        ([make("Softmax", ["x"], ["y"], axis=0.5)], "'axis' is unknown or has the wrong type"),
        ([make("Add", ["x"], ["y"])], "too few inputs"),
        ([make("Relu", ["x", "x"], ["y"])], "too many inputs"),
        ([make("Add", ["", "x"], ["y"])], "input 0 is missing"),
        ([make("Shape", ["x"], ["s"]), make("Add", ["x", "s"], ["y"])], r"input 1 \('s'\) cannot be i64"),
        ([make("FusedAttention", ["x", "x", "x"], ["y"])], "not implemented"),
    ],
)
def test_bad_graphs(nodes, message):
    check_error(graph(nodes, {"x": X}, ["y"]), message)


def test_one_error_lists_all_that_is_not_implemented():
    nodes = [
        make("Cast", ["x"], ["b"], to=TensorProto.BOOL),
        make("Sqrt", ["b"], ["r"], "root"),
        make("Frobnicate", ["r"], ["f"], "odd"),
        make("Gelu", ["f"], ["y"], "vendor", domain="com.example"),
    ]
    with pytest.raises(whittle.Error) as caught:
        run(graph(nodes, {"x": X}, ["y"], domains={"com.example": 1}))
    for line in "Sqrt<bool>, at 'root'", "Frobnicate, at 'odd'", "com.example.Gelu, at 'vendor'":
        assert line in str(caught.value)
    assert "left out" not in str(caught.value)


def test_opsets():
    check_error(node("Relu", X, opset=99), "Relu of opset 99")
    check_error(node("Gelu", X, opset=19), "needs opset 20")


def test_long_chain_in_reverse_order():
    nodes = [make("Neg", [f"v{step}"], [f"v{step + 1}"]) for step in reversed(range(100_001))]
    check(graph(nodes, {"v0": X}, ["v100001"]), [-X])


def test_outputs_that_are_inputs_constants_or_repeated():
    case = graph([make("Neg", ["x"], ["y"])], {"x": X}, ["x", "w", "y", "y"], initializers={"w": ints(4)})
    check(case, [X, ints(4), -X, -X])


def test_failed_allocation_is_an_error_and_the_session_goes_on():
    case = node("ConstantOfShape", ints(2))
    session = whittle.InferenceSession(case.model.SerializeToString())
    with pytest.raises(whittle.Error, match="cannot allocate"):
        session.run(None, {"x0": ints(2**47)})
    assert_same(session.run(None, case.feeds), [floats(0, 0)])


def test_session_does_not_need_its_file(tmp_path):
    weights = random(np.random.default_rng(0), (3, 5000))
    case = node("Gather", weights, ints(2), constants=[0])
    onnx.save(case.model, tmp_path / "model.onnx")
    session = whittle.InferenceSession(tmp_path / "model.onnx")
    (tmp_path / "model.onnx").write_bytes(b"")
    assert_same(session.run(None, case.feeds), [weights[2:]])


def test_concurrent_runs_and_a_forked_child(example_model):
    session = whittle.InferenceSession(example_model, threads=2)
    feeds = [{"image": random(np.random.default_rng(size), (size, 1, 28, 28))} for size in (1, 9, 30)]
    expected = [session.run(None, feed)[0].tobytes() for feed in feeds]
    agreed = []

    def repeat(index):
        agreed.extend(session.run(None, feeds[index])[0].tobytes() == expected[index] for _ in range(50))

    threads = [threading.Thread(target=repeat, args=[index]) for index in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert agreed == [True] * 150

    child = os.fork()
    if child == 0:
        try:
            os._exit(session.run(None, feeds[2])[0].tobytes() != expected[2])
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0

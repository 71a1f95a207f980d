"""Wherever memory runs out in a load, it is an error. Each model makes records in one long loop."""

import itertools

import numpy as np
import pytest
from onnx import helper

import whittle
from operators.harness import graph, node
from whittle import ErrorCode

COUNT = 3000
X = np.ones(COUNT, np.float32)
NAMES = [f"v{index}" for index in range(COUNT)]
make = helper.make_node


def constants():
    return dict.fromkeys(NAMES, np.float32([1]))


def with_captures(depth):
    nodes = [make("Sum", NAMES, [f"y{depth}"])]
    for level in reversed(range(depth)):
        body = helper.make_graph(nodes, "body", [], [helper.make_empty_tensor_value_info(f"y{level + 1}")])
        other = helper.make_graph(
            [make("Neg", ["v0"], ["z"])], "other", [], [helper.make_empty_tensor_value_info("z")]
        )
        nodes = [make("If", ["c"], [f"y{level}"], then_branch=body, else_branch=other)]
    return graph(nodes, {"c": np.array(True)}, ["y0"], initializers=constants())


def optimizer(parameters=100):
    operands = [np.float32([1])] * 4 * parameters
    domain = "ai.onnx.preview.training"
    return node("Adam", np.float32(0.1), np.int64(1), *operands, outputs=3 * parameters, domain=domain)


MODELS = {
    "chain": lambda: graph(
        [make("Neg", [a], [b]) for a, b in itertools.pairwise(NAMES)], {"v0": X}, NAMES[-1:]
    ),
    "many outputs": lambda: node("Split", X.astype(np.float16), outputs=COUNT, num_outputs=COUNT),
    "skipped outputs": lambda: node("Split", X, outputs=["y"] + [""] * (COUNT - 1), num_outputs=COUNT),
    "rounded outputs": lambda: graph(
        [make("Neg", ["x"], ["n"]), make("Split", ["n"], NAMES, num_outputs=COUNT)],
        {"x": X.astype(np.float16)},
        NAMES,
    ),
    "folded outputs": lambda: node("Split", X, outputs=COUNT, num_outputs=COUNT, constants=(0,)),
    "many inputs": lambda: graph([make("Mean", NAMES, ["y"])], {}, ["y"], initializers=constants()),
    "captures": lambda: with_captures(8),
    "stop words": lambda: node("StringNormalizer", np.array(["a"], object), stopwords=NAMES),
    "labels": lambda: node(
        "LabelEncoder",
        np.array(["a"], object),
        domain="ai.onnx.ml",
        keys_strings=NAMES,
        values_int64s=range(COUNT),
    ),
    "optimizer": optimizer,
}


@pytest.mark.parametrize("name", MODELS)
def test_every_memory_limit_gives_a_session_or_an_error(name):
    content = MODELS[name]().model.SerializeToString()
    refused = 0

    for limit in range(1, 1 << 30, 31 << 10):
        try:
            whittle.InferenceSession(content, threads=1, options={"memory_limit": limit})
        except whittle.Error as error:
            assert error.code == ErrorCode.OUT_OF_MEMORY, error
            refused += 1
        else:
            break

    assert 3 < refused < 1000

"""The operators of com.microsoft, against onnxruntime."""

import numpy as np
import pytest
from onnx import helper

from operators.harness import check, check_error, graph, node, onnxruntime, random


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_gelu(dtype, isa):
    x = (random(np.random.default_rng(1), (3, 37)) * 4).astype(dtype)
    tolerance = 1e-6 if dtype == np.float32 else 1e-3
    check(node("Gelu", x, domain="com.microsoft", opset=1), onnxruntime, tolerance=tolerance, isa=isa)


def test_each_domain_has_its_own_gelu_and_opset():
    x = random(np.random.default_rng(2), (37,))
    nodes = [
        helper.make_node("Gelu", ["x"], ["a"], approximate="tanh"),
        helper.make_node("Gelu", ["x"], ["b"], domain="com.microsoft"),
    ]

    check(graph(nodes, {"x": x}, ["a", "b"], domains={"com.microsoft": 1}), onnxruntime, tolerance=1e-6)
    check_error(
        node("Gelu", x, domain="com.microsoft", opset=1, approximate="tanh"), "'approximate' is unknown"
    )
    check_error(node("Gelu", x, domain="com.microsoft", opset=2), "com.microsoft.Gelu of opset 2")
    check_error(node("Relu", x, domain="com.microsoft", opset=1), "com.microsoft.Relu")

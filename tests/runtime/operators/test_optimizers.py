"""The optimizers of the training domain."""

import numpy as np
import pytest

from operators.harness import check, check_error, node, random

DOMAIN = "ai.onnx.preview.training"
MOMENTUM = {"alpha": 0.9, "beta": 0.5}


@pytest.mark.parametrize("step", [0, 3])
@pytest.mark.parametrize(
    ("op", "accumulators", "attributes"),
    [
        ("Adagrad", 1, {"decay_factor": 0.1, "epsilon": 0.01}),
        ("Adam", 2, {"norm_coefficient_post": 0.1, "beta": 0.9}),
        ("Momentum", 1, {"mode": "standard", **MOMENTUM}),
        ("Momentum", 1, {"mode": "nesterov", **MOMENTUM}),
    ],
)
def test_a_step(op, accumulators, attributes, step):
    rng = np.random.default_rng(1)
    tensors = [random(rng, shape, low=0) for shape in [(2, 3), (4,)] * (2 + accumulators)]
    attributes = {"domain": DOMAIN, "outputs": 2 * (1 + accumulators), "norm_coefficient": 0.2, **attributes}
    check(node(op, np.float32(0.1), np.int64(step), *tensors, **attributes))
    check_error(node(op, np.float32(0.1), np.int64(step), *tensors[1:], **attributes), "pair up")

"""Classification losses."""

import numpy as np
import pytest

from operators.harness import FLOATS, check, check_error, floats, ints, node, random, random_shape, reference


@pytest.mark.parametrize(
    ("op", "outputs"), [("NegativeLogLikelihoodLoss", 1), ("SoftmaxCrossEntropyLoss", 2)]
)
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("ignored", [None, 1, -100])
def test_loss(op, outputs, reduction, ignored):
    rng = np.random.default_rng(1)
    how = {"reduction": reduction, "ignore_index": ignored, "outputs": outputs}
    for dtype in FLOATS:
        scores = random(rng, random_shape(rng, 2, 4, least=3), dtype)
        targets = rng.integers(scores.shape[1], size=scores[:, 0].shape).astype(
            rng.choice([np.int32, np.int64])
        )
        targets.flat[0] = ignored or 0
        for weights in [None, random(rng, scores.shape[1], dtype, low=0.5)]:
            wide_weights = None if weights is None else weights.astype(np.float64)
            exact = reference(node(op, scores.astype(np.float64), targets, wide_weights, **how))
            check(node(op, scores, targets, weights, **how), [output.astype(dtype) for output in exact])


SCORES = np.zeros((2, 3), np.float32)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ((SCORES, ints(0, 3)), "not one of the classes"),
        ((SCORES, ints(0, -1)), "not one of the classes"),
        ((SCORES, ints(0)), "must have shape"),
        ((SCORES, ints(0, 1), floats(1)), "one weight for each class"),
        ((SCORES[0], ints(0)), "class axis"),
    ],
)
def test_errors(inputs, message):
    check_error(node("NegativeLogLikelihoodLoss", *inputs), message)

"""The classifiers and regressors of ai.onnx.ml, where random graphs against onnxruntime do not reach."""

import numpy as np
import pytest
from onnx import numpy_helper

from operators.harness import check, check_error, check_threads, floats, ints, node, onnxruntime, random

LEFT_AND_RIGHT = np.float32([[-1], [1]])


def ml(op, *inputs, **attributes):
    outputs = 2 if op.endswith("Classifier") else 1
    return node(op, *inputs, domain="ai.onnx.ml", opset=3, outputs=outputs, **attributes)


def stump(prefix, left, right, **changes):
    """One split, at 0. Each leaf has a weight for each of some targets."""
    weights = [(leaf, *pair) for leaf, given in ((1, left), (2, right)) for pair in given.items()]
    leaves, targets, values = map(list, zip(*weights, strict=True))
    return {
        "nodes_treeids": [0, 0, 0],
        "nodes_nodeids": [0, 1, 2],
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
        "nodes_featureids": [0, 0, 0],
        "nodes_values": [0.0, 0.0, 0.0],
        "nodes_truenodeids": [1, 0, 0],
        "nodes_falsenodeids": [2, 0, 0],
        f"{prefix}_treeids": [0] * len(leaves),
        f"{prefix}_nodeids": leaves,
        f"{prefix}_ids": targets,
        f"{prefix}_weights": values,
    } | changes


def classifier(left, right, labels=(5, 7), **changes):
    attributes = stump("class", left, right, **changes)
    return ml("TreeEnsembleClassifier", LEFT_AND_RIGHT, classlabels_int64s=labels, **attributes)


def regressor(x=LEFT_AND_RIGHT, **changes):
    return ml(
        "TreeEnsembleRegressor", x, **{"n_targets": 1} | stump("target", {0: 0.25}, {0: 0.75}, **changes)
    )


def test_a_single_score_that_is_never_negative_is_a_probability():
    check(classifier({0: 0.25}, {0: 0.75}), [ints(5, 7), np.float32([[0.75, 0.25], [0.25, 0.75]])])


def test_a_single_score_with_a_base_value_is_a_margin():
    """Boosting has a base value, and on uneven classes may have no negative leaf."""
    case = classifier({0: 0.25}, {0: 0.75}, base_values=[0.0])
    check(case, [ints(7, 7), np.float32([[-0.25, 0.25], [-0.75, 0.75]])])
    check(case, onnxruntime)


def test_of_a_leafs_weights_for_a_single_target_the_first_counts():
    weights = {"target_treeids": [0] * 4, "target_ids": [0] * 4, "target_nodeids": [1, 1, 2, 2]}
    check(regressor(target_weights=[2.0, 40.0, 7.0, 7.0], **weights), onnxruntime)


def test_of_two_classes_with_scores_the_higher_wins():
    case = classifier({0: 0.8, 1: 0.2}, {0: -0.7, 1: -0.3}, base_values=[0.0, 0.5])
    check(case, [ints(5, 7), np.float32([[0.8, 0.7], [-0.7, 0.2]])])


def test_a_class_without_a_weight_does_not_win():
    check(classifier({1: -2.0}, {2: -1.0, 0: -3.0}, labels=(4, 5, 6)), onnxruntime)


@pytest.mark.parametrize("tracks_true", [0, 1])
@pytest.mark.parametrize("threshold", [0.0, -0.0, 1e-45, np.inf, -np.inf, np.nan])
@pytest.mark.parametrize("mode", ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"])
def test_every_test_at_the_edges(mode, threshold, tracks_true):
    x = floats(0, -0.0, 1e-45, -1e-45, 3e38, -3e38, np.inf, -np.inf, np.nan, -np.nan)[:, None]
    changes = {
        "nodes_modes": [f"BRANCH_{mode}", "LEAF", "LEAF"],
        "nodes_values": [threshold, 0.0, 0.0],
        "nodes_missing_value_tracks_true": [tracks_true, 0, 0],
    }
    check(regressor(x, **changes), onnxruntime, tolerance=0)


def test_doubles_are_compared_as_doubles():
    thresholds = numpy_helper.from_array(np.array([1 + 1e-12, 0, 0]))
    case = regressor(
        np.array([[1 + 1e-12], [1 + 2e-12]]), nodes_values=None, nodes_values_as_tensor=thresholds
    )
    check(case, [np.float32([[0.25], [0.75]])])


def test_probit_is_onnxruntimes_approximation():
    check(regressor(post_transform="PROBIT"), onnxruntime)


def chain(depth, x):
    """Each split leads to the next, or else to one leaf that they all share."""
    ids = list(range(depth + 2))
    attributes = stump("target", {0: 1.0}, {0: 2.0}, target_nodeids=[depth, depth + 1]) | {
        "nodes_treeids": [0] * len(ids),
        "nodes_nodeids": ids,
        "nodes_modes": ["BRANCH_EQ"] * depth + ["LEAF"] * 2,
        "nodes_featureids": [0] * len(ids),
        "nodes_values": [at + 0.5 for at in ids],
        "nodes_truenodeids": [depth + 1] * depth + [0, 0],
        "nodes_falsenodeids": [*ids[1:-1], 0, 0],
    }
    return ml("TreeEnsembleRegressor", x, n_targets=1, **attributes)


def test_splits_may_share_what_they_lead_to():
    check(chain(200, np.float32([[0.5], [199.5], [7], [200.5]])), [np.float32([[2], [2], [1], [1]])])


def test_a_deep_walk_is_stopped_in_time():
    check_error(chain(100_000, np.zeros((200_000, 1), np.float32)), "timeout", timeout_ms=20)


def test_rows_on_threads():
    rng = np.random.default_rng(0)
    x, weights = random(rng, (5000, 40)), random(rng, 120).tolist()
    check_threads(chain(50, rng.integers(0, 120, (5000, 1)).astype(np.float32) / 2))
    check_threads(
        ml("LinearClassifier", x, coefficients=weights, intercepts=[0.0] * 3, classlabels_ints=[1, 2, 3])
    )
    vectors = {"n_supports": 3, "support_vectors": weights, "coefficients": [1.0, -2.0, 3.0], "rho": [0.5]}
    check_threads(ml("SVMRegressor", x, kernel_type="RBF", kernel_params=[0.01, 0.0, 0.0], **vectors))


def test_no_rows():
    check(regressor(np.zeros((0, 1), np.float32)), [np.zeros((0, 1), np.float32)])


MACHINE = {
    "classlabels_ints": [0, 1],
    "support_vectors": [1.0, 2.0],
    "coefficients": [1.0, -1.0],
    "rho": [0.0],
}


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (regressor(nodes_truenodeids=[0, 0, 0]), "cycle"),
        (regressor(nodes_truenodeids=[9, 0, 0]), "tree 0 has no node 9"),
        (regressor(nodes_nodeids=[0, 1, 1], nodes_falsenodeids=[1, 0, 0]), "the same id"),
        (regressor(nodes_featureids=[1, 0, 0]), "lacks features"),
        (regressor(nodes_featureids=[-1, 0, 0]), "out of range"),
        (regressor(nodes_values=[0.0]), "'nodes_values' must list 3"),
        (regressor(nodes_modes=["BRANCH", "LEAF", "LEAF"]), "unknown mode 'BRANCH'"),
        (regressor(target_ids=[0, 1]), "'target_ids' is out of range"),
        (regressor(target_nodeids=[1]), "'target_nodeids' must list 2"),
        (regressor(n_targets=2**40), "out of range"),
        (ml("LinearRegressor", floats(1, 2), coefficients=[1.0]), r"rows of 1 features, not shape \[2\]"),
        (ml("LinearRegressor", floats(1), coefficients=[1.0], targets=2), "a row for each of 2"),
        (ml("LinearRegressor", np.array(["a"], object), coefficients=[1.0]), "cannot be string"),
        (ml("SVMClassifier", floats(1), vectors_per_class=[2], **MACHINE), "do not fit 2 classes"),
        (ml("SVMClassifier", floats(1), vectors_per_class=[2, 1], **MACHINE), "missing or incomplete"),
        (ml("SVMClassifier", floats(1), vectors_per_class=[-1, 3], **MACHINE), "out of range"),
        (ml("Scaler", floats(1, 2, 3), offset=[1.0, 2.0], scale=[1.0, 2.0]), "for 2 features, not 3"),
        (
            ml("OneHotEncoder", np.array(["b"], object), cats_strings=["a"], zeros=0),
            "'b' is an unknown category",
        ),
        (ml("OneHotEncoder", ints(3), cats_int64s=[1], zeros=0), "3 is an unknown category"),
        (ml("FeatureVectorizer", floats(1), LEFT_AND_RIGHT, inputdimensions=[1, 1]), "numbers of rows"),
    ],
    ids=str,
)
def test_errors(case, message):
    check_error(case, message)

"""The operators of ai.onnx.ml."""

import statistics

import numpy as np
import pytest
from onnx import numpy_helper

from operators.harness import check, check_error, check_threads, floats, ints, node, onnxruntime, random

LABELS = {
    "strings": np.array(["a", "", "bc", "été"], object),
    "int64s": ints(-1, 0, 2**53, 2**53 + 1),
    "floats": floats(0.5, 0, np.nan, -3),
}


def ml(op, *inputs, **attributes):
    return node(op, *inputs, domain="ai.onnx.ml", **attributes)


def tensor(values, dtype):
    return numpy_helper.from_array(np.array(values, dtype))


def label_encoder(keys, values):
    table = {f"keys_{keys}": LABELS[keys][:3].tolist(), f"values_{values}": LABELS[values][1:].tolist()}
    return ml("LabelEncoder", LABELS[keys][::-1].reshape(2, 2), opset=4, **table)


@pytest.mark.parametrize(
    "case",
    [
        *(label_encoder(keys, values) for keys in LABELS for values in LABELS),
        ml("LabelEncoder", floats(-0.0, 1), keys_floats=[0.0], values_int64s=[5], default_int64=9, opset=2),
        ml("LabelEncoder", LABELS["strings"], classes_strings=["bc", "a"], default_int64=7, opset=1),
        ml("LabelEncoder", ints(1, 0, 2, -1), classes_strings=["bc", "a"], default_string="?", opset=1),
        ml("ArrayFeatureExtractor", floats(1, 2, 3), ints(2, 0)),
        ml("ArrayFeatureExtractor", np.arange(24).reshape(2, 3, 4), np.int64([[3, 3], [0, 1]])),
        ml("ArrayFeatureExtractor", LABELS["strings"].reshape(2, 2), ints(1)),
        ml("Binarizer", floats(0.4, 0.5, 0.6), threshold=0.5),
    ],
    ids=str,
)
def test_against_onnxruntime(case):
    check(case, onnxruntime, tolerance=0)


def test_the_last_of_equal_keys_wins():
    table = {"keys_tensor": tensor([-4, 2, -4], np.int16), "values_tensor": tensor([1, 2, 3], np.int32)}
    check(ml("LabelEncoder", np.int16([-4, 2, 0]), **table), [np.int32([3, 2, -1])])


def test_binarizer_of_integers():
    check(ml("Binarizer", ints(-1, 0, 1), threshold=-0.5), [ints(0, 1, 1)])


def forest(rng, dtype, rows=40, **changes):
    """Five full trees of seven branches. With whole numbers, every kind of test goes both ways."""
    branches = np.arange(35)
    root, inner = branches // 7 * 7, branches % 7
    is_leaf = inner >= 3
    child = np.where(is_leaf, branches // 7 * 8 + 2 * (inner - 3), root + 2 * inner + 1)
    modes = rng.integers(0, 7, 35)
    members = [value for _ in range(np.sum(modes == 6)) for value in (*rng.permutation(4)[:2] + 1, np.nan)]
    attributes = {
        "n_targets": 3,
        "tree_roots": branches[::7].tolist(),
        "nodes_modes": tensor(modes, np.uint8),
        "nodes_featureids": rng.integers(0, 4, 35).tolist(),
        "nodes_splits": tensor(rng.integers(1, 5, 35), dtype),
        "nodes_truenodeids": child.tolist(),
        "nodes_falsenodeids": (child + 1).tolist(),
        "nodes_trueleafs": is_leaf.astype(int).tolist(),
        "nodes_falseleafs": is_leaf.astype(int).tolist(),
        "nodes_missing_value_tracks_true": (rng.integers(0, 2, 35) | (modes == 5)).tolist(),
        "membership_values": tensor(members, dtype),
        "leaf_targetids": rng.integers(0, 3, 40).tolist(),
        "leaf_weights": tensor(random(rng, 40, low=0.01, high=0.19), dtype),
    }
    x = rng.choice([1, 2, 3, 4, np.nan], (rows, 4)).astype(dtype)
    return ml("TreeEnsemble", x, **attributes | changes)


@pytest.mark.parametrize("aggregate", range(4))
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_trees(aggregate, dtype):
    check(forest(np.random.default_rng(aggregate), dtype, aggregate_function=aggregate), onnxruntime)


def shares(weights):
    return weights / weights.sum(1, keepdims=True)


# By their definitions, since onnxruntime 1.26 confuses the numbers of the first two.
@pytest.mark.parametrize(
    ("number", "transform"),
    [
        (1, lambda scores: shares(np.exp(scores))),
        (2, lambda scores: 1 / (1 + np.exp(-scores))),
        (3, lambda scores: shares(np.exp(scores) * (scores != 0))),
        (4, np.vectorize(lambda score: statistics.NormalDist().inv_cdf(score) if score else -np.inf)),
    ],
)
def test_transforms(number, transform):
    plain, case = (forest(np.random.default_rng(0), np.float64, post_transform=each) for each in (0, number))
    check(case, [transform(onnxruntime(plain)[0])])


def test_trees_of_half_floats():
    check(forest(np.random.default_rng(1), np.float16))


def test_trees_on_threads():
    check_threads(forest(np.random.default_rng(2), np.float32, rows=3000))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nodes_truenodeids": [0] * 35}, "cycle"),
        ({"nodes_falsenodeids": [35] * 35}, "out of range"),
        ({"nodes_featureids": [4] * 35}, "lacks features"),
        ({"nodes_trueleafs": [1]}, "must list 35"),
        ({"tree_roots": [-1]}, "out of range"),
        ({"n_targets": 2}, "out of range"),
        ({"membership_values": None}, "too few sets"),
        ({"post_transform": 5}, "out of range"),
    ],
)
def test_bad_trees(changes, message):
    check_error(forest(np.random.default_rng(3), np.float32, **changes), message)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (ml("ArrayFeatureExtractor", floats(1), ints(1)), "out of range"),
        (ml("LabelEncoder", ints(1), keys_int64s=[1, 2], values_int64s=[1]), "as many keys"),
        (ml("LabelEncoder", ints(1), keys_strings=["a"], values_int64s=[1]), "cannot map"),
    ],
    ids=str,
)
def test_errors(case, message):
    check_error(case, message)

"""The operators of com.microsoft, against onnxruntime."""

import itertools

import numpy as np
import pytest
from onnx import helper

import whittle
from operators.harness import (
    assert_same,
    check,
    check_error,
    check_threads,
    floats,
    graph,
    ints,
    node,
    onnxruntime,
    random,
)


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


RNG = np.random.default_rng(3)
ONE, ZERO = np.float32(1), np.uint8(0)


def microsoft(op, *inputs, **settings):
    return node(op, *inputs, domain="com.microsoft", opset=1, **settings)


def reals(*shape):
    return random(RNG, shape, low=-1, high=1)


def codes(*shape, dtype=np.uint8):
    return random(RNG, shape, dtype, 0, 100)


def long_attention():
    """Several blocks of queries, with everything that is added to the scores."""
    operands = [reals(2, 300, 12), reals(2, 300, 12), reals(2, 300, 12), reals(36)]
    masks = [random(RNG, (2, 340), np.int32, 0, 4), reals(1, 3, 300, 340)]
    past = [reals(2, 3, 40, 4), reals(2, 3, 40, 4)]
    return microsoft("MultiHeadAttention", *operands, *masks, *past, outputs=3, num_heads=3, unidirectional=1)


def long_lstm():
    weights = [codes(2, 300, 256, dtype=np.int8) // 2, codes(2, 64, 256, dtype=np.int8) // 2]
    code = [floats(1e-4, 2e-4), np.zeros(2, np.int8)]
    operands = [reals(3, 40, 300), *weights, *[None] * 5, *code, *code]
    return microsoft("DynamicQuantizeLSTM", *operands, hidden_size=64, direction="bidirectional")


@pytest.mark.parametrize("make", [long_attention, long_lstm])
def test_work_that_is_split(make, isa):
    case = make()
    # A state that rounds to the next of its 255 steps moves the LSTM's later ones by a few in 100,000.
    check(case, onnxruntime, tolerance=1e-4 if make is long_lstm else None, isa=isa)
    check_threads(case)


def test_attention_without_a_bias_or_without_keeping_its_cache():
    """onnxruntime crashes on the first, and ignores the past in the second."""
    x, weights = reals(1, 3, 4), reals(4, 12)
    zeros = microsoft("Attention", x, weights, np.zeros(12, np.float32), num_heads=2)
    check(microsoft("Attention", x, weights, num_heads=2), onnxruntime(zeros))

    operands = [x, x, x, None, None, None, reals(1, 2, 5, 2), reals(1, 2, 5, 2)]
    kept = microsoft("MultiHeadAttention", *operands, outputs=3, num_heads=2)
    check(microsoft("MultiHeadAttention", *operands, num_heads=2), onnxruntime(kept)[:1])


@pytest.mark.parametrize(("batch", "tokens"), [(0, 3), (2, 0)])
def test_empty_sequences(batch, tokens):
    x = reals(batch, tokens, 4)
    cache = np.zeros((2, batch, 2, tokens, 2), np.float32)
    check(microsoft("Attention", x, reals(4, 12), reals(12), outputs=2, num_heads=2), [x, cache])
    check(microsoft("MultiHeadAttention", x, x, x, reals(12), num_heads=2), [x])
    check(microsoft("RotaryEmbedding", x, ints(0), reals(5, 1), reals(5, 1)), [x])


def test_the_statistics_of_a_skip_norm():
    x, skip = reals(2, 3, 8), reals(3, 8)
    total = x + skip
    mean, inverse = total.mean(-1, keepdims=True), 1 / total.std(-1, keepdims=True)
    case = microsoft("SkipLayerNormalization", x, skip, np.ones(8, np.float32), outputs=4)
    check(case, [(total - mean) * inverse, mean, inverse, total])


def test_cases_in_which_onnxruntime_departs_from_what_it_fused():
    a, vector = reals(3, 3), reals(3)
    check(microsoft("FusedMatMul", a, vector, transA=1), [a.T @ vector])

    left, right, rows, bias = codes(2, 3), codes(3, 4), reals(2, 1), reals(4)
    expected = (left.astype(np.float32) @ right) * rows + bias
    check(microsoft("MatMulIntegerToFloat", left, right, rows, ONE, None, None, bias), [expected])


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_a_zero_point_that_is_left_out_is_zero(dtype):
    a, b, zero, step = codes(2, 5, dtype=dtype), codes(5, dtype=dtype), dtype(0), np.float32(1.7)
    given = microsoft("QLinearAdd", a, ONE, zero, b, ONE, zero, step, zero)
    check(microsoft("QLinearAdd", a, ONE, None, b, ONE, None, step), onnxruntime(given))


@pytest.mark.parametrize("keepdims", [0, 1])
def test_quantized_mean(keepdims):
    """onnxruntime defines it, and has no kernel for it."""
    x = codes(2, 5, 3)
    mean = ((x - 10.0) * 0.5).mean((1, 2), keepdims=bool(keepdims))
    parameters = [np.float32(0.5), np.uint8(10), np.float32(0.25), np.uint8(7)]
    case = microsoft("QLinearReduceMean", x, *parameters, axes=[1, -1], keepdims=keepdims)
    check(case, [(np.round(mean / 0.25) + 7).astype(np.uint8)])


X, BYTES, CACHE = reals(1, 3, 4), codes(1, 2, 3), reals(5, 2)
PROJECTED = (X, reals(4, 12), reals(12))
LSTM = (X, codes(1, 4, 8), codes(1, 2, 8), *[None] * 5, floats(1), codes(1), floats(1), codes(1))
TABLES = (reals(5, 4), reals(2, 4), None, reals(4), reals(4))
CODED = (BYTES, ONE, ZERO, ONE, ZERO)
ERRORS = [
    (microsoft("Attention", *PROJECTED), "'num_heads' is missing"),
    (microsoft("Attention", *PROJECTED, num_heads=3), "cannot be split into heads"),
    (microsoft("Attention", *PROJECTED, num_heads=2, qkv_hidden_sizes=[4, 2, 6]), "first two are equal"),
    (microsoft("Attention", *PROJECTED, num_heads=2, qkv_hidden_sizes=[2, 2, 2]), "columns cannot be split"),
    (
        microsoft("Attention", *PROJECTED, num_heads=2, do_rotary=1),
        "not implemented:\n  Attention<do_rotary>",
    ),
    (microsoft("Attention", *PROJECTED, np.ones((1, 1, 3, 3), np.int32), num_heads=2), "a mask of shape"),
    (microsoft("Attention", *PROJECTED, None, reals(2, 1, 2, 1, 2), num_heads=2), "needs its second output"),
    (microsoft("Attention", *PROJECTED, None, reals(2, 2, 1, 2), outputs=2, num_heads=2), "a past of shape"),
    (microsoft("MultiHeadAttention", X, num_heads=2), "packed operands"),
    (microsoft("MultiHeadAttention", X, X, reals(1, 2, 4), num_heads=2), "do not fit"),
    (microsoft("MultiHeadAttention", X, X, X, reals(11), num_heads=2), "a bias of shape"),
    (microsoft("MultiHeadAttention", X, X, X, None, None, reals(1, 3, 3, 3), num_heads=2), "broadcast"),
    (microsoft("RotaryEmbedding", X, ints(3), CACHE, CACHE), "outside the caches"),
    (microsoft("RotaryEmbedding", X, ints(0, 1, 2), CACHE, CACHE), "positions of shape"),
    (microsoft("RotaryEmbedding", X, ints(0), CACHE, CACHE, num_heads=2), "caches of shapes"),
    (microsoft("RotaryEmbedding", X, ints(0), CACHE, CACHE, rotary_embedding_dim=2), "needs 'num_heads'"),
    (microsoft("EmbedLayerNormalization", np.zeros((1, 3), np.int32), None, *TABLES), "out of range"),
    (
        microsoft("EmbedLayerNormalization", np.zeros((1, 2), np.int32), None, *TABLES[:3]),
        "input 5 is missing",
    ),
    (microsoft("SkipSimplifiedLayerNormalization", X, X, reals(4), outputs=2), "<statistics>"),
    (microsoft("FusedGemm", CACHE, CACHE, transB=1, activation="Identity"), "'Identity' is unknown"),
    (
        microsoft("FusedConv", X, reals(1, 3, 1), activation="Clip", activation_params=[0.0]),
        "lacks a parameter",
    ),
    (microsoft("FusedConv", X, reals(1, 3, 1), stride=[1]), "'stride' is unknown"),
    (microsoft("QLinearSigmoid", BYTES, ONE), "input 3 is missing"),
    (microsoft("QLinearSigmoid", BYTES, floats(1, 2), None, ONE, constants=[1]), "must be one scale"),
    (microsoft("QLinearSoftmax", *CODED), "'opset' is missing"),
    (microsoft("QLinearConcat", ONE, ZERO, BYTES, ONE, axis=0), "needs a scale and a zero point"),
    (microsoft("DynamicQuantizeLSTM", *LSTM, hidden_size=3), "do not fit the attributes"),
    (microsoft("DynamicQuantizeLSTM", *LSTM[:-2], floats(1, 2), codes(1)), "scales or zero points"),
    (microsoft("DynamicQuantizeLSTM", *LSTM[:-1]), "input 11 is missing"),
    (
        node("ReorderOutput", X, domain="com.microsoft.nchwc", opset=1),
        "save the model at ORT_ENABLE_EXTENDED",
    ),
]


@pytest.mark.parametrize(("case", "message"), ERRORS, ids=[message for _, message in ERRORS])
def test_errors_name_their_cause(case, message):
    check_error(case, message)


@pytest.mark.parametrize("op", ["Attention", "MultiHeadAttention"])
def test_a_cache_that_is_fed_back(op):
    """It is large enough to grow in place, and is looked at only at the end."""
    tokens, weights, bias = reals(2, 60, 64), reals(64, 192) / 8, reals(192)
    if op == "Attention":
        operands, empty = [weights, bias, None], [reals(2, 2, 4, 0, 16)]
    else:
        operands, empty = [tokens, tokens, bias, None, None], [reals(2, 4, 0, 16)] * 2
    case = microsoft(op, tokens, *operands, *empty, outputs=1 + len(empty), num_heads=4, unidirectional=1)
    expected, *whole = onnxruntime(case)
    session = whittle.InferenceSession(case.model.SerializeToString())
    slots = dict(list(case.feeds.items())[-len(empty) :])

    for start, end in itertools.pairwise([0, 40, 41, 44, 45, 59, 60]):
        new = {name: tokens[:, start:end] for name, array in case.feeds.items() if array is tokens}
        result, *caches = session.run_with_ort_values(None, case.feeds | new | slots)
        slots = dict(zip(slots, caches, strict=True))
        assert_same(result.numpy(), expected[:, start:end])
    assert_same([cache.numpy() for cache in caches], whole)


def test_an_embedding_table_that_is_computed_in_f16():
    words, others = reals(5, 8).astype(np.float16), reals(3, 8).astype(np.float16)
    constants = {"table": words, "positions": others, "gamma": others[0], "beta": others[1]}
    operands = ["ids", "", "words", "positions", "", "gamma", "beta"]
    nodes = [
        helper.make_node("Neg", ["table"], ["words"]),
        helper.make_node("EmbedLayerNormalization", operands, ["y", "count"], domain="com.microsoft"),
    ]
    feeds = {"ids": np.array([[4, 0, 2]], np.int32)}
    check(graph(nodes, feeds, ["y"], initializers=constants, domains={"com.microsoft": 1}), onnxruntime)

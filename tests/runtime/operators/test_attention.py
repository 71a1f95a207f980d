"""Attention, its flexible and linear forms, and the layers that go with them."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from operators.harness import (
    broadcastable,
    check,
    check_error,
    check_threads,
    graph,
    ints,
    node,
    random,
)


def merge_heads(x):
    return x.swapaxes(1, 2).reshape(x.shape[0], x.shape[2], -1)


def attention_case(rng, dtype, most_positions):
    batch, key_heads, group, size, value_size = rng.integers(1, [3, 4, 4, 20, 20]).tolist()
    queries, keys, seen = rng.integers(1, most_positions, 3).tolist()
    cached, causal, merged = (rng.random(3) < 0.5).tolist()
    heads = key_heads * group
    inputs = [
        random(rng, (batch, *shape), dtype, -1, 1)
        for shape in [(heads, queries, size), (key_heads, keys, size), (key_heads, keys, value_size)]
    ]
    total = keys + seen * cached
    mask_shape = (*broadcastable(rng, (batch, heads)), queries, total)
    mask = [None, random(rng, mask_shape, dtype), random(rng, mask_shape, bool)][rng.integers(3 - causal)]
    if mask is not None and mask.dtype == bool:
        mask[..., 0] = True
    past = [random(rng, (batch, key_heads, seen, width), dtype, -1, 1) for width in (size, value_size)]
    return node(
        "Attention",
        *(map(merge_heads, inputs) if merged else inputs),
        mask,
        *(past if cached else []),
        outputs=4,
        is_causal=causal,
        q_num_heads=heads if merged else None,
        kv_num_heads=key_heads if merged else None,
        scale=[None, 0.25][rng.integers(2)],
        softcap=[None, 2.0][rng.integers(2)],
        qk_matmul_output_mode=int(rng.integers(1, 4)),
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_attention(dtype):
    rng = np.random.default_rng(1)
    for _ in range(40):
        check(attention_case(rng, dtype, 9))


def test_attention_over_several_blocks_of_queries():
    rng = np.random.default_rng(2)
    for _ in range(6):
        case = attention_case(rng, np.float32, 130)
        check(case)
        check_threads(case)


def test_attention_with_padding_and_a_short_mask():
    rng = np.random.default_rng(3)
    q, k, v = (random(rng, (2, 2, positions, 4)) for positions in (3, 6, 6))
    check(node("Attention", q, k, v, random(rng, (2, 1, 3, 5)), None, None, ints(2, 5)))
    check(node("Attention", q, k, v, random(rng, (3, 6), np.int32, -2, 2)))
    check(node("Attention", q[:, :, :0], k, v), [np.zeros((2, 2, 0, 4), np.float32)])


def test_attention_refuses_what_does_not_fit():
    x = np.ones((1, 3, 2, 4), np.float32)
    check_error(node("Attention", x, x[:, :2], x[:, :2]), "do not fit")
    check_error(node("Attention", x, x[..., :3], x), "do not fit")
    check_error(node("Attention", x[0], x[0], x[0]), "cannot be split into heads")
    check_error(node("Attention", x, x, x, np.ones((2, 3), np.float32)), "broadcast")
    check_error(node("Attention", x, x, x, None, x), "both")
    check_error(node("Attention", x, x, x, None, x[:, :1], x), "past of shape")


def test_flex_attention_graphs_see_outer_values():
    rng = np.random.default_rng(4)
    feeds = {name: random(rng, (2, heads, 5, 3)) for name, heads in [("q", 4), ("k", 2), ("v", 2)]}
    feeds["bias"] = random(rng, (5, 5))

    def modifier(op):
        ports = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in (op, op + "ed")]
        return helper.make_graph([helper.make_node(op, [op, "bias"], [op + "ed"])], op, *ports)

    attention = helper.make_node(
        "FlexAttention",
        ["q", "k", "v"],
        ["y"],
        domain="ai.onnx.preview",
        score_mod=modifier("Add"),
        prob_mod=modifier("Mul"),
    )
    k, v = (feeds[name].repeat(2, axis=1) for name in "kv")
    weights = np.exp(feeds["q"] @ k.swapaxes(2, 3) / 3**0.5 + feeds["bias"])
    expected = (weights / weights.sum(-1, keepdims=True) * feeds["bias"]) @ v
    check(graph([attention], feeds, ["y"], domains={"ai.onnx.preview": 1}), [expected])


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("rotated", [0, 4])
def test_rotary_embedding(interleaved, rotated):
    rng = np.random.default_rng(5)
    x = random(rng, (2, 3, 5, 10))
    pairs = (rotated or 10) // 2
    positions = random(rng, (2, 5), np.int64, 0)
    attributes = {"interleaved": interleaved, "rotary_embedding_dim": rotated}
    check(node("RotaryEmbedding", x, *random(rng, (2, 10, pairs)), positions, **attributes))
    check(node("RotaryEmbedding", merge_heads(x), *random(rng, (2, 1, 5, pairs)), num_heads=3, **attributes))
    short = random(rng, (2, 2, pairs))
    check_error(node("RotaryEmbedding", x, *short, positions, **attributes), "outside the caches")


@pytest.mark.parametrize("rule", ["linear", "gated", "delta", "gated_delta"])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_linear_attention(rule, dtype):
    rng = np.random.default_rng(6)
    for decays, rates, state in [(2, 1, None), (6, 2, random(rng, (2, 2, 3, 5)))]:
        inputs = [random(rng, (2, 4, width), dtype, -0.6, 0.6) for width in (12, 6, 10)]
        decay = random(rng, (2, 4, decays), dtype, -1, 0) if "gated" in rule else None
        rate = random(rng, (2, 4, rates), dtype, 0, 1) if "delta" in rule else None
        attributes = {"outputs": 2, "q_num_heads": 4, "kv_num_heads": 2, "update_rule": rule}
        check(node("LinearAttention", *inputs, state, decay, rate, **attributes))
    inputs[1] = inputs[1][:, 1:]
    check_error(node("LinearAttention", *inputs, state, decay, rate, **attributes), "does not fit")


@pytest.mark.parametrize(("length", "taps"), [(1, 4), (9, 1), (20, 3)])
def test_causal_convolution(length, taps):
    rng = np.random.default_rng(7)
    x, w = random(rng, (2, 3, length)), random(rng, (3, 1, taps))
    past = random(rng, (2, 3, taps - 1))
    check(node("CausalConvWithState", x, w, outputs=2))
    check(node("CausalConvWithState", x, w, random(rng, 3), past, outputs=2, activation="silu"))
    check_error(node("CausalConvWithState", x, w, None, past[:1], outputs=2), "past state")

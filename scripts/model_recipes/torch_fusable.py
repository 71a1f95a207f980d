"""Pretrained transformers after onnxruntime's optimizer, with their attention spelled as that expects it.

Its patterns are those of the 4 series of `transformers`, and match no attention that the 5 series exports. So
these modules use the library's layers and weights, and do the attention themselves. Each is checked against
the library's own result.
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from .catalog import FLOAT_TOLERANCE
from .optimized import fuse
from .samples import TEXT, Feeds
from .torch_export import export
from .torch_transformers import GPT, WHISPER, spectrogram

HEAD_SIZE = 64
SEEN, NEW = 8, 3


def _heads(x: Any, count: int) -> Any:
    return x.view(x.size(0), x.size(1), count, HEAD_SIZE).transpose(1, 2)


def _joined(x: Any, count: int) -> Any:
    return x.transpose(1, 2).reshape(x.size(0), x.size(2), count * HEAD_SIZE)


def _check(module: Any, feeds: Feeds, expected: Any) -> None:
    with torch.no_grad():
        actual = module.eval()(*map(torch.from_numpy, feeds.values()))[0]
    if (actual - expected).abs().max() > FLOAT_TOLERANCE * (expected.max() - expected.min()):
        raise RuntimeError("the module differs from that of transformers")


class _Gpt(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.register_buffer("causal", torch.ones(1, 1, 256, 256, dtype=torch.bool).tril())

    def forward(self, ids: Any, positions: Any, mask: Any, *past: Any) -> tuple[Any, ...]:
        count = self.model.config.n_head
        lowest = torch.finfo(torch.float32).min
        hidden = (1.0 - mask.view(ids.size(0), -1)[:, None, None].to(torch.float32)) * lowest
        x = self.model.wte(ids) + self.model.wpe(positions)
        present = []
        for block, cache in zip(self.model.h, past, strict=True):
            parts = block.attn.c_attn(block.ln_1(x)).split(count * HEAD_SIZE, dim=2)
            query, key, value = (_heads(part, count) for part in parts)
            key, value = torch.cat((cache[0], key), 2), torch.cat((cache[1], value), 2)
            present.append(torch.stack((key, value)))
            scores = query @ key.transpose(2, 3) / HEAD_SIZE**0.5
            queries, keys = query.size(-2), key.size(-2)
            scores = torch.where(
                self.causal[:, :, keys - queries : keys, :keys], scores, torch.tensor(lowest)
            )
            x = block.attn.c_proj(_joined((scores + hidden).softmax(-1) @ value, count)) + x
            x = x + block.mlp(block.ln_2(x))
        return self.model.ln_f(x), *present


def distilgpt2(path: Path) -> Feeds:
    model = transformers.GPT2Model.from_pretrained(GPT).eval()
    tokens = torch.tensor([transformers.AutoTokenizer.from_pretrained(GPT)(TEXT).input_ids[: SEEN + NEW]])
    with torch.no_grad():
        whole = model(tokens)
    layers = whole.past_key_values.layers
    feeds = {
        "input_ids": tokens[:, SEEN:].numpy(),
        "position_ids": np.arange(SEEN, SEEN + NEW)[None],
        "attention_mask": np.ones((1, SEEN + NEW), np.int64),
        **{f"past_{i}": np.stack((at.keys, at.values))[..., :SEEN, :].copy() for i, at in enumerate(layers)},
    }
    module = _Gpt(model)
    _check(module, feeds, whole.last_hidden_state[:, SEEN:])
    axes = {name: {3: "seen"} for name in feeds} | {"attention_mask": {1: "total"}}
    axes |= {name: {1: "new"} for name in ("input_ids", "position_ids")}
    outputs = ["last_hidden_state", *(f"present_{i}" for i in range(len(layers)))]
    export(module, path, feeds, outputs, "torchscript", dynamic_axes=axes)
    fuse(path, path, "gpt2", "Attention:6 SkipLayerNormalization:12 FastGelu:6", 12, 768)
    return feeds


def _attend(attention: Any, x: Any, key: Any, value: Any, mask: Any = None) -> Any:
    count = attention.num_heads
    scores = _heads(attention.q_proj(x) * HEAD_SIZE**-0.5, count) @ key.transpose(2, 3)
    weights = (scores if mask is None else scores + mask).softmax(-1)
    return attention.out_proj(_joined(weights @ value, count))


def _keys_and_values(attention: Any, x: Any) -> list[Any]:
    return [_heads(layer(x), attention.num_heads) for layer in (attention.k_proj, attention.v_proj)]


def _feed_forward(layer: Any, x: Any) -> Any:
    return x + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(x))))


class _Encoder(torch.nn.Module):
    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, features: Any) -> tuple[Any, ...]:
        encoder, gelu = self.encoder, torch.nn.functional.gelu
        x = (
            gelu(encoder.conv2(gelu(encoder.conv1(features)))).transpose(1, 2)
            + encoder.embed_positions.weight
        )
        for layer in encoder.layers:
            normal = layer.self_attn_layer_norm(x)
            x = _feed_forward(
                layer, x + _attend(layer.self_attn, normal, *_keys_and_values(layer.self_attn, normal))
            )
        return (encoder.layer_norm(x),)


def whisper_encoder(path: Path) -> Feeds:
    encoder = transformers.WhisperModel.from_pretrained(WHISPER).encoder.eval()
    feeds = {"input_features": spectrogram()}
    module = _Encoder(encoder)
    with torch.no_grad():
        _check(module, feeds, encoder(torch.from_numpy(feeds["input_features"])).last_hidden_state)
    export(module, path, feeds, ["last_hidden_state"], "torchscript")
    fuse(path, path, "bart", "Attention:4 SkipLayerNormalization:8 BiasGelu:4", 6, 384)
    return feeds


class _Decoder(torch.nn.Module):
    """One step, with caches of the earlier tokens and of the encoder's result."""

    def __init__(self, decoder: Any) -> None:
        super().__init__()
        self.decoder = decoder
        self.register_buffer("causal", torch.full((64, 64), -1e9).triu(1))

    def forward(self, ids: Any, positions: Any, *past: Any) -> tuple[Any, ...]:
        x = self.decoder.embed_tokens(ids) + self.decoder.embed_positions.weight[positions]
        present = []
        for index, layer in enumerate(self.decoder.layers):
            caches = past[4 * index : 4 * index + 4]
            normal = layer.self_attn_layer_norm(x)
            new = _keys_and_values(layer.self_attn, normal)
            key, value = (torch.cat(pair, 2) for pair in zip(caches, new, strict=False))
            present += [key, value]
            mask = self.causal[caches[0].size(2) : key.size(2), : key.size(2)]
            x = x + _attend(layer.self_attn, normal, key, value, mask)
            x = x + _attend(layer.encoder_attn, layer.encoder_attn_layer_norm(x), *caches[2:])
            x = _feed_forward(layer, x)
        return self.decoder.layer_norm(x), *present


def whisper_decoder(path: Path) -> Feeds:
    model = transformers.WhisperModel.from_pretrained(WHISPER).eval()
    tokens = torch.tensor([transformers.AutoTokenizer.from_pretrained(WHISPER)(TEXT).input_ids[: SEEN + NEW]])
    with torch.no_grad():
        whole = model(torch.from_numpy(spectrogram()), decoder_input_ids=tokens, use_cache=True)
    feeds = {"input_ids": tokens[:, SEEN:].numpy(), "position_ids": np.arange(SEEN, SEEN + NEW)[None]}
    axes = {name: {1: "new"} for name in feeds}
    outputs = ["last_hidden_state"]
    caches = whole.past_key_values
    for index, (own, heard) in enumerate(
        zip(caches.self_attention_cache.layers, caches.cross_attention_cache.layers, strict=True)
    ):
        for part, array in (("key", own.keys), ("value", own.values)):
            feeds[f"past_{part}_self_{index}"] = array[:, :, :SEEN].numpy().copy()
            axes[f"past_{part}_self_{index}"] = {2: "seen"}
            outputs.append(f"present_{part}_self_{index}")
        for part, array in (("key", heard.keys), ("value", heard.values)):
            feeds[f"past_{part}_cross_{index}"] = array.numpy().copy()
    module = _Decoder(model.decoder)
    _check(module, feeds, whole.last_hidden_state[:, SEEN:])
    export(module, path, feeds, outputs, "torchscript", dynamic_axes=axes)
    fuse(path, path, "bart", "MultiHeadAttention:8 SkipLayerNormalization:12 BiasGelu:4", 6, 384)
    return feeds

"""Pretrained transformers, exported from the `transformers` library."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from .samples import TEXT, Feeds, images, speech
from .torch_export import check, export

GPT = "distilbert/distilgpt2"
WHISPER = "openai/whisper-tiny"


class _Flat(torch.nn.Module):
    """Gives a model the signature that the exporters want: tensors in, tensors out."""

    def __init__(self, model: Any, call: Callable[..., Any]) -> None:
        super().__init__()
        self.model = model
        self.call = call

    def forward(self, *tensors: Any) -> Any:
        return self.call(self.model, *tensors)


def vit(path: Path) -> Feeds:
    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    module = _Flat(model, lambda model, pixels: model(pixels).logits)
    return export(module, path, {"pixel_values": images(1, seed=1)}, ["logits"], "dynamo")


def encoder(path: Path, repository: str) -> Feeds:
    """The hidden states of 64 tokens, a picture or two seconds of speech, whichever the model takes."""
    model = transformers.AutoModel.from_pretrained(repository)
    model = model.encoder if model.config.is_encoder_decoder else model
    name = model.main_input_name
    given: np.ndarray
    if name == "input_ids":
        given = np.array(
            [transformers.AutoTokenizer.from_pretrained(repository)(TEXT).input_ids[:64]], np.int64
        )
    else:
        given = images(1, seed=1) if name == "pixel_values" else speech(seconds=2, rate=16_000, seed=1)[None]
    module = _Flat(model, lambda model, tensor: model(tensor).last_hidden_state)
    return export(module, path, {name: given}, ["last_hidden_state"], "dynamo")


def distilgpt2(path: Path) -> Feeds:
    model = transformers.GPT2LMHeadModel.from_pretrained(GPT)
    module = _Flat(model, lambda model, ids, mask: model(ids, attention_mask=mask, use_cache=False).logits)
    feeds = {"input_ids": _gpt_tokens(32), "attention_mask": np.ones((1, 32), np.int64)}
    return export(module, path, feeds, ["logits"], "torchscript")


def distilgpt2_with_cache(path: Path) -> Feeds:
    model = transformers.GPT2LMHeadModel.from_pretrained(GPT).eval()
    config = model.config
    slots = [f"{layer}.{part}" for layer in range(config.n_layer) for part in ("key", "value")]

    def step(model: Any, ids: Any, mask: Any, positions: Any, *past: Any) -> tuple[Any, ...]:
        cache = transformers.DynamicCache(config=config)
        for index, layer in enumerate(cache.layers):
            layer.lazy_initialization(past[2 * index], past[2 * index + 1])
            layer.keys, layer.values = past[2 * index], past[2 * index + 1]
        logits = model(ids, past_key_values=cache, attention_mask=mask, position_ids=positions).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    def feeds(seen: int, new: int) -> Feeds:
        tokens = _gpt_tokens(seen + new)
        with torch.no_grad():
            cache = model(torch.from_numpy(tokens)).past_key_values
        past = [part[:, :, :seen].numpy().copy() for at in cache.layers for part in (at.keys, at.values)]
        return {
            "input_ids": tokens[:, seen:],
            "attention_mask": np.ones_like(tokens),
            "position_ids": np.arange(seen, seen + new)[None],
            **{f"past.{slot}": array for slot, array in zip(slots, past, strict=True)},
        }

    module = _Flat(model, step)
    axes = ({1: "new"}, {1: "total"}, {1: "new"}, *({2: "seen"} for _ in slots))
    outputs = ["logits", *(f"present.{slot}" for slot in slots)]
    inputs = export(module, path, feeds(seen=8, new=3), outputs, "dynamo", dynamic_shapes=(axes,))
    check(module, path, feeds(seen=0, new=5))
    check(module, path, feeds(seen=12, new=1))
    return inputs


def whisper_encoder(path: Path) -> Feeds:
    encoder = transformers.WhisperModel.from_pretrained(WHISPER).encoder
    module = _Flat(encoder, lambda encoder, features: encoder(features).last_hidden_state)
    return export(module, path, {"input_features": spectrogram()}, ["last_hidden_state"], "dynamo")


def whisper_decoder(path: Path) -> Feeds:
    model = transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER).eval()
    with torch.no_grad():
        heard = model.model.encoder(torch.from_numpy(spectrogram())).last_hidden_state.numpy()
    tokens = transformers.AutoTokenizer.from_pretrained(WHISPER)(TEXT).input_ids

    def decode(model: Any, ids: Any, states: Any) -> Any:
        mask = torch.ones_like(ids)
        hidden = model.model.decoder(
            ids, mask, encoder_hidden_states=states, use_cache=False
        ).last_hidden_state
        return model.proj_out(hidden)

    def feeds(count: int) -> Feeds:
        return {"input_ids": np.array([tokens[:count]], np.int64), "encoder_hidden_states": heard}

    module = _Flat(model, decode)
    axes = {"input_ids": {1: "tokens"}, "logits": {1: "tokens"}}
    inputs = export(module, path, feeds(12), ["logits"], "torchscript", dynamic_axes=axes)
    check(module, path, feeds(5))
    return inputs


def _gpt_tokens(count: int) -> Any:
    return np.array([transformers.AutoTokenizer.from_pretrained(GPT)(TEXT).input_ids[:count]], np.int64)


def spectrogram() -> Any:
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(WHISPER)
    sound = speech(seconds=10, rate=extractor.sampling_rate, seed=1)
    return extractor(sound, sampling_rate=extractor.sampling_rate, return_tensors="np").input_features

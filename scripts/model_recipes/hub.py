"""Models that Hugging Face publishes as ONNX files."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, Truncation

from .samples import TEXT, Feeds

MINILM = "Xenova/all-MiniLM-L6-v2"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
PIPER = "rhasspy/piper-voices"
PIPER_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def minilm(path: Path, file: str) -> Feeds:
    shutil.copyfile(hf_hub_download(MINILM, file), path)
    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json")).compile()
    text = tokenizer.encode(TEXT, truncation=Truncation(max_length=128))
    return {
        "input_ids": np.array([text.ids], np.int64),
        "attention_mask": np.array([text.attention_mask], np.int64),
        "token_type_ids": np.array([text.type_ids], np.int64),
    }


def piper(path: Path) -> Feeds:
    """Both noise scales are 0, since no two runtimes draw the same noise."""
    shutil.copyfile(hf_hub_download(PIPER, PIPER_VOICE), path)
    symbols = json.loads(Path(hf_hub_download(PIPER, f"{PIPER_VOICE}.json")).read_text())["phoneme_id_map"]
    sounds = (
        "\u00f0\u0259 f\u02c8\u025b\u0279i l\u02c8\u025bft \u00f0\u0259 h\u02c8\u0251\u02d0\u0279b\u025a"
        " b\u1d7bf\u02c8o\u02d0\u0279 d\u02c8\u0254\u02d0n."
    )
    # Piper starts a sentence with ^, ends it with $, and puts _ between any two symbols.
    numbers = [symbols[symbol][0] for symbol in "_".join(f"^{sounds}$")]
    return {
        "input": np.array([numbers], np.int64),
        "input_lengths": np.array([len(numbers)], np.int64),
        "scales": np.array([0, 1, 0], np.float32),
    }


def kokoro(path: Path) -> Feeds:
    shutil.copyfile(hf_hub_download(KOKORO, "onnx/model_quantized.onnx"), path)
    symbols = json.loads(Path(hf_hub_download(KOKORO, "tokenizer.json")).read_text())["model"]["vocab"]
    return {
        "input_ids": np.array(
            [[0, *(symbols[sound] for sound in "\u00f0\u0259 f\u025b\u0279i l\u025bft."), 0]], np.int64
        ),
        "style": _average_voice(onnx.load(path).graph),
        "speed": np.ones(1, np.float32),
    }


def _average_voice(graph: onnx.GraphProto) -> Any:
    """An estimate from the weights, so that no file of voices is needed. A random style gives only noise.

    Training moves the weights of a layer that reads the style by the style times what it moves the bias by.
    So the weights times the bias point along the average style.
    """
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    reader = {name: node for node in graph.node for name in node.input}
    halves = {"decoder": np.zeros(128), "predictor": np.zeros(128)}
    for node in graph.node:
        if node.op_type == "MatMulInteger" and (name := node.input[1]).endswith("fc.weight_quantized"):
            steps = constants[name].astype(np.float64) - constants[node.input[3]]
            while node.op_type != "Add":
                node = reader[node.output[0]]
            (bias,) = (constants[operand] for operand in node.input if operand in constants)
            half = "decoder" if name.startswith("decoder") else "predictor"
            halves[half] += (steps * constants[name.replace("_quantized", "_scale")]) @ bias
    return np.concatenate([0.12 * half / half.std() for half in halves.values()])[None].astype(np.float32)

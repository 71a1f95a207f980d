"""A language model in 4 bits, made by onnxruntime-genai's model builder with its default options."""

import runpy
import sys
import tempfile
from pathlib import Path

# Torch comes first, since it needs a newer C++ library than the one that numpy would load.
import torch  # noqa: F401

# isort: split
import numpy as np
import onnx
import transformers
from huggingface_hub.constants import HF_HUB_CACHE

from .samples import TEXT, Feeds

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"


def smollm2_int4(path: Path) -> Feeds:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        sys.argv[1:] = ["-m", SMOLLM, "-o", folder, "-p", "int4", "-e", "cpu", "-c", HF_HUB_CACHE]
        sys.argv += ["--extra_options", "hf_token=false"]
        runpy.run_module("onnxruntime_genai.models.builder", run_name="__main__")
        # The cache of models holds each as one file.
        model = onnx.load(Path(folder, "model.onnx"))
    onnx.save(model, path)
    tokens = np.array([transformers.AutoTokenizer.from_pretrained(SMOLLM)(TEXT).input_ids[:32]], np.int64)
    config = transformers.AutoConfig.from_pretrained(SMOLLM)
    empty = np.zeros((1, config.num_key_value_heads, 0, config.head_dim), np.float32)
    caches = {port.name: empty for port in model.graph.input if port.name.startswith("past_key_values.")}
    return {"input_ids": tokens, "attention_mask": np.ones_like(tokens), **caches}

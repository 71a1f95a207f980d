"""Models that Hugging Face publishes as ONNX files."""

import shutil
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, Truncation

from .samples import TEXT, Feeds

MINILM = "Xenova/all-MiniLM-L6-v2"


def minilm(path: Path, file: str) -> Feeds:
    shutil.copyfile(hf_hub_download(MINILM, file), path)
    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json")).compile()
    text = tokenizer.encode(TEXT, truncation=Truncation(max_length=128))
    return {
        "input_ids": np.array([text.ids], np.int64),
        "attention_mask": np.array([text.attention_mask], np.int64),
        "token_type_ids": np.array([text.type_ids], np.int64),
    }

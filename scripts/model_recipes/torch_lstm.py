"""A recurrent tagger of the size used for keyword spotting."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from .samples import Feeds
from .torch_export import export

STEPS, FEATURES, HIDDEN, CLASSES = 100, 80, 256, 32


class _Tagger(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = torch.nn.LSTM(FEATURES, HIDDEN, num_layers=2, batch_first=True)
        self.head = torch.nn.Linear(HIDDEN, CLASSES)

    def forward(self, frames: Any) -> Any:
        return self.head(self.lstm(frames)[0])


def lstm(path: Path) -> Feeds:
    torch.manual_seed(0)
    frames = np.random.default_rng(1).standard_normal((1, STEPS, FEATURES), np.float32)
    axes = {"frames": {1: "steps"}, "logits": {1: "steps"}}
    return export(_Tagger(), path, {"frames": frames}, ["logits"], "torchscript", dynamic_axes=axes)

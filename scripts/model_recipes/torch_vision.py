"""Image networks from torchvision."""

from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torchvision import models

from .samples import Feeds, images
from .torch_export import export


def resnet50(path: Path) -> Feeds:
    module = _pretrained(models.resnet50(), "timm/resnet50.a1_in1k")
    return export(module, path, _picture(), ["logits"], "dynamo")


def resnet18(path: Path) -> Feeds:
    module = _pretrained(models.resnet18(), "timm/resnet18.a1_in1k")
    return export(module, path, _picture(), ["logits"], "torchscript")


def mobilenetv2(path: Path) -> Feeds:
    return export(_seeded(models.mobilenet_v2), path, _picture(), ["logits"], "torchscript")


def efficientnet_b0(path: Path) -> Feeds:
    return export(_seeded(models.efficientnet_b0), path, _picture(), ["logits"], "dynamo")


def by_name(path: Path, name: str) -> Feeds:
    is_segmenter = name in models.list_models(models.segmentation)
    options: dict[str, Any] = {"weights_backbone": None} if is_segmenter else {}
    if name in ("inception_v3", "googlenet"):
        options = {"aux_logits": False, "init_weights": False}
    module = _seeded(lambda: models.get_model(name, **options))
    return export(_Segments(module) if is_segmenter else module, path, _picture(), ["logits"], "torchscript")


class _Segments(torch.nn.Module):
    def __init__(self, segmenter: Any) -> None:
        super().__init__()
        self.segmenter = segmenter

    def forward(self, image: Any) -> Any:
        return self.segmenter(image)["out"]


def _picture() -> Feeds:
    return {"image": images(1, seed=1)}


def _pretrained(module: Any, repository: str) -> Any:
    module.load_state_dict(load_file(hf_hub_download(repository, "model.safetensors")))
    return module


def _seeded(architecture: Any) -> Any:
    """Random weights whose batch norms hold measured statistics. Without them the signal dies out."""
    torch.manual_seed(0)
    module = architecture().eval()
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            # Positive shifts keep most units active. A deep random net is otherwise chaotic: it amplifies
            # rounding errors as no trained one does.
            torch.nn.init.uniform_(layer.weight, 0.5, 1.0)
            torch.nn.init.uniform_(layer.bias, 0.3, 1.2)
            layer.momentum = None
            layer.train()
    with torch.no_grad():
        module(torch.from_numpy(images(8, seed=0)))
    return module

"""Run one recipe in this interpreter: python -m model_recipes NAME MODEL.onnx [SOURCE.onnx]."""

import importlib
import sys
from pathlib import Path

import numpy as np

from .catalog import CATALOG

name, model, *source = sys.argv[1:]
recipe = CATALOG[name]
module, function = recipe.function.split(":")
make = getattr(importlib.import_module(f".{module}", __package__), function)
inputs = make(Path(model), *recipe.arguments, *map(Path, source))
np.savez(Path(model).with_suffix(".npz"), **inputs)

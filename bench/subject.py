"""A model to measure, and the package that runs it."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from .engines import Setup
from .worker import Worker

CPUS = sorted(os.sched_getaffinity(0))[:2]


@dataclass(frozen=True)
class Subject:
    model: Path
    package: Path
    tolerance: float
    sizes: dict[str, int]

    def start(
        self, engine: str, threads: int, polite: bool = False, callers: int = 1, own_sessions: bool = False
    ) -> Worker:
        setup = Setup(engine, self.model, threads, self.package, polite, callers, own_sessions)
        return Worker(setup, self.sizes, CPUS[: threads * callers])


def named_dimensions(model: Path) -> dict[str, int]:
    """The size that each named dimension of the model's inputs has in the benchmark."""
    with np.load(model.with_suffix(".npz")) as feeds:
        return {
            dim.dim_param: size
            for port in onnx.load(model, load_external_data=False).graph.input
            if port.name in feeds
            for dim, size in zip(port.type.tensor_type.shape.dim, feeds[port.name].shape, strict=True)
            if dim.dim_param
        }

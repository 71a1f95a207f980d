"""The runtimes under test, each at its best settings for latency on inputs of a known shape."""

import importlib
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from model_recipes.samples import Feeds

Run = Callable[[], Sequence[Any]]

OURS = "whittle"
PEERS = ("onnxruntime", "openvino")


@dataclass(frozen=True)
class Setup:
    engine: str
    model: Path
    threads: int
    package: Path | None = None
    # Peers wait for work by spinning and pin their threads. With a busy core they may do better without.
    polite: bool = False
    # So many threads of the application run the model at once, on one session or each on its own.
    callers: int = 1
    own_sessions: bool = False


def import_engine(engine: str) -> Any:
    # Importing OpenVINO reports to its vendor, unless this module cannot be found.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    return importlib.import_module(engine)


def load(setup: Setup, feeds: Feeds, sizes: dict[str, int]) -> list[Run]:
    """A function for each caller. `sizes` gives the model's named dimensions, which peers specialize on."""
    if setup.own_sessions:
        alone = replace(setup, callers=1, own_sessions=False)
        return [run for _ in range(setup.callers) for run in load(alone, feeds, sizes)]
    module = import_engine(setup.engine)
    if setup.engine == "onnxruntime":
        return [_onnxruntime(module, setup, feeds, sizes)] * setup.callers
    if setup.engine == "openvino":
        return _openvino(module, setup, feeds)
    session = module.InferenceSession(setup.model, setup.package, setup.threads)
    return [lambda: session.run(None, feeds)] * setup.callers


def _onnxruntime(ort: Any, setup: Setup, feeds: Feeds, sizes: dict[str, int]) -> Run:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = setup.threads
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    for name, size in sizes.items():
        options.add_free_dimension_override_by_name(name, size)
    if setup.polite:
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.dynamic_block_base", "4")
    session = ort.InferenceSession(setup.model, options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, feeds)


def _openvino(ov: Any, setup: Setup, feeds: Feeds) -> list[Run]:
    core = ov.Core()
    model = core.read_model(setup.model)
    if model.is_dynamic():
        model.reshape({name: list(array.shape) for name, array in feeds.items()})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "NUM_STREAMS": setup.callers,
        "INFERENCE_NUM_THREADS": setup.threads * setup.callers,
        "INFERENCE_PRECISION_HINT": "f32",
        # Otherwise it rounds the inputs of products with 4-bit weights to bytes, and gives other answers.
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
        "ENABLE_HYPER_THREADING": True,
        "ENABLE_CPU_PINNING": not setup.polite,
    }
    compiled = core.compile_model(model, "CPU", settings)

    def caller() -> Run:
        request = compiled.create_infer_request()
        return lambda: request.infer(feeds, share_inputs=True, share_outputs=True).to_tuple()

    return [caller() for _ in range(setup.callers)]

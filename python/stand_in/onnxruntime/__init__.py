"""Whittle's runtime, under the names of onnxruntime's Python module. It is no part of that project."""

import os
import sys
from importlib.machinery import PathFinder

from . import capi
from ._binding import IOBinding
from ._bridge import whittle_version
from ._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    OrtAllocatorType,
    OrtArenaCfg,
    OrtMemoryInfo,
    OrtMemType,
    RunOptions,
    SessionOptions,
)
from ._session import CPU, InferenceSession, ModelMetadata, NodeArg, set_seed
from ._values import OrtDevice, OrtValue

# The release whose behaviour Whittle is tested against.
__version__ = "1.26.0"
__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtAllocatorType",
    "OrtArenaCfg",
    "OrtDevice",
    "OrtMemType",
    "OrtMemoryInfo",
    "OrtValue",
    "RunOptions",
    "SessionIOBinding",
    "SessionOptions",
    "capi",
    "get_available_providers",
    "get_device",
    "set_seed",
    "whittle_version",
]
SessionIOBinding = IOBinding
package_name, version, cuda_version = "onnxruntime", __version__, None


def get_available_providers() -> list[str]:
    return [CPU]


def get_device() -> str:
    return "CPU"


def get_version_string() -> str:
    return __version__


def get_build_info() -> str:
    return f"Whittle {whittle_version}, standing in for onnxruntime {__version__}"


def print_debug_info() -> None:
    print(get_build_info())


def _only_tunes(*_arguments: object, **_keywords: object) -> None:
    """Whittle logs nothing, sends nothing, and manages its own memory and threads."""


get_all_providers = get_available_providers
set_default_logger_severity = set_default_logger_verbosity = _only_tunes
enable_telemetry_events = disable_telemetry_events = preload_dlls = _only_tunes
create_and_register_allocator = create_and_register_allocator_v2 = set_global_thread_pool_sizes = _only_tunes


def __getattr__(name: str) -> object:
    raise AttributeError(f"Whittle's stand-in for onnxruntime has no '{name}'")


def _tell_what_is_replaced(log: str) -> None:
    """cc-build reports the size of the real module, which only this Python knows how to find."""
    places = (PathFinder.find_spec(__name__, [folder]) for folder in sys.path)
    origins = [os.path.dirname(spec.origin) for spec in places if spec and spec.origin]
    real = [folder for folder in origins if not os.path.isdir(f"{folder}/_whittle")]
    if real and os.path.exists(log):
        with open(log, "ab") as file:
            file.write(b"P" + os.fsencode(real[0]) + b"\0")


if _log := os.environ.get("CC_STAND_IN_LOG"):
    _tell_what_is_replaced(_log)

"""Options. Those that only tune are kept and have no effect; those that Whittle cannot honour raise."""

import ctypes
from collections.abc import Callable
from enum import IntEnum
from typing import NoReturn

from ._errors import refusal


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class OrtAllocatorType(IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = CPU = -1
    DEFAULT = 0


class OrtMemoryInfo:
    def __init__(
        self, name: str, allocator_type: OrtAllocatorType, device_id: int, mem_type: OrtMemType
    ) -> None:
        self.name, self.allocator_type, self.device_id, self.mem_type = (
            name,
            allocator_type,
            device_id,
            mem_type,
        )


class OrtArenaCfg:
    def __init__(self, *_settings: object) -> None: ...


def _refuses(what: str) -> Callable[..., NoReturn]:
    def refuse(*_arguments: object, **_keywords: object) -> NoReturn:
        raise refusal(what)

    return refuse


class SessionOptions:
    def __init__(self) -> None:
        self.intra_op_num_threads = self.inter_op_num_threads = 0
        self.graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
        self.execution_mode = ExecutionMode.ORT_SEQUENTIAL
        self.execution_order = ExecutionOrder.DEFAULT
        self.enable_cpu_mem_arena = self.enable_mem_pattern = self.enable_mem_reuse = True
        self.use_per_session_threads, self.use_deterministic_compute = True, False
        self.log_severity_level, self.log_verbosity_level, self.logid = -1, 0, ""
        self.enable_profiling, self.profile_file_prefix = False, "onnxruntime_profile_"
        self.optimized_model_filepath = ""
        self._entries: dict[str, str] = {}
        self._dimensions: dict[str, int] = {}

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"SessionOptions does not have configuration with key: {key}")
        return self._entries[key]

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._dimensions[name] = size

    def add_free_dimension_override_by_denotation(self, _denotation: str, _size: int) -> None: ...

    def set_provider_selection_policy(self, _policy: object) -> None: ...

    def has_providers(self) -> bool:
        return False

    register_custom_ops_library = _refuses("custom operators")
    add_provider = add_provider_for_devices = _refuses("provider but the CPU")
    add_initializer = add_external_initializers = _refuses("way to replace weights at load")
    add_external_initializers_from_files_in_memory = add_initializer


class RunOptions:
    def __init__(self) -> None:
        self.log_severity_level, self.log_verbosity_level, self.logid = -1, 0, ""
        self.only_execute_path_to_fetches = False
        self._entries: dict[str, str] = {}
        self._stop = ctypes.c_int()  # runs watch it

    @property
    def terminate(self) -> bool:
        return bool(self._stop.value)

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._stop.value = bool(value)

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"RunOptions does not have configuration with key: {key}")
        return self._entries[key]

    add_active_adapter = _refuses("LoRA adapters")

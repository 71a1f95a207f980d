"""IOBinding: inputs and outputs that are named once, for many runs."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._values import OrtValue, dtype_for, require_cpu


def _array_at(address: int, element_type: Any, shape: Sequence[int]) -> NDArray[Any]:
    dtype = dtype_for(element_type)
    size = math.prod(shape) * dtype.itemsize
    if size and not address:
        raise ValueError("buffer_ptr is null")
    memory = (ctypes.c_char * size).from_address(address) if size else bytearray()
    return np.frombuffer(memoryview(memory), dtype).reshape(shape)


class IOBinding:
    def __init__(self, session: Any) -> None:
        self._input_names = {
            port.name for port in session.get_inputs() + session.get_overridable_initializers()
        }
        self._inputs: dict[str, Any] = {}
        # None for an output that each run makes anew.
        self._destinations: dict[str, OrtValue | None] = {}
        self._outputs: list[OrtValue] | None = None

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        if name not in self._input_names:
            raise RuntimeError(f"Failed to find input name in the mapping: {name}")
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, ortvalue)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        require_cpu(device_type)
        self.bind_cpu_input(name, _array_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue | None) -> None:
        self._destinations[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        require_cpu(device_type)
        if buffer_ptr is None:
            return self.bind_ortvalue_output(name, None)
        if element_type is None or shape is None:
            raise ValueError(
                "`element_type` and `shape` are to be provided if pre-allocated memory is provided"
            )
        return self.bind_ortvalue_output(name, OrtValue(_array_at(buffer_ptr, element_type, shape)))

    def get_outputs(self) -> list[OrtValue]:
        if self._outputs is not None:
            return list(self._outputs)
        return [value or OrtValue(None) for value in self._destinations.values()]

    get_outputs_as_ortvaluevector = get_outputs

    def copy_outputs_to_cpu(self) -> list[Any]:
        results = (value.numpy() for value in self.get_outputs())
        return [result.copy() if isinstance(result, np.ndarray) else result for result in results]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._destinations.clear()
        self._outputs = None

    def synchronize_inputs(self) -> None: ...

    def synchronize_outputs(self) -> None: ...

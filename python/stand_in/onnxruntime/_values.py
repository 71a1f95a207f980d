"""OrtValue and OrtDevice."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._bridge import _ort_value, _types
from ._errors import refusal


def require_cpu(device_type: str) -> None:
    if device_type.lower() != "cpu":
        raise refusal(f"device but the CPU, and so no '{device_type}'")


def dtype_for(element_type: Any) -> np.dtype[Any]:
    """An element type is numpy's, or ONNX's number."""
    return _types.dtype_of(element_type) if isinstance(element_type, int) else np.dtype(element_type)


class OrtDevice:
    @staticmethod
    def make(device_type: str, _device_id: int = 0, _vendor_id: int = -1) -> "OrtDevice":
        require_cpu(device_type)
        return OrtDevice()

    def device_id(self) -> int:
        return 0

    def device_type(self) -> int:
        return 0


class OrtValue(_ort_value.OrtValue):
    """As in onnxruntime, one that is made from an array shares its memory."""

    @staticmethod
    def ortvalue_from_numpy(
        numpy_obj: NDArray[Any], device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> "OrtValue":
        require_cpu(device_type)
        return OrtValue(np.require(numpy_obj, requirements="C"))

    @staticmethod
    def ortvalue_from_numpy_with_onnx_type(data: NDArray[Any], onnx_element_type: int) -> "OrtValue":
        return OrtValue.ortvalue_from_numpy(data.view(dtype_for(onnx_element_type)))

    @staticmethod
    def ortvalue_from_shape_and_type(
        shape: Sequence[int],
        element_type: Any,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> "OrtValue":
        require_cpu(device_type)
        return OrtValue(np.zeros(shape, dtype_for(element_type)))

    @staticmethod
    def from_dlpack(data: Any) -> "OrtValue":
        return OrtValue.ortvalue_from_numpy(np.from_dlpack(data))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **keywords: Any) -> Any:
        return self.numpy().__dlpack__(**keywords)

    def __dlpack_device__(self) -> Any:
        return self.numpy().__dlpack_device__()

    def data_ptr(self) -> int:
        return int(self.numpy().ctypes.data)

    def device_name(self) -> str:
        return "cpu"

    def element_type(self) -> int:
        return _types.number_of(self._content.dtype) or _types.STRING

    def data_type(self) -> str:
        if self.is_tensor():
            return f"tensor({_types.NAMES[self.element_type()]})"
        content = self.numpy()
        if isinstance(content, list) and content and not isinstance(content[0], dict):
            return f"seq({OrtValue(content[0]).data_type()})"
        raise refusal("name for this value's type; its port has one")

    def tensor_size_in_bytes(self) -> int:
        return int(np.prod(self.shape())) * int(self._content.dtype.itemsize)

    def has_value(self) -> bool:
        return self._content is not None

    def is_tensor(self) -> bool:
        return bool(getattr(self._content, "is_tensor", isinstance(self._content, np.ndarray)))

    def is_tensor_sequence(self) -> bool:
        return not self.is_tensor() and isinstance(self.numpy(), list)

    def is_sparse_tensor(self) -> bool:
        return False

    def update_inplace(self, data: Any) -> None:
        target = self.numpy()
        np.copyto(target, np.reshape(np.asarray(data), target.shape), casting="no")

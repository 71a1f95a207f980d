"""Conversions between Python's values and `whittle_value`."""

import ctypes
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._library import SEQUENCE, TENSOR, Library, String, decode, encode
from ._types import STRING, dtype_of, number_of


class Inputs:
    """Wraps arrays without copying them, and keeps all that the wrappers point to alive until `free`."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._values: list[ctypes.c_void_p] = []
        self._memory: list[object] = []

    @property
    def library(self) -> Library:
        return self._library

    def keep(self, owner: object) -> None:
        self._memory.append(owner)

    def free(self) -> None:
        while self._values:
            self._library.value_free(self._values.pop())

    def sequence(self, items: object, declared_type: int) -> ctypes.c_void_p:
        if not isinstance(items, list | tuple):
            raise TypeError(f"a sequence is a list of arrays, not {type(items).__name__}")
        tensors = (ctypes.c_void_p * len(items))(*(self.tensor(item, declared_type) for item in items))
        element_type = self._library.value_type(tensors[0]) if items else declared_type
        return self._wrap(self._library.sequence_wrap, element_type, tensors, len(items))

    def map(self, entries: object, key_type: int, value_type: int) -> ctypes.c_void_p:
        if not isinstance(entries, Mapping):
            raise TypeError(f"a map is a dict, not {type(entries).__name__}")
        keys, values = self.tensor(list(entries), key_type), self.tensor(list(entries.values()), value_type)
        return self._wrap(self._library.map_wrap, keys, values)

    def maps(self, items: object, key_type: int, value_type: int) -> ctypes.c_void_p:
        if not isinstance(items, list | tuple) or not all(isinstance(item, Mapping) for item in items):
            raise TypeError("a sequence of maps is a list of dicts")
        keys = list(items[0]) if items else []
        if any(item.keys() != items[0].keys() for item in items):
            raise ValueError("the maps of a sequence must have the same keys")
        table = _as_array([item[key] for item in items for key in keys], value_type)
        values = self.tensor(table.reshape(len(items), len(keys)), value_type)
        return self._wrap(self._library.map_wrap, self.tensor(keys, key_type), values)

    def tensor(self, value: object, declared_type: int) -> ctypes.c_void_p:
        array = _as_array(value, declared_type)
        if array.dtype.kind in "OSUT":
            element_type, data = STRING, self._strings(array)
        elif number := number_of(array.dtype):
            element_type, data = number, np.require(array, requirements=("C", "A"))
        else:
            raise TypeError(f"ONNX has no element type for {array.dtype}")
        self._memory.append(data)
        dims = (ctypes.c_int64 * array.ndim)(*array.shape)
        wrap = self._library.tensor_wrap
        return self._wrap(wrap, element_type, dims, array.ndim, data.ctypes.data, data.nbytes)

    def _strings(self, array: NDArray[Any]) -> NDArray[Any]:
        texts = [encode(item) if isinstance(item, str) else item for item in array.flat]
        for text in texts:
            if not isinstance(text, bytes):
                raise TypeError(f"a string tensor holds str or bytes, not {type(text).__name__}")
        characters = ctypes.create_string_buffer(b"".join(texts))
        self._memory.append(characters)
        sizes = np.array([len(text) for text in texts], np.uintp)
        return np.stack([ctypes.addressof(characters) + sizes.cumsum() - sizes, sizes], axis=1)

    def _wrap(self, function: Any, *arguments: object) -> ctypes.c_void_p:
        value = ctypes.c_void_p()
        function(*arguments, ctypes.byref(value))
        self._values.append(value)
        self._memory.append(arguments)
        return value


def _as_array(value: Any, declared_type: int) -> NDArray[Any]:
    """Python's numbers and lists take the model's type. Arrays keep theirs: a silent cast could lose data."""
    if hasattr(value, "dtype"):
        array = np.asarray(value)
        return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
    array = np.asarray(value, dtype_of(declared_type) if declared_type else None)
    if array.dtype.kind in "biu" and not np.array_equal(array, value):
        raise ValueError(f"its values do not fit {array.dtype}")
    return array


class Output:
    """Owns a `whittle_value*` that a run gave. The arrays that are made from it keep it alive."""

    def __init__(self, library: Library, handle: int) -> None:
        self.library = library
        self.handle = handle

    def __del__(self) -> None:
        self.library.value_free(self.handle)

    def __reduce__(self) -> str:
        raise TypeError("an output inside the library cannot be copied or pickled")

    @property
    def is_tensor(self) -> bool:
        return bool(self.library.value_kind(self.handle) == TENSOR)

    @property
    def shape(self) -> list[int]:
        return _shape_of(self.library, self.handle)

    @property
    def dtype(self) -> np.dtype[Any]:
        return dtype_of(self.library.value_type(self.handle))

    def to_python(self) -> Any:
        return to_python(self.library, self.handle, self)


class _Bytes:
    """Lends numpy a tensor's memory."""

    def __init__(self, address: int, size: int, owner: object) -> None:
        self.__array_interface__ = {
            "version": 3,
            "shape": (size,),
            "typestr": "|u1",
            "data": (address, False),
        }
        self.owner = owner


def _shape_of(library: Library, value: int) -> list[int]:
    shape: list[int] = library.tensor_dims(value)[: library.tensor_rank(value)]
    return shape


def to_maps(keys: NDArray[Any], values: NDArray[Any]) -> Any:
    names = keys.tolist()
    if values.ndim == 1:
        return dict(zip(names, values.tolist(), strict=True))
    return [dict(zip(names, row, strict=True)) for row in values.tolist()]


def to_python(library: Library, value: int, owner: object) -> Any:
    """An array, a dict or a list of either. Numbers are not copied, so their arrays keep `owner` alive."""
    count = library.value_count(value)
    kind = library.value_kind(value)
    if kind == SEQUENCE:
        return [to_python(library, library.sequence_item(value, index), owner) for index in range(count)]
    if kind != TENSOR:
        keys, values = library.map_keys(value), library.map_values(value)
        return to_maps(to_python(library, keys, owner), to_python(library, values, owner))
    dtype, shape = dtype_of(library.value_type(value)), _shape_of(library, value)
    if not count:
        return np.empty(shape, dtype)
    if dtype.kind != "O":
        memory = _Bytes(library.tensor_data(value), count * dtype.itemsize, owner)
        return np.asarray(memory).view(dtype).reshape(shape)
    array = np.empty(shape, dtype)
    strings = (String * count).from_address(library.tensor_data(value))
    array.reshape(-1)[:] = [decode(ctypes.string_at(text.data, text.size)) for text in strings]
    return array

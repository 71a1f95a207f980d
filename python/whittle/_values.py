"""Conversions between Python's values and `whittle_value`."""

import ctypes
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._library import MAP, SEQUENCE, TENSOR, Library, String, decode, encode
from ._types import DTYPES, NUMBERS, STRING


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
        elif array.dtype in NUMBERS:
            element_type, data = NUMBERS[array.dtype], np.require(array, requirements=("C", "A"))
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
    array = np.asarray(value, DTYPES.get(declared_type))
    if array.dtype.kind in "biu" and not np.array_equal(array, value):
        raise ValueError(f"its values do not fit {array.dtype}")
    return array


def to_python(library: Library, value: int | None) -> Any:
    """An array, a dict or a list of either, which the caller may change. None for an empty optional."""
    if value is None:
        return None
    count = library.value_count(value)
    kind = library.value_kind(value)
    if kind == SEQUENCE:
        return [to_python(library, library.sequence_item(value, index)) for index in range(count)]
    if kind != TENSOR:
        keys = to_python(library, library.map_keys(value)).tolist()
        values = to_python(library, library.map_values(value)).tolist()
        if kind == MAP:
            return dict(zip(keys, values, strict=True))
        return [dict(zip(keys, row, strict=True)) for row in values]
    element_type = library.value_type(value)
    array = np.empty(library.tensor_dims(value)[: library.tensor_rank(value)], DTYPES[element_type])
    if count and element_type == STRING:
        strings = (String * count).from_address(library.tensor_data(value))
        array.reshape(-1)[:] = [decode(ctypes.string_at(text.data, text.size)) for text in strings]
    elif count:
        ctypes.memmove(array.ctypes.data, library.tensor_data(value), array.nbytes)
    return array

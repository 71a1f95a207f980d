"""Binds runtime/bindings/python_run.cpp, which does a whole run in one call. Both define its tables."""

import ctypes
import functools
import sys
from collections.abc import Callable, Sequence
from ctypes import c_size_t, c_void_p, py_object
from typing import Any

import numpy as np

from . import _locate
from ._library import Library
from ._types import PLAIN_DTYPES, TYPE_COUNT
from ._values import to_maps, to_python

# Takes the outputs' names and the feed. It gives None, having done nothing, for any but the usual arguments.
FastRun = Callable[[Any, Any], list[Any] | None]

_MOST_PORTS = 1024  # they are on its stack
_FASTCALL = 0x80
_OF_PYTHON = (
    *("PyDict_GetItem", "PyDict_Size", "PyList_New", "PyList_Size", "PyList_GetItem", "PyList_SetItem"),
    *("PyLong_AsVoidPtr", "PyLong_FromVoidPtr", "Py_IncRef", "Py_DecRef"),
    *("PyEval_SaveThread", "PyEval_RestoreThread"),
    *("PyCapsule_New", "PyCapsule_GetPointer", "PyCapsule_SetContext", "PyCapsule_GetContext"),
    "PyObject_CallFunctionObjArgs",
)
_NEW_FROM_DESCR, _SET_BASE_OBJECT = 94, 282  # places in numpy's table of functions
_OF_WHITTLE = (
    *("tensor_wrap", "session_run", "value_free", "value_kind", "value_type"),
    *("tensor_rank", "tensor_dims", "tensor_data", "map_keys", "map_values"),
)
_DTYPES = [PLAIN_DTYPES.get(number) for number in range(TYPE_COUNT)]


def _words(values: Sequence[int]) -> ctypes.Array[c_size_t]:
    return (c_size_t * len(values))(*values)


def _address(function: Any) -> int:
    return ctypes.cast(function, c_void_p).value or 0


def _has_expected_layout() -> bool:
    """Other Pythons, builds without the GIL and 32-bit ones lay objects out differently."""
    if sys.implementation.name != "cpython" or object.__basicsize__ != 16 or ctypes.sizeof(c_void_p) != 8:
        return False
    probe, text = np.zeros((2, 3), np.float32), b"12345678"
    _, kind, data, rank, _, _, _, dtype, flags = (c_size_t * 9).from_address(id(probe))
    seen = (kind, data, rank & 0xFFFFFFFF, dtype, flags & 0xFFFF, ctypes.string_at(id(text) + 32, 8))
    return seen == (id(np.ndarray), probe.ctypes.data, 2, id(probe.dtype), probe.flags.num & 0xFFFF, text)


@functools.cache
def _python_table() -> ctypes.Array[c_size_t] | None:
    module = sys.modules.get("numpy._core._multiarray_umath") or sys.modules.get(
        "numpy.core._multiarray_umath"
    )
    if module is None or not _has_expected_layout():
        return None
    open_capsule = ctypes.PYFUNCTYPE(c_void_p, py_object, c_void_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    numpy = (c_size_t * (_SET_BASE_OBJECT + 1)).from_address(open_capsule(module._ARRAY_API, None))
    functions = [_address(ctypes.pythonapi[name]) for name in _OF_PYTHON]
    objects = map(id, (np.ndarray, dict, list, None, _DTYPES))
    return _words([*functions, numpy[_NEW_FROM_DESCR], numpy[_SET_BASE_OBJECT], *objects])


@functools.cache
def _method(library: Library) -> ctypes.Array[c_size_t] | None:
    """A PyMethodDef. A stand-in has the function in its library, and other packages use the toolchain's."""
    function = getattr(library.handle, "whittle_python_run", None)
    if function is None and (helper := _locate.python_helper()):
        function = ctypes.CDLL(str(helper)).whittle_python_run
    return None if function is None else _words([_address(_NAME), _address(function), _FASTCALL, 0])


_NAME = ctypes.c_char_p(b"run")


def never(_names: object, _feed: object) -> None:
    return None


def bind(
    library: Library,
    session: int,
    inputs: Sequence[tuple[str, int]],
    outputs: dict[str, int],
    output_count: int,
) -> tuple[FastRun, object]:
    """Also returns what has to outlive the function. `inputs` are the names and types of tensors."""
    table = _python_table()
    if table is None or len(inputs) + output_count > _MOST_PORTS or not (method := _method(library)):
        return never, None
    if not all(element_type in PLAIN_DTYPES for _, element_type in inputs):
        return never, None
    described = _words(
        [
            word
            for name, number in inputs
            for word in (id(name), id(PLAIN_DTYPES[number]), number, PLAIN_DTYPES[number].itemsize)
        ]
    )
    callbacks = (
        lambda error, _: library.raise_if_error(error),
        functools.partial(to_python, library),
        to_maps,
    )
    functions = (0 if name in library.absent else _address(getattr(library, name)) for name in _OF_WHITTLE)
    plan = _words(
        [
            ctypes.addressof(table),
            *functions,
            *(session, len(inputs), ctypes.addressof(described), output_count, id(outputs)),
            *map(id, callbacks),
        ]
    )
    new_function = ctypes.PYFUNCTYPE(py_object, c_void_p, py_object, c_void_p)(
        ("PyCFunction_NewEx", ctypes.pythonapi)
    )
    function: FastRun = new_function(method, bytes(c_size_t(ctypes.addressof(plan))), None)
    return function, (plan, described, inputs, outputs, callbacks)

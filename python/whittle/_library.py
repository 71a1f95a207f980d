"""The C API of one libwhittle.so. Several can be loaded side by side."""

import ctypes
import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from ._errors import Error, ErrorCode

TENSOR, SEQUENCE, MAP, MAP_SEQUENCE = range(4)


class String(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("size", c_size_t))


class Metadata(ctypes.Structure):
    TEXTS = ("producer_name", "domain", "description", "graph_name", "graph_description")
    _fields_ = (
        *((name, c_char_p) for name in TEXTS),
        ("version", c_int64),
        ("entry_count", c_size_t),
        ("keys_and_values", ctypes.POINTER(c_char_p)),
    )


class _Fallible(c_void_p):
    """Marks a result of type `whittle_error*`."""


# Result first, then the parameters.
_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "package_id": (c_char_p,),
    "error_code": (c_int, c_void_p),
    "error_message": (c_char_p, c_void_p),
    "error_free": (None, c_void_p),
    "session_open": (_Fallible, c_char_p, c_void_p, c_void_p),
    "session_open_memory": (_Fallible, c_char_p, c_size_t, c_void_p, c_void_p),
    "session_free": (None, c_void_p),
    "session_input_count": (c_size_t, c_void_p),
    "session_output_count": (c_size_t, c_void_p),
    "session_input": (c_void_p, c_void_p, c_size_t),
    "session_output": (c_void_p, c_void_p, c_size_t),
    "session_overridable": (c_void_p, c_void_p, c_size_t),
    "session_find_input": (_Fallible, c_void_p, c_char_p, c_void_p),
    "session_run": (_Fallible, c_void_p, c_void_p, c_size_t, c_void_p, c_size_t),
    "session_run_with": (_Fallible, c_void_p, c_void_p, c_size_t, c_void_p, c_void_p, c_size_t, c_void_p),
    "session_metadata": (ctypes.POINTER(Metadata), c_void_p),
    "session_cancel": (None, c_void_p),
    "port_name": (c_char_p, c_void_p),
    "port_kind": (c_int, c_void_p),
    "port_type": (c_int, c_void_p),
    "port_key_type": (c_int, c_void_p),
    "port_is_optional": (c_int, c_void_p),
    "port_rank": (c_int, c_void_p),
    "port_dim": (c_int64, c_void_p, c_int),
    "port_dim_name": (c_char_p, c_void_p, c_int),
    "tensor_wrap": (_Fallible, c_int, c_void_p, c_size_t, c_void_p, c_size_t, c_void_p),
    "sequence_wrap": (_Fallible, c_int, c_void_p, c_size_t, c_void_p),
    "map_wrap": (_Fallible, c_void_p, c_void_p, c_void_p),
    "value_free": (None, c_void_p),
    "value_kind": (c_int, c_void_p),
    "value_type": (c_int, c_void_p),
    "value_count": (c_size_t, c_void_p),
    "tensor_rank": (c_size_t, c_void_p),
    "tensor_dims": (ctypes.POINTER(c_int64), c_void_p),
    "tensor_data": (c_void_p, c_void_p),
    "sequence_item": (c_void_p, c_void_p, c_size_t),
    "map_keys": (c_void_p, c_void_p),
    "map_values": (c_void_p, c_void_p),
}
# A package from an earlier release may lack these. Each then gives NULL.
_OPTIONAL = {
    "session_run_with",
    "session_metadata",
    "package_id",
    "session_overridable",
    "port_key_type",
    "map_wrap",
    "map_keys",
    "map_values",
}


_loads: defaultdict[Path, Iterator[int]] = defaultdict(itertools.count)


class Library:
    """Has each function of whittle.h without its prefix. Those that return an error raise it instead."""

    def __init__(self, path: Path) -> None:
        # The system's loader gives back what it has already loaded under the same spelling of a path.
        spelling = f"{path.parent}{'/.' * next(_loads[path])}/{path.name}"
        try:
            handle = ctypes.CDLL(spelling)
            # The functions of a package that cc-build --name made start with the name of its library.
            has_name = path.name.startswith("lib") and not hasattr(handle, "whittle_session_run")
            prefix = path.name.partition(".")[0].removeprefix("lib") if has_name else "whittle"
            absent = {name for name in _OPTIONAL if not hasattr(handle, f"{prefix}_{name}")}
            functions = {name: handle[f"{prefix}_{name}"] for name in _PROTOTYPES if name not in absent}
        except (OSError, AttributeError) as error:
            raise Error(ErrorCode.IO_ERROR, f"cannot load {path} as Whittle's runtime: {error}") from None
        self.handle, self.absent = handle, absent
        for name in absent:
            setattr(self, name, lambda *_: None)
        for name, function in functions.items():
            result, *parameters = _PROTOTYPES[name]
            function.restype, function.argtypes = result, parameters
            if result is _Fallible:
                function.errcheck = self.raise_if_error
            setattr(self, name, function)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"whittle_{name} has no prototype")

    def raise_if_error(self, error: Any, *_call: Any) -> Any:
        if error:
            code, message = self.error_code(error), self.error_message(error)
            self.error_free(error)
            raise Error(ErrorCode(code), message.decode(errors="replace"))


@functools.cache
def _load(path: Path, _device: int, _inode: int) -> Library:
    return Library(path)


def load(path: Path) -> Library:
    """A package that was rebuilt is another file, and so is loaded anew."""
    status = path.stat()
    return _load(path, status.st_dev, status.st_ino)


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def decode(data: bytes) -> str:
    """ONNX strings should be UTF-8. Those that are not still survive a round trip."""
    return data.decode(errors="surrogateescape")

"""ONNX's element types and numpy's."""

import functools
from typing import Any

import numpy as np

STRING = 8

# By the number of the type in whittle.h: its name in ONNX, and its numpy type.
_OF_NUMPY: dict[int, tuple[str, Any]] = {
    1: ("float", np.float32),
    2: ("uint8", np.uint8),
    3: ("int8", np.int8),
    4: ("uint16", np.uint16),
    5: ("int16", np.int16),
    6: ("int32", np.int32),
    7: ("int64", np.int64),
    STRING: ("string", np.object_),
    9: ("bool", np.bool_),
    10: ("float16", np.float16),
    11: ("double", np.float64),
    12: ("uint32", np.uint32),
    13: ("uint64", np.uint64),
    14: ("complex64", np.complex64),
    15: ("complex128", np.complex128),
}
# The same for the types of ml_dtypes, which is imported only when one is needed.
_OF_ML_DTYPES = {
    16: ("bfloat16", "bfloat16"),
    17: ("float8e4m3fn", "float8_e4m3fn"),
    18: ("float8e4m3fnuz", "float8_e4m3fnuz"),
    19: ("float8e5m2", "float8_e5m2"),
    20: ("float8e5m2fnuz", "float8_e5m2fnuz"),
    21: ("uint4", "uint4"),
    22: ("int4", "int4"),
    23: ("float4e2m1", "float4_e2m1fn"),
    24: ("float8e8m0", "float8_e8m0fnu"),
    25: ("uint2", "uint2"),
    26: ("int2", "int2"),
}

NAMES = {0: "undefined"} | {number: name for number, (name, _) in (_OF_NUMPY | _OF_ML_DTYPES).items()}
TYPE_COUNT = len(NAMES)
# Those whose elements numpy holds just as the library does.
PLAIN_DTYPES = {number: np.dtype(scalar) for number, (_, scalar) in _OF_NUMPY.items() if number != STRING}
_NUMBERS = {np.dtype(scalar).name: number for number, (_, scalar) in _OF_NUMPY.items()}
_NUMBERS |= {name: number for number, (_, name) in _OF_ML_DTYPES.items()}


@functools.cache
def dtype_of(number: int) -> np.dtype[Any]:
    if number in _OF_NUMPY:
        scalar = _OF_NUMPY[number][1]
    else:
        import ml_dtypes

        scalar = getattr(ml_dtypes, _OF_ML_DTYPES[number][1])
    dtype: np.dtype[Any] = np.dtype(scalar)
    return dtype


@functools.cache
def number_of(dtype: np.dtype[Any]) -> int | None:
    return _NUMBERS.get(dtype.name)

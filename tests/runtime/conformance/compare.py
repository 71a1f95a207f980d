"""Compares a value with the expected one: kind, type, shape, then elements."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Tolerance:
    """The defaults are those of ONNX's suite. Integers, booleans and strings are always compared exactly."""

    rtol: float = 1e-3
    atol: float = 1e-7
    of_range: float = 0  # a further absolute tolerance, as a share of the range of the expected tensor


def difference(actual: Any, expected: Any, tolerance: Tolerance) -> str | None:
    """Describe how the two differ, or return None if they agree."""
    if _kind(actual) != _kind(expected):
        return f"got {_kind(actual)}, expected {_kind(expected)}"
    if expected is None:
        return None
    if isinstance(expected, dict):
        return difference(
            *(np.array([table[key] for key in expected]) for table in (actual, expected)), tolerance
        )
    if isinstance(expected, list):
        for index, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
            if found := difference(ours, theirs, tolerance):
                return f"item {index}: {found}"
        return None
    wrong = np.argwhere(~_agreement(actual, expected, tolerance))
    if not len(wrong):
        return None
    first = tuple(wrong[0].tolist())
    return (
        f"{len(wrong)} of {expected.size} elements differ; "
        f"at {list(first)} got {actual[first]!s}, expected {expected[first]!s}"
    )


def _kind(value: Any) -> str:
    if value is None:
        return "an empty optional"
    if isinstance(value, list):
        return f"a sequence of {len(value)}"
    if isinstance(value, dict):
        return f"a map of {sorted(value)}"
    return f"{value.dtype}{list(value.shape)}"


def _agreement(actual: NDArray[Any], expected: NDArray[Any], tolerance: Tolerance) -> NDArray[np.bool_]:
    if "float" not in expected.dtype.name and "complex" not in expected.dtype.name:
        return np.asarray(actual == expected)
    wide = np.complex128 if expected.dtype.kind == "c" else np.float64
    with np.errstate(invalid="ignore"):
        actual, expected = actual.astype(wide), expected.astype(wide)
        finite = expected[np.isfinite(expected)]
        atol = tolerance.atol + tolerance.of_range * float(abs(np.ptp(finite)) if finite.size else 0)
        return np.asarray(np.isclose(actual, expected, rtol=tolerance.rtol, atol=atol, equal_nan=True))

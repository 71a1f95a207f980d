"""Compares outputs, allowing each element only as much as rounding is seen to move it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Elements this close agree without more ado. It is a share of the element plus the tensor's median magnitude.
ROUNDING = {"float64": 2.0**-46, "float32": 2.0**-18, "float16": 2.0**-10, "bfloat16": 2.0**-7}
# Values below the normal range have lost their digits, and kernels may flush them.
UNDERFLOW = {"float64": 2.0**-1022, "float32": 2.0**-126, "float16": 2.0**-24, "bfloat16": 2.0**-126}
# An element may be off by this many times the most that any probe moved it.
MARGIN = 4
# An element that may be off by more than this share has not really been checked.
VAGUE = {"float16": 0.1, "bfloat16": 0.5}
VAGUE_OTHERWISE = 0.01


@dataclass(frozen=True)
class Comparison:
    difference: str = ""
    # They agree, but most elements are so sensitive to rounding that this says little.
    vague: bool = False


@dataclass(frozen=True)
class Probe:
    """What the oracle gives when its rounding errors are changed."""

    value: Any
    # Its noise was this many times the usual, which uses up as much of the margin.
    gain: float = 1


def compare(actual: Any, expected: Any, probes: Sequence[Probe] = ()) -> Comparison:
    if isinstance(actual, dict) and isinstance(expected, dict) and actual.keys() == expected.keys():
        tables = (actual, expected, *(probe.value for probe in probes))
        actual, expected, *moved = (
            np.array([table[key] for key in expected], np.float32) for table in tables
        )
        probes = [Probe(value, probe.gain) for value, probe in zip(moved, probes, strict=True)]
    if _kind(actual) != _kind(expected):
        unsettled = any(_extent(probe.value) != _extent(expected) for probe in probes)
        return Comparison("" if unsettled else f"got {_kind(actual)}, expected {_kind(expected)}", unsettled)
    if expected is None:
        return Comparison()
    if isinstance(expected, np.ndarray) and actual.tobytes() == expected.tobytes():
        return Comparison()
    if any(_extent(probe.value) != _extent(expected) for probe in probes):
        return Comparison(vague=True)
    if isinstance(expected, list):
        return worst(
            [
                compare(actual[index], item, [Probe(probe.value[index], probe.gain) for probe in probes])
                for index, item in enumerate(expected)
            ]
        )
    with np.errstate(all="ignore"):
        return _compare_elements(actual, expected, probes)


def worst(comparisons: Sequence[Comparison]) -> Comparison:
    return max(comparisons, key=lambda item: (bool(item.difference), item.vague), default=Comparison())


def _compare_elements(actual: NDArray[Any], expected: NDArray[Any], probes: Sequence[Probe]) -> Comparison:
    name = expected.dtype.name
    scale = allowed = np.zeros(expected.shape)
    if name in ROUNDING:
        scale = np.abs(expected.astype(np.float64))
        finite = np.isfinite(scale)
        scale = np.where(finite, scale + (_median(scale[finite]) if finite.any() else 0), 0)
        allowed = ROUNDING[name] * scale + UNDERFLOW[name]
    for probe in probes:
        moved = _distance(probe.value.astype(expected.dtype), expected)
        allowed = np.maximum(allowed, MARGIN / probe.gain * moved)
    wrong = _distance(actual, expected) > allowed
    if not wrong.any():
        vague = allowed > VAGUE.get(name, VAGUE_OTHERWISE) * scale + UNDERFLOW.get(name, 0)
        return Comparison(vague=bool(probes) and 2 * int(vague.sum()) > vague.size)
    first = tuple(np.argwhere(wrong)[0].tolist())
    return Comparison(
        f"{wrong.sum()} of {wrong.size} elements differ; at {list(first)} got {actual[first]!s}, "
        f"expected {expected[first]!s} within {allowed[first]:.2g}"
    )


def _median(values: NDArray[np.float64]) -> float:
    """The lower of two middle values, so that one huge element beside a small one does not excuse it."""
    middle = (values.size - 1) // 2
    return float(np.partition(values, middle)[middle])


def _distance(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.float64]:
    """Infinite between NaN or an infinity and anything else, and between different strings."""
    same = (first == second) | ((first != first) & (second != second))
    if first.dtype.kind in "Obc":
        return np.where(same, 0, np.inf)
    gap = np.abs(first.astype(np.float64) - second.astype(np.float64))
    if first.dtype.kind in "iu":
        # Large 64-bit integers that differ can round to one float.
        gap = np.maximum(gap, 1)
    return np.where(same, 0, np.where(np.isnan(gap), np.inf, gap))


def _extent(value: Any) -> object:
    """Probes widen half precision, so of their kind only this has to be the same."""
    return value.shape if isinstance(value, np.ndarray) else _kind(value)


def _kind(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{list(value.shape)}"
    if isinstance(value, dict):
        return f"a map of {sorted(value)}"
    return "an empty optional" if value is None else f"a sequence of {len(value)}"

"""How far two runtimes' outputs for one model are apart."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def disagreement(actual: Sequence[NDArray[Any]], expected: Sequence[NDArray[Any]]) -> float:
    """The largest error as a share of its output's range; infinite for a wrong type or shape, or a NaN."""
    if [(a.dtype, a.shape) for a in actual] != [(e.dtype, e.shape) for e in expected]:
        return math.inf
    errors = [float(np.abs(a - e).max() / np.ptp(e)) for a, e in zip(actual, expected, strict=True)]
    return math.inf if any(map(math.isnan, errors)) else max(errors)

"""One node's operands and results, as an exception examines them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Call:
    """What a node was given, and what onnxruntime made of it. A skipped operand or result is None."""

    op: str
    opset: int
    attributes: dict[str, Any]
    inputs: list[Any]
    outputs: list[Any]
    # Whittle's results, or None if it gave an error.
    ours: list[Any] | None = None
    # Whether the two agree on the node when it stands alone.
    agrees: bool = False
    # For each input, whether onnxruntime does not take it for a constant.
    fed: tuple[bool, ...] = ()

    def has_our_shapes(self) -> bool:
        pairs = zip(self.ours or (), self.outputs, strict=False)
        return self.ours is not None and all(np.shape(ours) == np.shape(theirs) for ours, theirs in pairs)

    def is_within(self, share: float, count: int | None = None) -> bool:
        """Whether the results, or the first `count`, differ by no more than this share of the largest."""
        return self.has_our_shapes() and all(
            np.allclose(
                ours, theirs, 0, share * np.abs(theirs[np.isfinite(theirs)]).max(initial=1), equal_nan=True
            )
            for ours, theirs in zip((self.ours or ())[:count], self.outputs, strict=False)
            if theirs is not None
        )

    def input(self, index: int) -> Any:
        return self.inputs[index] if index < len(self.inputs) else None

    def floats(self) -> list[NDArray[np.float64]]:
        return [item.astype(np.float64) for item in self.inputs if is_float(item)]


def is_float(value: Any) -> bool:
    return isinstance(value, np.ndarray) and "float" in value.dtype.name

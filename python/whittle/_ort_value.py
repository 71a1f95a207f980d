from typing import Any

from numpy.typing import NDArray

from ._library import Library
from ._values import Output


class OrtValue:
    """An input or output of `run_with_ort_values`, named after onnxruntime's class.

    An output stays inside the library until `numpy` is called, so a key-value cache can be fed back as it is.
    """

    def __init__(self, content: Any) -> None:
        """`content` is what `run` takes, or an output of the library."""
        self._content = content

    @staticmethod
    def ortvalue_from_numpy(array: NDArray[Any]) -> "OrtValue":
        return OrtValue(array)

    def __reduce__(self) -> str:
        raise TypeError("an OrtValue cannot be copied or pickled; use its numpy()")

    def numpy(self) -> Any:
        """What `run` would have returned. An array shares this value's memory."""
        return self._content.to_python() if isinstance(self._content, Output) else self._content

    def shape(self) -> list[int]:
        return list(self._content.shape)

    def _handle_in(self, library: Library) -> int | None:
        """Another package's library cannot use this one's values."""
        output = self._content
        return output.handle if isinstance(output, Output) and output.library is library else None

import weakref
from typing import Any

from numpy.typing import NDArray

from ._library import Library
from ._values import to_python


class OrtValue:
    """An input or output of `run_with_ort_values`, named after onnxruntime's class.

    An output stays inside the library until `numpy` is called, so a key-value cache can be fed back as it is.
    """

    def __init__(self, content: Any, library: Library | None = None) -> None:
        """`content` is what `run` takes, or with `library`, a `whittle_value*` that this object then owns."""
        self._content = content
        self._library = library
        if library:
            weakref.finalize(self, library.value_free, content).atexit = False

    @staticmethod
    def ortvalue_from_numpy(array: NDArray[Any]) -> "OrtValue":
        return OrtValue(array)

    def __reduce__(self) -> str:
        raise TypeError("an OrtValue cannot be copied or pickled; use its numpy()")

    def numpy(self) -> Any:
        """What `run` would have returned."""
        return to_python(self._library, self._content) if self._library else self._content

    def shape(self) -> list[int]:
        if not self._library or not self._content:
            return list(self._content.shape)
        return list(self._library.tensor_dims(self._content)[: self._library.tensor_rank(self._content)])

    def _handle_in(self, library: Library) -> int | None:
        """Another package's library cannot use this one's values."""
        return self._content if self._library is library else None

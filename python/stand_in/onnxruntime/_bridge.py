"""The parts of the `whittle` module that the stand-in is built on. A package has a private copy of it."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import whittle
    from whittle import _library, _ort_value, _session, _types, _values
else:
    from . import _whittle as whittle
    from ._whittle import _library, _ort_value, _session, _types, _values

__all__ = ["_library", "_ort_value", "_session", "_types", "_values", "whittle", "whittle_version"]
whittle_version = whittle.__version__

"""Has the same names as onnxruntime_pybind11_state."""

from .onnxruntime_pybind11_state import __getattr__

__all__ = ["__getattr__"]

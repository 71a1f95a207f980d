"""Run ONNX models with Whittle's full runtime, or with any package built from it."""

from ._errors import Error, ErrorCode
from ._ort_value import OrtValue
from ._session import InferenceSession, NodeArg

__version__ = "0.1.0"
__all__ = ["Error", "ErrorCode", "InferenceSession", "NodeArg", "OrtValue"]

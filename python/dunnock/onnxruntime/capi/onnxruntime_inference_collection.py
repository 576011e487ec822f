"""The classes that ONNX Runtime defines in Python."""

from dunnock.onnxruntime._binding import IOBinding
from dunnock.onnxruntime._session import InferenceSession
from dunnock.onnxruntime._values import OrtValue

__all__ = ["IOBinding", "InferenceSession", "OrtValue"]

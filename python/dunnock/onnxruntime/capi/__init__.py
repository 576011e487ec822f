"""The inner modules that programs import, mostly for the exceptions.

Their imports are absolute, as they may be loaded under ONNX Runtime's own name.
"""

from dunnock.onnxruntime.capi import onnxruntime_inference_collection, onnxruntime_pybind11_state

__all__ = ["onnxruntime_inference_collection", "onnxruntime_pybind11_state"]

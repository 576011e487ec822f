"""A neural-network inference engine for edge devices.

>>> model = dunnock.load("detector.onnx", backends=["cpu"], threads=4)
>>> outputs = model.run({"image": array})
"""

import importlib
from typing import TYPE_CHECKING, Any

from . import _core
from ._arrays import dequantize, quantize
from ._custom import CustomNode, CustomOperator
from ._errors import (
    BackendError,
    CancelledError,
    DeadlineError,
    Error,
    FileError,
    InvalidArgumentError,
    InvalidInputError,
    InvalidModelError,
    LimitError,
    MissingFileError,
    UnsupportedError,
)
from ._model import Model, Profiler, Session, load
from ._network import Network
from ._options import Context, Limits, Options, backends, delegate_path
from ._types import Backend, Metadata, Node, Outputs, Port, Quantization, TensorInfo, WorkloadEvent

# These take several times as long to import as the rest, so each waits until it is wanted.
_LATE_MODULES = ("_generator", "_frames", "_decode", "_explain", "_builder", "_quantize")
if TYPE_CHECKING:
    from . import op
    from ._builder import Builder, Gate, Gru, Lstm, Rnn, Trip, TripResult, Value, Variable
    from ._decode import Class, Detection, Segmentation, classify, detect, read_labels, segment
    from ._explain import (
        Comparison,
        Difference,
        Finding,
        Inspection,
        NearMiss,
        OperatorProfile,
        OutputComparison,
        Profile,
        Timing,
        WorkloadComparison,
        WorkloadProfile,
    )
    from ._frames import FrameMapping, frame_input
    from ._generator import Generator
    from ._quantize import LayerError, OutputError, QuantizedNetwork, QuantizeReport, quantize_model

__version__: str = _core.version()

__all__ = [
    "Backend",
    "BackendError",
    "Builder",
    "CancelledError",
    "Class",
    "Comparison",
    "Context",
    "CustomNode",
    "CustomOperator",
    "DeadlineError",
    "Detection",
    "Difference",
    "Error",
    "FileError",
    "Finding",
    "NearMiss",
    "FrameMapping",
    "Gate",
    "Generator",
    "Gru",
    "Inspection",
    "InvalidArgumentError",
    "InvalidInputError",
    "InvalidModelError",
    "LayerError",
    "LimitError",
    "Limits",
    "Lstm",
    "Metadata",
    "MissingFileError",
    "Model",
    "Network",
    "Node",
    "OperatorProfile",
    "Options",
    "OutputComparison",
    "OutputError",
    "Outputs",
    "Port",
    "Profile",
    "Profiler",
    "Quantization",
    "QuantizeReport",
    "QuantizedNetwork",
    "Rnn",
    "Segmentation",
    "Session",
    "TensorInfo",
    "Timing",
    "Trip",
    "TripResult",
    "UnsupportedError",
    "Value",
    "Variable",
    "WorkloadComparison",
    "WorkloadEvent",
    "WorkloadProfile",
    "backends",
    "classify",
    "delegate_path",
    "dequantize",
    "detect",
    "frame_input",
    "load",
    "op",
    "quantize",
    "quantize_model",
    "read_labels",
    "segment",
]


def _publish(public: Any) -> Any:
    """Tracebacks and pickles then give the public name, which lasts."""
    if callable(public):
        public.__module__ = __name__
    return public


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


for _name in globals().keys() & set(__all__):
    _publish(globals()[_name])

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "op":
            return importlib.import_module(".op", __name__)
        for module in _LATE_MODULES if name in __all__ else ():
            names = vars(importlib.import_module(f".{module}", __name__))
            for each in (names.keys() & set(__all__)) - globals().keys():
                globals()[each] = _publish(names[each])
            if name in globals():
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

"""A neural-network inference engine for edge devices.

>>> model = dunnock.load("detector.onnx", backends=["cpu"], threads=4)
>>> outputs = model.run({"image": array})
"""

from . import _core, op
from ._arrays import dequantize, quantize
from ._builder import Builder, Gate, Gru, Lstm, Rnn, Trip, TripResult, Value, Variable
from ._custom import CustomNode, CustomOperator
from ._decode import Class, Detection, Segmentation, classify, detect, read_labels, segment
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
from ._model import Model, Profiler, Session, load
from ._network import Network
from ._options import Context, Limits, Options, backends, delegate_path
from ._types import Backend, Metadata, Node, Outputs, Port, Quantization, TensorInfo, WorkloadEvent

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
    "Outputs",
    "Port",
    "Profile",
    "Profiler",
    "Quantization",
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
    "read_labels",
    "segment",
]

# Tracebacks and pickles then give the public names, which last.
for _public in map(globals().get, __all__):
    if callable(_public):
        _public.__module__ = __name__

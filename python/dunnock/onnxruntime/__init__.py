"""ONNX Runtime's Python interface, on Dunnock.

>>> import dunnock.onnxruntime as ort
>>> outputs = ort.InferenceSession("model.onnx").run(None, {"image": array})
"""

import logging
import sys

import dunnock

from . import capi
from ._binding import IOBinding
from ._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    get_available_providers,
)
from ._ports import ModelMetadata, NodeArg
from ._session import InferenceSession
from ._values import OrtValue

# That of the interface, which programs test for features. Dunnock's own is dunnock.__version__.
__version__ = "1.32.0"

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "capi",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_version_string",
    "install",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]

_SEVERITIES = (logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR, logging.CRITICAL)


def install() -> None:
    """Makes later imports of `onnxruntime` give this module, for packages that you can't edit. If
    ONNX Runtime is installed, its tools, such as `onnxruntime.transformers`, can still be imported."""
    import importlib.util

    if sys.modules.get("onnxruntime") not in (None, sys.modules[__name__]):
        raise ImportError("onnxruntime has been imported already; call install() before that")
    if "onnxruntime" not in sys.modules and (peer := importlib.util.find_spec("onnxruntime")):
        __path__.extend(peer.submodule_search_locations or ())
    for name, module in list(sys.modules.items()):
        if name == __name__ or name.startswith(capi.__name__):
            sys.modules[name.removeprefix("dunnock.")] = module


def get_all_providers() -> list[str]:
    return get_available_providers()


def get_device() -> str:
    return "CPU"


def get_version_string() -> str:
    return __version__


def get_build_info() -> str:
    return f"Dunnock {dunnock.__version__}, with the interface of ONNX Runtime {__version__}"


def set_default_logger_severity(severity: int) -> None:
    """From 0 for everything to 4 for the fatal. It is the level of the logger "dunnock"."""
    if severity not in range(len(_SEVERITIES)):
        raise RuntimeError(f"the severity must be from 0 to 4, but is {severity}")
    logging.getLogger("dunnock").setLevel(_SEVERITIES[severity])


def set_default_logger_verbosity(verbosity: int) -> None:
    """The log has no degrees of verbosity."""


def disable_telemetry_events() -> None:
    """Dunnock has no telemetry."""


def enable_telemetry_events() -> None:
    """Dunnock has no telemetry."""


def preload_dlls(
    cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None
) -> None:
    """Dunnock needs none of those libraries."""

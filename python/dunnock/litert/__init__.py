"""LiteRT's Python interpreter, on Dunnock.

>>> from dunnock.litert import Interpreter
>>> interpreter = Interpreter("model.tflite", num_threads=4)
>>> interpreter.allocate_tensors()
"""

import sys
import types

from . import interpreter
from .interpreter import Interpreter, OpResolverType, SignatureRunner, load_delegate

__all__ = [
    "Interpreter",
    "OpResolverType",
    "SignatureRunner",
    "install",
    "interpreter",
    "load_delegate",
]

_PEERS = ("ai_edge_litert", "tflite_runtime")


def install() -> None:
    """Makes later imports of `ai_edge_litert.interpreter` and `tflite_runtime.interpreter` give this
    one, for packages that you can't edit. The rest of an installed LiteRT stays as it is."""
    import importlib.util

    for name in _PEERS:
        if sys.modules.get(f"{name}.interpreter") not in (None, interpreter):
            raise ImportError(
                f"{name}.interpreter has been imported already; install() comes first"
            )
    for name in _PEERS:
        if name not in sys.modules and importlib.util.find_spec(name) is None:
            sys.modules[name] = types.ModuleType(name)
        vars(importlib.import_module(name))["interpreter"] = interpreter
        sys.modules[f"{name}.interpreter"] = interpreter

"""Networks, and the sources that they are read from."""

import contextlib
import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from . import _core
from ._errors import naming_missing
from ._options import Context, Options, PathLike, checked, context_of, for_core
from ._types import Array, Metadata, Port

if TYPE_CHECKING:
    from ._explain import Inspection

Source = PathLike | bytes | bytearray | memoryview

# The options that shape a network as it is read, and those that stay with it afterwards.
READING_OPTIONS = ("signature", "input_shapes")
_LASTING_OPTIONS = ("custom_operators", "limits", "map_file")
# Those that mean nothing in another process.
LOCAL_OPTIONS = ("tuning_progress", "map_file")


def without(options: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in names}


@contextlib.contextmanager
def opened(source: Source) -> Iterator[PathLike | Array]:
    """The source as the extension takes it."""
    if not isinstance(source, str | os.PathLike):
        try:
            contents = np.frombuffer(source, np.uint8)
        except TypeError:
            kind = type(source).__name__
            raise TypeError(f"expected a path or a model's bytes, but got {kind}") from None
        yield contents
        return
    with naming_missing(source):
        yield source


def _summary(ports: Sequence[Port]) -> str:
    return ", ".join(map(str, ports))


class Graph:
    """What a network and a model both have."""

    _core: _core.Network | _core.Model

    @functools.cached_property
    def inputs(self) -> tuple[Port, ...]:
        return self._core.inputs()

    @functools.cached_property
    def outputs(self) -> tuple[Port, ...]:
        return self._core.outputs()

    @functools.cached_property
    def metadata(self) -> Metadata:
        return self._core.metadata()

    def __repr__(self) -> str:
        kind = type(self).__name__
        return f"<dunnock.{kind} ({_summary(self.inputs)}) -> ({_summary(self.outputs)})>"


class Network(Graph):
    """A checked graph, as imported or built, and not yet tied to back ends. It is immutable, and
    may hold operators that nothing can run. Network.load and Builder.build make one."""

    _core: _core.Network

    def __init__(self, core: object, options: Mapping[str, Any] | None = None) -> None:
        if not isinstance(core, _core.Network) or options is None:
            raise TypeError("a Network comes from Network.load or Builder.build")
        self._core = core
        self._options = {name: options[name] for name in _LASTING_OPTIONS if name in options}

    @staticmethod
    def load(source: Source, **options: Unpack[Options]) -> "Network":
        """Reads a .tflite, .onnx, .armnn or .dnk file, or its bytes. Of the options, it uses `signature`,
        `input_shapes`, `limits`, `custom_operators` and `map_file`."""
        settings = checked(options)
        with opened(source) as contents:
            return Network(_core.Network.load(contents, for_core(settings, Context(1))), settings)

    @property
    def signatures(self) -> tuple[str, ...]:
        """The names of all the TFLite file's signatures."""
        return self._core.signatures()

    def inspect(self, **options: Unpack[Options]) -> "Inspection":
        """What a model with these options would make of the network, even if it couldn't run."""
        settings = self._extended(options)
        return _core.inspect_network(self._core, for_core(settings, context_of(settings)))

    def save(self, path: PathLike, **options: Unpack[Options]) -> None:
        """Writes a .dnk file: the network, and a cache of what these options make of it here."""
        settings = self._extended(options)
        self._core.save(path, for_core(settings, context_of(settings)))

    def to_bytes(self) -> bytes:
        """A .dnk file's bytes, with the network alone."""
        return self._core.to_bytes()

    def _extended(self, options: Mapping[str, Any]) -> dict[str, Any]:
        settings = checked(options)
        for name in READING_OPTIONS:
            if name in settings:
                raise TypeError(f"{name} is an option of Network.load, and is too late here")
        return {**self._options, **settings}

    def __reduce__(self) -> tuple[Any, ...]:
        load = functools.partial(Network.load, **without(self._options, LOCAL_OPTIONS))
        return load, (self.to_bytes(),)

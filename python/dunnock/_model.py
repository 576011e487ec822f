"""Networks and models."""

import contextlib
import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from . import _core
from ._arrays import by_name, conform_inputs, dense
from ._errors import InvalidArgumentError, naming_missing
from ._explain import Comparison, Inspection, Profile, Timing
from ._options import Context, Options, PathLike, backend_names, checked, context_of, for_core
from ._session import Session, run_on
from ._types import Array, Node, Port

Source = PathLike | bytes | bytearray | memoryview

_DNK_MAGIC = b"\x89DNK\r\n\x1a\n"

# The options that shape a network as it is read, and those that stay with it afterwards.
_READING = ("signature", "input_shapes")
_LASTING = ("custom_operators", "limits", "map_file")
# Those that mean nothing in another process.
_LOCAL = ("tuning_progress", "map_file")


def _without(options: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in names}


@contextlib.contextmanager
def _opened(source: Source) -> Iterator[PathLike | Array]:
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


def _is_compiled(source: Source) -> bool:
    if not isinstance(source, str | os.PathLike):
        return memoryview(source).cast("B")[: len(_DNK_MAGIC)] == _DNK_MAGIC
    if not os.path.isfile(source):  # A pipe can be read only once.
        return False
    with open(source, "rb") as file:
        return file.read(len(_DNK_MAGIC)) == _DNK_MAGIC


def _summary(ports: Sequence[Port]) -> str:
    return ", ".join(map(str, ports))


class _Graph:
    """What a network and a model both have."""

    _core: _core.Network | _core.Model

    @functools.cached_property
    def inputs(self) -> tuple[Port, ...]:
        return self._core.inputs()

    @functools.cached_property
    def outputs(self) -> tuple[Port, ...]:
        return self._core.outputs()

    def __repr__(self) -> str:
        kind = type(self).__name__
        return f"<dunnock.{kind} ({_summary(self.inputs)}) -> ({_summary(self.outputs)})>"


class Network(_Graph):
    """A checked graph, as imported or built, and not yet tied to back ends. It is immutable, and
    may hold operators that nothing can run. Network.load and Builder.build make one."""

    _core: _core.Network

    def __init__(self, core: object, options: Mapping[str, Any] | None = None) -> None:
        if not isinstance(core, _core.Network) or options is None:
            raise TypeError("a Network comes from Network.load or Builder.build")
        self._core = core
        self._options = {name: options[name] for name in _LASTING if name in options}

    @staticmethod
    def load(source: Source, **options: Unpack[Options]) -> "Network":
        """Reads a .tflite, .onnx or .dnk file, or its bytes. Of the options, it uses `signature`,
        `input_shapes`, `limits`, `custom_operators` and `map_file`."""
        settings = checked(options)
        with _opened(source) as opened:
            return Network(_core.Network.load(opened, for_core(settings, Context(1))), settings)

    @property
    def signatures(self) -> tuple[str, ...]:
        """The names of all the TFLite file's signatures."""
        return self._core.signatures()

    def inspect(self, **options: Unpack[Options]) -> Inspection:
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
        for name in _READING:
            if name in settings:
                raise TypeError(f"{name} is an option of Network.load, and is too late here")
        return {**self._options, **settings}

    def __reduce__(self) -> tuple[Any, ...]:
        load = functools.partial(Network.load, **_without(self._options, _LOCAL))
        return load, (self.to_bytes(),)


class Model(_Graph):
    """A network that is optimised, split over back ends and ready to run. It is immutable, and any
    number of threads may use it at once."""

    _core: _core.Model

    def __init__(
        self, network: Network, *, keep_network: bool = True, **options: Unpack[Options]
    ) -> None:
        if not isinstance(network, Network):
            kind = type(network).__name__
            raise TypeError(f"expected a Network, but got {kind}; dunnock.load reads files")
        self._begin(network._extended(options))
        self._core = _core.Model.prepare(network._core, self._core_options())
        self._network = network if keep_network else None

    def _begin(self, options: dict[str, Any]) -> None:
        self._options = options
        self._context = context_of(options)
        self._idle: list[_core.Session] = []

    def _core_options(self) -> dict[str, Any]:
        return for_core(self._options, self._context)

    @property
    def context(self) -> Context:
        return self._context

    @functools.cached_property
    def nodes(self) -> tuple[Node, ...]:
        """The optimised graph's nodes, and where each runs."""
        return self._core.nodes()

    @property
    def network(self) -> Network:
        """The graph as it was imported or built."""
        if self._network is None:
            raise InvalidArgumentError(
                "the model was loaded with keep_network=False, so it can't be saved, pickled or "
                "compared"
            )
        return self._network

    def run(self, *inputs: Any, timeout: float | None = None) -> dict[str, Array]:
        """Runs from the model's first state, and gives the outputs by name, in the model's order.

        The inputs are a mapping by name, or arrays in the model's order. `timeout` is in seconds.
        """
        # A session is out of the list while it runs, and one that fails isn't put back.
        try:
            session = self._idle.pop()
        except IndexError:
            session = _core.Session(self._core)
        outputs = run_on(session, self, self.inputs, inputs, None, timeout, None)
        session.reset()
        self._idle.append(session)
        return outputs

    def session(self) -> Session:
        """One caller's working memory, which keeps recurrent state between runs."""
        return Session(self)

    def save(self, path: PathLike) -> None:
        """Writes a .dnk file, which loads faster than the model's source."""
        self.network._core.save(path, self._core_options())

    def inspect(self) -> Inspection:
        """What is in the model, and where each part of it runs."""
        return _core.inspect_model(self._core)

    def benchmark(self, *inputs: Any, seconds: float = 2) -> Timing:
        """Times whole runs. Inputs that aren't given are zeros."""
        return _core.benchmark(self._core, self._filled(inputs), seconds)

    def profile(self, *inputs: Any, seconds: float = 2, roofs: bool = False) -> Profile:
        """Times each workload too. `roofs` also measures the machine's peak rates, for reports."""
        measured = _core.profile(self._core, self._filled(inputs), seconds)
        if roofs:
            measured.measure_roofs(self._core_options())
        return Profile(measured, self)

    def compare(
        self,
        *inputs: Any,
        against: Sequence[str] | str = "ref",
        tolerance: float | None = None,
        expected: Mapping[str, Any] | None = None,
        keep_tensors: bool = False,
    ) -> Comparison:
        """Runs the model beside its unoptimised graph on trusted back ends.

        tolerance: The relative error that floats may have. Integers must match exactly.
        expected: Outputs from elsewhere, to be checked too.
        keep_tensors: Whether the result holds every tensor of the source model.
        """
        arrays = conform_inputs(by_name(inputs, self.inputs, "input"), self.inputs)
        checks = {
            "against": backend_names(against),
            "tolerance": tolerance,
            "expected": [(name, dense(value)) for name, value in (expected or {}).items()],
            "keep_tensors": keep_tensors,
        }
        return _core.compare(self.network._core, arrays.items(), self._core_options(), checks)

    def _filled(self, inputs: tuple[Any, ...]) -> list[tuple[str, Array]]:
        arrays = conform_inputs(by_name(inputs, self.inputs, "input"), self.inputs)
        for port in self.inputs:
            shape = port.default_shape or port.shape
            if port.name not in arrays and port.alias not in arrays and shape is not None:
                arrays[port.name] = np.zeros([1 if n is None else n for n in shape], port.dtype)
        return list(arrays.items())

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Model, **_without(self._options, _LOCAL)), (self.network,)


def load(source: Source, *, keep_network: bool = True, **options: Unpack[Options]) -> Model:
    """Loads a .tflite, .onnx or .dnk file, or its bytes. The model doesn't depend on it afterwards.

    backends: In order of preference, node by node. The default is ["cpu", "ref"].
    threads: The default is one for each fast core.
    keep_network: False saves a copy of the weights in memory, and gives up `save`, `compare` and
        pickling.

    dunnock.Options lists the other keywords.
    """
    settings = checked(options)
    later = _without(settings, _READING)
    network = Network.load(source, **settings) if keep_network else None
    if network and not _is_compiled(source):
        return Model(network, **later)
    # Only this way uses a .dnk file's cache.
    model = Model.__new__(Model)
    model._begin(later)
    model._network = network
    with _opened(source) as opened:
        model._core = _core.Model.load(opened, for_core(settings, model.context))
    return model

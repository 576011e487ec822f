"""Models, and the sessions and profilers that are made of them and refer back to them."""

import functools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, Unpack

import numpy as np

from . import _core
from ._arrays import by_name, conform, conform_inputs, dense, find_port, keyed
from ._errors import InvalidArgumentError
from ._network import LOCAL_OPTIONS, READING_OPTIONS, Graph, Network, Source, opened, without
from ._options import Context, Options, PathLike, backend_names, checked, context_of, for_core
from ._origin import KEPT_BYTES, Origin
from ._runs import RunQueue, run_conformed
from ._types import Array, Node, Outputs, TensorInfo, WorkloadEvent

if TYPE_CHECKING:
    from concurrent.futures import Future

    from ._explain import Comparison, Inspection, Profile, Timing

_DNK_MAGIC = b"\x89DNK\r\n\x1a\n"


def _is_compiled(source: Source) -> bool:
    if not isinstance(source, str | os.PathLike):
        return memoryview(source).cast("B")[: len(_DNK_MAGIC)] == _DNK_MAGIC
    if not os.path.isfile(source):  # A pipe can be read only once.
        return False
    with open(source, "rb") as file:
        return file.read(len(_DNK_MAGIC)) == _DNK_MAGIC


class Model(Graph):
    """A network that is optimised, split over back ends and ready to run. It is immutable, and any
    number of threads may use it at once."""

    _core: _core.Model
    _network: Network | Origin | None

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
        return self._network.network() if isinstance(self._network, Origin) else self._network

    def run(
        self, *inputs: Any, outputs: Iterable[str] | None = None, timeout: float | None = None
    ) -> Outputs:
        """Runs from the model's first state, and gives the outputs by name, in the model's order.

        The inputs are a mapping by name, or arrays in the model's order. `timeout` is in seconds.
        `outputs` names those to give, in order, and the work that they don't need is skipped.
        """
        # A session is out of the list while it runs, and one that fails isn't put back.
        try:
            session = self._idle.pop()
        except IndexError:
            session = _core.Session(self._core, True)
        results = session.run(inputs, None, timeout, None, outputs)
        if results is None:
            results = run_conformed(
                session, self, self.inputs, inputs, None, timeout, None, outputs
            )
        self._idle.append(session)
        return results

    def session(self) -> "Session":
        """One caller's working memory, which keeps recurrent state between runs."""
        return Session(self)

    def save(self, path: PathLike) -> None:
        """Writes a .dnk file, which loads faster than the model's source."""
        self.network._core.save(path, self._core_options())

    def inspect(self) -> "Inspection":
        """What is in the model, and where each part of it runs."""
        return _core.inspect_model(self._core)

    def benchmark(self, *inputs: Any, seconds: float = 2) -> "Timing":
        """Times whole runs. Inputs that aren't given are zeros."""
        return _core.benchmark(self._core, self._filled(inputs), seconds)

    def profile(self, *inputs: Any, seconds: float = 2, roofs: bool = False) -> "Profile":
        """Times each workload too. `roofs` also measures the machine's peak rates, for reports."""
        from ._explain import Profile

        measured = _core.profile(self._core, self._filled(inputs), seconds)
        if roofs:
            measured.measure_roofs(self._core_options())
        return Profile(measured, self.inspect)

    def compare(
        self,
        *inputs: Any,
        against: Sequence[str] | str = "ref",
        tolerance: float | None = None,
        expected: Mapping[str, Any] | None = None,
        keep_tensors: bool = False,
    ) -> "Comparison":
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
        return functools.partial(Model, **without(self._options, LOCAL_OPTIONS)), (self.network,)


class Profiler:
    """Records the runs of your own session, in bounded memory: session.observe(profiler)."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._core = _core.Profiler(model._core)

    def profile(self) -> "Profile":
        """Of the runs so far."""
        from ._explain import Profile

        return Profile(self._core.profile(), self._model.inspect)


class Session:
    """One caller's working memory and recurrent state. A run that fails leaves the state as it was,
    and the session usable. A call from a second thread during a run raises InvalidArgumentError."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._core = _core.Session(model._core, False)
        self._untied = model.inputs
        self._stop = _core.Stop()
        self._queue: RunQueue | None = None

    @property
    def model(self) -> Model:
        return self._model

    def run(
        self, *inputs: Any, outputs: Iterable[str] | None = None, timeout: float | None = None
    ) -> Outputs:
        """As Model.run, but from the state that the last run left."""
        if self._queue:
            self._queue.wait()
        stop = self._stop
        results = self._core.run(inputs, None, timeout, stop, outputs)
        if results is None:
            results = run_conformed(
                self._core, self._model, self._untied, inputs, None, timeout, stop, outputs
            )
        return results

    def run_into(self, inputs: Any, outputs: Any, *, timeout: float | None = None) -> None:
        """Writes into the caller's arrays, which must have the results' types and shapes. Each of
        `inputs` and `outputs` is a mapping, an array or a list. Outputs may be left out,
        which skips their work."""
        if self._queue:
            self._queue.wait()
        stop = self._stop
        if outputs is None or self._core.run((inputs,), outputs, timeout, stop, None) is None:
            buffers = by_name((outputs,), self._model.outputs, "output")
            run_conformed(self._core, self._model, self._untied, (inputs,), buffers, timeout, stop)

    def run_async(
        self, *inputs: Any, outputs: Iterable[str] | None = None, timeout: float | None = None
    ) -> "Future[Outputs]":
        """Queues a run for a thread of the session's own. The inputs' elements must stay as they
        are until it is done, and `timeout` counts from its start. Queued runs go in order, and the
        session's other methods wait for them all."""
        named = by_name(inputs, self._untied, "input")
        if self._queue is None or self._queue.process != os.getpid():
            self._queue = RunQueue()
        return self._queue.submit(
            run_conformed,
            self._core,
            self._model,
            self._untied,
            (named,),
            None,
            timeout,
            self._stop,
            list(outputs) if isinstance(outputs, list) else outputs,
        )

    def cancel(self) -> None:
        """Has the run in progress, and those in the queue, raise CancelledError. Any thread may
        call it. Later runs go ahead."""
        stop, self._stop = self._stop, _core.Stop()
        stop.request()

    def tie(self, output: str, input: str, initial: Any = None) -> None:
        """Makes an input part of the state: a run that isn't given it takes the last run's
        `output`. It starts as zeros, or as a copy of `initial`."""
        port = find_port(self._model.inputs, input, "input")
        first = None if initial is None else conform(initial, port, f'input "{input}"')
        self._settled().tie(output, input, first)
        self._untied = tuple(each for each in self._untied if each is not port)

    def state(self) -> dict[str, Array]:
        """A copy of the model's variables and the tied inputs."""
        return keyed(self._settled().state())

    def restore(self, state: Mapping[str, Any]) -> None:
        """Sets those of them that `state` names."""
        named = self._settled().state()
        present = keyed(named)
        # All are set, since parts that share a name take its arrays in order.
        parts = [
            (name, conform(state.get(key, array), TensorInfo(array.dtype), f'state "{key}"'))
            for key, (name, array) in zip(present, named)
        ]
        # A variable may have no value yet.
        parts += [(key, dense(value)) for key, value in state.items() if key not in present]
        self._core.restore(parts)

    def reset(self) -> None:
        """Returns them all to their first values."""
        self._settled().reset()

    def observe(self, observer: Callable[[WorkloadEvent], object] | Profiler | None) -> None:
        """Calls `observer` after each workload of each run. None turns it off."""
        if not (observer is None or callable(observer) or isinstance(observer, Profiler)):
            kind = type(observer).__name__
            raise TypeError(f"expected a function, a Profiler or None, but got {kind}")
        self._settled().observe(observer._core if isinstance(observer, Profiler) else observer)

    def _settled(self) -> _core.Session:
        if self._queue:
            self._queue.wait()
        return self._core

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Session can't be pickled or copied, but its model and its state() can")


def load(source: Source, *, keep_network: bool | None = None, **options: Unpack[Options]) -> Model:
    """Loads a .tflite, .onnx, .armnn or .dnk file, or its bytes. Runs don't depend on it afterwards.

    backends: In order of preference, node by node. The default is ["cpu", "ref"].
    threads: The default is one for each fast core.
    keep_network: `save`, `compare` and pickling need the network, which is another copy of the
        weights. True keeps it, and False gives those up. By default it is kept unless it is large
        and from a file, which is then read again for them.

    dunnock.Options lists the other keywords.
    """
    settings = checked(options)
    model = Model.__new__(Model)
    model._begin(without(settings, READING_OPTIONS))
    for_load = for_core(settings, model.context)
    if keep_network is None and isinstance(source, str | os.PathLike) and os.path.isfile(source):
        if not _is_compiled(source):
            model._core, kept = _core.Model.load_with_network(source, for_load, KEPT_BYTES)
            model._network = (
                Origin(source, settings, kept) if isinstance(kept, int) else Network(kept, settings)
            )
            return model
        if os.path.getsize(source) > KEPT_BYTES:
            model._core = _core.Model.load(source, for_load)
            model._network = Origin(source, settings, None)
            return model
    keeps = keep_network is None or keep_network
    model._network = Network.load(source, **settings) if keeps else None
    if model._network and not _is_compiled(source):
        model._core = _core.Model.prepare(model._network._core, model._core_options())
        return model
    # Only this way uses a .dnk file's cache.
    with opened(source) as contents:
        model._core = _core.Model.load(contents, for_load)
    return model

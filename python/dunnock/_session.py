"""Sessions."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, NoReturn

from numpy import ndarray

from . import _core
from ._arrays import by_name, conform, conform_inputs, dense, find_port, keyed, view_buffers
from ._explain import Profiler
from ._types import Array, Port, TensorInfo, WorkloadEvent

if TYPE_CHECKING:
    from ._model import Model


def run_on(
    session: _core.Session,
    model: "Model",
    ports: Sequence[Port],
    inputs: tuple[Any, ...],
    buffers: dict[str, Any] | None,
    timeout: float | None,
    stop: _core.Stop | None,
) -> dict[str, Array]:
    """Unnamed inputs take `ports`. Arrays are tried as they are first, which is the fast way."""
    only: Any = inputs[0] if len(inputs) == 1 else None
    if type(only) is dict:
        named = only
    elif type(only) is ndarray and ports:
        named = {ports[0].name: only}
    else:
        named = by_name(inputs, ports, "input")
    outputs = session.run(named, buffers, timeout, stop)
    if outputs is None:
        buffers = buffers and view_buffers(buffers, model.outputs)
        outputs = session.run(conform_inputs(named, model.inputs), buffers, timeout, stop)
        assert outputs is not None
    return outputs


class _Queue:
    """A thread that makes one session's asynchronous runs, in order."""

    def __init__(self) -> None:
        self.process = os.getpid()
        self._executor = ThreadPoolExecutor(1, "dunnock")
        self._thread = self._executor.submit(threading.get_ident).result()
        self._last: Future[Any] | None = None

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        future = self._last = self._executor.submit(function, *arguments)
        return future

    def wait(self) -> None:
        """Returns when no run is left, or at once if a future's callback calls it."""
        while (last := self._last) and self._can_wait():
            # A future that is cancelled is done, though an earlier one may still be running.
            if last.cancelled() or not last.done():
                self._executor.submit(int).result()
            if self._last is last:
                self._last = None

    def _can_wait(self) -> bool:
        return self.process == os.getpid() and self._thread != threading.get_ident()


class Session:
    """One caller's working memory and recurrent state. A run that fails leaves the state as it was,
    and the session usable. A call from a second thread during a run raises InvalidArgumentError."""

    def __init__(self, model: "Model") -> None:
        self._model = model
        self._core = _core.Session(model._core)
        self._untied = model.inputs
        self._stop = _core.Stop()
        self._queue: _Queue | None = None

    @property
    def model(self) -> "Model":
        return self._model

    def run(self, *inputs: Any, timeout: float | None = None) -> dict[str, Array]:
        """As Model.run, but from the state that the last run left."""
        if self._queue:
            self._queue.wait()
        return run_on(self._core, self._model, self._untied, inputs, None, timeout, self._stop)

    def run_into(self, inputs: Any, outputs: Any, *, timeout: float | None = None) -> None:
        """Writes into the caller's arrays, which must have the results' types and shapes. Each of
        `inputs` and `outputs` is a mapping, an array or a list. Outputs may be left out."""
        if self._queue:
            self._queue.wait()
        if type(outputs) is not dict:
            outputs = by_name((outputs,), self._model.outputs, "output")
        run_on(self._core, self._model, self._untied, (inputs,), outputs, timeout, self._stop)

    def run_async(self, *inputs: Any, timeout: float | None = None) -> Future[dict[str, Array]]:
        """Queues a run for a thread of the session's own. The inputs' elements must stay as they
        are until it is done, and `timeout` counts from its start. Queued runs go in order, and the
        session's other methods wait for them all."""
        named = by_name(inputs, self._untied, "input")
        if self._queue is None or self._queue.process != os.getpid():
            self._queue = _Queue()
        return self._queue.submit(
            run_on, self._core, self._model, self._untied, (named,), None, timeout, self._stop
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

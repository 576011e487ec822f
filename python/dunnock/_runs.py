"""Runs of the extension's sessions, made at once or queued."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from . import _core
from ._arrays import by_name, conform_inputs, view_buffers
from ._network import Graph
from ._types import Outputs, Port

if TYPE_CHECKING:
    from concurrent.futures import Future


def run_conformed(
    session: _core.Session,
    model: Graph,
    ports: Sequence[Port],
    inputs: tuple[Any, ...],
    buffers: dict[str, Any] | None,
    timeout: float | None,
    stop: _core.Stop | None,
    chosen: Iterable[str] | None = None,
) -> Outputs:
    """For whatever the session doesn't take as it is. Unnamed inputs take `ports`."""
    named = by_name(inputs, ports, "input")
    outputs = session.run((named,), buffers, timeout, stop, chosen)
    if outputs is None:
        buffers = buffers and view_buffers(buffers, model.outputs)
        outputs = session.run(
            (conform_inputs(named, model.inputs),), buffers, timeout, stop, chosen
        )
        assert outputs is not None
    return outputs


class RunQueue:
    """A thread that makes one session's asynchronous runs, in order."""

    def __init__(self) -> None:
        from concurrent.futures import ThreadPoolExecutor  # It is slow to import.

        self.process = os.getpid()
        self._executor = ThreadPoolExecutor(1, "dunnock")
        self._thread = self._executor.submit(threading.get_ident).result()
        self._last: Future[Any] | None = None

    def submit(self, function: Callable[..., Any], *arguments: Any) -> "Future[Any]":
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

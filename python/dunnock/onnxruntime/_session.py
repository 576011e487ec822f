"""InferenceSession."""

import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .. import _core
from .._errors import CancelledError, Error, InvalidInputError
from .._model import Model, Profiler
from .._options import Options
from .._types import Array
from ._binding import IOBinding
from ._errors import Fail, FailedNode, InvalidArgument
from ._feeds import conform_feed
from ._options import CPU, Providers, RunOptions, SessionOptions, check_providers
from ._ports import ModelMetadata, NodeArg, node_arg
from ._source import Source
from ._values import OrtValue

# What ONNX Runtime gives for a model without a version.
_NO_VERSION = 2**63 - 1


class _Runner:
    """A model, and a session of it for each thread that runs it at once. Unlike Model.run, it
    doesn't reset them, so random operators give new numbers on each run."""

    def __init__(self, model: Model, profiler: Profiler | None = None) -> None:
        self._model = model
        self._idle: list[_core.Session] = []
        self.profiler = profiler

    def run(
        self, feed: Any, names: Sequence[str] | None, options: RunOptions | None
    ) -> dict[str, Array] | None:
        """None, without a run, unless the feed is a dict of arrays that can be read in place."""
        try:
            session = self._idle.pop()
        except IndexError:
            session = _core.Session(self._model._core, False)
            if self.profiler:
                session.observe(self.profiler._core)
        try:
            return session.run((feed,), None, None, options._stop if options else None, names)
        except CancelledError:
            raise Fail("the run was ended, as its options' terminate is set") from None
        finally:
            self._idle.append(session)

    def end_profiling(self) -> None:
        self.profiler, self._idle = None, []


class InferenceSession:
    """A loaded .onnx file, or any other that dunnock.load reads. Many threads may run it at once."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[Any, Any]] | None = None,
        *,
        dunnock_options: Options | None = None,
        **kwargs: Any,
    ) -> None:
        """dunnock_options: Keywords of dunnock.load, such as `backends`.

        The other keywords steer ONNX Runtime's own fallbacks and rewrites, and do nothing.
        """
        if not isinstance(path_or_bytes, str | bytes | os.PathLike):
            kind = type(path_or_bytes).__name__
            raise TypeError(f"expected a path or a model's bytes, but got {kind}")
        options = SessionOptions() if sess_options is None else sess_options
        if not isinstance(options, SessionOptions):
            kind = f"{type(options).__module__}.{type(options).__name__}"
            raise TypeError(f"expected dunnock.onnxruntime's SessionOptions, but got {kind}")
        check_providers(providers, provider_options)
        source = path_or_bytes if isinstance(path_or_bytes, bytes) else os.fsdecode(path_or_bytes)
        # Programs read these four, private though they are.
        self._model_path = source if isinstance(source, str) else None
        self._model_bytes = source if isinstance(source, bytes) else None
        self._sess_options = options
        self._providers = [CPU]

        for_load: Options = {**options._for_load(), **(dunnock_options or {})}
        self._source = Source(source, for_load, options._dimensions)
        self._model = model = self._source.load({})
        self._inputs = {port.name: port for port in model.inputs}
        self._optional_inputs = {port.name: port for port in model.metadata.optional_inputs}
        self._output_names = [port.name for port in model.outputs]
        # Only an output that isn't declared as a tensor can be a list of maps.
        all_declared = all(port.declared_shape is not None for port in model.outputs)
        self._maps = {} if all_declared else self._source.map_keys()
        self._runner = _Runner(model, Profiler(model) if options.enable_profiling else None)
        self._other_runners: dict[frozenset[Any], _Runner] = {}
        self._started = time.time_ns() if options.enable_profiling else 0

        sizes = self._source.sizes
        self._inputs_meta = [node_arg(port, sizes) for port in model.inputs]
        self._outputs_meta = [node_arg(port, sizes) for port in model.outputs]
        for index, name in enumerate(self._output_names):
            if name in self._maps:
                key = "string" if isinstance(self._maps[name][0], str) else "int64"
                self._outputs_meta[index] = NodeArg(name, f"seq(map({key},tensor(float)))", [])

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """Gives the named outputs, or all of them, and skips the work of the rest."""
        chosen = output_names or None
        if isinstance(chosen, str):
            raise TypeError(f'output_names must be a list, such as ["{chosen}"], or None')
        try:
            outputs = self._runner.run(input_feed, chosen, run_options)
        except InvalidInputError:
            outputs = None
        except Fail:
            raise
        except Error as error:
            raise FailedNode(*error.args) from None
        if outputs is None:
            outputs = self._run_conformed(chosen, input_feed, run_options)
        if self._maps:
            return [self._zipped(name, outputs[name]) for name in chosen or self._output_names]
        return [outputs[name] for name in chosen] if chosen else [*outputs.values()]

    def _run_conformed(
        self, names: Sequence[str] | None, feed: Mapping[str, Any], options: RunOptions | None
    ) -> dict[str, Array]:
        arrays, shapes = conform_feed(feed, self._inputs, self._optional_inputs)
        for name in names or ():
            if name not in self._output_names:
                raise InvalidArgument(
                    f'the model has no output "{name}"; it has {self._output_names}'
                )
        runner = self._runner
        if shapes:
            key = frozenset(shapes.items())
            if key not in self._other_runners:
                self._other_runners[key] = _Runner(self._source.load(shapes))
            runner = self._other_runners[key]
        try:
            outputs = runner.run(arrays, names, options)
        except Error as error:
            raise FailedNode(*error.args) from None
        assert outputs is not None
        return outputs

    def _zipped(self, name: str, scores: Array) -> Any:
        if name not in self._maps:
            return scores
        return [dict(zip(self._maps[name], row)) for row in scores.tolist()]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        feed = {name: value.numpy() for name, value in input_dict_ort_values.items()}
        return [OrtValue(array) for array in self.run(output_names, feed, run_options)]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Calls callback(outputs, user_data, error) on another thread. The error may be empty."""
        feed = dict(input_feed)

        def work() -> None:
            try:
                outputs, failure = self.run(output_names, feed, run_options), ""
            except Exception as error:
                outputs, failure = [], str(error)
            callback(outputs, user_data, failure)

        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        if iobinding._session is not self:
            raise ValueError("an IOBinding can be run only by the session that made it")
        iobinding._run(run_options)

    def get_inputs(self) -> list[NodeArg]:
        return self._inputs_meta

    def get_outputs(self) -> list[NodeArg]:
        return self._outputs_meta

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The first run that is given some of these loads the model again, with them as inputs."""
        return [node_arg(port, {}) for port in self._optional_inputs.values()]

    def get_modelmeta(self) -> ModelMetadata:
        metadata = self._model.metadata
        return ModelMetadata(
            custom_metadata_map=dict(metadata.properties),
            description=metadata.description,
            domain=metadata.domain,
            graph_description=metadata.graph_description,
            graph_name=metadata.graph_name,
            producer_name=metadata.producer,
            version=_NO_VERSION if metadata.version is None else metadata.version,
        )

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return self._providers

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU: {}}

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[Any, Any]] | None = None,
    ) -> None:
        check_providers(providers, provider_options)

    def enable_fallback(self) -> None:
        """There is no other provider to fall back from."""

    def disable_fallback(self) -> None:
        """There is no other provider to fall back from."""

    def get_profiling_start_time_ns(self) -> int:
        return self._started

    def end_profiling(self) -> str:
        """Writes Dunnock's trace of the runs so far, and gives its path, if profiling is enabled."""
        profiler = self._runner.profiler
        if profiler is None:
            return ""
        self._runner.end_profiling()
        moment = time.strftime("%Y-%m-%d_%H-%M-%S", time.localtime(self._started / 1e9))
        path = f"{self._sess_options.profile_file_prefix}_{moment}.json"
        with open(path, "w", encoding="utf-8") as file:
            file.write(profiler.profile().to_trace())
        return path

"""How a model is loaded, and the threads that it runs on."""

import functools
import numbers
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypedDict

from . import _core
from ._custom import CustomOperator
from ._errors import InvalidArgumentError
from ._types import Backend, ShapeLike

PathLike = str | os.PathLike[str]


class Context:
    """Worker threads that any number of models may share.

    threads: Those that work on a run, the caller's among them. 0 means one for each fast core.
    spin: How many seconds an idle worker spins for before it sleeps. The default is 0.0005.
    cores: The cores that the workers may run on. The default is the fast ones.
    """

    def __init__(
        self, threads: int = 0, *, spin: float | None = None, cores: Iterable[int] = ()
    ) -> None:
        if spin is not None and not 0 <= spin <= 1000:
            raise InvalidArgumentError(f"spin must be from 0 to 1000 seconds, but is {spin}")
        self._settings: dict[str, Any] = {"threads": threads, "spin": spin, "cores": tuple(cores)}
        spin_us = None if spin is None else round(spin * 1e6)
        self._core = _core.Context({**self._settings, "spin_us": spin_us})

    @property
    def threads(self) -> int:
        return self._core.threads()

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Context, **self._settings), ()

    def __repr__(self) -> str:
        return f"<dunnock.Context threads={self.threads}>"


class Limits(TypedDict, total=False):
    """What a model may ask for. Past a limit, the load or the run raises LimitError."""

    tensor_bytes: int
    total_bytes: int
    nodes: int
    nesting: int
    loop_trips: int
    operations: int


class Options(TypedDict, total=False):
    """The keywords of dunnock.load. None stands for the default."""

    backends: Sequence[str] | str | None
    threads: int | None
    context: Context | None
    signature: str | None
    input_shapes: Mapping[str, ShapeLike | int] | None
    fp16: bool | None
    optimize: bool | None
    limits: Limits | None
    device: str | int | None
    tune: bool | None
    tuning_progress: Callable[[int, int], object] | None
    cache_folder: PathLike | None
    custom_operators: Sequence[CustomOperator] | None
    plugin_folders: Sequence[PathLike] | None
    map_file: bool | None


def _require_known(given: Iterable[str], known: type, kind: str) -> None:
    for name in given:
        if name not in known.__annotations__:
            names = ", ".join(known.__annotations__)
            raise TypeError(f'there is no {kind} "{name}"; there are {names}')


def backend_names(names: Sequence[str] | str) -> Sequence[str]:
    return [name.strip() for name in names.split(",")] if isinstance(names, str) else names


def _folders(folders: Iterable[PathLike] | PathLike) -> tuple[PathLike, ...]:
    return (folders,) if isinstance(folders, str | os.PathLike) else tuple(folders)


def _shapes(shapes: Mapping[str, ShapeLike | int]) -> dict[str, Any]:
    return {
        name: (shape,) if isinstance(shape, numbers.Integral) else shape
        for name, shape in dict(shapes).items()
    }


def checked(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are set, sharing no list or dict with the caller."""
    _require_known(options, Options, "option")
    result = {name: value for name, value in options.items() if value is not None}
    copiers: dict[str, Callable[[Any], Any]] = {
        "backends": lambda names: tuple(backend_names(names)),
        "input_shapes": _shapes,
        "limits": dict,
        "device": str,
        "custom_operators": tuple,
        "plugin_folders": _folders,
    }
    for name in copiers.keys() & result.keys():
        try:
            result[name] = copiers[name](result[name])
        except (TypeError, ValueError) as error:
            raise TypeError(f"{name}: {error}") from None
    _require_known(result.get("limits", ()), Limits, "limit")
    if "context" in result:
        if not isinstance(result["context"], Context):
            raise TypeError(
                f"context: expected a Context, but got {type(result['context']).__name__}"
            )
        if result.get("threads"):
            raise InvalidArgumentError("give either threads or a context, which has its own")
    return result


def context_of(options: Mapping[str, Any]) -> Context:
    return options.get("context") or Context(options.get("threads", 0))


def for_core(options: Mapping[str, Any], context: Context) -> dict[str, Any]:
    """Checked options as the extension reads them. It borrows the callables among them."""
    return {
        **options,
        "context": context._core,
        "input_shapes": options.get("input_shapes", {}).items(),
    }


def backends(plugin_folders: Sequence[PathLike] = ()) -> tuple[Backend, ...]:
    """The built-in back ends, and the plug-ins in the package and in these folders."""
    return _core.backends(_folders(plugin_folders))


def delegate_path() -> str:
    """The LiteRT delegate's shared library, for LiteRT's load_delegate."""
    return os.path.join(os.path.dirname(__file__), "lib/libdunnock_delegate.so")

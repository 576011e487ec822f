"""Makes a float model's weights and activations integers, and measures what that costs."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np

from . import _core
from ._arrays import by_name, conform_inputs
from ._errors import InvalidArgumentError, InvalidInputError
from ._network import READING_OPTIONS, Network, Source, without
from ._options import Options, PathLike, context_of, for_core
from ._types import Array


@dataclass(frozen=True)
class OutputError:
    """An error is the length of the difference from the float result, over that result's own."""

    name: str
    error: float  # For plain integers and bools, it is the share that differ.
    is_judged: bool  # False if it is picked by comparing scores, which are judged instead.


@dataclass(frozen=True)
class LayerError:
    """The error of a layer's own quantised result, when it is given the float model's input."""

    name: str
    form: str  # "int8", "dynamic int8", "int8 blocks", "int4 blocks" or "float".
    error: float


@dataclass(frozen=True)
class QuantizeReport:
    """How a quantised model compares with the float one."""

    calibration_samples: int
    test_samples: int
    source: str  # Of the test samples: "given", "generated" or "noise".
    outputs: tuple[OutputError, ...]
    layers: tuple[LayerError, ...] = field(repr=False)  # The worst first.
    divergence: float | None  # Of a language model's next-token distributions, in nats.
    bytes_before: int
    bytes_after: int
    ms_before: float
    ms_after: float


@dataclass(frozen=True)
class QuantizedNetwork:
    """What quantize_model makes. The network's inputs and outputs are the float one's."""

    network: Network
    report: QuantizeReport
    _held: _core.QuantizedNetwork = field(repr=False, compare=False)

    def save(self, path: PathLike) -> None:
        """Writes a .dnk file with no cache."""
        self._held.save(path)


def _array_files(folder: PathLike) -> list[Path]:
    files = [
        path
        for path in sorted(Path(folder).rglob("*.np[yz]"))
        if path.is_file() and not path.name.startswith(".")
    ]
    if not files:
        raise InvalidInputError(
            f"{os.fspath(folder)} isn't a folder with .npy or .npz files; for photos, give arrays "
            "from frame_input, or use the command `dunnock quantize`"
        )
    return files


class _Samples:
    """Gives each sample as the extension takes it, once that asks for it."""

    def __init__(self, given: PathLike | Iterable[Any] | None, network: Network) -> None:
        self._ports = _core.sample_ports(network._core)
        # A language model makes its own mask, which a tokenizer gives beside the ids.
        self._spare = {port.name for port in network.inputs} - {port.name for port in self._ports}
        self._items: Any = given
        if given is None:
            self._items = ()
            return
        if isinstance(given, str | os.PathLike):
            self._items = _array_files(given)
        elif isinstance(given, Mapping):
            raise TypeError("expected a sequence of samples, but got a mapping; put it in a list")
        elif not hasattr(given, "__getitem__") or not hasattr(given, "__len__"):
            self._items = list(given)
        if len(self._items) == 0:
            raise InvalidInputError("there are no samples")

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> list[list[tuple[str, Array]]]:
        sample = self._items[index]
        if isinstance(sample, Path):
            sample = np.load(sample)
        is_series = isinstance(sample, list) and sample and isinstance(sample[0], Mapping)
        return [self._conformed(run) for run in (sample if is_series else [sample])]

    def _conformed(self, run: Any) -> list[tuple[str, Array]]:
        named = without(by_name((run,), self._ports, "input"), list(self._spare))
        arrays = conform_inputs(named, self._ports)
        for port in self._ports:
            if port.name in arrays and len(port.shape or ()) == arrays[port.name].ndim + 1:
                arrays[port.name] = arrays[port.name][np.newaxis]
        return list(arrays.items())


def quantize_model(
    source: Source | Network,
    output: PathLike | None = None,
    *,
    calibrate: PathLike | Iterable[Any] | None = None,
    tests: PathLike | Iterable[Any] | None = None,
    weights: Literal["int8", "int4"] = "int8",
    max_error: float | None = None,
    ties: Mapping[str, str] | Sequence[tuple[str, str]] = (),
    progress: Callable[[str, int, int], object] | None = None,
    **options: Unpack[Options],
) -> QuantizedNetwork:
    """Quantises a model, measures the result, and saves it as .dnk if there is an `output`.

    `calibrate` and `tests` are each a folder of .npy or .npz files, or a sequence of samples, which
    is read several times. A sample is what Model.run takes, with or without its batch axis; a list
    of dicts for runs that follow each other, between which `ties` feed outputs to inputs; or a
    language model's ids. `progress` is told a stage, and how many of its steps are done of how many.
    """
    if (
        isinstance(source, str | os.PathLike)
        and output is not None
        and os.path.realpath(source) == os.path.realpath(output)
    ):
        raise InvalidArgumentError("the output would write over the float model")
    if isinstance(source, Network):
        network, settings = source, source._extended(options)
    else:
        network = Network.load(source, **options)
        settings = network._extended(without(options, READING_OPTIONS))
    asked = {
        "calibration": _Samples(calibrate, network),
        "tests": _Samples(tests, network),
        "weights": weights,
        "max_error": max_error,
        "ties": list(dict(ties).items()),
        "progress": progress or (lambda *_: None),
    }
    held, report = _core.quantize(network._core, asked, for_core(settings, context_of(settings)))
    result = QuantizedNetwork(Network(held.network(), settings), report, held)
    if output is not None:
        result.save(output)
    return result

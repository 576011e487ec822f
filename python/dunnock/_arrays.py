"""Turns what users give into arrays that the engine can read in place."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from . import _core
from ._errors import InvalidInputError, UnsupportedError
from ._types import Array, Port, TensorInfo, describe

_MOST_DIMENSIONS = 8


def bfloat16() -> np.dtype[Any]:
    try:
        import ml_dtypes
    except ImportError as error:
        raise UnsupportedError("bfloat16 tensors need the package ml_dtypes") from error
    return np.dtype(ml_dtypes.bfloat16)


def _is_masked(value: Any) -> bool:
    if isinstance(value, list | tuple):
        # A look at the types alone is fast enough for a long list of numbers.
        plain = set(map(type, value)) <= {bool, int, float}
        return not plain and any(map(_is_masked, value))
    return hasattr(value, "mask") and bool(np.ma.is_masked(value))


def view(value: Any) -> Array:
    """The value as a NumPy array, on the same memory if it has any."""
    if _is_masked(value):
        raise InvalidInputError(
            "it has masked elements, and a tensor has no mask; give array.filled(value) instead"
        )
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
        return np.from_dlpack(value)
    return np.asarray(value)


def dense(value: Any) -> Array:
    """The same, but a copy if its elements are strided, misaligned or byte-swapped, or are bools
    that are stored as other than 0 and 1."""
    array = view(value)
    if array.dtype == bool and array.view(np.uint8).max(initial=0) > 1:
        array = array.view(np.uint8).astype(bool)
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A"])


def is_literal(value: Any) -> bool:
    """Whether it is made of Python's own numbers, which have no type to insist on."""
    if isinstance(value, list | tuple):
        return all(is_literal(item) for item in value[:1])
    return type(value) in (bool, int, float)


def _is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or dtype.name == "bfloat16"


def _convert(array: Array, wanted: TensorInfo | Port, literal: bool) -> Array:
    """Raises ValueError, with any advice, where a change of type might change the meaning."""
    given, dtype = array.dtype, wanted.dtype
    if wanted.quantization and (_is_float(given) or not literal):
        raise ValueError("; it is quantised, and dunnock.quantize makes it from real values")
    whole = given.kind in "iub"
    if _is_float(dtype) and (_is_float(given) or (literal and whole)):
        with np.errstate(over="ignore"):
            result = array.astype(dtype)
        if not np.array_equal(np.isinf(result), np.isinf(array)):
            raise ValueError(", with values that are too large")
        return result
    if not _is_float(dtype) and (whole or (literal and array.size == 0)):
        result = array.astype(dtype)
        if not np.array_equal(result, array):
            raise ValueError(", with values that don't fit")
        return result
    raise ValueError("")


def conform(value: Any, wanted: TensorInfo | Port, what: str) -> Array:
    """The value as a dense array of the wanted type. Its shape is left for the engine to check."""

    def refusal(found: str) -> InvalidInputError:
        return InvalidInputError(f"{what} must be {describe(wanted)}, but {found}")

    try:
        array = dense(value)
    except (ValueError, TypeError, BufferError, RuntimeError) as error:
        raise refusal(f"the {type(value).__name__} can't be read as an array: {error}") from error
    if array.dtype.kind in "OSU" and not isinstance(value, np.ndarray):
        raise refusal(f"is of type {type(value).__name__}")
    if array.ndim > _MOST_DIMENSIONS:
        raise refusal(f"is {describe(array)}")
    if array.dtype == wanted.dtype:
        return array
    try:
        return _convert(array, wanted, is_literal(value))
    except ValueError as advice:
        raise refusal(f"is {describe(array)}{advice}") from None


def find_port(ports: Sequence[Port], name: str, kind: str) -> Port:
    named = [port for port in ports if port.name == name]
    for port in named or [port for port in ports if port.alias and port.alias == name]:
        return port
    names = ", ".join(f'"{port.name}"' for port in ports) or "none"
    raise InvalidInputError(f'the model has no {kind} "{name}"; it has {names}')


def by_name(given: tuple[Any, ...], ports: Sequence[Port], kind: str) -> dict[str, Any]:
    """Names a call's arguments: a mapping, or a value for each port, or one list of those."""
    if len(given) == 1:
        only = given[0]
        if isinstance(only, Mapping):
            return dict(only)
        if isinstance(only, list | tuple) and _lists_ports(only, ports):
            given = tuple(only)
    if len(given) > 1 and isinstance(given[1], Mapping):
        raise InvalidInputError(_advice_on_order(given[0]))
    if len(given) > len(ports):
        raise InvalidInputError(f"{len(given)} {kind}s are given, but the model takes {len(ports)}")
    return {port.name: value for port, value in zip(ports, given)}


def _advice_on_order(first: Any) -> str:
    """For a mapping of inputs that comes second, as it does for ONNX Runtime."""
    names = [first] if isinstance(first, str) else first
    chooses = isinstance(names, list | tuple) and names and all(isinstance(n, str) for n in names)
    call = f"run(inputs, outputs={list(names)})" if chooses else "run(inputs)"
    return (
        f"a mapping of inputs must be the only argument: write {call}, which gives a dict by name; "
        "or to keep ONNX Runtime's calls, import dunnock.onnxruntime"
    )


def _lists_ports(items: Sequence[Any], ports: Sequence[Port]) -> bool:
    """Whether the items are tensors for the ports, rather than the rows of one tensor."""
    if len(ports) != 1:
        return True
    if len(items) != 1 or is_literal(items) or not hasattr(items[0], "ndim"):
        return False
    return ports[0].shape is None or items[0].ndim == len(ports[0].shape)


def conform_inputs(named: Mapping[str, Any], ports: Sequence[Port]) -> dict[str, Array]:
    return {
        name: conform(value, find_port(ports, name, "input"), f'input "{name}"')
        for name, value in named.items()
    }


def view_buffers(named: Mapping[str, Any], ports: Sequence[Port]) -> dict[str, Array]:
    """The caller's buffers for outputs, of which a copy would be no use."""
    buffers = {}
    for name, value in named.items():
        port = find_port(ports, name, "output")
        array = buffers[name] = view(value)
        what = f'the buffer for output "{name}" must be'
        if array.dtype != port.dtype or array.ndim > _MOST_DIMENSIONS:
            raise InvalidInputError(f"{what} {describe(port)}, but is {describe(array)}")
        is_copy = array.size > 0 and not np.may_share_memory(array, view(value))
        if is_copy or not array.flags.carray:
            raise InvalidInputError(f"{what} an array that is writable, aligned and C-contiguous")
    return buffers


def keyed(tensors: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """The tensors in order, by name. A name that comes again gets a number after it."""
    counts: Counter[str] = Counter()
    arrays = {}
    for name, array in tensors:
        while count := counts[name]:
            counts[name] += 1
            name += f"_{count}"
        counts[name] = 1
        arrays[name] = array
    return arrays


def quantize(values: Any, info: Port | TensorInfo, *, clip: bool = False) -> Array:
    """Real values in the type and quantisation of `info`. Ties round to even. NaN is an error for
    integers, and so is a value that is over two steps beyond their range, unless `clip`."""
    real = dense(values)
    stored = _core.convert_values(real, info, False)
    if (
        not clip
        and stored.dtype.kind in "iu"
        and (count := _core.count_clipped(real, stored, info))
    ):
        raise InvalidInputError(
            f"{count} of {real.size} values are outside the range that {describe(info)} holds here, "
            f"as they run from {real.min()} to {real.max()}; scale them, or pass clip=True"
        )
    return stored


def dequantize(stored: Any, info: Port | TensorInfo) -> Array:
    """The real values, as float32, of an array that has the type and quantisation of `info`."""
    return _core.convert_values(conform(stored, info, "the array"), info, True)

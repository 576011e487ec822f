"""ONNX Runtime's rules for what a run may be given."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._arrays import dense
from .._errors import InvalidInputError
from .._types import Array, Port, ShapeLike, describe
from ._errors import InvalidArgument
from ._values import OrtValue


def _array_of(value: Any, name: str, wanted: Port) -> Array:
    """Lists take the input's type, and arrays must have it."""
    if isinstance(value, OrtValue):
        value = value.numpy()
    elif isinstance(value, list):
        try:
            value = np.array(value, wanted.dtype)
        except (ValueError, TypeError, OverflowError) as error:
            raise RuntimeError(f'input "{name}" can\'t be read as a tensor: {error}') from None
    elif not isinstance(value, np.ndarray):
        raise RuntimeError(
            f'input "{name}" must be a NumPy array, a list or an OrtValue, '
            f"but is of type {type(value).__name__}"
        )
    try:
        array = dense(value)
    except InvalidInputError as error:
        raise InvalidArgument(f'input "{name}": {error}') from None
    fits = not wanted.shape or (
        array.ndim == len(wanted.shape)
        and all(size in (None, found) for size, found in zip(wanted.shape, array.shape))
    )
    if array.dtype != wanted.dtype or not fits:
        raise InvalidArgument(
            f'input "{name}" must be {describe(wanted)}, but is {describe(array)}'
        )
    return array


def conform_feed(
    feed: Mapping[str, Any], ports: Mapping[str, Port], optional: Mapping[str, Port]
) -> tuple[dict[str, Array], dict[str, ShapeLike]]:
    """The arrays, and the shapes that the model has to be loaded with in order to take them."""
    if missing := [name for name in ports if name not in feed.keys()]:  # noqa: SIM118
        raise ValueError(f"the inputs {missing} are missing; the feed has {list(feed.keys())}")
    arrays: dict[str, Array] = {}
    shapes: dict[str, ShapeLike] = {}
    for name, value in feed.items():
        wanted = ports.get(name) or optional.get(name)
        if wanted is None:
            raise InvalidArgument(f'the model has no input "{name}"; it has {list(ports)}')
        array = arrays[name] = _array_of(value, name, wanted)
        # ONNX Runtime takes any shape for a scalar, and programs do give it [1].
        if wanted.shape == () and array.ndim > 0:
            shapes[name] = (None,) * array.ndim
        elif name not in ports:
            shapes[name] = wanted.shape
    return arrays, shapes

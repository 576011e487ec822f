"""The file or the bytes of a session's model, from which other forms of it are made on demand."""

import functools
import os
from collections.abc import Mapping

from .. import _core
from .._model import Model, load
from .._network import Network, opened
from .._options import Options
from .._origin import version_of
from .._types import ShapeLike
from ._errors import Fail, loading


class Source:
    def __init__(self, source: str | bytes, options: Options, sizes: Mapping[str, int]) -> None:
        """`sizes` are for named dimensions, which the model needn't have."""
        self._source = source if isinstance(source, bytes) else os.path.join(os.getcwd(), source)
        self._version = self._present_version()
        self._options = options
        self.sizes = dict(sizes)

    def load(self, shapes: Mapping[str, ShapeLike]) -> Model:
        """An input that has an initializer becomes a real one if `shapes` names it."""
        with loading():
            every = {**self._sized_shapes, **(self._options.get("input_shapes") or {}), **shapes}
            options: Options = {**self._options, "input_shapes": every}
            return load(self._unchanged(), keep_network=False, **options)

    def map_keys(self) -> dict[str, tuple[int | str, ...]]:
        """For each tensor that a ZipMap makes."""
        with loading(), opened(self._unchanged()) as contents:
            return _core.zip_map_keys(contents)

    @functools.cached_property
    def _sized_shapes(self) -> dict[str, ShapeLike]:
        ports = Network.load(self._unchanged()).inputs if self.sizes else ()
        return {
            port.name: [self.sizes.get(*pair) for pair in zip(port.dimension_names, port.shape)]
            for port in ports
            if port.dimension_names and port.shape
        }

    def _present_version(self) -> object:
        is_file = isinstance(self._source, str) and os.path.exists(self._source)
        return version_of(os.stat(self._source)) if is_file else None

    def _unchanged(self) -> str | bytes:
        if self._present_version() != self._version:
            raise Fail(
                f"{self._source!r} has to be read again, but has changed or gone since the session "
                "was made; make the session from the model's bytes"
            )
        return self._source

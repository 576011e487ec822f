"""The file that a large model's network is read from again, in place of a copy in memory."""

import os
import weakref
from typing import Any

from ._errors import InvalidArgumentError
from ._network import Network
from ._options import PathLike

# The weights of a network that is kept take at most so much memory.
KEPT_BYTES = 16 << 20


def version_of(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


class Origin:
    """It holds the file open, so that the file may be removed or replaced."""

    def __init__(self, path: PathLike, options: dict[str, Any], checksum: int | None) -> None:
        """`checksum` is the network's, for a format whose weights may lie in other files."""
        self._path = os.path.abspath(path)
        self._options = options
        self._checksum = checksum
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        self._status = os.fstat(self._descriptor)

    def network(self) -> Network:
        if version_of(os.fstat(self._descriptor)) == version_of(self._status):
            network = Network.load(self._source(), **self._options)
            if self._checksum in (None, network._core.checksum()):
                return network
        raise InvalidArgumentError(
            f"{self._path} or its weights have changed since the model was loaded, so it can't be "
            "saved, pickled or compared; load it with keep_network=True"
        )

    def _source(self) -> str | bytearray:
        if os.path.exists(self._path) and os.path.samestat(os.stat(self._path), self._status):
            return self._path
        contents = bytearray(self._status.st_size)
        rest = memoryview(contents)
        while rest and (count := os.preadv(self._descriptor, [rest], len(contents) - len(rest))):
            rest = rest[count:]
        return contents

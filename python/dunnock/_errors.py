"""What Dunnock raises. A message names the node, what was expected and what was found."""

import contextlib
import os
from collections.abc import Iterator


class Error(Exception):
    """The base of all of Dunnock's exceptions."""


class InvalidModelError(Error, ValueError):
    """The file or the built graph is damaged, or contradicts itself."""


class UnsupportedError(Error, NotImplementedError):
    """The model is valid, but needs something that isn't implemented."""


class InvalidInputError(Error, ValueError):
    """An array given to a run doesn't suit the model."""


class InvalidArgumentError(Error, ValueError):
    """An option or a call is wrong."""


class FileError(Error, OSError):
    """A file can't be read or written."""


class MissingFileError(FileError, FileNotFoundError):
    """There is no file to load."""


class LimitError(Error, MemoryError):
    """A limit would be passed, or memory ran out."""


class BackendError(Error, RuntimeError):
    """A back end is unavailable or has failed."""


class CancelledError(Error):
    """The caller stopped the run."""


class DeadlineError(Error, TimeoutError):
    """The run passed its timeout."""


@contextlib.contextmanager
def naming_missing(path: str | os.PathLike[str]) -> Iterator[None]:
    """Makes a FileError a MissingFileError, if the path doesn't exist."""
    try:
        yield
    except FileError as error:
        if os.path.exists(path):
            raise
        raise MissingFileError(*error.args) from None

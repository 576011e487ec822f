"""What Dunnock raises. A message names the node, what was expected and what was found."""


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

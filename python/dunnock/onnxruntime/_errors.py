"""ONNX Runtime's exceptions, and which of them Dunnock's become."""

import contextlib
from collections.abc import Iterator

from .._errors import Error, InvalidModelError, MissingFileError, UnsupportedError


class Fail(Error):
    """A load or a run has failed."""


class InvalidArgument(Error):
    """A name, a type or a shape doesn't suit the model."""


class NoSuchFile(Error):
    """There is no file to load."""


class InvalidProtobuf(Error):
    """The file can't be parsed."""


class InvalidGraph(Error):
    """The graph contradicts itself."""


class NotImplemented(Error):
    """The model or an option needs something that isn't implemented."""


class RuntimeException(Error):
    """A node has failed."""


class EPFail(Error):
    """Never raised, but programs name it."""


class EngineError(Error):
    """Never raised, but programs name it."""


class ModelLoaded(Error):
    """Never raised, but programs name it."""


class NoModel(Error):
    """Never raised, but programs name it."""


# Which exception ONNX Runtime raises for one of these faults depends on the stage or the kernel
# that meets it. So each is all that a program may be waiting for.


class DamagedModel(InvalidProtobuf, InvalidGraph, InvalidArgument, Fail):
    """The model is empty, can't be parsed, or contradicts itself."""


class UnsupportedModel(NotImplemented, InvalidGraph, Fail):
    """The model has an operator or a type that isn't implemented."""


class FailedNode(RuntimeException, InvalidArgument, Fail):
    """A node can't take what it is given."""


@contextlib.contextmanager
def loading() -> Iterator[None]:
    try:
        yield
    except MissingFileError as error:
        raise NoSuchFile(*error.args) from None
    except InvalidModelError as error:
        raise DamagedModel(*error.args) from None
    except UnsupportedError as error:
        raise UnsupportedModel(*error.args) from None
    except Error as error:
        raise Fail(*error.args) from None

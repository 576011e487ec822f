"""Generation of ids, with a language model or the decoder of a speech or translation model."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NoReturn

from . import _core
from ._arrays import by_name, conform_inputs, is_literal
from ._errors import InvalidArgumentError, InvalidInputError
from ._model import Model
from ._types import Array


def _core_of(model: Model | None, what: str) -> _core.Model | None:
    if model is not None and not isinstance(model, Model):
        kind = type(model).__name__
        raise TypeError(f"{what} must be a Model, but is a {kind}; dunnock.load reads files")
    return None if model is None else model._core


def _one_sequence(ids: Any) -> Any:
    """Tokenizers give arrays with a batch's axis."""
    if not hasattr(ids, "tolist") or not hasattr(ids, "shape"):
        return ids
    if len(ids.shape) == 1:
        return ids.tolist()
    if len(ids.shape) == 2 and ids.shape[0] == 1:
        return ids[0].tolist()
    raise InvalidInputError(f"the ids must be one sequence, but have the shape {tuple(ids.shape)}")


class Generator:
    """A decoder and its cache. One thread may use it at a time. A call that fails or is cancelled
    leaves it usable.

    encoder: For a decoder that attends to an encoder's outputs.
    first_decoder: For a decoder that can't start from an empty cache: the one that takes the first
        ids.
    chunk: The most ids in one run, which bounds a prompt's working memory. The default is 256.
    context_length: The most ids that the model may read, if its tables of positions allow more.
    names: For ports that are named in another way, the usual name that each stands for, such as
        "input_ids", "logits", "past.h" or "present.h".
    """

    def __init__(
        self,
        model: Model,
        *,
        encoder: Model | None = None,
        first_decoder: Model | None = None,
        chunk: int | None = None,
        context_length: int | None = None,
        names: Mapping[str, str] | None = None,
    ) -> None:
        decoder = _core_of(model, "model")
        if decoder is None:
            raise TypeError("model must be a Model, but is None")
        options = {
            "encoder": _core_of(encoder, "encoder"),
            "first_decoder": _core_of(first_decoder, "first_decoder"),
            "chunk": chunk,
            "context_length": context_length,
            "names": list(dict(names or {}).items()),
        }
        self._core = _core.Generator(decoder, options)
        # The models keep their options' callables alive.
        self._decoders = model, first_decoder
        self._encoder = encoder
        self._stop = _core.Stop()
        self._generation = 0

    def encode(self, *inputs: Any) -> None:
        """Runs the encoder, whose outputs the later generations attend to, and empties the cache.
        The inputs are as for Model.run. The attention mask may be left out, if nothing is hidden."""
        if self._encoder is None:
            raise InvalidArgumentError("the generator was made with no encoder")
        ports = self._encoder.inputs
        if len(inputs) == 1 and is_literal(inputs[0]) and ports:
            inputs = ({ports[0].name: inputs[0]},)  # Lists of ids are one input, and not several.
        arrays = conform_inputs(by_name(inputs, ports, "input"), ports)
        self._core.encode(arrays.items(), self._stop)
        self._generation += 1

    def generate(
        self,
        ids: Iterable[int] | Array,
        max_new_tokens: int | None = None,
        *,
        stop: Iterable[int] | None = None,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        suppress: Iterable[int] | None = None,
        suppress_first: Iterable[int] | None = None,
    ) -> Iterator[int]:
        """The ids that follow, each computed when it is asked for. `ids` is the whole conversation,
        and the longest start of it that is in the cache isn't computed again. Where the model would
        have to read more than its context length, it raises LimitError.

        stop: One of these is the last id that is given.
        temperature: Divides the logits, and 0 takes the likeliest id. The default is 1 if `top_k`
            or `top_p` is given, and otherwise 0.
        top_k: Samples among so many of the likeliest ids.
        top_p: And among the fewest of those that have this share of their probability.
        seed: The same seed and logits give the same ids on every platform.
        suppress: Ids that are never chosen.
        suppress_first: Ids that aren't chosen first.
        """
        options = {
            "max_new_tokens": max_new_tokens,
            "stop": stop,
            "temperature": temperature,
            "top_k": top_k,
            "top_p": top_p,
            "seed": seed,
            "suppress": suppress,
            "suppress_first": suppress_first,
        }
        self._core.start(_one_sequence(ids), options)
        self._generation += 1
        return self._tokens(self._generation, self._stop)

    def _tokens(self, generation: int, stop: _core.Stop) -> Iterator[int]:
        while generation == self._generation:
            token = self._core.next(stop)
            if token is None:
                return
            yield token
        raise InvalidArgumentError(
            "this generation was ended by a later call of generate, encode or reset; give each "
            "conversation that is under way a generator of its own"
        )

    @property
    def logits(self) -> Array | None:
        """A copy of the model's logits that the last id was chosen from, as float32."""
        return self._core.logits()

    @property
    def cached(self) -> int:
        """How many of the conversation's first ids are in the cache."""
        return self._core.cached()

    @property
    def context_length(self) -> int | None:
        """The less of the option and what the model's tables allow, if either bounds it."""
        return self._core.context_length() or None

    def cancel(self) -> None:
        """Has the generation or the encoding that is under way raise CancelledError. Any thread may
        call it. Later ones go ahead."""
        stop, self._stop = self._stop, _core.Stop()
        stop.request()

    def reset(self) -> None:
        """Ends any generation, empties the cache and frees its memory."""
        self._core.reset()
        self._generation += 1

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Generator can't be pickled or copied, but its models can")

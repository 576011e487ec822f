"""A model's chat template, which is a program from a stranger, and the ids of what it writes."""

import datetime
import itertools
import json
import re
import secrets
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import jinja2.ext
import jinja2.sandbox
from tokenizers import Tokenizer

from ._errors import InvalidModelError

Message = Mapping[str, str]

# Real templates take some hundreds of steps for a message.
_MOST_STEPS = 2_000_000
_MOST_REPEATS = 1 << 20


class _GenerationTag(jinja2.ext.Extension):
    """{% generation %} marks the replies for training, and means nothing here."""

    tags = {"generation"}

    def parse(self, parser: Any) -> Any:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


class _Sandbox(jinja2.sandbox.ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        sizes = [len(x) if hasattr(x, "__len__") else abs(x) for x in (left, right)]
        if sizes[0] * sizes[1] > _MOST_REPEATS or (operator == "**" and sizes[1] > 64):
            _refuse(f"the result of a {operator} would be too large")
        return super().call_binop(context, operator, left, right)


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    """Jinja's own filter escapes for HTML, which no model was trained on."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def encode_as_text(tokenizer: Tokenizer, text: str, add_special_tokens: bool = True) -> list[int]:
    """The ids of text in which the spelling of a special token is just its letters."""
    tokenizer.encode_special_tokens = True
    try:
        return list(tokenizer.encode(text, add_special_tokens=add_special_tokens).ids)
    finally:
        tokenizer.encode_special_tokens = False


class ChatTemplate:
    def __init__(self, source: str, tokenizer: Tokenizer, variables: Mapping[str, str]) -> None:
        sandbox = _Sandbox(
            trim_blocks=True,
            lstrip_blocks=True,
            extensions=[jinja2.ext.loopcontrols, _GenerationTag],
        )
        sandbox.filters["tojson"] = _to_json
        sandbox.globals["raise_exception"] = _refuse
        sandbox.globals["strftime_now"] = lambda form: datetime.datetime.now().strftime(form)
        try:
            self._template = sandbox.from_string(source, dict(variables))
        except (jinja2.TemplateError, RecursionError, SyntaxError) as error:
            raise InvalidModelError(f"the chat template can't be read: {error}") from None
        self._tokenizer = tokenizer
        added = tokenizer.get_added_tokens_decoder()
        self._special = {number: token.content for number, token in added.items() if token.special}
        spellings = "|".join(map(re.escape, self._special.values())) or "(?!)"
        self._before_special = re.compile(f"(?={spellings})")

    def _render(self, messages: Sequence[Message]) -> str:
        steps = itertools.count()

        def count_step(*_: Any) -> Any:
            if next(steps) > _MOST_STEPS:
                _refuse("it takes too many steps")
            return count_step

        tracer = sys.gettrace()
        sys.settrace(count_step)
        try:
            return self._template.render(messages=messages, add_generation_prompt=True)
        except Exception as error:
            raise InvalidModelError(f"the chat template fails: {error}") from None
        finally:
            sys.settrace(tracer)

    def encode(self, messages: Sequence[Message]) -> list[int]:
        """The ids that ask for the next reply. Only the template can write a special token: where
        a message spells one, a mark follows it through the template."""
        mark = secrets.token_hex(16)
        marked = [
            {**each, "content": self._before_special.sub(mark, each["content"])}
            for each in messages
        ]
        pieces = self._render(marked).split(mark)
        spelled = list(itertools.accumulate(map(len, pieces[:-1])))
        text = "".join(pieces)
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        ids = []
        for number, (start, end) in zip(encoding.ids, encoding.offsets):
            if number in self._special and any(start <= place < end for place in spelled):
                ids += encode_as_text(self._tokenizer, text[start:end], add_special_tokens=False)
            else:
                ids.append(number)
        return ids

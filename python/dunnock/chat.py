"""Talks to a language model, in the folder that it comes in from a hub or an exporter.

Each line of standard input is a turn, and the replies go to standard output.
"""

import argparse
import io
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from ._errors import Error, InvalidArgumentError, InvalidModelError, LimitError, MissingFileError
from ._folder import Folder
from ._generator import Generator
from ._model import Model, load
from ._options import Context

try:
    from tokenizers import Tokenizer
    from tokenizers.decoders import DecodeStream

    from ._template import ChatTemplate, Message, encode_as_text
except ModuleNotFoundError as missing:
    raise SystemExit(f"chat needs {missing.name}: install the extra dunnock[chat]") from None

# A terminal would obey these.
_CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f]")


def _read_tokenizer(folder: Folder) -> Tokenizer:
    path = folder.find("tokenizer.json")
    if path is None:
        raise MissingFileError(f"there is no tokenizer.json for {folder.decoder}")
    try:
        tokenizer = Tokenizer.from_file(str(path))
    except Exception as error:  # It raises nothing more particular.
        raise InvalidModelError(f"{path} can't be read: {error}") from None
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def _pieces(tokenizer: Tokenizer, ids: Iterable[int], stop: set[int]) -> Iterator[str]:
    """The text as it comes. The bytes of a character are held back until it is whole."""
    stream = DecodeStream(skip_special_tokens=True)
    for token in ids:
        if token not in stop and (piece := stream.step(tokenizer, token)):
            yield piece


class _Chat:
    """A model with no chat template takes each line alone, as text to continue or to transform."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        folder = Folder(arguments.folder, arguments.file, arguments.precision)
        self._arguments = arguments
        self._tokenizer = _read_tokenizer(folder)
        source, tokens = folder.chat_template, folder.special_tokens
        self._template = ChatTemplate(source, self._tokenizer, tokens) if source else None
        if arguments.system is not None and not self._template:
            raise InvalidArgumentError("--system needs a chat template, and the model has none")
        end = self._tokenizer.token_to_id(tokens.get("eos_token", ""))
        self._stop = {*folder.end_ids, *([] if end is None else [end])}
        self._start = folder.start_id if folder.encoder else None
        if folder.encoder and self._start is None:
            raise InvalidModelError("the model's settings have no decoder_start_token_id")

        how = "" if self._template else ", which has no chat template, so each line stands alone"
        print(f"Loading {folder.decoder}{how}", file=sys.stderr)
        context = Context(arguments.threads)

        def loaded(path: Path) -> Model:
            return load(path, context=context, keep_network=False)

        self._generator = Generator(
            loaded(folder.decoder),
            encoder=loaded(folder.encoder) if folder.encoder else None,
            first_decoder=loaded(folder.first_decoder) if folder.first_decoder else None,
            context_length=folder.context_length,
        )
        self.forget()

    def forget(self) -> None:
        system = self._arguments.system
        self._messages: list[Message] = []
        if system is not None:
            self._messages.append({"role": "system", "content": system})

    def reply(self, line: str) -> Iterator[str]:
        asked = [*self._messages, {"role": "user", "content": line}]
        if self._template:
            ids = self._template.encode(asked)
        else:
            ids = encode_as_text(self._tokenizer, line)
        if self._start is not None:
            self._generator.encode([ids])
            ids = [self._start]
        options = self._arguments
        tokens = self._generator.generate(
            ids,
            options.max_new_tokens,
            stop=self._stop,
            temperature=options.temperature,
            top_k=options.top_k,
            top_p=options.top_p,
            seed=options.seed,
        )
        # What has been shown is part of the conversation, even if the reply is cut short.
        answer = {"role": "assistant", "content": ""}
        self._messages = [*asked, answer]
        for piece in _pieces(self._tokenizer, tokens, self._stop):
            answer["content"] += piece
            yield piece


def _parse(words: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m dunnock.chat", description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, metavar="FOLDER")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--precision", help="the end of the file's name, such as q4 or fp16")
    choice.add_argument("--file", type=Path, help="the decoder's file, within the folder")
    add("-p", "--prompt", help="the only turn, in place of standard input")
    add("--system", help="the system message, in place of the template's own")
    add("-n", "--max-new-tokens", type=int, metavar="N", help="the most in a reply")
    add("--temperature", type=float, help="the default is the likeliest token")
    add("--top-k", type=int, metavar="K")
    add("--top-p", type=float, metavar="P")
    add("--seed", type=int)
    add("-t", "--threads", type=int, default=0, metavar="N", help="default: each fast core")
    arguments = parser.parse_args(words)
    for name in ("prompt", "system"):  # Bytes that aren't UTF-8 come as lone surrogates.
        if text := getattr(arguments, name):
            setattr(arguments, name, os.fsencode(text).decode(errors="replace"))
    return arguments


def _lines(is_interactive: bool) -> Iterator[str]:
    while True:
        if is_interactive:
            print("> ", end="", file=sys.stderr, flush=True)
        line = sys.stdin.readline()
        if not line:
            return
        if line.strip():
            yield line.rstrip("\r\n")


def _show(pieces: Iterable[str]) -> None:
    try:
        for piece in pieces:
            shown = _CONTROLS.sub("\ufffd", piece) if sys.stdout.isatty() else piece
            print(shown, end="", flush=True)
    finally:
        print(flush=True)


def _converse(arguments: argparse.Namespace) -> None:
    chat = _Chat(arguments)
    is_interactive = arguments.prompt is None and sys.stdin.isatty()
    for line in _lines(is_interactive) if arguments.prompt is None else [arguments.prompt]:
        try:
            _show(chat.reply(line))
        except (KeyboardInterrupt, LimitError) as error:
            if not is_interactive:
                raise
            if isinstance(error, LimitError):
                print(f"error: {error}\nA new conversation begins.", file=sys.stderr)
                chat.forget()


def main(words: list[str] | None = None) -> int:
    arguments = _parse(words)
    for stream in (sys.stdin, sys.stdout):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        _converse(arguments)
    except Error as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InvalidArgumentError) else 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # Python would try to flush it again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


if __name__ == "__main__":
    sys.exit(main())

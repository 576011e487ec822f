"""A language model's folder, as Optimum, onnxruntime-genai or a hub lays it out."""

import json
import re
from pathlib import Path
from typing import Any

from ._errors import FileError, InvalidArgumentError, InvalidModelError, MissingFileError

# A decoder's file may have these names, the best first, and then its precision.
_DECODERS = ("decoder_model_merged", "decoder_with_past_model", "model", "decoder_model")
_STEM = re.compile(rf"({'|'.join(_DECODERS)})((?:_\w+)?)")
_CONTEXT_LENGTHS = ("context_length", "max_position_embeddings", "n_positions", "max_seq_len")


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise FileError(f"can't read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InvalidModelError(f"{path} isn't UTF-8 text") from None


def _section(settings: Any, *keys: str) -> Any:
    for key in keys:
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings


def _kind(path: Path) -> tuple[int, str]:
    """Its place in _DECODERS, and the end of its name, such as "_q4"."""
    match = _STEM.fullmatch(path.stem)
    return (_DECODERS.index(match[1]), match[2]) if match else (0, f"_{path.stem}")


def _choose_decoder(root: Path, precision: str | None) -> Path:
    """One file for each folder and precision. Several are a choice for the user, unless one is the
    model as it was exported."""
    files = sorted(root.glob("*.onnx")) + sorted(root.glob("onnx/*.onnx"))
    files = files or sorted(root.rglob("*.onnx")) or sorted(root.glob("*.dnk"))
    files = [path for path in files if _STEM.fullmatch(path.stem)] or files
    best: dict[tuple[Path, str], Path] = {}
    for path in sorted(files, key=_kind):
        best.setdefault((path.parent, _kind(path)[1]), path)
    if not best:
        raise MissingFileError(f"there is no .onnx file in {root}; export the model to ONNX first")
    wanted = f"_{precision}" if precision else ""
    found = [path for (_, suffix), path in best.items() if suffix == wanted]
    if precision is None and len(best) == 1:
        found = list(best.values())
    if len(found) == 1:
        return found[0]
    names = ", ".join(sorted(str(path.relative_to(root)) for path in found or best.values()))
    raise InvalidArgumentError(f"choose with --precision or --file among {names}")


class Folder:
    """Settings are looked for beside the model's file, and then in each folder up to the root."""

    def __init__(self, root: Path, file: Path | None = None, precision: str | None = None) -> None:
        if not root.is_dir():
            raise MissingFileError(f"there is no folder {root}")
        self.decoder = root / file if file else _choose_decoder(root, precision)
        self._places = [place for place in self.decoder.parents if place.is_relative_to(root)]
        self._places.append(root)
        self._config = self._settings("config.json")
        self._generation = self._settings("generation_config.json")
        self._genai = self._settings("genai_config.json").get("model")
        self._tokenizer = self._settings("tokenizer_config.json")

    def find(self, name: str) -> Path | None:
        return next((place / name for place in self._places if (place / name).is_file()), None)

    def _settings(self, name: str) -> dict[str, Any]:
        path = self.find(name)
        try:
            settings = json.loads(_read(path)) if path else {}
        except (json.JSONDecodeError, RecursionError) as error:
            raise InvalidModelError(f"{path} isn't JSON: {error}") from None
        if not isinstance(settings, dict):
            raise InvalidModelError(f"{path} must hold an object")
        return settings

    def _sibling(self, stem: str) -> Path | None:
        path = self.decoder.with_stem(stem + _kind(self.decoder)[1])
        return path if path.is_file() else None

    @property
    def encoder(self) -> Path | None:
        return self._sibling("encoder_model") if self.decoder.stem.startswith("decoder") else None

    @property
    def first_decoder(self) -> Path | None:
        needs_one = self.decoder.stem.startswith("decoder_with_past_model")
        return self._sibling("decoder_model") if needs_one else None

    def _integers(self, *names: str) -> list[int]:
        """All that the settings give under these names, the most particular first."""
        sources = self._generation, self._genai, self._config, self._config.get("text_config")
        given = [_section(source, name) for source in sources for name in names]
        values = [each for value in given for each in (value if type(value) is list else [value])]
        return [value for value in values if type(value) is int and 0 <= value < 2**63]

    @property
    def end_ids(self) -> list[int]:
        return self._integers("eos_token_id")

    @property
    def start_id(self) -> int | None:
        """What the decoder of an encoder-decoder begins with."""
        return next(iter(self._integers("decoder_start_token_id")), None)

    @property
    def context_length(self) -> int | None:
        return next(iter(self._integers(*_CONTEXT_LENGTHS)), None)

    @property
    def special_tokens(self) -> dict[str, str]:
        """Such as "bos_token", which templates use."""
        given = self._settings("special_tokens_map.json")
        given |= {name: value for name, value in self._tokenizer.items() if value}
        tokens = {name: _section(value, "content") or value for name, value in given.items()}
        return {k: v for k, v in tokens.items() if k.endswith("_token") and isinstance(v, str)}

    @property
    def chat_template(self) -> str | None:
        if path := self.find("chat_template.jinja"):
            return _read(path)
        template = self._tokenizer.get("chat_template")
        template = template or self._settings("chat_template.json").get("chat_template")
        if isinstance(template, list):
            defaults = [each for each in template if _section(each, "name") == "default"]
            template = defaults[0].get("template") if defaults else template
        if template is not None and not isinstance(template, str):
            raise InvalidModelError('the chat template must be text, or have one named "default"')
        return template

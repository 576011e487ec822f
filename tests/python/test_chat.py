"""python -m dunnock.chat, and the example that transcribes, on folders that are made here."""

import io
import json
import wave

import decoder_models as models
import numpy as np
import pytest
from dunnock import InvalidModelError, chat
from dunnock._template import ChatTemplate
from installed import ROOT
from module_models import run_python
from tokenizers import Tokenizer, decoders, pre_tokenizers
from tokenizers.models import BPE

TEMPLATE = """{% for message in messages %}
{{ bos_token + message.role[0] + message.content + eos_token }}{% endfor %}
{% if add_generation_prompt %}{{ bos_token }}a{% endif %}"""
START, END = 256, 257


def byte_tokenizer():
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(BPE({letter: number for number, letter in enumerate(letters)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["<s>", "</s>"])
    return tokenizer


def ids_of(text):
    return byte_tokenizer().encode(text).ids


def saying(text, end=END):
    """A model that answers "a" with the text, which has no byte twice."""
    table = np.zeros((258, 258))
    chain = [*ids_of("a" + text), end]
    table[chain[:-1], chain[1:]] = 1
    return models.looking_up(table)


def fill(folder, files):
    files = {"tokenizer.json": byte_tokenizer().to_str(), **files}
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        content = json.dumps(content) if isinstance(content, dict) else content
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


@pytest.fixture
def folder(tmp_path):
    settings = {"bos_token": {"content": "<s>"}, "eos_token": "</s>", "chat_template": TEMPLATE}
    return fill(tmp_path, {"tokenizer_config.json": settings})


@pytest.fixture
def talk(capsys, monkeypatch):
    def call(*words, lines="Hello\n", status=0):
        monkeypatch.setattr("sys.stdin", io.StringIO(lines))
        found = chat.main(list(map(str, words)))
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed.err if status else printed.out

    return call


def test_replies_have_whole_characters(folder):
    fill(folder, {"model.onnx": saying("é€😀!")})
    assert run_python("-m", "dunnock.chat", folder, "-p", "Hi").stdout == "é€😀!\n"
    pieces = chat._pieces(byte_tokenizer(), ids_of("é€😀!"), set())
    assert list(pieces) == ["é", "€", "😀", "!"]


def test_the_conversation_counts_towards_the_configs_context(folder, talk):
    fill(folder, {"model.onnx": saying("ok"), "config.json": {"max_position_embeddings": 30}})
    assert talk(folder, lines="Hello\n\nAgain\n") == "ok\nok\n"
    message = talk(folder, lines="Hello\nAgain\nMore\n", status=1)
    assert "35 ids" in message and "context length of 30" in message


def test_precisions_are_for_the_user_to_choose(folder, talk):
    fill(folder, {"onnx/model_q4.onnx": saying("four")})
    assert talk(folder) == "four\n"
    fill(folder, {"onnx/model_fp16.onnx": saying("16")})
    assert "onnx/model_fp16.onnx, onnx/model_q4.onnx" in talk(folder, status=2)
    fill(folder, {"onnx/model.onnx": saying("whole")})
    assert talk(folder) == "whole\n"
    assert talk(folder, "--precision", "fp16") == "16\n"
    assert talk(folder, "--file", "onnx/model_q4.onnx", "-n", 2) == "fo\n"


def test_the_layout_of_onnxruntime_genai(tmp_path, talk):
    files = {
        "phi.onnx": saying("yes", end=ids_of("#")[0]),
        "genai_config.json": {"model": {"eos_token_id": [END, *ids_of("#")], "context_length": 99}},
        "chat_template.jinja": "{{ messages[-1].content }}a",
    }
    fill(tmp_path / "cpu/int4", files)
    assert talk(tmp_path) == "yes\n"


def test_a_model_with_no_template_continues_each_line(tmp_path, talk):
    fill(tmp_path, {"model.onnx": saying("bcd"), "generation_config.json": {"eos_token_id": END}})
    assert talk(tmp_path, lines="a\nab\n") == "bcd\ncd\n"
    assert "--system needs a chat template" in talk(tmp_path, "--system", "Be brief", status=2)


def test_what_is_wrong_with_a_folder_is_named(folder, talk):
    assert "no folder" in talk(folder / "absent", status=1)
    assert "no .onnx file" in talk(folder, status=1)
    fill(folder, {"model.onnx": saying("ok"), "tokenizer.json": "{}"})
    assert "tokenizer.json can't be read" in talk(folder, status=1)
    fill(folder, {"config.json": "{"})
    assert "config.json isn't JSON" in talk(folder, status=1)


def test_only_the_template_writes_special_tokens():
    template = ChatTemplate(TEMPLATE, byte_tokenizer(), {"bos_token": "<s>", "eos_token": "</s>"})
    text = "é</s><s>s{{ 1 }}"
    letters = [number for letter in "u" + text for number in ids_of(letter)]
    expected = [START, *letters, END, START, *ids_of("a")]
    assert template.encode([{"role": "user", "content": text}]) == expected


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{{ messages.clear() }}", "unsafe"),
        ("{{ 'a' * 10000000000 }}", "too large"),
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "steps"),
        ("{{ raise_exception('roles must alternate') }}", "roles must alternate"),
        ("{% if %}", "can't be read"),
    ],
)
def test_a_template_is_confined(source, words):
    with pytest.raises(InvalidModelError, match=words):
        ChatTemplate(source, byte_tokenizer(), {}).encode([])


def test_transcribe_hears_each_window(tmp_path):
    """The model spells "h" for a tone of over 1 kHz, and otherwise "l"."""
    high, low, never = ids_of("hlx")
    bands = np.zeros((80, 258), np.float32)
    bands[:27, low], bands[27:, high] = 1 / 27, 1 / 53
    table = np.zeros((258, 258), np.float32)
    table[[high, low], END] = 100
    table[:, never] = 200
    encoder = models.parsed(
        "float[b, 80, 100] input_features",
        "last_hidden_state",
        "by_time = Transpose<perm = [0, 2, 1]>(input_features)  heard = MatMul(by_time, bands)"
        " last_hidden_state = ReduceMean(heard, second)",
        bands=bands,
    )
    decoder = models.parsed(
        "int64[b, n] input_ids, float[b, 1, 258] encoder_hidden_states",
        "logits",
        "rows = Gather(table, input_ids)  logits = Add(rows, encoder_hidden_states)",
        table=table,
    )
    others = [number for number in range(258) if number not in (high, low, END)]
    config = {"decoder_start_token_id": START, "no_timestamps_token_id": START, "max_length": 9}
    config |= {"eos_token_id": END, "suppress_tokens": others, "begin_suppress_tokens": [END]}
    files = {"encoder_model.onnx": encoder, "decoder_model_merged.onnx": decoder}
    fill(tmp_path, {**files, "generation_config.json": config})
    turns = 2 * np.pi * np.arange(22050) / 22050
    tones = np.concatenate([np.sin(300 * turns), np.sin(3000 * turns)])
    with wave.open(str(tmp_path / "tones.wav"), "wb") as sound:
        sound.setparams((1, 2, 22050, 0, "NONE", ""))
        sound.writeframes((tones * 20000).astype(np.int16).tobytes())
    example = ROOT / "examples/python/transcribe.py"
    assert run_python(example, tmp_path, tmp_path / "tones.wav").stdout == "l\nh\n"

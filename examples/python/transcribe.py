"""Transcribes a recording with Whisper, as Optimum exports it.

usage: python transcribe.py whisper-tiny/ speech.wav [--language en]

The folder is from `optimum-cli export onnx -m openai/whisper-tiny whisper-tiny`. The recording is a
16-bit WAV file. It needs `tokenizers`.
"""

import argparse
import json
import sys
import wave
from pathlib import Path

import dunnock
import numpy as np
from tokenizers import Tokenizer

RATE = 16000
WINDOW = 400
HOP = 160


def read_sound(path: Path) -> np.ndarray:
    """One channel, at Whisper's rate."""
    with wave.open(str(path)) as file:
        if file.getsampwidth() != 2:
            raise wave.Error("its samples aren't of 16 bits")
        levels = np.frombuffer(file.readframes(file.getnframes()), np.int16)
        samples = levels.reshape(-1, file.getnchannels()).mean(axis=1) / 32768
        count = len(samples) * RATE // file.getframerate()
    if count in (0, len(samples)):
        return samples[:count]
    return np.fft.irfft(np.fft.rfft(samples), count) * count / len(samples)


def log_mel(samples: np.ndarray, bands: int) -> np.ndarray:
    """[bands, frames], on Slaney's mel scale: even up to 1 kHz, and logarithmic above."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2000) / step, bands + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * step))
    hertz = np.fft.rfftfreq(WINDOW, 1 / RATE)
    triangles = [edges[band : band + 3] for band in range(bands)]
    filters = np.array([np.interp(hertz, at, [0, 2 / (at[2] - at[0]), 0]) for at in triangles])

    padded = np.pad(samples, WINDOW // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, WINDOW)[:-1:HOP]
    power = np.abs(np.fft.rfft(frames * np.hanning(WINDOW + 1)[:-1])) ** 2
    levels = np.log10(np.maximum(filters @ power.T, 1e-10))
    return (np.maximum(levels, levels.max() - 8) + 4) / 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("recording", type=Path)
    parser.add_argument("--language", help="such as en; by default the model finds it")
    arguments = parser.parse_args()

    folder = arguments.folder
    try:
        sound = read_sound(arguments.recording)
    except (wave.Error, EOFError, OSError) as error:
        sys.exit(f"can't read {arguments.recording} as a 16-bit WAV file: {error}")
    config = json.loads((folder / "generation_config.json").read_text())
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    languages = config.get("lang_to_id", {})
    if arguments.language and f"<|{arguments.language}|>" not in (languages or ["<|en|>"]):
        parser.error(f"the model doesn't have the language {arguments.language}")

    context = dunnock.Context()
    encoder = dunnock.load(folder / "encoder_model.onnx", context=context, keep_network=False)
    decoder = dunnock.load(
        folder / "decoder_model_merged.onnx", context=context, keep_network=False
    )
    generator = dunnock.Generator(decoder, encoder=encoder)
    bands, frames = (size or 0 for size in (encoder.inputs[0].shape or ())[1:])

    # The model hears 30 seconds at a time.
    for first in range(0, len(sound), frames * HOP):
        samples = sound[first : first + frames * HOP]
        generator.encode(log_mel(np.pad(samples, (0, frames * HOP - len(samples))), bands)[None])
        prompt = [config["decoder_start_token_id"]]
        if arguments.language and languages:
            prompt.append(languages[f"<|{arguments.language}|>"])
        elif languages:
            next(generator.generate(prompt))
            logits = np.asarray(generator.logits)
            prompt.append(max(languages.values(), key=logits.item))
        if languages:
            prompt.append(config["task_to_id"]["transcribe"])
        prompt.append(config["no_timestamps_token_id"])
        ids = generator.generate(
            prompt,
            config["max_length"] - len(prompt),
            stop=[config["eos_token_id"]],
            suppress=config["suppress_tokens"],
            suppress_first=config["begin_suppress_tokens"],
        )
        print(tokenizer.decode(list(ids)).strip(), flush=True)


if __name__ == "__main__":
    main()

"""What each package does in bench/drop_in.py, through its own public interface.

A package's `work` is a generator. It imports the package, and yields its first result and then the
rest. Each result is a list of strings, integers and arrays.
"""

import os
import wave
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
CACHE = ROOT / "build" / "models" / "drop_in"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
RATE = 16_000

# Nothing is to be fetched, installed or reported while the packages run.
QUIET = {
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "YOLO_OFFLINE": "true",
    "YOLO_AUTOINSTALL": "false",
    "YOLO_VERBOSE": "false",
    "YOLO_CONFIG_DIR": str(CACHE),
    "TOKENIZERS_PARALLELISM": "false",
}

SENTENCES = (
    "A dunnock is a small brown bird.",
    "It creeps along the bottom of the hedge, flicking its wings, and is often taken for a sparrow.",
    "Does it sing?",
    "In early spring it gives a thin, hurried warble from the top of a bush.",
    "The nest is a neat cup of twigs and moss, and holds four or five bright blue eggs.",
    "Cuckoos often lay there too.",
    "In winter it lives on small seeds, which it finds on the ground beneath bird tables.",
    "Few people notice it at all.",
)

Results = Iterator[list[Any]]


@dataclass(frozen=True)
class Package:
    name: str
    work: Callable[[], Results]
    # Makes the files that it needs, in a process of its own.
    prepare: Callable[[], object] = lambda: None
    # Libraries that take long to import on either engine, and so are imported before the clock starts.
    libraries: tuple[str, ...] = ()
    # For floats, as a share of the largest value.
    tolerance: float = 1e-4


def from_hub(repository: str, *files: str) -> Path:
    from huggingface_hub import hf_hub_download

    folder = CACHE / repository
    for file in files:
        if not (folder / file).exists():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).symlink_to(os.path.realpath(hf_hub_download(repository, file)))
    return folder


def magika() -> Results:
    from magika import Magika

    paths = [Path(line) for line in (CACHE / "files.txt").read_text().splitlines()]
    detector = Magika()
    for batch in ([paths[0]], *([path] for path in paths[1:50]), paths[50:]):
        results = detector.identify_paths(batch)
        yield [
            *(each.output.label.value for each in results),
            np.array([each.score for each in results]),
        ]


def list_files() -> None:
    """Up to five files of each kind in Python's own library."""
    kinds: dict[str, list[Path]] = {}
    for path in sorted(Path(os.__file__).parent.rglob("*.*")):
        if path.is_file() and "site-packages" not in path.parts and path.stat().st_size > 100:
            kinds.setdefault(path.suffix, []).append(path)
    files = [str(path) for paths in kinds.values() for path in paths[:5]]
    (CACHE / "files.txt").write_text("\n".join(files[:200]))


def draw_pages() -> None:
    from PIL import Image, ImageDraw, ImageFont

    for number, (width, height) in enumerate([(900, 400), (760, 560), (1000, 760)]):
        page = Image.new("RGB", (width, height), "white")
        font = ImageFont.load_default(20 + 2 * number)
        for line, top in enumerate(range(20, height - 40, 56)):
            words = SENTENCES[(line + number) % len(SENTENCES)].split()[: 4 + (line + number) % 7]
            ImageDraw.Draw(page).text((30, top), " ".join(words), "black", font)
        page.save(CACHE / f"page{number}.png")


def rapidocr() -> Results:
    from rapidocr import RapidOCR

    reader = RapidOCR(params={"Global.log_level": "error"})
    for path in sorted(CACHE.glob("page*.png")):
        page = reader(path)
        yield [*page.txts, np.array(page.boxes), np.array(page.scores)]


def piper() -> Results:
    from piper import PiperVoice, SynthesisConfig

    voice = PiperVoice.load(CACHE / "rhasspy/piper-voices" / VOICE)
    # The noise is off, since each engine has random numbers of its own.
    plain = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    for chunk in voice.synthesize(" ".join(SENTENCES), plain):
        yield [chunk.audio_float_array]


def fetch_voice() -> None:
    from_hub("rhasspy/piper-voices", VOICE, f"{VOICE}.json")


def record_speech() -> None:
    """Piper's speech, with a second of faint noise after each sentence."""
    if (CACHE / "speech.wav").exists():
        return
    fetch_voice()
    voice_rate = 22_050
    noise = np.random.default_rng(0).normal(0, 0.003, voice_rate)
    sound = np.concatenate([part for (sentence,) in piper() for part in (sentence, noise)])
    times = np.arange(0, len(sound), voice_rate / RATE)
    with wave.open(str(CACHE / "speech.wav"), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(
            np.int16(30_000 * np.interp(times, np.arange(len(sound)), sound)).tobytes()
        )


def recordings() -> Iterator[NDArray[np.float32]]:
    """Of 5 seconds, and then of 10, 20 and so on to 90."""
    with wave.open(str(CACHE / "speech.wav")) as file:
        sound = np.frombuffer(file.readframes(file.getnframes()), np.int16) / np.float32(32_768)
    for seconds in (5, *range(10, 100, 10)):
        yield np.resize(sound, seconds * RATE)


def silero_vad() -> Results:
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    model = load_silero_vad(onnx=True)
    for sound in map(torch.from_numpy, recordings()):
        spans = get_speech_timestamps(sound, model)
        chances = model.audio_forward(sound[:RATE], RATE).numpy()
        yield [*(time for span in spans for time in span.values()), chances]


def faster_whisper() -> Results:
    from faster_whisper.vad import VadOptions, get_speech_timestamps, get_vad_model

    for sound in recordings():
        spans = get_speech_timestamps(sound, VadOptions(min_silence_duration_ms=500))
        chances = get_vad_model()(sound[: 32 * 512].copy())
        yield [*(time for span in spans for time in span.values()), chances]


def fetch_minilm() -> None:
    tokenizer = ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json")
    from_hub("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", "config.json", *tokenizer)


def fastembed() -> Results:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    name = "Xenova/all-MiniLM-L6-v2"
    TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), dim=384)
    model = TextEmbedding(
        name, str(CACHE), specific_model_path=str(CACHE / name), local_files_only=True
    )
    words = " ".join(SENTENCES).split()
    for length in range(3, 35):
        yield list(model.query_embed(" ".join(words[length : 2 * length])))
    yield list(model.embed(" ".join(words[start : 2 * start + 5]) for start in range(48)))


def export_yolo(file: str, **options: Any) -> None:
    """YOLO11n by Ultralytics' own exporter. Its weights are seeded random numbers, and its
    statistics are those of the package's photos, so that its boxes depend on the photo."""
    import torch
    from ultralytics import YOLO
    from ultralytics.data.augment import LetterBox
    from ultralytics.utils import ASSETS
    from ultralytics.utils.patches import imread

    if (CACHE / file).exists():
        return
    torch.manual_seed(0)
    yolo = YOLO("yolo11n.yaml")
    photos = np.stack([LetterBox()(image=imread(path)) for path in sorted(ASSETS.glob("*.jpg"))])
    for layer in yolo.model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
    with torch.no_grad():
        yolo.model.train()(torch.from_numpy(photos).flip(3).permute(0, 3, 1, 2) / 255)
        for head in yolo.model.model[-1].cv3:
            head[-1].bias.fill_(-6)
    yolo.model.eval().pt_path = str(CACHE / "yolo11n.pt")
    yolo.export(**options)


def ultralytics(file: str) -> Results:
    from ultralytics import YOLO
    from ultralytics.utils import ASSETS

    yolo = YOLO(CACHE / file, task="detect")
    for path in sorted(ASSETS.glob("*.jpg")) * 6:
        boxes = yolo.predict(path, device="cpu")[0].boxes
        assert len(boxes) > 0
        yield [*boxes.cls.int().tolist(), boxes.xyxy.numpy(), boxes.conf.numpy()]


YOLO_LIBRARIES = ("torchvision", "ultralytics.models.yolo")
PACKAGES = (
    Package("magika", magika, list_files, tolerance=1e-3),
    Package("rapidocr", rapidocr, draw_pages, ("cv2", "omegaconf", "requests", "shapely")),
    Package("piper", piper, fetch_voice, tolerance=1e-3),
    Package("silero-vad", silero_vad, record_speech, ("torch",)),
    Package("faster-whisper", faster_whisper, record_speech, ("faster_whisper",)),
    Package("fastembed", fastembed, fetch_minilm, ("huggingface_hub.hf_api", "requests")),
    Package(
        "ultralytics-onnx",
        lambda: ultralytics("yolo11n.onnx"),
        lambda: export_yolo("yolo11n.onnx", format="onnx", simplify=False),
        YOLO_LIBRARIES,
    ),
    Package(
        "ultralytics-litert",
        lambda: ultralytics("yolo11n.tflite"),
        lambda: export_yolo("yolo11n.tflite", format="litert"),
        YOLO_LIBRARIES,
    ),
)

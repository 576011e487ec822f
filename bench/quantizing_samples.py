"""Real photos and text from Debian's packages, to calibrate on and, apart from those, to test on."""

import sys
from functools import partial
from pathlib import Path

import hub_models
import numpy as np
from hub_models import Inputs

PACKAGES = [
    *("mate-backgrounds", "lomiri-wallpapers-16.04", "lomiri-wallpapers-20.04", "ukui-wallpapers"),
    *("opencv-doc", "fortunes"),
]
# Those of OpenCV's samples that are photos, each of another scene.
SCENES = [
    "aero1",
    "aloeL",
    "apple",
    "baboon",
    "board",
    "building",
    "butterfly",
    "ela_original",
    "fruits",
    "home",
    "left",
    "leuvenA",
    "licenseplate_motion",
    "messi5",
    "orange",
    "squirrel_cls",
    "starry_night",
    "stuff",
]
TOPICS = ["education", "food", "law", "medicine", "people", "science", "sports", "wisdom", "work"]
CALIBRATION_SAMPLES, TEST_SAMPLES = 40, 32


def shared_files() -> Path:
    sys.path.append(str(Path(__file__).resolve().parent.parent / "tools"))
    from debian_packages import fetch

    folder = hub_models.CACHE / "samples"
    return fetch(folder, "download", *PACKAGES, release="bookworm") / "usr/share"


def photos(*, test: bool) -> list[Inputs]:
    """Crops of every other photo, normalised as for ImageNet."""
    from PIL import Image

    share = shared_files()
    files = [share / f"doc/opencv-doc/examples/data/{name}.jpg" for name in SCENES]
    for folder in ("backgrounds", "backgrounds/mate/nature"):
        files += sorted(path for path in (share / folder).glob("*.jpg") if not path.is_symlink())
    files = files[test::2]
    random = np.random.default_rng(int(test))
    samples: list[Inputs] = []
    for index in range(TEST_SAMPLES if test else CALIBRATION_SAMPLES):
        image = Image.open(files[index % len(files)])
        image.draft("RGB", (448, 448))
        side = min(image.size) * random.uniform(0.6, 1)
        left, top = (random.uniform(0, size - side) for size in image.size)
        crop = image.convert("RGB").resize((224, 224), box=(left, top, left + side, top + side))
        normal = (np.asarray(crop) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        samples.append({"image": np.ascontiguousarray(normal.transpose(2, 0, 1)[None], np.float32)})
    return samples


def passages(*, test: bool) -> list[str]:
    """Every other long saying or story in some of the fortune files, shuffled."""
    texts = [(shared_files() / "games/fortunes" / topic).read_text() for topic in TOPICS]
    entries = [" ".join(entry.split()) for text in texts for entry in text.split("\n%\n")]
    long = [entry for entry in entries if len(entry) > 300][test::2]
    return [long[index] for index in np.random.default_rng(0).permutation(len(long))]


def token_ids(repository: str, *, test: bool) -> list[np.ndarray]:
    """Each has up to 128 tokens."""
    from tokenizers import Tokenizer

    download = partial(hub_models.download, repository, "tokenizer.json")
    file = hub_models.cached(f"{repository.partition('/')[2]}.json", download)
    tokenizer = Tokenizer.from_file(str(file))
    tokenizer.no_padding()
    tokenizer.enable_truncation(128)
    texts = passages(test=test)[: TEST_SAMPLES if test else CALIBRATION_SAMPLES]
    return [np.array([encoded.ids]) for encoded in tokenizer.encode_batch(texts)]


def sentences(*, test: bool) -> list[Inputs]:
    return [
        {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        for ids in token_ids("Xenova/all-MiniLM-L6-v2", test=test)
    ]

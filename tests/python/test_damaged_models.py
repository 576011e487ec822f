"""A damaged model runs or is refused: with 2 GB and 10 seconds, it ends in exit status 0 or 1."""

import os
import random
import resource
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import ROOT

MEMORY = 2 * 10**9
SECONDS = 10
SEED = os.environ.get("DUNNOCK_TEST_SEED", "1")
SCALE = float(os.environ.get("DUNNOCK_TEST_SCALE", "1"))


def structural_place(model, chance):
    """Most of a file is weights, whose bytes are more varied than those of its tables."""
    places = (chance.randrange(len(model)) for _ in range(2000))
    return next((p for p in places if len(set(model[max(p - 24, 0) : p + 24])) < 22), 0)


def damage(model, chance):
    if chance.random() < 0.15:
        length = chance.choice([chance.randrange(len(model)), len(model) - chance.randint(1, 64)])
        return f"cut to {length} bytes", model[:length]
    place = structural_place(model, chance)
    old = model[place]
    new = chance.choice([0, 1, 0x7F, 0x80, 0xFF, old + 1, old - 1, old ^ 1 << chance.randrange(8)])
    return f"byte {place} set to {new % 256}", model[:place] + bytes([new % 256]) + model[
        place + 1 :
    ]


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))


def faults(programs, source, count, folder):
    model, path = source.read_bytes(), folder / source.name
    chance = random.Random(f"{SEED} {source.name}")
    for _ in range(round(count * SCALE)):
        what, damaged = damage(model, chance)
        path.write_bytes(damaged)
        command = [programs / "dunnock", "bench", path, "-t", "1", "--seconds", "0"]
        done = subprocess.run(
            command, capture_output=True, preexec_fn=cap, timeout=600, check=False
        )
        if done.returncode not in (0, 1) or (done.returncode == 1 and not done.stderr):
            yield f"{source.name}, {what}: status {done.returncode}, {done.stderr[-200:]}"
    path.unlink(missing_ok=True)


def assert_survives(programs, sources, count, folder):
    if "sanitize" in programs.parts:
        pytest.skip("AddressSanitizer needs more address space than the cap")
    assert sources
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        found = pool.map(lambda source: list(faults(programs, source, count, folder)), sources)
    assert not (lines := [line for each in found for line in each]), "\n".join(lines)


def test_the_demo_model(programs, tmp_path):
    assert_survives(programs, [ROOT / "demo/digits.onnx"], 200, tmp_path)


@pytest.mark.full
@pytest.mark.parametrize(("corpus", "count"), [("models", 100), ("operators", 50), ("armnn", 20)])
def test_the_corpora(programs, shared, tmp_path, corpus, count):
    sources = [
        p for p in sorted((shared / corpus).iterdir()) if p.suffix in (".tflite", ".onnx", ".armnn")
    ]
    assert_survives(programs, sources, count, tmp_path)

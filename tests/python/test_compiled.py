"""`dunnock compile`, and the files that it writes."""

import json
import resource
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnx_models import build, floats, save
from test_same_bits import ISAS

FORMATS = Path(__file__).resolve().parents[1] / "formats"
IMAGE = floats(1, 16, 8, 8)

# One for each way that weights are packed, and for subgraphs, state and dynamic shapes.
SAMPLE = [
    "dtln_stage1_dynrange.tflite",
    "kws_dscnn_small_int16x8.tflite",
    "mnist_lstm_int8.tflite",
    "mobilenet_v1_025_224_uint8.tflite",
    "resnet8_int8.tflite",
    "selfie_segmentation_fp16.tflite",
    "silero_vad_fp32.onnx",
    "wakeword_okay_nabu_int8.tflite",
]


def assert_same_bits(found, expected, name=""):
    assert [(a.dtype, a.shape, a.tobytes()) for a in found] == [
        (a.dtype, a.shape, a.tobytes()) for a in expected
    ], name


def sections(content):
    """Each one's kind, offset and size, as docs/compiled.md lays them out."""
    magic, version, count, size = struct.unpack_from("<8sIIQ", content)
    assert (magic, version, size) == (b"\x89DNK\r\n\x1a\n", 1, len(content))
    return [struct.unpack_from("<4s4xQQ", content, 24 + 32 * i) for i in range(count)]


def damaged(path, number):
    content = bytearray(path.read_bytes())
    _, offset, size = sections(content)[number]
    content[offset + size // 2] ^= 1
    result = path.with_name("damaged.dnk")
    result.write_bytes(content)
    return result


@pytest.fixture
def source(tmp_path):
    constants = {"w": floats(16, 16, 3, 3), "b": floats(1024)}
    nodes = "c = Conv<pads=[1,1,1,1]>(x, w) f = Flatten(c) y = Mul(f, b)"
    return save(build(nodes, {"x": IMAGE}, constants), tmp_path)


@pytest.fixture
def compiled(dunnock, source):
    path = source.with_suffix(".dnk")
    assert dunnock("compile", source, "-o", path).stdout == ""
    return path


def check_corpus(folder, names, dunnock, run_model, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(folder.parent / "tools")
    import corpus

    cases = json.loads((folder / "cases.json").read_text())
    path = tmp_path / "model.dnk"
    for name in names or cases:
        case = cases[name]
        inputs = [corpus.make_input(recipe, case["variant"]) for recipe in case["inputs"]]
        expected = run_model(folder / name, inputs)
        dunnock("compile", folder / name, "-o", path)
        kinds = [kind for kind, _, _ in sections(path.read_bytes())]
        # Each graph must do without the other.
        for lost, flags in ((b"GRPH", ["--map"]), (b"CGRP", [])):
            found = run_model(damaged(path, kinds.index(lost)), inputs, *flags)
            assert_same_bits(found, expected, f"{name} without {lost}")


def test_public_models_keep_their_bits(shared, dunnock, run_model, monkeypatch, tmp_path):
    check_corpus(shared / "models", SAMPLE, dunnock, run_model, monkeypatch, tmp_path)


@pytest.mark.full
@pytest.mark.parametrize("folder", ["models", "operators"])
def test_every_public_model_keeps_its_bits(
    folder, shared, dunnock, run_model, monkeypatch, tmp_path
):
    check_corpus(shared / folder, None, dunnock, run_model, monkeypatch, tmp_path)


def test_version_1_gives_its_stored_results(run_model):
    with np.load(FORMATS / "version_1.npz") as stored:
        image, *expected = (stored[name] for name in stored.files)
    for found, right in zip(run_model(FORMATS / "version_1.dnk", [image]), expected, strict=True):
        assert (found.dtype, found.shape) == (right.dtype, right.shape)
        np.testing.assert_allclose(
            found, right, atol=1e-4 if right.dtype.kind == "f" else 0, rtol=0
        )


def test_a_cache_for_another_processor_is_made_again(dunnock, run_model, source, tmp_path):
    path = tmp_path / "model.dnk"
    for maker in (ISAS[0], ISAS[-1]):
        dunnock("compile", source, "-o", path, env={"DUNNOCK_ISA": maker})
        for user in ISAS:
            env = {"DUNNOCK_ISA": user}
            assert_same_bits(run_model(path, [IMAGE], env=env), run_model(source, [IMAGE], env=env))


def test_a_section_is_checked_when_it_is_used(dunnock, run_model, source, compiled, tmp_path):
    expected = run_model(source, [IMAGE])
    np.save(tmp_path / "x.npy", IMAGE)
    outcomes = []
    for number, (kind, _, _) in enumerate(sections(compiled.read_bytes())):
        path = damaged(compiled, number)
        loaded = dunnock("run", path, "-i", tmp_path / "x.npy", status=None)
        imported = dunnock("compile", path, "-o", tmp_path / "again.dnk", status=None)
        outcomes.append((kind, loaded.returncode, "checksum" in loaded.stderr, imported.returncode))
        if loaded.returncode == 0:
            assert_same_bits(run_model(path, [IMAGE]), expected)
    assert sorted(outcomes) == [
        (b"CGRP", 0, True, 0),
        (b"CKEY", 0, True, 0),
        (b"DATA", 0, False, 1),  # The weights as imported
        (b"DATA", 0, True, 0),  # The packed weights
        (b"DATA", 1, True, 1),  # A constant that is stored once for both graphs
        (b"GRPH", 0, False, 1),
    ]


def test_a_short_file_or_a_damaged_table_is_refused(dunnock, compiled):
    content = compiled.read_bytes()
    for size in (8, 30, len(content) // 2, len(content) - 1):
        compiled.write_bytes(content[:size])
        assert "cut short" in dunnock("run", compiled, status=1).stderr
    compiled.write_bytes(content[:33] + b"\xff" + content[34:])
    assert "table of sections" in dunnock("run", compiled, status=1).stderr


@pytest.mark.parametrize("flags", [[], ["--map"]])
def test_compiling_onto_itself_keeps_the_bytes_the_mode_and_links(dunnock, compiled, flags):
    content = compiled.read_bytes()
    compiled.chmod(0o640)
    link = compiled.with_name("link")
    link.symlink_to(compiled.name)
    dunnock("compile", link, "-o", link, *flags)
    assert link.is_symlink()
    assert (compiled.read_bytes(), compiled.stat().st_mode & 0o777) == (content, 0o640)


def test_a_failed_write_leaves_the_old_file_alone(programs, source, compiled):
    before = {path: path.read_bytes() for path in compiled.parent.iterdir()}
    result = subprocess.run(
        [programs / "dunnock", "compile", source, "-o", compiled, "-b", "ref"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert (result.returncode, f"can't write {compiled}" in result.stderr) == (1, True)
    assert {path: path.read_bytes() for path in compiled.parent.iterdir()} == before


def test_a_model_that_cannot_run_is_not_compiled(dunnock, tmp_path):
    source = save(build("y = local.Mystery(x)", {"x": IMAGE}), tmp_path)
    assert "Mystery" in dunnock("compile", source, "-o", tmp_path / "model.dnk", status=1).stderr
    assert not (tmp_path / "model.dnk").exists()

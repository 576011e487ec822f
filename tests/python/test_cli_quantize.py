"""`dunnock quantize`."""

import json
import os
import subprocess

import dunnock as module
import numpy as np
import pytest
import quantizable_models as models
from cli_media import scene, write_video
from cli_models import save
from onnx_models import build, floats
from PIL import Image
from quantizable_models import error_of, kernels
from test_cli_sound import wav


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "samples").mkdir()
    return tmp_path / "samples"


@pytest.fixture
def quantize(dunnock, tmp_path):
    """quantize(model, *flags) leaves out.dnk in tmp_path."""

    def call(model, *flags, status=0):
        path = save(tmp_path / "model.onnx", model)
        return dunnock("quantize", path, "-o", tmp_path / "out.dnk", *flags, status=status)

    return call


def test_photos_among_stray_files(quantize, folder, tmp_path):
    for index in range(10):
        Image.fromarray(scene(phase=index)).save(folder / f"{index}.png")
    write_video(folder / "clip.mp4", np.stack([scene(phase=phase) for phase in range(3)]))
    (folder / "README.txt").write_text("These are photos.")
    (folder / "empty.jpg").touch()
    os.mkfifo(folder / "pipe")
    model = models.uneven_mobile_block()
    done = quantize(model, "--calibrate", folder, "--pixels", "-1..1", "--shape", "x=1x3x16x16")
    assert done.stderr.count("Warning: passed over") == 3
    assert "9/9 Calibrating, 100%" in done.stderr
    for part in ("5 of 5 layers", "on 2 held-out samples", "Worst layers", "Size", "Time"):
        assert part in done.stdout
    photo = scene(16, 16, 0.5).transpose(2, 0, 1)[None] / np.float32(127.5) - 1
    assert error_of(tmp_path / "out.dnk", model, [photo]) < 0.03


def test_archives_of_several_inputs_give_the_file_that_python_does(quantize, folder, tmp_path):
    samples = [{"a": floats(4, 32, seed=n), "b": floats(4, 8, seed=n)} for n in range(5)]
    for index, sample in enumerate(samples):
        np.savez(folder / f"{index}.npz", **sample)
    nodes = "p = MatMul(a, w)  y = Add(p, b)"
    model = build(nodes, samples[0], {"w": floats(32, 8)}).SerializeToString()
    report = json.loads(quantize(model, "--calibrate", folder, "--json").stdout)
    result = module.quantize_model(model, calibrate=folder)
    assert (tmp_path / "out.dnk").read_bytes() == result.network.to_bytes()
    assert report["outputs"][0]["error"] == pytest.approx(result.report.outputs[0].error)
    assert (report["source"], report["layers"][0]["form"]) == ("given", "dynamic int8")


def test_one_recording_is_cut_into_samples_and_feeds_a_tied_state(quantize, folder):
    inputs = {"x": floats(1, 64), "state": floats(1, 16), "gain": floats(1)}
    nodes = "p = MatMul(x, w)  q = Mul(p, gain)  r = Add(q, state)  y = Tanh(r)"
    model = build(nodes, inputs, {"w": kernels(16, 64).T}).SerializeToString()
    save(folder / "speech.wav", wav(floats(6400) / 8))
    flags = ["--calibrate", folder, "-i", "gain=2", "--tie", "y=state", "--json"]
    assert "sample rate" in quantize(model, *flags, status=1).stderr
    report = json.loads(quantize(model, *flags, "--rate", 8000).stdout)
    assert (report["calibration_samples"], report["test_samples"]) == (32, 8)
    assert 0 < report["outputs"][0]["error"] < 0.03


def test_without_samples_it_says_that_it_measured_on_noise(quantize, tmp_path):
    model = models.uneven_mobile_block()
    assert "on noise" in quantize(model).stdout
    assert error_of(tmp_path / "out.dnk", model, models.pictures(2)) < 0.1


def test_a_refusal_leaves_the_old_file(quantize, tmp_path):
    save(tmp_path / "out.dnk", b"old")
    assert "--max-error" in quantize(models.with_fragile_layer(), status=1).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.onnx", "out.dnk"]
    assert (tmp_path / "out.dnk").read_bytes() == b"old"
    sample = save(tmp_path / "x.npy", floats(8, 64))
    done = quantize(models.with_fragile_layer(), "-i", sample, "--max-error", 0.05)
    assert "Left in float\n  three\n" in done.stdout


def test_wrong_usage_and_folders(quantize, dunnock, folder, tmp_path):
    model = models.perceptron()
    assert "has no files" in quantize(model, "--calibrate", folder, status=1).stderr
    assert "no directory" in quantize(model, "--calibrate", folder / "none", status=1).stderr
    save(folder / "wrong.npy", floats(3))
    assert "that suit the model" in quantize(model, "--calibrate", folder, status=1).stderr
    save(folder / "right.npy", models.rows(1)[0])
    assert "at least 2 samples" in quantize(model, "--calibrate", folder, status=1).stderr
    for flags in (["--weights", "int3"], ["--max-error", 0], ["--max-error", 1], ["--bgr"]):
        quantize(model, *flags, status=2)
    (tmp_path / "link.dnk").symlink_to(tmp_path / "model.onnx")
    done = dunnock("quantize", tmp_path / "model.onnx", "-o", tmp_path / "link.dnk", status=2)
    assert "write over the float model" in done.stderr
    assert not (tmp_path / "out.dnk").exists()


@pytest.mark.full
def test_memory_does_not_grow_with_the_samples(programs, folder, tmp_path):
    model = save(tmp_path / "model.onnx", models.uneven_mobile_block())
    picture = save(tmp_path / "x.npy", models.pictures(1, 128)[0])
    peaks = []
    for first, end in ((0, 20), (20, 400)):
        for index in range(first, end):
            (folder / f"{index}.npy").symlink_to(picture)
        command = [programs / "dunnock", "quantize", model, "-o", tmp_path / "out.dnk"]
        # A child's own peak starts from that of this process, so a small one goes between.
        script = "import os, sys; print(os.wait4(os.spawnv(1, sys.argv[1], sys.argv[1:]), 0)[2][2])"
        printed = subprocess.check_output(
            ["python3", "-Sc", script, *command, "--calibrate", folder]
        )
        peaks.append(int(printed.split()[-1]))
    assert peaks[1] < 1.1 * peaks[0]


def test_a_large_error_is_warned_of(quantize, tmp_path):
    # The layer's input is mostly an offset that its weights cancel.
    weights = floats(64, 16)
    model = build("y = MatMul(x, w)", {"x": floats(8, 64)}, {"w": weights - weights.mean(0)})
    for offset, is_warned in (0, False), (20, True):
        np.save(tmp_path / "x.npy", floats(8, 64) + np.float32(offset))
        done = quantize(model.SerializeToString(), "-i", tmp_path / "x.npy")
        assert ("'y' is off by" in done.stderr) == is_warned, done.stdout

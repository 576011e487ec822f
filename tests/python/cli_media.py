"""Media files for the tests of the command line, made with Pillow and the ffmpeg program."""

import subprocess

import numpy as np
from cli_models import identity, save


def ffmpeg(*arguments, data=None):
    """Gives what the program writes to its standard output."""
    command = ["ffmpeg", "-v", "error", "-y", *map(str, arguments)]
    return subprocess.run(command, input=data or b"", stdout=subprocess.PIPE, check=True).stdout


def scene(width=64, height=48, phase=0):
    """Smooth, colourful, and different under every turn and flip."""
    y, x = np.mgrid[:height, :width] / np.reshape([height, width], (2, 1, 1))
    waves = [x, y**2, 0.5 + 0.5 * np.sin(5 * x + 3 * y + phase)]
    return np.rint(20 + 215 * np.stack(waves, -1)).astype(np.uint8)


def write_video(path, frames, *options, rate=10):
    height, width = frames.shape[1:3]
    source = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{width}x{height}", "-r", rate]
    ffmpeg(*source, "-i", "-", *options, path, data=frames.tobytes())
    return path


def pixels_of(dunnock, path, *flags, dtype=np.uint8, status=0):
    """What the command makes of a photo or a video; or its message, if it fails."""
    model = save(path.parent / "pixels.onnx", identity([1, "height", "width", 3], dtype))
    output = path.parent / "pixels.npy"
    result = dunnock("run", model, "-i", path, "-o", output, *flags, status=status)
    return result.stderr if status else np.load(output)[..., 0, :, :, :].astype(float)

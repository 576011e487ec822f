"""MediaPipe's custom operators, which LiteRT lacks, against their definitions in NumPy."""

import struct

import numpy as np
import pytest
from flatbuffers import flexbuffers
from tflite_models import Graph, Node, Numbers, assert_close, given, pack, result, tables

numbers = Numbers()
F32 = np.float32
SAME, VALID = 1, 2
MATRIX = F32([[[0.9, -0.4, 5, 1.3], [0.3, 1.1, 5, -0.7], [0, 0, 1, 0], [0, 0, 0, 1]]])


def model_of(name, arrays, settings, version=1, outputs=1):
    packed = flexbuffers.Dumps(settings) if isinstance(settings, dict) else settings
    results = [result() for _ in range(outputs)]
    model = tables(Graph(Node(name, [given(array) for array in arrays], results, packed)))
    model.operatorCodes[0].version = version
    return pack(model)


@pytest.fixture
def run(run_model):
    return lambda name, arrays, *more: run_model(model_of(name, arrays, *more), arrays)


def window(padding, strides, size, activation=0):
    return struct.pack("10i", padding, *strides[::-1], *size[::-1], activation, 0, 0, 0, 0)


def first_pads(image, pooled, strides, size):
    return np.maximum((np.array(pooled) - 1) * strides + size - image, 0) // 2


@pytest.mark.parametrize(
    ("padding", "strides", "size", "pooled"),
    [
        (VALID, (2, 2), (2, 2), (3, 4)),
        (SAME, (2, 3), (3, 4), (4, 3)),
        (SAME, (1, 1), (2, 3), (7, 8)),
    ],
)
def test_pool_with_argmax(run, padding, strides, size, pooled):
    x = np.round(numbers.floats(2, 7, 8, 3, low=-9, high=2))
    top, left = first_pads((7, 8), pooled, strides, size)
    padded = np.pad(x, [(0, 0), (top, 9), (left, 9), (0, 0)], constant_values=-np.inf)
    windows = np.lib.stride_tricks.sliding_window_view(padded, size, (1, 2))
    windows = windows[:, :: strides[0], :: strides[1]][:, : pooled[0], : pooled[1]]
    taps = windows.reshape(2, *pooled, 3, -1)
    found = run("MaxPoolingWithArgmax2D", [x], window(padding, strides, size, 1), 1, 2)
    assert_close(found, [taps.max(-1).clip(0), taps.argmax(-1).astype(F32) + F32(0.1)])


@pytest.mark.parametrize(("strides", "size"), [((2, 2), (2, 2)), ((3, 1), (2, 3))])
def test_unpool(run, strides, size):
    x = numbers.floats(2, 4, 3, 2)
    taps = numbers.generator.integers(0, size[0] * size[1], x.shape)
    wanted = np.zeros((2, 4 * size[0], 3 * size[1], 2), F32)
    pads = first_pads(wanted.shape[1:3], (4, 3), strides, size)
    for at in np.ndindex(x.shape):
        place = np.array(at[1:3]) * strides - pads + divmod(taps[at], size[1])
        if (place >= 0).all() and (place < wanted.shape[1:3]).all():
            wanted[at[0], *place, at[3]] = x[at]
    indices = taps.astype(F32) + F32(0.1)
    assert_close(run("MaxUnpooling2D", [x, indices], window(SAME, strides, size)), [wanted])


def bilinear(image, points):
    """Points are x and y in pixels, and all around the image is 0."""
    across = (1 - abs(points[..., :1] - np.arange(image.shape[2]))).clip(0)
    down = (1 - abs(points[..., 1:] - np.arange(image.shape[1]))).clip(0)
    return np.einsum("bijy,bijx,byxc->bijc", down, across, image).astype(F32)


def test_resampler(run):
    image, points = numbers.floats(2, 5, 6, 3), numbers.floats(2, 5, 6, 2, low=-2, high=7)
    assert_close(run("Resampler", [image, points], b""), [bilinear(image, points)])


@pytest.mark.parametrize(
    ("name", "version", "settings"),
    [
        ("TransformTensor", 1, {"mode": "bilinear", "output_size": [4, 7]}),
        ("TransformTensorBilinear", 2, {"output_height": 4, "output_width": 7}),
    ],
)
def test_transform_tensor(run, name, version, settings):
    image = numbers.floats(1, 5, 6, 3)
    centre = 0.5 if version == 2 else 0
    pixels = np.stack(np.meshgrid(np.arange(7), np.arange(4)), -1)[None] + centre
    points = pixels @ MATRIX[0, :2, :2].T + MATRIX[0, :2, 3] + 0.01 - centre
    inside = ((points >= 0) & (points <= [5, 4])).all(-1, keepdims=True)
    assert 0.2 < inside.mean() < 0.8
    matrix = MATRIX + F32([0, 0, 0, 0.01])
    assert_close(run(name, [image, matrix], settings, version), [bilinear(image, points) * inside])


@pytest.mark.parametrize(
    ("shape", "version", "settings", "width"),
    [
        ((1, 7, 3), 2, b"", 3),
        ((1, 7, 2), 2, b"", 2),
        ((1, 1, 2, 6), 1, {"dimensions": 2, "scale": 0.5}, 2),
    ],
)
def test_transform_landmarks(run, shape, version, settings, width):
    x = numbers.floats(*shape)
    wanted = x.reshape(-1, width).copy()
    shift = MATRIX[0, :2, 3] * (0.5 if version == 1 else 1)
    wanted[:, :2] = wanted[:, :2] @ MATRIX[0, :2, :2].T + shift
    assert_close(run("TransformLandmarks", [x, MATRIX], settings, version), [wanted.reshape(shape)])


def turn(angle):
    matrix = np.eye(4)
    matrix[:2, :2] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
    return matrix


def stretch(factors=(1, 1), shift=(0, 0)):
    matrix = np.diag([*factors, 1.0, 1.0])
    matrix[:2, 3] = shift
    return matrix


def enclosure(points, angle):
    """The centre and the sides of the box around the points, when they are turned upright."""
    upright = points[:, :2] @ turn(angle)[:2, :2].T
    return turn(-angle)[:2, :2] @ (upright.max(0) + upright.min(0)) / 2, np.ptp(upright, axis=0)


LANDMARKS = numbers.floats(9, 3, low=0, high=192)
SUBSET = [1, 4, 8, 2, 5]
ENDS = {"left_rotation_idx": 3, "right_rotation_idx": 6}
ACROSS, DOWN, _ = LANDMARKS[6] - LANDMARKS[3]
CROP = ENDS | {
    "subset_idxs": SUBSET, "target_rotation_radians": 0.5, "output_height": 16, "output_width": 24,
    "scale_x": 1.5, "scale_y": 1.25,
}  # fmt: skip


def test_landmarks_to_matrix(run):
    angle = 0.5 - np.arctan2(DOWN, ACROSS)
    centre, sides = enclosure(LANDMARKS[SUBSET], angle)
    scales = sides * [1.5, 1.25] / [24, 16]
    wanted = stretch(shift=centre) @ turn(-angle) @ stretch(scales) @ stretch(shift=(-12, -8))
    assert_close(run("Landmarks2TransformMatrix", [LANDMARKS[None]], CROP, 2), [F32([wanted])])


def test_landmarks_to_matrix_version_1(run):
    settings = ENDS | {
        "subset": SUBSET, "dimensions": 3, "landmarks_range": 192, "bbox_size_multiplier": 1.5,
        "input_hw": [48, 32], "output_hw": [16, 24],
    }  # fmt: skip
    angle = -np.arctan(DOWN / ACROSS)
    centre, sides = enclosure(LANDMARKS[SUBSET], angle)
    half = np.array([31, 47]) / 2
    wanted = stretch(half, half) @ stretch(shift=centre / 96 - 1) @ turn(-angle)
    wanted = wanted @ stretch(sides * 1.5 / 192) @ stretch((2 / 23, 2 / 15), (-1, -1))
    found = run("Landmarks2TransformMatrix", [LANDMARKS.reshape(1, 1, 1, -1)], settings)
    assert_close(found, [F32([wanted])])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (model_of("Landmarks2TransformMatrix", [LANDMARKS[None]], CROP, 3), "version is 3"),
        (model_of("Landmarks2TransformMatrix", [LANDMARKS[None]], CROP | {"subset_idxs": [9]}, 2), "out of range"),
        (model_of("MaxUnpooling2D", [MATRIX[None]] * 2, b"\1\0"), "missing or corrupt"),
        (model_of("MaxUnpooling2D", [MATRIX[None], np.int32([MATRIX])], window(SAME, (2, 2), (2, 2))), "must be float32"),
    ],
    ids=["version", "landmark", "options", "indices"],
)  # fmt: skip
def test_faults_are_named(dunnock, tmp_path, model, message):
    (tmp_path / "model").write_bytes(model)
    assert message in dunnock("bench", tmp_path / "model", status=1).stderr

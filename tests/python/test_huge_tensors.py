"""The default limits admit 8-bit tensors with more elements than an int32 counts.

Each model repeats a few rows, applies an operator, and gives the result's last rows, which are the
same however many repeats came before. The largest needs about 5 GB.
"""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx_models import build, integers

CHANNELS, ROWS, COLUMNS = 24, 14, 1001
X = integers(np.uint8, 1, CHANNELS, ROWS, COLUMNS)
REPEATS = 2**31 // X.size + 10


def quantized(operator, scale="s"):
    return f"r = DequantizeLinear(a, s, z) t = {operator} b = QuantizeLinear(t, {scale}, z)"


def convolution(attributes):
    return f"b = QLinearConv<{attributes}>(a, s, z, w, ws, wz, s, z)"


def weights(*shape):
    return {"w": integers(np.int8, *shape), "ws": np.float32(1e-3), "wz": np.int8(0)}


WINDOW = "kernel_shape=[3, 3], pads=[1, 1, 1, 1]"
CASES = {
    "table": (quantized("Sigmoid(r)"), {}),
    "product": (quantized("Mul(r, r)"), {}),
    "broadcast": ("b = Max(a, m)", {"m": integers(np.uint8, CHANNELS, 1, 1)}),
    "max pool": (f"b = MaxPool<{WINDOW}>(a)", {}),
    "average pool": (quantized(f"AveragePool<{WINDOW}>(r)"), {}),
    "pointwise": (convolution("group=1"), weights(CHANNELS, CHANNELS, 1, 1)),
    "dense": (convolution(WINDOW), weights(CHANNELS, CHANNELS, 3, 3)),
    "strided": (convolution(f"{WINDOW}, strides=[2, 2]"), weights(8, CHANNELS, 3, 3)),
    "depthwise": (convolution(f"{WINDOW}, group={CHANNELS}"), weights(CHANNELS, 1, 3, 3)),
    "matrix": ("b = QLinearMatMul(a, s, z, w, ws, wz, s, z)", weights(COLUMNS, 8)),
    "softmax": (quantized("Softmax<axis=3>(r)", "fine"), {"fine": np.float32(1e-4)}),
    "mean": (quantized("ReduceMean(r, axes)"), {"axes": [3]}),
    "long mean": (quantized("GlobalAveragePool(r)", "fine"), {"fine": np.float32(1e-3)}),
    "maximum": ("b = ReduceMax(a, axes)", {"axes": [1]}),
    "arg max": ("b = ArgMax<axis=1>(a)", {}),
    "resize": (quantized('Resize<mode="linear">(r, "", k)'), {"k": np.float32([1, 1, 0.5, 0.5])}),
    "pad": ("b = Pad(a, pads)", {"pads": [0, 1, 2, 3, 0, 1, 2, 3]}),
    "concatenate": ("m = ReduceMin(a, axes) b = Concat<axis=1>(a, m)", {"axes": [1]}),
    "gather": ("b = Gather<axis=1>(a, order)", {"order": np.arange(CHANNELS)[::-1]}),
}


@pytest.mark.full
@pytest.mark.parametrize("case", CASES)
def test_the_end_of_a_huge_tensor_is_right(run_model, case):
    nodes, constants = CASES[case]

    def last_rows(repeats, *flags):
        model = build(
            f"a = Tile(x, repeats) {nodes} y = Slice(b, start, end, axis)",
            {"x": X},
            {"repeats": [1, 1, repeats, 1], "s": np.float32(0.01), "z": np.uint8(120)}
            | {"start": [-ROWS], "end": [2**62], "axis": [2]}
            | constants,
        )
        return run_model(model.SerializeToString(), [X], *flags)[0]

    right = last_rows(3, "-b", "ref")
    assert np.ptp(right) > 0
    assert_array_equal(last_rows(REPEATS), right)

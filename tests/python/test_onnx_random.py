"""Random ONNX models, of many opsets, against ONNX Runtime.

DUNNOCK_TEST_SEED is the first seed, and DUNNOCK_TEST_SCALE multiplies their number.
"""

import os

import numpy as np
import onnx
import pytest
from onnx_models import oracle
from onnxruntime.capi.onnxruntime_pybind11_state import Fail
from random_onnx import Maker
from random_onnx_recipes import RECIPES

FIRST = int(os.environ.get("DUNNOCK_TEST_SEED", "1"))
SCALE = float(os.environ.get("DUNNOCK_TEST_SCALE", "1"))
QUICK = range(FIRST, FIRST + max(round(200 * SCALE), 1))
SLOW = range(QUICK.stop, QUICK.stop + round(3000 * SCALE))


@pytest.mark.parametrize("seed", [*QUICK, *(pytest.param(s, marks=pytest.mark.full) for s in SLOW)])
def test_a_random_model(run_model, seed):
    maker = Maker(seed)
    model, inputs = maker.grow(RECIPES)
    try:
        session = oracle(model)
    except Fail:
        pytest.skip("ONNX Runtime infers other shapes than its own kernels give")
    right = session.run(None, inputs)
    # What a nudge of the inputs does shows how much the model amplifies rounding.
    nudged = {
        name: np.asarray(x * maker.numbers.uniform(1, 1 + 1e-6, x.shape), "f")
        if x.dtype == "f"
        else x
        for name, x in inputs.items()
    }
    moved = session.run(None, nudged)
    found = run_model(
        model.SerializeToString(), inputs, "-b", "ref" if seed % 5 == 0 else "cpu,ref"
    )
    listing = onnx.printer.to_text(model)
    assert [each.shape for each in found] == [each.shape for each in right], listing
    for ours, theirs, other in zip(found, right, moved):
        sway = min(20 * np.abs(other - theirs).max(), 0.01 * np.abs(theirs).max())
        allowed = 2e-5 + 1e-4 * np.abs(theirs).max() + sway
        assert np.abs(ours - theirs).max() <= allowed, listing

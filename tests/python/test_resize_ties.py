"""A nearest resize picks ONNX Runtime's pixels where float32 can't hold the scale."""

import numpy as np
import pytest
from onnx_models import assert_as_oracle, build


@pytest.mark.parametrize("places", ["asymmetric", "half_pixel"])
@pytest.mark.parametrize("rounding", ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"])
def test_a_tie_stays_a_tie(run_model, places, rounding):
    inputs = {"x": np.arange(60, dtype=np.float32)[None]}
    scales = [0.1, 0.2, 0.3, 0.4, 0.7, 0.8, 1.1, 1.2, 1 / 3, 2 / 3, 4 / 3]
    constants = {f"s{i}": np.float32([1, scale]) for i, scale in enumerate(scales)}
    attributes = f'coordinate_transformation_mode="{places}", nearest_mode="{rounding}"'
    nodes = " ".join(f'y{name} = Resize<{attributes}>(x, "", {name})' for name in constants)
    outputs = ", ".join(f"y{name}" for name in constants)
    assert_as_oracle(run_model, build(nodes, inputs, constants, outputs=outputs), inputs)

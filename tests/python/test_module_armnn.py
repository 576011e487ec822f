""".armnn files in the Python module."""

import dunnock
import numpy as np
from armnn_models import one_layer, tensor


def test_a_custom_operator_runs_in_a_stand_ins_place(tmp_path):
    class Triple(dunnock.CustomOperator):
        name = "it"

        def run(self, node, inputs):
            return inputs[0] * 3

    x = tensor([1.0, 2.0])
    path = one_layer("StandIn", [x], [x.info], settings={"inputs": 1, "outputs": 1}).save(tmp_path)
    for source in (path, path.read_bytes()):
        outputs = dunnock.load(source, custom_operators=[Triple()]).run(x.array)
        np.testing.assert_array_equal(outputs["y0"], [3, 6])

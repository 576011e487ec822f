"""Windows and sampling, over many combinations of attributes, against ONNX's own definitions."""

import itertools

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator


class Cases:
    """One model with a node for each case, all on the same input."""

    def __init__(self, shape):
        self.random = np.random.default_rng(0)
        self.x = self.floats(*shape)
        self.nodes = []
        self.constants = []

    def floats(self, *shape):
        return self.random.standard_normal(shape).astype(np.float32)

    def integers(self, low, high, count):
        return self.random.integers(low, high + 1, count).tolist()

    def add(self, operator, *constants, **attributes):
        names = ["" if c is None else f"c{len(self.nodes)}_{i}" for i, c in enumerate(constants)]
        for name, constant in zip(names, constants, strict=True):
            if name:
                self.constants.append(numpy_helper.from_array(constant, name))
        output = f"y{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, ["x", *names], [output], **attributes))

    def check(self, run_model, oracle):
        graph = helper.make_graph(
            self.nodes,
            "cases",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, self.x.shape)],
            [helper.make_empty_tensor_value_info(node.output[0]) for node in self.nodes],
            self.constants,
        )
        model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
        wanted = oracle(model.SerializeToString()).run(None, {"x": self.x})
        found = run_model(model.SerializeToString(), [self.x], "--backends", "ref")
        wrong = [
            helper.printable_node(node)
            for node, ours, theirs in zip(self.nodes, found, wanted, strict=True)
            if ours.shape != theirs.shape or not np.allclose(ours, theirs, atol=1e-4)
        ]
        assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize(run_model, mode):
    cases = Cases((1, 1, 4, 8))
    transforms = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners"]
    transforms += ["asymmetric", "tf_crop_and_resize"]
    if mode == "nearest":
        roundings = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
        variants = [{"nearest_mode": rounding} for rounding in roundings]
    else:
        variants = [{"antialias": a, "exclude_outside": e} for a in (0, 1) for e in (0, 1)]
    if mode == "linear":
        # ONNX's evaluator fails on this pair where a position is whole.
        variants.remove({"antialias": 0, "exclude_outside": 1})
    region = np.float32([0.125, -0.25, 0.75, 1.125])
    targets = [(None, np.int64([8, 3])), (np.float32([0.625, 1.35]), None)]
    for transform, variant, target in itertools.product(transforms, variants, targets):
        if target[0] is not None and transform in ("align_corners", "tf_crop_and_resize"):
            # At a size that isn't whole, the evaluator departs from the text and ONNX Runtime.
            target = (np.float32([0.75, 1.25]), None)
        cases.add(
            "Resize",
            region,
            *target,
            axes=[2, 3],
            mode=mode,
            coordinate_transformation_mode=transform,
            extrapolation_value=9.0,
            **variant,
        )
    cases.check(run_model, ReferenceEvaluator)


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_windows(run_model, axes):
    cases = Cases((2, 4, *(7, 8, 9)[:axes]))
    for index in range(24):
        size = cases.integers(2, 3, axes)
        window = {
            "kernel_shape": size,
            "strides": cases.integers(1, 3, axes),
            "dilations": cases.integers(1, 2, axes),
            "pads": cases.integers(0, 1, 2 * axes),
        }
        groups = (1, 2, 4)[index % 3]
        cases.add("Conv", cases.floats(8, 4 // groups, *size), group=groups, **window)
        cases.add(
            "ConvTranspose",
            cases.floats(4, 3, *size),
            group=groups,
            output_padding=[index % stride for stride in window["strides"]],
            **window,
        )
        cases.add("MaxPool", ceil_mode=index % 2, **window)
        cases.add("AveragePool", ceil_mode=index % 2, count_include_pad=index // 2 % 2, **window)
    cases.check(run_model, onnxruntime.InferenceSession)


def test_grid_sample(run_model):
    cases = Cases((2, 3, 4, 5))
    for mode, padding, corners in itertools.product(
        ["nearest", "linear", "cubic"], ["zeros", "border", "reflection"], [0, 1]
    ):
        grid = 2 * cases.floats(2, 3, 4, 2)
        cases.add("GridSample", grid, mode=mode, padding_mode=padding, align_corners=corners)
    cases.check(run_model, ReferenceEvaluator)


def test_roi_align(run_model):
    cases = Cases((2, 3, 6, 7))
    regions = np.float32([[0, 0, 13, 11], [-5, 3, 4, 19], [2.2, 2.1, 2.9, 3.3]])
    for mode, transform, samples in itertools.product(
        ["avg", "max"], ["half_pixel", "output_half_pixel"], [0, 2]
    ):
        cases.add(
            "RoiAlign",
            regions,
            np.int64([1, 0, 1]),
            mode=mode,
            coordinate_transformation_mode=transform,
            sampling_ratio=samples,
            spatial_scale=0.5,
            output_height=2,
            output_width=3,
        )
    cases.check(run_model, onnxruntime.InferenceSession)

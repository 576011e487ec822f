"""The parts of the benchmark that decide which times count."""

import cases
import drop_in
import hub_models
import numpy as np
import onnx
import pytest
import race
from onnx import TensorProto, helper, numpy_helper


class Maker:
    """One product and a sum, whose answer depends on its input as much as `gain` says."""

    def __init__(self, folder, gain):
        self.folder = folder
        random = np.random.default_rng(0)
        constants = {"w": gain * random.normal(size=(64, 64)), "b": random.normal(size=64)}
        graph = helper.make_graph(
            [helper.make_node("Gemm", ["x", "w", "b"], ["y"])],
            "dense",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, [8, 64])],
            [helper.make_tensor_value_info("y", TensorProto.FLOAT, [8, 64])],
            [numpy_helper.from_array(np.float32(v), name) for name, v in constants.items()],
        )
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
        onnx.save(model, self.model("dense_fp32"))
        samples = (self.sample_inputs("", seed) for seed in range(2))
        hub_models.quantize(self.model("dense_fp32"), samples, self.model("dense_int8"))
        self.answer = lambda x: x @ constants["w"] + constants["b"]

    def model(self, name):
        return self.folder / f"{name}.onnx"

    def sample_inputs(self, name, seed=0):
        return {"x": np.random.default_rng(seed + 1).normal(size=(8, 64)).astype(np.float32)}


@pytest.mark.parametrize(("name", "error"), [("dense_fp32", 1e-3), ("dense_int8", 0.05)])
def test_only_close_answers_are_right(tmp_path, name, error):
    maker = Maker(tmp_path, gain=1)
    case = cases.made_case(name, maker, cases.CURRENT_MARGIN)
    answer = maker.answer(case.inputs[0])
    assert case.is_right([answer])
    for wrong in ([answer * (1 + error)], [answer * np.nan], [answer[1:]], []):
        assert not case.is_right(wrong)


def test_a_model_that_ignores_its_input_is_not_raced(tmp_path):
    with pytest.raises(SystemExit, match="can't be judged"):
        cases.made_case("dense_int8", Maker(tmp_path, gain=1e-4), cases.CURRENT_MARGIN)


def test_only_axes_of_size_one_are_restored():
    ours = [np.zeros((1, 2, 3))]
    assert race.shaped_like([np.ones((2, 3))], ours)[0].shape == (1, 2, 3)
    assert race.shaped_like([np.ones((3, 2))], ours)[0].shape == (3, 2)


def test_pytorch_is_needed_only_for_what_is_not_cached(tmp_path, monkeypatch):
    monkeypatch.setattr(hub_models, "CACHE", tmp_path)
    (tmp_path / "unet_fp32.onnx").touch()
    names = ["unet_int8", "tcn_int8", "resnet50_fp32", "piper_fp32", "minilm_int8", "mine.onnx"]
    assert cases.missing_exports(names) == ["tcn_fp32"]


def test_a_board_without_the_corpus_has_a_suite_that_needs_no_pytorch(tmp_path, monkeypatch):
    monkeypatch.setattr(hub_models, "CACHE", tmp_path)
    monkeypatch.setattr(cases, "SHARED", tmp_path / "shared")
    assert cases.suite() == ["minilm_fp32", "minilm_int8", "resnet50_fp32", "resnet50_int8"]
    assert cases.missing_exports(cases.SUITE) == []


def test_a_package_must_give_its_own_engines_results():
    scores = np.array([1.0, 4.0])
    wanted = [["cat", 3, scores]]
    assert drop_in.difference([["cat", 3, scores + [1, 0]]], wanted) == 0.25
    for wrong in (
        ["dog", 3, scores],
        ["cat", 3],
        ["cat", 3, scores[:1]],
        ["cat", 3, scores * np.nan],
    ):
        assert not drop_in.difference([wrong], wanted) < 1

"""The quantiser, through the Python module."""

import decoder_models
import dunnock
import numpy as np
import pytest
import quantizable_models as models
from dunnock import quantize_model
from onnx_models import build, floats
from quantizable_models import convolutional, error_of, kernels, pictures, rows


def nodes_of(result):
    return dunnock.Model(result.network, backends=["cpu"]).nodes


def operators_of(result):
    return [node.op for node in nodes_of(result)]


def test_uneven_channels_are_equalised_and_relu6_keeps_its_bound():
    model = models.uneven_mobile_block()
    result = quantize_model(model, calibrate=pictures(40))
    tests = pictures(8, seed=1)
    error = error_of(result.network, model, tests)
    # With one scale for all the channels of a tensor, it is over 0.05.
    assert error < 0.03
    assert result.report.outputs[0].error == pytest.approx(error, rel=0.2)
    assert operators_of(result).count("Quantize") == operators_of(result).count("Dequantize") == 1
    assert result.network.inputs == dunnock.Network.load(model).inputs
    assert result.network.outputs == dunnock.Network.load(model).outputs


BETWEEN_LAYERS = {
    "pools": "r = Relu(a)  p = MaxPool<kernel_shape = [2, 2]>(r)"
    "  b = AveragePool<kernel_shape = [2, 2], strides = [2, 2]>(p)",
    "silu": "s = Sigmoid(a)  b = Mul(a, s)",
    "hard swish": "b = HardSwish(a)",
    "leaky": "b = LeakyRelu(a)",
    "prelu": "b = PRelu(a, slopes)",
    "clamp of a shared tensor": "c = Clip(a, zero, one)  b = Add(c, a)",
    "excite": "m = GlobalAveragePool(a)  e = Conv(m, w)  g = Sigmoid(e)  b = Mul(g, a)",
    "split and join": "l, r = Split<axis = 1, num_outputs = 2>(a)  t = Tanh(l)"
    "  b = Concat<axis = 1>(r, t)",
    "nearest": "b = Resize(a, , twice)",
    "linear": 'b = Resize<mode = "linear">(a, , twice)',
    "reflection": 'b = Pad<mode = "reflect">(a, pads)',
    "transposed": "b = ConvTranspose<strides = [2, 2]>(a, square)",
    "grouped": "b = Conv<group = 4, dilations = [2, 1], strides = [1, 2]>(a, grouped)",
}


@pytest.mark.parametrize("name", BETWEEN_LAYERS)
def test_what_lies_between_layers_stays_in_integers(name):
    model = convolutional(
        f"{BETWEEN_LAYERS[name]}  y = Conv(b, w)",
        slopes=floats(16, 1, 1) / 4,
        zero=np.float32(0),
        one=np.float32(1),
        twice=np.float32([1, 1, 2, 2]),
        pads=[0, 0, 1, 1, 0, 0, 1, 1],
        square=kernels(16, 16, 2, 2),
        grouped=kernels(16, 4, 3, 3),
    )
    result = quantize_model(model, calibrate=pictures(20))
    assert error_of(result.network, model, pictures(4, 12, seed=1)) < 0.03
    assert operators_of(result).count("Dequantize") == 1


def test_a_tensor_may_be_both_an_output_and_a_layers_input():
    model = convolutional("b = Relu(a)  s = Shape(b)  y = Conv(b, w)", outputs="b, y, s")
    result = quantize_model(model, calibrate=[*pictures(10), *pictures(10, 20)])
    assert error_of(result.network, model, pictures(4, seed=1)) < 0.02
    assert [output.error < 0.02 for output in result.report.outputs] == [True] * 3


def test_a_rare_huge_value_is_clipped_only_if_that_lessens_the_error():
    model = convolutional("y = Conv(a, w)")
    usual, wide = pictures(40, 32), pictures(40, 32)
    wide[0] = wide[0] * 20
    steps = [
        nodes_of(quantize_model(model, calibrate=samples))[-3].inputs[0].quantization.scales[0]
        for samples in (usual, wide)
    ]
    assert 10 < steps[1] / steps[0] < 25


def test_calibration_improves_on_quantising_at_run_time():
    model, tests = models.perceptron(), rows(8, seed=5)
    plain = quantize_model(model, tests=tests)
    calibrated = quantize_model(model, calibrate=rows(40), tests=tests)
    assert plain.report.outputs[0].error == pytest.approx(
        error_of(plain.network, model, tests), 1e-3
    )
    assert error_of(calibrated.network, model, tests) < 0.3 * plain.report.outputs[0].error
    assert plain.report.layers[0].name.startswith("one")
    assert (calibrated.report.calibration_samples, calibrated.report.test_samples) == (40, 8)


@pytest.mark.parametrize("width", [64, 72, 1100])
def test_rounding_makes_use_of_correlated_inputs(width):
    weights = floats(width, 160)
    model = build("y = MatMul(x, w)", {"x": rows(1, width)[0]}, {"w": weights}).SerializeToString()
    samples, tests = ([x - x.mean(1) for x in rows(n, width, seed=n)] for n in (60, 4))
    plain, fitted = (
        error_of(quantize_model(model, weights="int4", calibrate=given).network, model, tests)
        for given in (None, samples)
    )
    assert plain < 0.095
    assert fitted < 0.4 * plain


def test_weights_keep_to_the_bounds_of_16_bit_sums():
    inputs = {"x": floats(2, 64)}
    model = build("y = MatMul(x, w)", inputs, {"w": floats(64, 32) + 1}).SerializeToString()
    result = quantize_model(model)
    (product,) = nodes_of(result)
    scales = np.array(product.inputs[1].quantization.scales)
    unit_rows = np.eye(64, dtype=np.float32).reshape(32, 2, 64)
    codes = (models.outputs_of(result.network, unit_rows).reshape(64, 32) / scales).round()
    assert codes.clip(0).reshape(8, 2, 2, 2, 32).sum((1, 3)).max() == 128


@pytest.mark.parametrize("weights", ["int8", "int4"])
def test_the_file_does_not_depend_on_the_threads(weights):
    model = convolutional(
        "b = Conv(a, wide)  t = Transpose<perm = [0, 2, 3, 1]>(b)  y = MatMul(t, m)",
        wide=kernels(160, 16, 3, 3),
        m=floats(160, 300),
    )
    files = {
        quantize_model(model, calibrate=pictures(6), weights=weights, threads=n).network.to_bytes()
        for n in (1, 3)
    }
    assert len(files) == 1


def test_held_out_samples_do_not_change_the_file():
    model, samples = models.uneven_mobile_block(), pictures(10)
    first = quantize_model(model, calibrate=samples)
    samples[4], samples[9] = pictures(2, seed=1)
    second = quantize_model(model, calibrate=samples)
    assert first.network.to_bytes() == second.network.to_bytes()
    assert first.report.outputs != second.report.outputs


def test_a_broken_result_is_refused_and_a_bound_mends_it(tmp_path):
    model, tests = models.with_fragile_layer(), list(floats(4, 8, 64))
    with pytest.raises(dunnock.UnsupportedError, match='broken: "y" .* worst layer is "three"'):
        quantize_model(model, tmp_path / "out.dnk", tests=tests)
    assert not list(tmp_path.iterdir())
    result = quantize_model(model, tmp_path / "out.dnk", tests=tests, max_error=0.05)
    assert [layer.name for layer in result.report.layers if layer.form == "float"] == ["three"]
    assert error_of(tmp_path / "out.dnk", model, tests) <= 0.05


def test_tighter_bounds_leave_more_layers_in_float():
    model, samples, tests = models.uneven_mobile_block(), pictures(10), pictures(3, seed=1)
    whole = quantize_model(model, calibrate=samples, tests=tests).report.outputs[0].error
    counts = []
    for bound in (1.01 * whole, 0.8 * whole, 0.3 * whole):
        result = quantize_model(model, calibrate=samples, tests=tests, max_error=bound)
        assert error_of(result.network, model, tests) <= bound
        counts.append(sum(layer.form == "float" for layer in result.report.layers))
    assert 0 == counts[0] < counts[1] < counts[2] < 5
    with pytest.raises(dunnock.UnsupportedError, match="no layer can be quantised within"):
        quantize_model(model, calibrate=samples, max_error=1e-9)


def test_what_is_picked_is_judged_by_its_scores():
    model = models.perceptron(ending="y = ArgMax<axis = -1>(d)")
    result = quantize_model(model, calibrate=rows(10))
    picked, scores = result.report.outputs
    assert (picked.name, picked.is_judged, scores.is_judged) == ("y", False, True)
    assert "three" in scores.name and 0 < scores.error < 0.03
    assert [port.name for port in result.network.outputs] == ["y"]


def test_layers_in_loops_and_in_branches_that_never_ran():
    nodes = """
        r = LSTM<hidden_size = 32>(x, input_weights, state_weights)
        y = If(flag) <then_branch = taken () => (p) { p = MatMul(r, w) },
                      else_branch = other () => (q) { n = Neg(r)  q = MatMul(n, v) }>"""
    constants = {"input_weights": floats(1, 128, 16) / 4, "state_weights": floats(1, 128, 32) / 6}
    constants |= {"w": floats(32, 8), "v": floats(32, 8, seed=1)}
    samples = [{"x": x, "flag": np.array(True)} for x in floats(10, 6, 1, 16)]
    model = build(nodes, samples[0], constants).SerializeToString()
    result = quantize_model(model, calibrate=samples)
    assert len(result.report.layers) == 4
    for flag in (True, False):
        tests = [{"x": floats(6, 1, 16, seed=1), "flag": np.array(flag)}]
        assert 0 < error_of(result.network, model, tests) < 0.03


def test_tied_state_carries_on_within_a_sample():
    inputs = {"x": floats(1, 16, 4, 4), "state": floats(1, 16, 4, 4)}
    nodes = "y = Conv(state, w)  next = Add(state, x)"
    model = build(
        nodes, inputs, {"w": kernels(16, 16, 1, 1)}, outputs="y, next"
    ).SerializeToString()
    samples = [[{"x": abs(x)} for x in series] for series in floats(10, 8, 1, 16, 4, 4)]
    result = quantize_model(model, calibrate=samples, ties={"next": "state"})
    late = {"x": inputs["x"], "state": abs(inputs["state"]) + 4}
    assert error_of(result.network, model, [late]) < 0.02


def tied_decoder():
    table = floats(2048, 32)
    content = decoder_models.onnx.load_from_string(decoder_models.grouped())
    for tensor in content.graph.initializer:
        if tensor.name in ("embeddings", "head"):
            values = table if tensor.name == "embeddings" else table.T
            tensor.CopyFrom(decoder_models.onnx.numpy_helper.from_array(values, tensor.name))
    return content.SerializeToString()


@pytest.mark.parametrize(("weights", "most_bytes"), [("int4", 50_000), ("int8", 85_000)])
def test_a_language_model_writes_its_own_samples_and_keeps_its_table_tied(weights, most_bytes):
    model = tied_decoder()
    result = quantize_model(model, weights=weights)
    assert result.report.source == "generated"
    assert {layer.form for layer in result.report.layers} == {f"{weights} blocks"}
    assert len(result.report.layers) == 3
    assert result.report.bytes_after < most_bytes
    logits = []
    for each in (dunnock.load(model), dunnock.Model(result.network, backends=["cpu"])):
        generator = dunnock.Generator(each)
        next(generator.generate([7, 21, 3], 1))
        logits.append(np.array(generator.logits))
    error = np.linalg.norm(logits[1] - logits[0]) / np.linalg.norm(logits[0])
    assert error < (0.25 if weights == "int4" else 0.02)


@pytest.mark.parametrize("form", [{}, {"halves": True}, {"recurrent": True}])
def test_a_language_model_is_calibrated_on_ids_of_any_length(form):
    texts = [[(7 * i + seed) % 40 for i in range(30 + 10 * seed)] for seed in range(6)]
    result = quantize_model(decoder_models.plain(**form), weights="int4", calibrate=texts)
    assert (result.report.source, result.report.test_samples) == ("given", 1)
    assert 0 < result.report.outputs[0].error < 0.15
    assert 0 < result.report.divergence < 0.5


def test_refusals_name_their_cause():
    model = models.perceptron()
    with pytest.raises(dunnock.UnsupportedError, match="quantised already"):
        quantize_model(quantize_model(model).network)
    with pytest.raises(dunnock.UnsupportedError, match="no layer of float weights"):
        quantize_model(build("y = Relu(x)", {"x": floats(2)}).SerializeToString())
    with pytest.raises(dunnock.UnsupportedError, match="4-bit weights are for fully connected"):
        quantize_model(models.uneven_mobile_block(), calibrate=pictures(2), weights="int4")
    with pytest.raises(dunnock.InvalidInputError, match="at least 2 samples"):
        quantize_model(model, calibrate=rows(1))
    with pytest.raises(dunnock.InvalidInputError, match=r"sample 1: .*NaN or infinity"):
        quantize_model(model, calibrate=[rows(1)[0], rows(1)[0] * np.nan, rows(1)[0]])
    with pytest.raises(
        dunnock.InvalidInputError, match=r"sample 0: .*must be float32\[1, 24, 64\]"
    ):
        quantize_model(model, calibrate=rows(4, 32))
    with pytest.raises(dunnock.InvalidArgumentError, match="needs samples"):
        quantize_model(model, max_error=0.1)
    with pytest.raises(dunnock.InvalidArgumentError, match="above 0"):
        quantize_model(model, calibrate=rows(4), max_error=float("nan"))


def test_progress_is_told_and_may_stop_the_work():
    def stop(stage, done, total):
        seen.append((stage, done, total))
        if stage == "Rounding":
            raise KeyboardInterrupt

    seen = []
    with pytest.raises(KeyboardInterrupt):
        quantize_model(models.perceptron(), calibrate=rows(5), progress=stop)
    assert seen == [*(("Calibrating", done, 4) for done in range(5)), ("Rounding", 0, 3)]

"""Real ONNX models against ONNX Runtime, over changing shapes and consecutive runs."""

import hub_models
import numpy as np
import pytest
from onnx_models import assert_match, distance, floats, nodes_of, oracle


@pytest.mark.full
@pytest.mark.parametrize(
    ("family", "sizes"),
    [("minilm", sizes) for sizes in [(1, 7), (1, 128), (3, 33), (8, 16)]]
    + [("resnet50", (batch,)) for batch in (1, 2, 5)],
    ids=str,
)
def test_hub_model(run_model, dunnock, family, sizes):
    if family == "resnet50" and not (hub_models.CACHE / "resnet50_fp32.onnx").exists():
        pytest.importorskip("timm", reason="exporting ResNet-50 needs PyTorch and timm")
    inputs = (hub_models.sentences if family == "minilm" else hub_models.photos)(*sizes)
    real, quantized = (hub_models.model(f"{family}_{kind}") for kind in ("fp32", "int8"))
    right = oracle(real).run(None, inputs)[0]
    assert distance(run_model(real, inputs)[0], right) <= 2e-4
    assert ("Convolution", "float32") not in nodes_of(dunnock, quantized)
    peer = oracle(quantized, optimize=True).run(None, inputs)[0]
    assert distance(run_model(quantized, inputs)[0], right) <= 1.2 * distance(peer, right)


@pytest.mark.full
@pytest.mark.parametrize(("rate", "samples"), [(16000, 576), (8000, 288)])
def test_silero_over_consecutive_runs(run_model, shared, rate, samples):
    path = shared / "models/silero_vad_fp32.onnx"
    peer = oracle(path)
    time = np.arange(50 * samples) / rate
    # A buzz that swells and fades, which is enough like a voice to move the state.
    sound = np.float32((time * 140 % 1 - 0.5) * np.sin(time * 9) ** 2).reshape(50, 1, samples)
    state = peer_state = np.zeros((2, 1, 128), np.float32)
    for frame in sound:
        inputs = {"input": frame, "sr": np.array(rate)}
        speech, state = run_model(path, {**inputs, "state": state})
        peer_speech, peer_state = peer.run(None, {**inputs, "state": peer_state})
        assert speech == pytest.approx(peer_speech, rel=2e-4, abs=1e-6)
        assert distance(state, peer_state) <= 2e-4


@pytest.mark.parametrize("backend", ["cpu", "ref"])
def test_paddle_classifier_on_a_line_lower_than_its_pool(run_model, shared, backend):
    path = shared / "models/ppocr_cls_fp32.onnx"
    inputs = {"x": floats(1, 3, 32, 100)}
    assert_match(run_model(path, inputs, "-b", backend), oracle(path).run(None, inputs))

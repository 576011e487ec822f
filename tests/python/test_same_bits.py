"""A fully quantised model gives one answer on every back end, instruction set and thread count."""

import json
import platform

import arm_counts
import numpy as np
import pytest
from cases import ROOT

# A cap above what the processor has gives its best.
ISAS = {
    "x86_64": ["portable", "sse4", "avx2", "avxvnni", "avx512", "avx512vnni", "amx"],
    "aarch64": ["neon", "neondot", "neoni8mm", "sme"],
}[platform.machine()]

MODELS = [
    "ad01_int8.tflite",
    "kws_dscnn_int8.tflite",
    "kws_dscnn_small_int16x8.tflite",
    "micro_speech_int8.tflite",
    "mnist_lstm_int8.tflite",
    "mobilenet_v1_025_128_int8.tflite",
    "mobilenet_v1_025_224_uint8.tflite",
    "mobilenet_v2_224_int8.tflite",
    "mobilenet_v2_224_uint8.tflite",
    "resnet8_int8.tflite",
    "ssd_mobilenet_v3_int8.tflite",
    "vww_int8.tflite",
    "wakeword_okay_nabu_int8.tflite",
    "micro_kws_m_int8qdq.onnx",
    "micro_kws_m_int8qop.onnx",
]


@pytest.fixture
def inputs(name, shared, monkeypatch):
    monkeypatch.syspath_prepend(shared / "tools")
    import corpus

    case = json.loads((shared / "models/cases.json").read_text())[name]
    return [corpus.make_input(recipe, case["variant"]) for recipe in case["inputs"]]


@pytest.mark.parametrize("name", MODELS)
def test_cpu_has_the_bits_of_ref(name, inputs, shared, run_model):
    model = shared / "models" / name
    expected = run_model(model, inputs, "-b", "ref")
    for isa in ISAS:
        for threads in (1, 2):
            found = run_model(model, inputs, "-t", threads, env={"DUNNOCK_ISA": isa})
            for output, right in zip(found, expected, strict=True):
                np.testing.assert_array_equal(output, right, f"{isa}, {threads} threads")


@pytest.mark.full
@pytest.mark.skipif(platform.machine() != "x86_64", reason="it compares Arm with x86-64")
@pytest.mark.parametrize(
    "name", [*MODELS, "movenet_lightning_int8.tflite", "shufflenet_v2_int8qop.onnx"]
)
def test_emulated_arm_cores_have_the_bits_of_this_one(name, inputs, shared, run_model):
    program = ROOT / "build/aarch64-package/bin/bench_counted"  # ./dev test --full builds it.
    model = shared / "models" / name
    expected = run_model(model, inputs)
    for core in ("cortex-a53", "cortex-a72", "cortex-a76", "max"):
        _, found = arm_counts.run_ours(program, core, model, inputs, expected, "--once")
        for output, right in zip(found, expected, strict=True):
            np.testing.assert_array_equal(output, right, core)

"""A fully quantised model gives one answer on every back end, instruction set and thread count."""

import json
import platform

import numpy as np
import pytest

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


@pytest.mark.parametrize("name", MODELS)
def test_cpu_has_the_bits_of_ref(name, shared, run_model, monkeypatch):
    monkeypatch.syspath_prepend(shared / "tools")
    import corpus

    case = json.loads((shared / "models/cases.json").read_text())[name]
    inputs = [corpus.make_input(recipe, case["variant"]) for recipe in case["inputs"]]
    model = shared / "models" / name
    expected = run_model(model, inputs, "-b", "ref")
    for isa in ISAS:
        for threads in (1, 2):
            found = run_model(model, inputs, "-t", threads, env={"DUNNOCK_ISA": isa})
            for output, right in zip(found, expected, strict=True):
                np.testing.assert_array_equal(output, right, f"{isa}, {threads} threads")

"""Mixtures of experts, against ONNX Runtime."""

import json

import numpy as np
import pytest
from onnx_models import (
    assert_as_oracle,
    assert_match,
    build,
    floats,
    integers,
    oracle,
    save,
    with_unknown_lengths,
)

EXPERTS, WIDTH, INNER = 4, 64, 128
INPUTS = {"x": floats(2, 3, WIDTH), "r": floats(6, EXPERTS)}
TOP = "k=2, normalize_routing_weights=1"
SWIGLU = 'activation_type="swiglu", swiglu_fusion=1'
LIMITED = f"{SWIGLU}, activation_alpha=1.7, activation_beta=1.0, swiglu_limit=0.8"


def mixture(op, attributes, constants, inputs=INPUTS):
    order = "w1 b1 w2 b2 w3 b3" if op == "MoE" else "w1 s1 b1 w2 s2 b2 w3 s3 b3 z1 z2 z3 shares"
    arguments = ", ".join(n if n in constants | inputs else '""' for n in order.split())
    return build(f"y = com.microsoft.{op}<{attributes}>(x, r, {arguments})", inputs, constants)


def shapes(attributes):
    return {1: (INNER * (2 if "glu" in attributes else 1), WIDTH), 2: (WIDTH, INNER)}


def float_weights(attributes):
    constants = {}
    for n, (outputs, inputs) in shapes(attributes).items():
        constants |= {
            f"w{n}": floats(EXPERTS, outputs, inputs) / 8,
            f"b{n}": floats(EXPERTS, outputs),
        }
    return constants


def packed_weights(attributes, bits, block, zero_points):
    constants = {}
    for n, (outputs, inputs) in shapes(attributes).items():
        grid = (EXPERTS, outputs, inputs // block) if block else (EXPERTS, outputs)
        constants[f"w{n}"] = integers(np.uint8, EXPERTS, outputs, inputs * bits // 8)
        constants[f"s{n}"] = floats(*grid) / 2 ** (bits + 1)
        constants[f"b{n}"] = floats(EXPERTS, outputs)
        if zero_points:
            constants[f"z{n}"] = integers(np.uint8, *grid[:-1], -(-grid[-1] * bits // 8))
    return constants


def assert_alike(run_model, model, inputs=INPUTS, tolerance=1e-5):
    got = run_model(with_unknown_lengths(model).SerializeToString(), inputs)
    assert_match(got, oracle(model).run(None, inputs), tolerance)


@pytest.mark.parametrize(
    "attributes",
    ["k=1", 'k=3, activation_type="gelu"', f'{TOP}, activation_type="silu"', f"{TOP}, {LIMITED}"],
)
def test_float_experts(run_model, attributes):
    assert_alike(run_model, mixture("MoE", attributes, float_weights(attributes)))


@pytest.mark.parametrize(
    ("activation", "bits", "block", "zero_points"),
    [
        (LIMITED, 4, 32, False),
        (SWIGLU, 4, 16, True),
        (SWIGLU, 4, 0, True),
        (SWIGLU, 8, 0, False),
        (SWIGLU, 2, 16, True),
        ('activation_type="gelu"', 4, 32, False),
    ],
)
def test_quantized_experts(run_model, activation, bits, block, zero_points):
    attributes = f"{TOP}, {activation}, expert_weight_bits={bits}"
    attributes += f", block_size={block}" if block else ""
    constants = packed_weights(attributes, bits, block, zero_points)
    assert_alike(run_model, mixture("QMoE", attributes, constants))


@pytest.mark.parametrize("normalize", [0, 1])
def test_weights_apart_from_the_choice(run_model, normalize):
    inputs = INPUTS | {"x": floats(6, WIDTH), "shares": floats(6, EXPERTS, seed=1) ** 2}
    attributes = f"k=2, normalize_routing_weights={normalize}, {SWIGLU}"
    model = mixture("QMoE", attributes, packed_weights(attributes, 4, 0, False), inputs)
    assert_as_oracle(run_model, model, inputs)


@pytest.mark.parametrize("activation", ['"silu"', '"swiglu"', '"swiglu", swiglu_fusion=2'])
def test_gates_that_are_not_interleaved(run_model, activation):
    """ONNX Runtime has them only on a GPU."""
    plain = float_weights(SWIGLU)
    constants = dict(plain)
    for kind in "wb":
        halves = [plain[f"{kind}1"][:, start::2] for start in (0, 1)]
        if "fusion" in activation:
            constants[f"{kind}1"] = np.concatenate(halves, axis=1)
        else:
            constants[f"{kind}1"], constants[f"{kind}3"] = halves
    model = mixture("MoE", f"{TOP}, activation_type={activation}", constants)
    right = oracle(mixture("MoE", f"{TOP}, {SWIGLU}", plain)).run(None, INPUTS)
    assert_match(run_model(model.SerializeToString(), INPUTS), right)


def test_the_weights_stay_packed(dunnock, tmp_path):
    model = mixture("QMoE", f"{TOP}, {SWIGLU}, block_size=32", packed_weights(SWIGLU, 4, 32, True))
    nodes = json.loads(dunnock("inspect", save(model, tmp_path), "--json").stdout)["nodes"]
    products = [node["inputs"][:2] for node in nodes if node["op"] == "PackedFullyConnected"]
    assert [(x["shape"], weights["type"]) for x, weights in products] == [
        ([6, 2, WIDTH], "uint8"),
        ([6, 2, INNER], "uint8"),
    ]


def test_routing_on_which_runtimes_disagree_is_refused(dunnock, tmp_path):
    model = mixture("QMoE", f"k=2, {SWIGLU}", packed_weights(SWIGLU, 4, 0, False))
    assert "normalize_routing_weights" in dunnock("bench", save(model, tmp_path), status=1).stderr


def test_gated_add(run_model):
    inputs = {"x": floats(2, 3, 4), "s": floats(2, 3, 4, seed=1), "g": floats(2, 3, 1)}
    assert_as_oracle(run_model, build("y = com.microsoft.GatedAdd(x, s, g)", inputs), inputs)

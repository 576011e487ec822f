"""Linear attention and causal convolution, against ONNX's definitions and ONNX Runtime."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_models import (
    assert_as_oracle,
    assert_match,
    build,
    floats,
    nodes_of,
    oracle,
    save,
    with_unknown_lengths,
)


def operands(tokens, rule="gated_delta", heads=(4, 2, 2), decays=1):
    """`heads` are those of the queries, the keys and the values."""
    keys = floats(2, tokens, heads[1], 6, seed=1)
    keys /= np.linalg.norm(keys, axis=3, keepdims=True)
    inputs = {
        "q": floats(2, tokens, heads[0] * 6),
        "k": keys.reshape(2, tokens, heads[1] * 6),
        "v": floats(2, tokens, heads[2] * 5),
        "s": floats(2, heads[2], 6, 5),
    }
    if "gated" in rule:
        inputs["g"] = -np.abs(floats(2, tokens, heads[2] * decays)) / 8
    if "delta" in rule:
        inputs["b"] = 1 / (1 + np.exp(floats(2, tokens, heads[2], seed=2)))
    return inputs


def linear(attributes, inputs, domain="", outputs="y, n"):
    arguments = ", ".join(name if name in inputs else '""' for name in "qkvsgb")
    line = f"{outputs} = {domain}LinearAttention<{attributes}>({arguments})"
    return build(line, inputs, opset=21 if domain else 29, outputs=outputs)


def assert_as_defined(run_model, model, inputs):
    got = run_model(with_unknown_lengths(model).SerializeToString(), inputs, "-b", "cpu")
    assert_match(got, ReferenceEvaluator(model).run(None, inputs))


HEADS = "q_num_heads=4, kv_num_heads=2"


@pytest.mark.parametrize("tokens", [1, 70])
@pytest.mark.parametrize("rule", ["linear", "gated", "delta", "gated_delta"])
def test_each_rule(run_model, rule, tokens):
    inputs = operands(tokens, rule)
    assert_as_defined(run_model, linear(f'{HEADS}, update_rule="{rule}"', inputs), inputs)


@pytest.mark.parametrize("tokens", [0, 1, 5])
def test_a_decay_for_each_element_of_a_key_from_no_state(run_model, tokens):
    inputs = operands(tokens, decays=6)
    del inputs["s"]
    inputs["b"] = inputs["b"][..., :1]
    assert_as_defined(run_model, linear(f"{HEADS}, scale=0.5", inputs), inputs)


def test_more_value_heads_and_every_state(run_model):
    inputs = operands(3, heads=(2, 2, 4))
    model = linear("q_num_heads=2, kv_num_heads=2, v_num_heads=4", inputs, outputs="y, n, all")
    assert_as_defined(run_model, model, inputs)


def test_chunks_stay_exact_with_one_repeated_key_and_extreme_decays(run_model):
    inputs = operands(64)
    inputs["k"][:] = inputs["k"][:, :1]
    inputs["b"][:] = 1
    inputs["g"][0] = 0
    inputs["g"][1, [3, 40]] = [[-1e6], [-np.inf]]
    assert_as_defined(run_model, linear(HEADS, inputs), inputs)


def test_one_token_takes_no_loop(dunnock, tmp_path):
    operators = {op for op, _ in nodes_of(dunnock, save(linear(HEADS, operands(1)), tmp_path))}
    assert "MatMul" in operators
    assert not operators & {"Loop", "If"}


@pytest.mark.parametrize("heads", [(4, 2, 2), (2, 2, 4), (4, 2, 4)])
def test_as_onnx_runtime(run_model, heads):
    inputs = operands(35, heads=heads)
    attributes = f"q_num_heads={heads[0]}, kv_num_heads={heads[2]}"
    assert_as_oracle(run_model, linear(attributes, inputs, "com.microsoft."), inputs)


X = floats(2, 3, 8)


@pytest.mark.parametrize(
    ("line", "inputs", "constants"),
    [
        ("y, n = LinearAttentionGate(x, a, b, x)", {"x": X}, {"a": floats(8), "b": floats(8, seed=1)}),
        ("y = GatedRMSNorm(x, a, g)", {"x": X, "g": X[::-1]}, {"a": floats(4)}),
        ('y = GatedRMSNorm<activation="sigmoid", epsilon=0.5>(x, a, x)', {"x": X}, {"a": floats(8)}),
        ('y, n = CausalConvWithState<activation="silu">(x, w, b, s)', {"x": X, "s": floats(2, 3, 3)}, {"w": floats(3, 1, 4), "b": floats(3)}),
        ("y, n = CausalConvWithState(x, w)", {"x": X[..., :1]}, {"w": floats(3, 1, 4)}),
        ("y, n = CausalConvWithState(x, w)", {"x": X}, {"w": floats(3, 1, 1)}),
        ('y, n = CausalConvWithState<dilation=2, channels_last=1>(x, w, "", s)', {"x": X, "s": floats(2, 4, 8)}, {"w": floats(8, 1, 3)}),
    ],
)  # fmt: skip
def test_gates_and_convolutions(run_model, line, inputs, constants):
    outputs, call = line.split(" = ")
    model = build(f"{outputs} = com.microsoft.{call}", inputs, constants, outputs=outputs)
    got = run_model(with_unknown_lengths(model).SerializeToString(), inputs)
    assert_match(got, oracle(model).run(None, inputs))

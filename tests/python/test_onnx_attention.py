"""Attention and rotary embeddings against ONNX Runtime or, where it lacks them, a plainer form."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_models import (
    assert_match,
    build,
    floats,
    integers,
    nodes_of,
    oracle,
    save,
    with_unknown_lengths,
)

I32 = np.int32
X = floats(2, 3, 8)
SHOWN = I32([[1, 1, 0, 1, 1], [0, 0, 0, 1, 1]])
SELF = {"x": X, "w": floats(8, 24) / 3, "b": floats(24)}
PAST = SELF | {"p": floats(2, 2, 2, 2, 4)}
APART = {"q": X, "k": floats(2, 3, 8, seed=1), "v": floats(2, 3, 8, seed=2)}
CACHED = APART | {"pk": floats(2, 2, 2, 4), "pv": floats(2, 2, 2, 4, seed=1)}
SPLIT = {"k": floats(2, 2, 5, 4), "v": floats(2, 2, 5, 4, seed=1)}
TOKEN = {name: array[:, :1] for name, array in APART.items()}
BUFFER = TOKEN | {"pk": SPLIT["k"], "pv": SPLIT["v"], "n": I32([2])}
POSITIONS = {"x": X, "p": np.array([[4, 0, 2], [1, 5, 5]])}
STREAMS = {"x": floats(2, 3, 32), "p": integers(np.int64, 3, 2, 3, low=0, high=5)}


def tables(pairs):
    return {"c": floats(6, pairs), "s": floats(6, pairs, seed=1)}


def model_of(line, inputs, opset=24):
    """The line is `outputs = call`, and all the outputs are floats like the first input."""
    model = build(line, inputs, opset=opset, outputs=line.split(" = ")[0])
    for output in model.graph.output:
        output.type.tensor_type.elem_type = model.graph.input[0].type.tensor_type.elem_type
    return model


def loose(model):
    """The rotary tables keep their shapes."""
    copy = with_unknown_lengths(model)
    for port, original in zip(copy.graph.input, model.graph.input):
        if port.name in "cs":
            port.CopyFrom(original)
    return copy


ATTENTION = "com.microsoft.Attention<num_heads=2"
MULTI = "com.microsoft.MultiHeadAttention<num_heads=2"
ROTARY = "y = com.microsoft.RotaryEmbedding"
MULTIMODAL = "y = com.microsoft.MRotaryEmbedding<num_heads=2"
CASES = {
    "past": (f"y, n = {ATTENTION}, unidirectional=1>(x, w, b, m, p)", PAST | {"m": SHOWN}),
    "first-present": (f"y, n = {ATTENTION}>(x, w, b)", SELF),
    "ends": (f"y, n = {ATTENTION}, mask_filter_value=-2.0>(x, w, b, m, p)", PAST | {"m": I32([4, 0])}),
    "ends-and-starts": (f"y = {ATTENTION}>(x, w, b, m)", SELF | {"m": I32([3, 2, 1, 0])}),
    "mask-for-each-query": (f"y = {ATTENTION}>(x, w, b, m)", SELF | {"m": I32([np.tri(3), np.eye(3)])}),
    "bias-and-sizes": (f'y = {ATTENTION}, qkv_hidden_sizes=[6, 6, 12]>(x, w, b, "", "", a)', SELF | {"a": floats(1, 2, 3, 3)}),
    "multi-past": (f"y, nk, nv = {MULTI}, unidirectional=1>(q, k, v, b, m, a, pk, pv)", CACHED | {"b": floats(24), "m": SHOWN | I32([1, 0, 0, 0, 0]), "a": floats(2, 1, 3, 5)}),
    "multi-token": (f'y, nk, nv = {MULTI}, unidirectional=1>(q, k, v, "", "", "", pk, pv)', CACHED | TOKEN),
    "multi-first-present": (f"y, nk, nv = {MULTI}>(q, k, v, b)", APART | {"b": floats(24)}),
    "multi-split-heads": (f"y = {MULTI}>(q, k, v, b, m)", {"q": X, "b": floats(24), "m": I32([5, 2])} | SPLIT),
    "multi-running-sums": (f'y = {MULTI}>(q, k, v, "", m)', APART | {"m": I32([3, 2, 0, 3, 6, 0, 3, 5])}),
    "multi-shared-buffer": (f'y, nk, nv = {MULTI}, unidirectional=1>(q, k, v, "", "", "", pk, pv, n)', BUFFER),
    "multi-one-beam": (f'y, nk, nv = {MULTI}>(q, k, v, "", "", "", pk, pv, n, i)', BUFFER | {"i": np.zeros((2, 1, 5), I32)}),
    "multi-scores": (f'y, nk, nv, s = {MULTI}>(q, k, v, "", m, "", pk, pv)', CACHED | {"m": SHOWN | I32([1, 0, 0, 0, 0])}),
    "multi-causal-scores": (f"y, nk, nv, s = {MULTI}, unidirectional=1>(q, k, v)", APART),
    "onnx-past": ('y, nk, nv = Attention<q_num_heads=2, kv_num_heads=2, is_causal=1>(q, k, v, m, pk, pv)', CACHED | {"m": np.tile(SHOWN[:1] > 0, (3, 1))}),
    **{f"onnx-scores-{stage}": (f"y, nk, nv, s = Attention<softcap=1.0, qk_matmul_output_mode={stage}>(q, k, v, m)", {"q": floats(2, 4, 3, 4), "m": floats(3, 5)} | SPLIT) for stage in range(4)},
    "onnx-rotary": ("y = RotaryEmbedding<num_heads=2, interleaved=1>(x, c, s, p)", POSITIONS | tables(2)),
    "rotary": (f"{ROTARY}(x, p, c, s)", POSITIONS | tables(2)),
    "rotary-from-offset": (f"{ROTARY}<interleaved=1>(x, p, c, s)", {"x": floats(2, 2, 3, 4), "p": np.array([3])} | tables(2)),
    "rotary-in-part": (f"{ROTARY}<num_heads=1, rotary_embedding_dim=4>(x, p, c, s)", POSITIONS | tables(2)),
    "sections": (f"{MULTIMODAL}, mrope_section=[1, 4, 3], interleaved=1>(x, p, c, s)", STREAMS | tables(8)),
    "sections-in-turn": (f"{MULTIMODAL}, mrope_section=[3, 2, 1], mrope_layout=1, rotary_embedding_dim=12, scale=0.5>(x, p, c, s)", STREAMS | tables(6)),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_as_onnx_runtime(run_model, name):
    line, inputs = CASES[name]
    model = model_of(line, inputs)
    right = oracle(model).run(None, inputs)
    for form in (model, loose(model)):
        # Scores that are all penalised alike are rounded beside the penalty.
        assert_match(
            run_model(form.SerializeToString(), inputs), right, 1e-3 if name == "past" else 1e-5
        )


def rotated(x, first):
    """GPT-NeoX's embedding of the first half of each head."""
    heads = x.reshape(2, 3, 2, 4).copy()
    turns = (first + np.arange(3))[:, None]
    a, b = heads[..., 0].copy(), heads[..., 1].copy()
    heads[..., 0] = a * np.cos(turns) - b * np.sin(turns)
    heads[..., 1] = b * np.cos(turns) + a * np.sin(turns)
    return heads.reshape(x.shape)


PROJECTED = dict(zip("qkv", np.split(X @ SELF["w"] + SELF["b"], 3, axis=2)))
SAME_PAST = PROJECTED | {"pk": PAST["p"][0], "pv": PAST["p"][1]}
WITH_PAST = f'y, nk, nv = {MULTI}>(q, k, v, "", m, "", pk, pv)'
ALL = {"m": np.ones((2, 5), I32)}
SQUARE = integers(I32, 2, 1, 7, 7, low=0, high=1) | np.eye(7, dtype=I32)
BIASED = (f"y = {MULTI}>(q, k, v, b)", APART | {"b": floats(24)})
EQUIVALENTS = {
    "packed-qkv": (f'y = {MULTI}>(x, "", "", b)', {"x": np.stack([APART[n].reshape(2, 3, 2, 4) for n in "qkv"], 3), "b": floats(24)}, *BIASED),
    "packed-kv": (f'y = {MULTI}>(q, x, "", b)', {"q": X, "x": np.stack([APART[n].reshape(2, 3, 2, 4) for n in "kv"], 3), "b": floats(24)}, *BIASED),
    "square-mask": (f"y = {ATTENTION}>(x, w, b, m, p)", PAST | {"m": SQUARE}, WITH_PAST, SAME_PAST | {"m": SQUARE[:, 0, 2:5, :5]}),
    "shared-buffer": (f'y = {ATTENTION}, past_present_share_buffer=1>(x, w, b, m, p, "", n)', SELF | {"p": np.tile(PAST["p"], (4, 1)), "n": I32([2]), "m": SHOWN}, WITH_PAST, SAME_PAST | {"m": SHOWN}),
    "rotary": (f'y = {ATTENTION}, do_rotary=1, rotary_embedding_dim=2>(x, w, b, "", p)', PAST, WITH_PAST, SAME_PAST | ALL | {n: rotated(PROJECTED[n], 2) for n in "qk"}),
}  # fmt: skip


@pytest.mark.parametrize("name", EQUIVALENTS)
def test_forms_that_onnx_runtime_has_only_on_a_gpu(run_model, name):
    line, inputs, plain_line, plain_inputs = EQUIVALENTS[name]
    right = oracle(model_of(plain_line, plain_inputs)).run(None, plain_inputs)[:1]
    assert_match(run_model(loose(model_of(line, inputs)).SerializeToString(), inputs), right)


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
def test_windows_in_each_float_type(run_model, dunnock, tmp_path, kind):
    inputs = {name: array.astype(kind) for name, array in CACHED.items()}
    attributes = (
        "q_num_heads=2, kv_num_heads=2, left_window_size=1, right_window_size=1, scale=0.25"
    )
    model = model_of(f'y, nk, nv = Attention<{attributes}>(q, k, v, "", pk, pv)', inputs, 25)
    right = ReferenceEvaluator(model).run(None, inputs)
    got = run_model(loose(model).SerializeToString(), inputs)
    assert_match(got, right, 10 * np.finfo(kind).eps)
    operators = [op for op, _ in nodes_of(dunnock, save(model, tmp_path))]
    assert ("Attention" in operators) == (kind != np.float64)


def test_flex_attention(run_model):
    inputs = {"q": floats(2, 4, 3, 4), "a": floats(3, 5)} | SPLIT
    score = "score_mod=g (float[] s) => (float[] t) { t = Add(s, a) }"
    weight = "prob_mod=h (float[] p) => (float[] r) { r = Add(p, p) }"
    model = model_of(f"y = ai.onnx.preview.FlexAttention<{score}, {weight}>(q, k, v)", inputs)
    model.opset_import.append(onnx.helper.make_opsetid("ai.onnx.preview", 1))
    (right,) = oracle(model_of("y = Attention(q, k, v, a)", inputs)).run(None, inputs)
    assert_match(run_model(loose(model).SerializeToString(), inputs), [2 * right])


@pytest.mark.parametrize("dynamic", [False, True])
def test_quantized_attention_with_a_past(run_model, dynamic):
    inputs = {"x": X, "p": PAST["p"]}
    constants = {
        "w": integers(np.int8, 8, 24, low=-60, high=60),
        "b": floats(24),
        "sw": np.float32(0.01),
    }
    first = "q, s, z = DynamicQuantizeLinear(x)"
    if not dynamic:
        first = "q = QuantizeLinear(x, s, z)"
        constants |= {"s": np.float32(0.03), "z": np.uint8(128)}
    call = 'com.microsoft.QAttention<num_heads=2, unidirectional=1>(q, w, b, s, sw, "", z, "", p)'
    model = build(f"{first} y, n = {call}", inputs, constants, outputs="y, n")
    assert_match(run_model(model.SerializeToString(), inputs), oracle(model).run(None, inputs))


@pytest.mark.parametrize(
    ("line", "inputs", "message"),
    [
        (f"{ROTARY}<scale=2.0>(x, p, c, s)", POSITIONS | tables(2), "scale"),
        (f"{ROTARY}<num_heads=1>(x, p, c, s)", POSITIONS | tables(2), "a column for each pair"),
        (f"y = {ATTENTION}>(x, w, b, m)", SELF | {"m": I32([1, 2, 3])}, "ends of the sequences"),
        (CASES["multi-one-beam"][0], BUFFER | {"i": np.zeros((1, 2, 5), I32)}, "one beam"),
    ],
)
def test_says_what_it_cannot_run(dunnock, tmp_path, line, inputs, message):
    assert message in dunnock("bench", save(model_of(line, inputs), tmp_path), status=1).stderr

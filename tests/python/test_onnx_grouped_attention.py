"""com.microsoft.GroupQueryAttention against ONNX Runtime."""

import json
from collections import Counter

import numpy as np
import pytest
from onnx_models import assert_match, build, floats, nodes_of, oracle, save

I32 = np.int32
HEADS, KEY_HEADS, SIZE, POSITIONS = 4, 2, 32, 12
ORDER = ["q", "k", "v", "pk", "pv", "last", "total", "cos", "sin", "ids", "bias", "sinks"]
ORDER += ["k_scale", "v_scale", "q_norm", "k_norm", "counts"]


def step(lengths, tokens, past, packed=False, total=None, **more):
    """The inputs for sequences that have these lengths with their new tokens."""
    batch = len(lengths)
    inputs = {"q": floats(batch, tokens, (HEADS + 2 * KEY_HEADS * packed) * SIZE)}
    if not packed:
        inputs |= {n: floats(batch, tokens, KEY_HEADS * SIZE, seed=ord(n)) for n in "kv"}
    if past is not None:
        inputs |= {f"p{n}": floats(batch, KEY_HEADS, past, SIZE, seed=ord(n)) for n in "kv"}
    return inputs | {"last": I32(lengths) - 1, "total": np.array(total or max(lengths), I32)} | more


def tables(rotated=SIZE):
    angles = floats(POSITIONS, rotated // 2)
    return {"cos": np.cos(angles), "sin": np.sin(angles)}


def call(names, attributes=""):
    arguments = ", ".join(name if name in names else '""' for name in ORDER)
    attributes = f"num_heads={HEADS}, kv_num_heads={KEY_HEADS}{attributes and ', '}{attributes}"
    return f"com.microsoft.GroupQueryAttention<{attributes}>({arguments})"


def model_of(inputs, attributes="", outputs="y, nk, nv", nodes=None, constants=None):
    """As in an export, only the widths of the new tokens are known at load."""
    nodes = nodes or f"{outputs} = {call(inputs, attributes)}"
    model = build(nodes, inputs, constants, outputs=outputs)
    for port in model.graph.input:
        dimensions = port.type.tensor_type.shape.dim
        hidden = {"q": 2, "k": 2, "v": 2, "cos": 0, "sin": 0}.get(port.name, len(dimensions))
        for axis in range(hidden):
            dimensions[axis].dim_param = f"{port.name}{axis}"
    return model


def specified(outputs, inputs):
    """Without the padding, of which nothing is promised."""
    y, keys, values, *rest = (output.copy() for output in outputs)
    for sequence, length in enumerate(inputs["last"] + 1):
        y[sequence, inputs["counts"][sequence] if "counts" in inputs else length :] = 0
        keys[sequence, :, length:] = values[sequence, :, length:] = 0
    return [y, keys, values, *rest]


ROTARY = "do_rotary=1"
NO_KEYS = {name: floats(1, 0, KEY_HEADS * SIZE) for name in "kv"}
CASES = {
    "prompt": (step([5, 5], 5, 0, **tables()), ROTARY),
    "no-past": (step([5], 5, None), "scale=0.3"),
    "packed-prompt": (step([5], 5, 0, True, **tables()), ROTARY),
    "packed-token": (step([12], 1, 11, True, **tables()), ROTARY),
    "later-prompt": (step([7], 3, 4, **tables()), ROTARY),
    "padded-prompts": (step([5, 2, 4], 5, 0, True, **tables()), ROTARY),
    "padded-tokens": (step([6, 3, 5], 1, 5, **tables()), ROTARY),
    "shared-buffer-prompt": (step([4, 3], 4, 9, **tables()), ROTARY),
    "shared-buffer-token": (step([4, 6], 1, 9, True, **tables()), ROTARY),
    "interleaved": (step([7], 3, 4, True, **tables()), f"{ROTARY}, rotary_interleaved=1"),
    "partly-rotated": (step([7], 3, 4, **tables(16)), ROTARY),
    "window": (step([9], 4, 5), "local_window_size=3"),
    "window-token": (step([9, 2], 1, 8), "local_window_size=3"),
    "softcap": (step([7], 3, 4, bias=floats(1, HEADS, 3, 7)), "softcap=1.5"),
    "bias-in-shared-buffer": (step([7, 5], 1, 9, bias=floats(2, 1, 1, 7)), ""),
    "sinks": (step([7], 3, 4, sinks=floats(HEADS)), "smooth_softmax=1"),
    "smooth": (step([7], 3, 4), "smooth_softmax=1"),
    "bidirectional": (step([5, 3], 5, 0), "causal=0"),
    "positions": (step([7], 3, 4, ids=np.array([[9, 2, 5]]), **tables()), ROTARY),
    "first-positions": (step([3, 3], 3, 0, ids=np.array([[4, 2, 5], [1, 0, 3]]), **tables()), ROTARY),
    "padded-chunks": (step([7, 3, 4], 3, 9, total=9, counts=I32([3, 1, 0]), **tables()), ROTARY),
    "padded-chunk-positions": (step([3], 3, 9, counts=I32([3]), ids=np.array([[4, 2, 5]]), **tables()), ROTARY),
    "cache-of-another-layer": (step([6], 2, 6, **tables()) | NO_KEYS, ROTARY),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_as_onnx_runtime(run_model, name):
    inputs, attributes = CASES[name]
    model = model_of(inputs, attributes)
    got = run_model(model.SerializeToString(), inputs)
    assert_match(specified(got, inputs), specified(oracle(model).run(None, inputs), inputs))


@pytest.mark.parametrize("rows", [0, 3, 5])
def test_a_sliding_cache(run_model, rows):
    """An empty one grows to the window as it fills, where ONNX Runtime needs it all at once."""
    window = 3
    held = max(rows, window)
    attributes = f"{ROTARY}, local_window_size={window}, sliding_window_cache=1"
    caches = {name: np.zeros((1, KEY_HEADS, rows, SIZE), np.float32) for name in ("pk", "pv")}
    right_caches = {name: np.zeros((1, KEY_HEADS, held, SIZE), np.float32) for name in caches}
    length = 0
    for tokens in (2, 1, 1, 6, 1, 1):
        length += tokens
        inputs = step([length], tokens, None, True, bias=floats(1, 1, tokens, length), **tables())
        inputs["q"] *= 1 + length / 9
        model = model_of(inputs | caches, attributes)
        y, *ours = run_model(model.SerializeToString(), inputs | caches)
        right, *theirs = oracle(model).run(None, inputs | right_caches)
        kept = length - max(length - window, 0) // (held - window + 1) * (held - window + 1)
        assert {cache.shape[2] for cache in ours} == {rows or min(length, window)}
        assert_match(
            [y, *(c[:, :, :kept] for c in ours)], [right, *(c[:, :, :kept] for c in theirs)]
        )
        caches, right_caches = dict(zip(caches, ours)), dict(zip(caches, theirs))


@pytest.mark.parametrize(
    "inputs", [step([12, 4, 8], 1, 3), step([9, 2, 6], 5, 3, counts=I32([5, 2, 0]))]
)
def test_each_sequence_has_its_own_place_in_a_sliding_cache(run_model, inputs):
    inputs = inputs | tables()
    model = model_of(inputs, f"{ROTARY}, local_window_size=3, sliding_window_cache=1")
    got = run_model(model.SerializeToString(), inputs)
    assert_match(specified(got, inputs), specified(oracle(model).run(None, inputs), inputs))


@pytest.mark.parametrize("stage", [1, 2])
def test_scores(run_model, stage):
    inputs = step([7], 3, 4, bias=floats(1, HEADS, 3, 7))
    model = model_of(inputs, f"qk_output={stage}, softcap=2.0, local_window_size=4", "y, nk, nv, s")
    assert_match(run_model(model.SerializeToString(), inputs), oracle(model).run(None, inputs))


def test_a_float16_cache_meets_attention_directly(run_model, dunnock, tmp_path):
    inputs = step([7], 3, 4, True, **tables())
    inputs = {n: a.astype(np.float16) if a.dtype.kind == "f" else a for n, a in inputs.items()}
    model = model_of(inputs, ROTARY)
    got = run_model(model.SerializeToString(), inputs)
    assert_match(got, oracle(model).run(None, inputs), tolerance=2e-3)
    nodes = json.loads(dunnock("inspect", save(model, tmp_path), "--json").stdout)["nodes"]
    (attention,) = (node for node in nodes if node["op"] == "Attention")
    assert {"pk", "pv"} <= {port["name"] for port in attention["inputs"]}
    assert [(p["name"], p["shape"][3]) for p in attention["outputs"][1:]] == [
        ("nk", SIZE),
        ("nv", SIZE),
    ]


def test_norms_come_before_the_rotation(run_model):
    """ONNX Runtime has them only on a GPU."""
    plain = step([7], 3, 4, **tables())
    norms = {"q_norm": floats(SIZE), "k_norm": floats(SIZE, seed=1)}
    inputs = plain | norms
    for name, epsilon in (("q", 0.5), ("k", 0.25)):
        heads = plain[name].reshape(1, 3, -1, SIZE)
        normal = heads / np.sqrt((heads**2).mean(-1, keepdims=True) + epsilon)
        plain[name] = (normal * norms[f"{name}_norm"]).reshape(1, 3, -1)
    model = model_of(inputs, f"{ROTARY}, qk_norm_epsilon=0.5, k_norm_epsilon=0.25")
    right = oracle(model_of(plain, ROTARY)).run(None, plain)
    assert_match(run_model(model.SerializeToString(), inputs), right)


def test_each_further_layer_costs_two_kernels(dunnock, tmp_path):
    inputs = step([7], 3, 4, True, **tables()) | {"w": floats(HEADS * SIZE, 8 * SIZE)}

    def kernels(layers):
        nodes = "q0 = Identity(q)"
        for i in range(layers):
            attention = call(inputs, ROTARY).replace("(q,", f"(q{i},")
            nodes += (
                f" a{i}, k{i}, v{i} = {attention} m{i} = MatMul(a{i}, w) q{i + 1} = Add(q{i}, m{i})"
            )
        model = model_of(inputs, outputs=f"q{layers}", nodes=nodes)
        found = nodes_of(dunnock, save(model, tmp_path))
        return Counter(op for op, _ in found if op != "Reshape")

    assert kernels(3) - kernels(2) == Counter(["Rotary", "Attention", "MatMul", "Add"])


def test_layers_share_their_positions_across_norms_of_heads(dunnock, tmp_path):
    """Exporters fold the heads into the tokens to normalise them."""
    inputs = step([7], 3, 4, **tables())
    width = HEADS * SIZE
    constants = {"w": floats(width, KEY_HEADS * SIZE), "g": floats(SIZE)}
    constants |= {"folded": [0, -1, SIZE], "whole": [0, -1, width]}
    nodes = "q0 = Identity(q)"
    for i in range(3):
        attention = call(inputs, ROTARY).replace("(q, k, v,", f"(u{i}, m{i}, m{i},")
        nodes += f" f{i} = Reshape(q{i}, folded) n{i} = LayerNormalization(f{i}, g)"
        nodes += f" u{i} = Reshape(n{i}, whole) m{i} = MatMul(q{i}, w)"
        nodes += f" q{i + 1}, k{i}, v{i} = {attention}"
    model = model_of(inputs, outputs="q3", nodes=nodes, constants=constants)
    operators = Counter(op for op, _ in nodes_of(dunnock, save(model, tmp_path)))
    assert (operators["Attention"], operators["ShapeOf"], operators["Range"]) == (3, 1, 1)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (step([13], 1, 12, **tables()), "rotary table"),
        (step([7], 1, 6, ids=np.array([[-1]]), **tables()), "rotary table"),
        (step([9], 1, 6, total=7, **tables()), "the past has 6"),
        (step([7], 1, 6, total=6, **tables()), "don't fit"),
    ],
)
def test_bad_positions_fail_the_run(dunnock, tmp_path, inputs, message):
    arguments = []
    for name, array in inputs.items():
        np.save(tmp_path / f"{name}.npy", array)
        arguments += ["-i", tmp_path / f"{name}.npy"]
    path = save(model_of(inputs, ROTARY), tmp_path)
    assert message in dunnock("run", path, *arguments, status=1).stderr

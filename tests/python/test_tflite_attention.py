"""Attention in TFLite files: plain operators, composites, and LiteRT's generative operators."""

import json
import subprocess

import numpy as np
import pytest
from ai_edge_litert import pywrap_genai_ops
from ai_edge_litert.interpreter import InterpreterWithCustomOps, load_delegate
from flatbuffers import flexbuffers
from tflite_models import (
    BUILTIN,
    XNNPACK,
    Graph,
    Node,
    Numbers,
    assert_close,
    build,
    constant,
    given,
    interpret,
    ints,
    litert,
    options,
    result,
)

numbers = Numbers(16)
TOKENS, KEYS, HEADS, KEY_HEADS, SIZE = 3, 5, 4, 2, 8


def with_generative_kernels(model, **arguments):
    return InterpreterWithCustomOps(
        [pywrap_genai_ops.GenAIOpsRegisterer],
        model_content=model,
        experimental_op_resolver_type=BUILTIN,
        **arguments,
    )


def generative(model, runs):
    return interpret(with_generative_kernels(model), runs)


def custom(name, inputs, shapes, **settings):
    outputs = [result(shape=shape) for shape in shapes]
    return Graph(Node(name, inputs, outputs, bytes(flexbuffers.Dumps(settings))))


def operands(key_heads=KEY_HEADS, tokens=TOKENS):
    shapes = [(1, tokens, HEADS, SIZE), *[(1, KEYS, key_heads, SIZE)] * 2, (1, 1, tokens, KEYS)]
    return [given(numbers.floats(*shape)) for shape in shapes]


@pytest.fixture
def operators(dunnock, tmp_path):
    def call(model):
        (tmp_path / "model").write_bytes(model)
        nodes = json.loads(dunnock("inspect", tmp_path / "model", "--json").stdout)["nodes"]
        return [node["op"] for node in nodes if node["op"] != "Reshape"]

    return call


def decomposition(queries, keys, values, mask, cap=None):
    """Grouped attention in builtin operators, whose products have rank 3."""
    nodes = []

    def add(name, *inputs, table=None, dtype=np.float32):
        nodes.append(Node(name, list(inputs), [result(dtype)], table))
        return nodes[-1].outputs[0]

    def by_head(x):
        return add("TRANSPOSE", x, ints([0, 2, 1, 3]))

    def repeated(x):
        x = add("RESHAPE", by_head(x), ints([1, KEY_HEADS, 1, KEYS, SIZE]))
        x = add("BROADCAST_TO", x, ints([1, KEY_HEADS, HEADS // KEY_HEADS, KEYS, SIZE]))
        return add("RESHAPE", x, ints([HEADS, KEYS, SIZE]))

    rows = add("MUL", by_head(queries), constant(np.float32(0.25)))
    rows = add("RESHAPE", rows, ints([HEADS, TOKENS, SIZE]))
    scores = add("BATCH_MATMUL", rows, repeated(keys), table=options("BatchMatMul", adjY=True))
    if cap:
        scores = add("TANH", add("DIV", scores, constant(np.float32(cap))))
        scores = add("MUL", scores, constant(np.float32(cap)))
    scores = add("ADD", add("RESHAPE", scores, ints([1, HEADS, TOKENS, KEYS])), mask)
    weights = add("SOFTMAX", scores, table=options("Softmax", beta=1.0))
    seen = add(
        "LOGICAL_NOT", add("EQUAL", scores, constant(np.float32(-np.inf)), dtype=bool), dtype=bool
    )
    seen = add("REDUCE_ANY", seen, ints([3]), table=options("Reducer", keepDims=True), dtype=bool)
    zeros = constant(np.zeros((1, HEADS, TOKENS, KEYS), np.float32))
    weights = add("SELECT_V2", add("LOGICAL_NOT", seen, dtype=bool), zeros, weights)
    weights = add("RESHAPE", weights, ints([HEADS, TOKENS, KEYS]))
    sums = add("BATCH_MATMUL", weights, repeated(values), table=options("BatchMatMul"))
    by_head(add("RESHAPE", sums, ints([1, HEADS, TOKENS, SIZE])))
    return Graph(*nodes, inputs=[queries, keys, values, mask])


@pytest.mark.parametrize("is_composite", [False, True])
def test_builtin_operators_become_attention(run_model, operators, is_composite):
    inputs = operands()
    inputs[3].array[0, 0, 1] = -np.inf
    plain = decomposition(*inputs)
    table = options(
        "StableHLOComposite", name="odml.scaled_dot_product_attention", decompositionSubgraphIndex=1
    )
    caller = Graph(Node("STABLEHLO_COMPOSITE", operands(), [result()], table))
    model = build(caller, plain) if is_composite else build(plain)
    assert operators(model) == ["Attention"]
    assert_close(run_model(model, plain.feeds), litert(build(plain), plain.feeds, XNNPACK))


# With several key heads, LiteRT's own kernel is right for one token only.
@pytest.mark.parametrize(("key_heads", "tokens"), [(1, 3), (2, 1), (4, 1)])
@pytest.mark.parametrize("settings", [{}, {"scale": 0.7}])
def test_the_custom_attention(run_model, operators, key_heads, tokens, settings):
    inputs, shapes = operands(key_heads, tokens), [(1, tokens, HEADS, SIZE)]
    graph = custom("odml.scaled_dot_product_attention", inputs, shapes, **settings)
    assert operators(build(graph)) == ["Attention"]
    assert_close(run_model(build(graph), graph.feeds), generative(build(graph), [graph.feeds])[0])


def test_the_custom_attention_has_a_cap(run_model):
    inputs = operands()
    graph = custom("odml.scaled_dot_product_attention", inputs, [()], scale=0.25, logit_cap=0.5)
    wanted = litert(build(decomposition(*inputs, cap=0.5)), graph.feeds)
    assert_close(run_model(build(graph), graph.feeds), wanted)


def test_the_custom_normalisation(run_model):
    x, scale = numbers.floats(2, 3, 8), numbers.floats(8)
    graph = custom("odml.rms_norm", [given(x), constant(scale)], [()], epsilon=0.25)
    wanted = x / np.sqrt(np.mean(x * x, -1, keepdims=True) + np.float32(0.25)) * scale
    assert_close(run_model(build(graph), graph.feeds), [wanted])


def cache_update(positions):
    shape = (1, KEYS, KEY_HEADS, SIZE)
    caches = [given(numbers.floats(*shape)) for _ in "kv"]
    rows = [given(numbers.floats(1, TOKENS, KEY_HEADS, SIZE)) for _ in "kv"]
    inputs = [*caches, given(np.int32(positions)), *rows]
    return custom("odml.update_external_kv_cache", inputs, [shape] * 2)


@pytest.mark.parametrize("positions", [[1, 2, 3], [0, 4, 4], [2, 3, 0], [3, 0, 4]])
def test_an_external_cache(run_model, positions):
    graph = cache_update(positions)
    wanted = generative(build(graph), [graph.feeds])[0]
    assert_close(run_model(build(graph), graph.feeds), wanted, error=0)


@pytest.mark.parametrize("positions", [[3, 4, 5], [-1, 0, 1]])
def test_a_position_outside_the_cache_is_refused(run_model, positions):
    graph = cache_update(positions)
    with pytest.raises(AssertionError, match="index"):
        run_model(build(graph), graph.feeds)


def own_cache(first):
    rows = [given(numbers.floats(1, 2, KEY_HEADS, SIZE)) for _ in "kv"]
    shapes = [(1, KEYS, KEY_HEADS, SIZE)] * 2
    positions = given(np.int64([first, first + 1]))
    return custom(
        "odml.update_kv_cache", [positions, *rows], shapes, kv_cache_max=KEYS, num_layers=1
    )


def test_a_cache_of_its_own_slides_when_it_is_full(programs, tmp_path):
    runs = [own_cache(first).feeds for first in (0, 2, 4, 5, 3, 9, 14)]
    model = build(own_cache(0))
    paths = [tmp_path / name for name in ("model", "inputs", "outputs")]
    paths[0].write_bytes(model)
    paths[1].write_bytes(b"".join(array.tobytes() for feeds in runs for array in feeds))
    subprocess.run([programs / "run_sequence", paths[0], "ref", *paths[1:]], check=True)
    assert np.array_equal(np.fromfile(paths[2], np.float32), np.ravel(generative(model, runs)))


@pytest.mark.parametrize(
    ("graph", "is_taken"),
    [
        (
            custom("odml.scaled_dot_product_attention", operands(1), [(1, TOKENS, HEADS, SIZE)]),
            True,
        ),
        (cache_update([1, 2, 0]), True),
        (own_cache(1), False),
    ],
)
def test_the_delegate_takes_those_without_state(programs, graph, is_taken):
    delegate = load_delegate(str(programs.parent / "lib/libdunnock_delegate.so"))
    interpreter = with_generative_kernels(build(graph), experimental_delegates=[delegate])
    assert_close(
        interpret(interpreter, [graph.feeds])[0], generative(build(graph), [graph.feeds])[0]
    )
    assert any(node["op_name"] == "DELEGATE" for node in interpreter._get_ops_details()) == is_taken

"""Attention and rotary embedding in plain ONNX operators, as exporters write them."""

import collections
import json
import re

import numpy as np
import onnx
import pytest
from onnx_models import assert_match, build, floats, oracle

SIZES = {"B": 2, "T": 5, "S": 7, "P": 3, "L": 8, "C": 2}
CONSTANTS = {
    "zero": np.float32(0),
    "half": np.float32(0.5),
    "hidden": np.float32(-np.inf),
    "lowest": np.finfo(np.float32).min,
    "slight": np.float32(-1e9),
}


def model_of(nodes, inputs, outputs="y", dtype=np.float32, **constants):
    """`inputs` gives shapes, with letters for dynamic sizes. `[1, 2]` in a node is a constant."""
    lists = {}

    def name_list(found):
        return lists.setdefault(found[1], f"list{len(lists)}")

    nodes = re.sub(r"(?<!=)\[([-\d, ]+)\]", name_list, nodes)
    constants |= {name: np.array(json.loads(f"[{text}]")) for text, name in lists.items()}
    constants |= {name: value for name, value in CONSTANTS.items() if name in nodes}
    constants = {
        name: value.astype(dtype) if value.dtype == np.float32 else value
        for name, value in constants.items()
    }
    model = build(nodes, feeds_for(inputs, dtype), constants, outputs=outputs)
    for port in model.graph.input:
        for dimension, size in zip(port.type.tensor_type.shape.dim, inputs[port.name]):
            if isinstance(size, str):
                dimension.dim_param = size
    return model


def feeds_for(inputs, dtype=np.float32, **sizes):
    """`keep` is bool, and hides all the keys from the first query."""
    feeds = {}
    for seed, (name, shape) in enumerate(inputs.items()):
        values = floats(*[(SIZES | sizes).get(size, size) for size in shape], seed=seed)
        feeds[name] = values > -0.5 if name == "keep" else values.astype(dtype)
        if name == "keep":
            feeds[name][..., 0, :] = False
    return feeds


@pytest.fixture
def inspected(dunnock, tmp_path):
    def call(model, *flags):
        onnx.save(model, tmp_path / "model.onnx")
        report = json.loads(dunnock("inspect", tmp_path / "model.onnx", "--json", *flags).stdout)
        work = [node for node in report["nodes"] if node["backend"] != "runtime"]
        views = ("Reshape", "Squeeze", "Unsqueeze")
        report["work"] = [node["op"] for node in work if node["op"] not in views]
        return report

    return call


@pytest.fixture
def check(inspected, run_model):
    """Compares with ONNX Runtime at each set of sizes, and gives the inspection."""

    def call(nodes, inputs, sizes=({},), flags=(), dtype=np.float32, **others):
        model = model_of(nodes, inputs, dtype=dtype, **others)
        for one in sizes:
            feeds = feeds_for(inputs, dtype, **one)
            got = run_model(model.SerializeToString(), feeds, *flags)
            assert_match(got, oracle(model).run(None, feeds), 2e-5 if dtype == np.float32 else 4e-3)
        return inspected(model, *flags)

    return call


def heads(name, source):
    return f"""{name}0 = Shape<end=2>({source})  {name}1 = Concat<axis=0>({name}0, [-1, 6])
        {name}2 = Reshape({source}, {name}1)  {name} = Transpose<perm=[0,2,1,3]>({name}2) """


PROJECTIONS = "xq = MatMul(x, wq)  xk = MatMul(x, wk)  xv = MatMul(x, wv) "
HEADS = PROJECTIONS + heads("q", "xq") + heads("k", "xk") + heads("v", "xv")
SCORES = "kt = Transpose<perm=[0,1,3,2]>(k)  s = MatMul(q, kt) "
GUARDED = "p0 = Softmax(m)  nan = IsNaN(p0)  p = Where(nan, zero, p0) "
RESULT = "o = MatMul(p, v)  ot = Transpose<perm=[0,2,1,3]>(o)  y = Reshape(ot, [0, 0, -1]) "
X = {"x": ("B", "T", 8)}
KEEP = {"keep": ("B", 1, "T", "T")}
BIAS = {"bias": (1, 4, "T", "T")}


def weights(key_heads=4):
    sizes = {"wq": 24, "wk": 6 * key_heads, "wv": 6 * key_heads}
    return {name: floats(8, size, seed=i) / 3 for i, (name, size) in enumerate(sizes.items())}


@pytest.mark.parametrize(
    ("steps", "more", "others"),
    [
        ("p = Softmax(s)", {}, ""),
        ("m = Div(s, half)  p = Softmax<axis=3>(m)", {}, ""),
        ("a = Add(bias, s)  m = Mul(a, half)  p = Softmax(m)", BIAS, "Multiply"),
        ("a = Div(s, half)  b = Tanh(a)  c = Mul(b, half)  m = Sub(c, bias)" + GUARDED, BIAS, "Multiply"),
        ("a = Where(keep, zero, hidden)  m = Add(s, a)" + GUARDED, KEEP, ""),
        ("m = Where(keep, s, hidden)" + GUARDED, KEEP, ""),
        ("m = Where(keep, s, lowest)  p = Softmax(m)", KEEP, "Select"),
        ("a = Add(s, bias)  m = Where(keep, lowest, a)  p = Softmax(m)", KEEP | BIAS, "Select"),
        ("m = Where(keep, s, slight)  p = Softmax(m)", KEEP, "Not Or ReduceMax Select Broadcast Broadcast"),
        ("a = Where(keep, zero, hidden)  b = Add(s, a)  m = Max(b, lowest)  p = Softmax(m)", KEEP, "Clamp Select"),
        ("a = Cast<to=1>(s)  e = Exp(a)  n = ReduceSum(e, [-1])  p = Div(e, n)", {}, ""),
        ("m = Mul(s, gain)  p = Softmax(m)", {"gain": (4, 1, 1)}, "Multiply"),
    ],
)  # fmt: skip
def test_the_steps_between_the_products(check, steps, more, others):
    nodes = f"{HEADS} {SCORES} {steps} {RESULT}"
    report = check(nodes, X | more, [{}, {"B": 1, "T": 1}], **weights())
    wanted = ["FullyConnected"] * 3 + ["Attention", *others.split()]
    assert sorted(report["work"]) == sorted(wanted)


@pytest.mark.parametrize(
    ("steps", "outputs", "reason"),
    [
        ("p = Softmax<axis=2>(s)", "y", "its Softmax isn't over the keys"),
        ("p = Softmax(s)", "y, p", "its probabilities are also used elsewhere"),
        ("p = Softmax(s)", "y, s", "its scores are also used elsewhere"),
        ("m = Relu(s)  p = Softmax(m)", "y", "its scores go through Clamp"),
        ("m = Mul(s, bias)  p = Softmax(m)", "y", "its scores go through Multiply"),
        ("m = Sub(bias, s)  p = Softmax(m)", "y", "its scores go through Subtract"),
        ("a = Add(s, bias)  m = Tanh(a)  p = Softmax(m)", "y", "its scores go through Tanh"),
        ("m = Neg(s)  p = Softmax(m)", "y", "its scores are scaled by -1"),
        ("m = Where(keep, s, zero)  p = Softmax(m)", "y", "it fills scores with 0, which may not hide them"),
        ("a = Softmax(s)  p = Where(keep, a, zero)", "y", "its probabilities go through Select"),
        ("a = Softmax(s)  p = Add(a, bias)", "y", "its probabilities go through Add"),
    ],
)  # fmt: skip
def test_lookalikes_stay_and_are_reported(check, steps, outputs, reason):
    more = {name: shape for name, shape in (KEEP | BIAS).items() if name in steps}
    report = check(f"{HEADS} {SCORES} {steps} {RESULT}", X | more, outputs=outputs, **weights())
    assert "Attention" not in report["work"]
    assert [(m["pattern"], m["reason"]) for m in report["near_misses"]] == [("Attention", reason)]


PLAIN = "s = MatMul(q, k)  m = Add(s, mask)  p = Softmax(m)  y = MatMul(p, v)"


@pytest.mark.parametrize(
    ("q", "k", "v", "mask", "fused"),
    [
        ((5, 6), (6, 7), (7, 3), (7,), True),
        (("B", "T", 6), ("C", 6, "S"), ("C", "S", 3), ("T", "S"), True),
        (("B", 4, "T", 6), ("C", 4, 6, "S"), ("C", 4, "S", 3), ("T", "S"), True),
        ((1, 4, 5, 6), (2, 4, 6, 7), (2, 4, 7, 3), (2, 1, 1, 7), True),
        ((2, 4, 5, 6), (6, 7), (1, 7, 3), (4, 5, 1), True),
        ((2, 3, 2, 5, 6), (2, 3, 1, 6, 7), (2, 3, 1, 7, 3), (3, 1, 5, 7), True),
        ((2, 3, 2, 5, 6), (2, 1, 2, 6, 7), (2, 1, 2, 7, 3), (5, 7), False),
        ((2, 1, 5, 6), (2, 4, 6, 7), (2, 4, 7, 3), (5, 7), False),
        ((2, "B", 5, 6), (2, "C", 6, 7), (2, "C", 7, 3), (5, 7), False),
        ((2, "B", 5, 6), (2, 2, 6, 7), (2, 2, 7, 3), (5, 7), True),
        ((2, 4, 5, 6), (2, 1, 6, 7), (2, 4, 7, 3), (5, 7), False),
        ((1, 4, 5, 6), (1, 4, 6, 7), (1, 4, 7, 3), ("B", 1, 5, 7), False),
        ((4, 5, 6), (4, 6, 7), (4, 7, 3), (2, 1, 5, 7), False),
    ],
)
def test_products_of_any_rank_broadcast(check, q, k, v, mask, fused):
    sizes = [{}, {"B": 1}, {"C": 1}] if "B" in (*q, *mask) else [{}]
    report = check(PLAIN, {"q": q, "k": k, "v": v, "mask": mask}, sizes)
    assert ("Attention" in report["work"]) == fused
    assert bool(report.get("near_misses")) != fused


def test_the_probabilities_may_be_on_the_right(check):
    nodes = """qt = Transpose<perm=[0,1,3,2]>(q)  s = MatMul(qt, k)  p = Softmax(s)
        pt = Transpose<perm=[0,1,3,2]>(p)  y = MatMul(v, pt)"""
    report = check(nodes, {"q": (2, 3, 6, 5), "k": (2, 3, 6, 7), "v": (2, 3, 4, 7)})
    assert "Attention" in report["work"]


def test_heads_that_are_merged_into_the_batch(check):
    nodes = f"""{HEADS} b = Shape<end=1>(x)  t = Shape<start=1, end=2>(x)  n = Mul(b, [4])
        merged = Concat<axis=0>(n, [-1, 6])  apart = Concat<axis=0>(b, [4], t, t)
        q3 = Reshape(q, merged)  k3 = Reshape(k, merged)  v3 = Reshape(v, merged)
        kt = Transpose<perm=[0,2,1]>(k3)  s = MatMul(q3, kt)  s4 = Reshape(s, apart)
        m4 = Add(s4, mask)  rows = Concat<axis=0>(n, t, t)  m = Reshape(m4, rows)  p = Softmax(m)
        o3 = MatMul(p, v3)  result = Concat<axis=0>(b, [4], t, [6])  o = Reshape(o3, result)
        y = Transpose<perm=[0,2,1,3]>(o)"""
    report = check(nodes, X | {"mask": ("B", 1, "T", "T")}, **weights())
    assert report["work"] == ["FullyConnected"] * 3 + ["Attention"]


def test_a_mask_for_each_window(check):
    nodes = f"""{HEADS} {SCORES} a = Add(s, bias)  b = Reshape(a, [-1, 3, 4, 5, 5])
        c = Add(b, windows)  m = Reshape(c, [-1, 4, 5, 5])  p = Softmax(m) {RESULT}"""
    masks = {"bias": floats(4, 5, 5), "windows": floats(3, 1, 5, 5)}
    report = check(nodes, {"x": (6, 5, 8)}, **weights(), **masks)
    assert report["work"] == ["FullyConnected"] * 3 + ["Attention"]


@pytest.mark.parametrize("mask", [(1, 1, 5, 7), (3, 2, 1, 7), (3, 1, 5, 7)])
def test_a_mask_on_heads_that_are_folded_into_the_tokens(check, mask):
    nodes = """s = MatMul(q, k)  apart = Reshape(s, [3, 2, 5, 7])  sum = Add(apart, mask)
        m = Reshape(sum, [1, 3, 10, 7])  p = Softmax(m)  y = MatMul(p, v)"""
    inputs = {"q": (1, 3, 10, 6), "k": (1, 3, 6, 7), "v": (1, 3, 7, 6), "mask": mask}
    assert "Attention" in check(nodes, inputs)["work"]


@pytest.mark.parametrize("mask", [(1, 1, 5, 7), (1, 4, 1, 7)])
def test_a_mask_of_a_higher_rank_than_the_scores(check, mask):
    nodes = PLAIN.replace("y = MatMul(p,", "p3 = Reshape(p, [4, 5, 7])  y = MatMul(p3,")
    inputs = {"q": (4, 5, 6), "k": (4, 6, 7), "v": (4, 7, 6), "mask": mask}
    assert "Attention" in check(nodes, inputs)["work"]


def test_a_repeat_whose_sizes_come_from_another_input(check):
    nodes = (
        """b = Shape<end=1>(q)  n = Shape(other)  five = Concat<axis=0>(b, [2, 2], n, [6])
        four = Concat<axis=0>(b, [4], n, [6])  u = Unsqueeze(x, [2])  e = Expand(u, five)
        k = Reshape<allowzero=1>(e, four)"""
        + f" {SCORES} p = Softmax(s)  y = MatMul(p, k)"
    )
    inputs = {"q": ("B", 4, "T", 6), "x": ("C", 2, "L", 6), "other": ("S",)}
    report = check(nodes, inputs, [{"L": 7}, {"L": 1, "C": 1}])
    attention = next(node for node in report["nodes"] if node["op"] == "Attention")
    assert attention["inputs"][1]["shape"][1] == 2


def rotated(name, source, start=0, end=6):
    middle = (start + end) // 2
    return f"""{name}a = Slice({source}, [{start}], [{middle}], [3])
        {name}b = Slice({source}, [{middle}], [{end}], [3])  {name}n = Neg({name}b)
        {name}j = Concat<axis=-1>({name}n, {name}a)  {name}c = Mul({source}, cos)
        {name}s = Mul({name}j, sin)  {name} = Add({name}c, {name}s) """


# Rotary embedding is looked for only in a graph that may have attention.
ATTENDED = " chances = Softmax(square)  other = MatMul(chances, square)"
OTHER = {"square": (3, 3)}
EVENS = "a = Slice(x, [0], [6], [3], [2])  b = Slice(x, [1], [6], [3], [2]) "
PAIRS = "x5 = Reshape(x, [0, 0, 0, 3, 2])  a = Gather<axis=4>(x5, first)  b = Gather<axis=4>(x5, second) "
TURN = """ac = Mul(a, cos)  bs = Mul(sin, b)  bc = Mul(b, cos)  as = Mul(a, sin)
    u = Sub(ac, bs)  w = Add(as, bc) """


def stacked(name, first, second):
    return f"""u5 = Unsqueeze({first}, [-1])  w5 = Unsqueeze({second}, [-1])
        j5 = Concat<axis=4>(u5, w5)  {name} = Reshape(j5, [0, 0, 0, -1]) """


@pytest.mark.parametrize("by_head", [False, True])
@pytest.mark.parametrize(
    ("nodes", "width", "fused"),
    [
        (rotated("y", "x"), 6, True),
        ("r, rest = Split<axis=3>(x, [4, 2])" + rotated("z", "r", 0, 4) + "y = Concat<axis=3>(z, rest)", 4, True),
        (EVENS + "n = Neg(b)" + stacked("j", "n", "a") + "c = Mul(x, cos)  s = Mul(j, sin)  y = Add(s, c)", 6, True),
        ("a, b = Split<axis=3, num_outputs=2>(x)" + TURN + "y = Concat<axis=3>(u, w)", 3, True),
        (EVENS + TURN + stacked("y", "u", "w"), 3, True),
        (PAIRS + TURN + stacked("y", "u", "w"), 3, True),
        (EVENS + TURN + "y = Concat<axis=3>(u, w)", 3, False),
        ("b, a = Split<axis=3, num_outputs=2>(x)" + TURN + "y = Concat<axis=3>(u, w)", 3, False),
        (rotated("y", "x").replace("Neg", "Abs"), 6, False),
        (rotated("y", "x").replace("yc = Mul(x", "e = Exp(x)  yc = Mul(e"), 6, False),
    ],
)  # fmt: skip
def test_rotary_embedding(check, nodes, width, fused, by_head):
    table = ("C", 1, "S", width) if by_head else ("C", "S", 1, width)
    inputs = {"x": ("B", 4, "T", 6) if by_head else ("B", "T", 4, 6), "cos": table, "sin": table}
    indices = {"first": np.int64(0), "second": np.int64(1)} if "first" in nodes else {}
    sizes = [{"S": 5}, {"S": 1, "C": 1}]
    work = check(nodes + ATTENDED, inputs | OTHER, sizes, outputs="y, other", **indices)["work"]
    assert ("Rotary" in work) == fused
    assert ("Multiply" in work) != fused
    assert not fused or not {"Slice", "Split", "Gather"} & set(work)


def test_tables_for_each_head_are_no_rotary(check):
    inputs = {"x": (2, 4, 5, 6), "cos": (4, 5, 6), "sin": (4, 5, 6)}
    report = check(rotated("y", "x") + ATTENDED, inputs | OTHER, outputs="y, other")
    assert [miss["pattern"] for miss in report["near_misses"]] == ["Rotary"]


def repeated(name, source, axis=2):
    copies = f"{name}b, [2, 2], {name}s, [6]"
    return f"""{name}u = Unsqueeze({source}, [{axis}])  {name}b = Shape<end=1>({source})
        {name}s = Shape<start=2, end=3>({source})  {name}e = Concat<axis=0>({copies})
        {name}x = Expand({name}u, {name}e)  {name}f = Concat<axis=0>({name}b, [4], {name}s, [6])
        {name} = Reshape({name}x, {name}f) """


def decoder(layers=2, spare=0, axis=2):
    """As Optimum writes Llama. The mask is longer than the keys by `spare`."""
    nodes = f"""past = Shape<start=2, end=3>(past_k0)  t = Shape<start=1, end=2>(x0)
        all = Add(past, t)  longer = Add(all, [{spare}])  first = Squeeze(past)  last = Squeeze(all)
        end = Squeeze(longer)  one = Squeeze([1])  none = Squeeze([0])  rows = Range(first, last, one)
        columns = Range(none, end, one)  column = Unsqueeze(rows, [1])  seen = LessOrEqual(columns, column)
        batch = Shape<end=1>(x0)  size = Concat<axis=0>(batch, [1], t, longer)  causal = Expand(seen, size) """
    inputs = {"x0": ("B", "T", 8), "cos": (1, 1, "T", 6), "sin": (1, 1, "T", 6)}
    outputs = [f"x{layers}"]
    for i in range(layers):
        layer = f"""{PROJECTIONS} {heads("qh", "xq")} {heads("kh", "xk")} {heads("vh", "xv")}
            {rotated("q", "qh")} {rotated("kr", "kh")}
            new_k = Concat<axis=-2>(past_k, kr)  new_v = Concat<axis=-2>(past_v, vh)
            {repeated("k", "new_k", axis)} {repeated("v", "new_v", axis)}
            keys = Shape<start=2, end=3>(k)  own = Slice(causal, [0], keys, [3])
            qq = Mul(q, half)  kt = Transpose<perm=[0,1,3,2]>(k)  kk = Mul(kt, half)  s = MatMul(qq, kk)
            a = Where(own, zero, hidden)  m = Add(s, a) {GUARDED} {RESULT} z = MatMul(y, wo)"""
        own = {*re.findall(r"(\w+) = ", layer), "past_k", "past_v", "x"}
        names = {name: f"{name}_{i}" for name in own}
        names |= {name: f"{name}{i}" for name in ("past_k", "past_v", "new_k", "new_v", "x")}
        names["z"] = f"x{i + 1}"
        nodes += re.sub(r"\w+", lambda word, names=names: names.get(word[0], word[0]), layer) + " "
        inputs |= {f"past_{which}{i}": ("B", 2, "PL"[i], 6) for which in "kv"}
        outputs += [f"new_k{i}", f"new_v{i}"]
    others = {"outputs": ", ".join(outputs), "wo": floats(24, 8) / 5, **weights(2)}
    return nodes, inputs, others


STEPS = [{"P": 0, "L": 0}, {"P": 3, "L": 3}, {"P": 4, "L": 4, "T": 1, "B": 1}]


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_decoder_s_caches_go_from_port_to_port(check, dtype):
    nodes, inputs, others = decoder()
    report = check(nodes, inputs, STEPS, dtype=dtype, **others)
    counts = collections.Counter(op for op in report["work"] if "FullyConnected" not in op)
    assert set(counts) <= {"Rotary", "Attention", "Cast", "Broadcast"}
    attentions = [node for node in report["nodes"] if node["op"] == "Attention"]
    assert (counts["Rotary"], len(attentions)) == (4, 2)
    for i, node in enumerate(attentions):
        assert [port["name"] for port in node["inputs"][-2:]] == [f"past_k{i}", f"past_v{i}"]
        assert [port["name"] for port in node["outputs"][1:]] == [f"new_k{i}", f"new_v{i}"]
    # Only the first cache's length is read, and no layer has a mask of its own.
    read = {node["inputs"][0]["name"] for node in report["nodes"] if node["op"] == "ShapeOf"}
    assert read == {"x0", "past_k0"}
    assert "Slice" not in [node["op"] for node in report["nodes"]]


def test_a_mask_that_is_longer_than_the_keys_is_still_cut(check):
    nodes, inputs, others = decoder(spare=2)
    report = check(nodes, inputs, [*STEPS, {"P": 3, "L": 1}], **others)
    assert report["work"].count("Attention") == 2


def test_caches_of_different_lengths_are_refused(dunnock, tmp_path):
    nodes, inputs, others = decoder()
    onnx.save(model_of(nodes, inputs, **others), tmp_path / "model.onnx")
    np.savez(tmp_path / "in.npz", **feeds_for(inputs, P=3, L=1))
    result = dunnock("run", tmp_path / "model.onnx", "-i", tmp_path / "in.npz", status=1)
    assert "doesn't broadcast to scores" in result.stderr


def test_heads_that_are_tiled_are_not_grouped(check):
    nodes, inputs, others = decoder(layers=1, axis=1)
    work = check(nodes, inputs, STEPS[1:2], **others)["work"]
    assert (work.count("Attention"), work.count("Concatenate")) == (1, 2)


def test_it_is_found_in_a_branch(check):
    branch = f"{HEADS} {SCORES} p = Softmax(s) {RESULT}".replace(" y = ", " z = ")
    nodes = f"""sum = ReduceSum<keepdims=0>(x)  known = Greater(sum, lowest)
        y = If(known) <then_branch = yes () => (z) {{ {branch} }},
                       else_branch = no () => (w) {{ w = MatMul(x, wq) }}>"""
    work = check(nodes, X, **weights())["work"]
    assert "Attention" in work
    assert "Transpose" not in work


def split(order="q0, k0, v0", sizes="[24, 24, 24]"):
    parts = "".join(heads(name + "h", name + "0") for name in "qkv")
    return f"{order} = Split<axis=2>(all, {sizes}) {parts} v = Identity(vh) "


UNROTATED = "q = Identity(qh)  k = Identity(kh) "
UNBOUND = """five = Reshape(all, [0, 0, 3, 4, 6])  three = Transpose<perm=[2,0,3,1,4]>(five)
    q1, k1, v1 = Split<num_outputs=3>(three)  q2 = Squeeze(q1, [0])  q = Mul(q2, half)
    k = Squeeze(k1, [0])  v = Squeeze(v1, [0]) """


@pytest.mark.parametrize(
    ("nodes", "packed"),
    [
        (split() + UNROTATED, True),
        (split() + rotated("q", "qh") + rotated("k", "kh"), True),
        (UNBOUND, True),
        (split("k0, q0, v0") + UNROTATED, False),
        (split() + rotated("q", "qh") + "k = Identity(kh)", False),
        (UNBOUND.replace("3, 4, 6", "4, 3, 6").replace("2,0,3,1,4", "3,0,2,1,4"), False),
    ],
)
def test_one_projection_stays_whole(check, nodes, packed):
    tables = {"cos": ("T", 6), "sin": ("T", 6)} if "cos" in nodes else {}
    nodes = f"all = MatMul(x, w) {nodes} {SCORES} p = Softmax(s) {RESULT}"
    work = check(nodes, X | tables, w=floats(8, 72) / 3)["work"]
    assert work.count("Attention") == 1
    assert (set(work) <= {"FullyConnected", "Rotary", "Attention", "Broadcast"}) == packed


@pytest.fixture
def on_opencl(programs):
    if not list(programs.parent.glob("lib/dunnock/opencl-*.so")):
        pytest.skip("this build has no OpenCL plug-in")
    return "-b", "opencl"


def test_a_device_takes_attention_whole(check, on_opencl):
    nodes = f"{HEADS} {SCORES} m = Add(s, bias)  p = Softmax(m) {RESULT}"
    report = check(nodes, X | BIAS, flags=on_opencl, **weights())
    assert collections.Counter(report["work"]) == {"FullyConnected": 3, "Attention": 1}


def test_it_takes_imported_operators_whole(check, on_opencl):
    nodes = """q = com.microsoft.MatMulNBits<K=32, N=24, bits=4, block_size=32>(x, codes, scales)
        y = com.microsoft.MultiHeadAttention<num_heads=4, unidirectional=1>(q, q, q, , , bias)"""
    codes = np.random.default_rng(0).integers(0, 256, (24, 1, 16), np.uint8)
    inputs = {"x": (2, 5, 32), "bias": (1, 4, 5, 5)}
    work = check(nodes, inputs, flags=on_opencl, codes=codes, scales=floats(24) / 30)["work"]
    assert work == ["PackedFullyConnected", "Attention"]


@pytest.mark.parametrize("backends", ["cpu,ref", "opencl,cpu,ref"])
def test_the_reports_take_attention(dunnock, tmp_path, request, backends):
    if "opencl" in backends:
        request.getfixturevalue("on_opencl")
    nodes, inputs, others = decoder(layers=1)
    onnx.save(model_of(nodes, inputs, **others), tmp_path / "model.onnx")
    np.savez(tmp_path / "in.npz", **feeds_for(inputs))
    arguments = [tmp_path / "model.onnx", "-i", tmp_path / "in.npz", "-b", backends, "--json"]
    profile = json.loads(dunnock("profile", *arguments, "--seconds", 0).stdout)["workloads"]
    operators = {op for each in profile for op in each["operators"]}
    assert {"Attention", "Rotary"} <= operators and "Softmax" not in operators
    compared = json.loads(dunnock("compare", *arguments).stdout)["workloads"]
    assert {each["name"] for each in compared} == {each["name"] for each in profile}

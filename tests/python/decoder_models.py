"""One tiny decoder in the forms that exporters write, and its definition in NumPy."""

import numpy as np
import onnx
from onnx_models import floats

IDS, CONTEXT = 40, 48
WEIGHTS = {
    "embeddings": floats(IDS, 32),
    "places": floats(CONTEXT, 32),
    "to_values": floats(32, 32) / 4,
    "to_cross": floats(32, 32, seed=1) / 4,
    "head": floats(32, IDS),
}
_CONSTANTS = {
    "zero": np.int64(0),
    "one": np.int64(1),
    "two": np.int64(2),
    "first": [0],
    "second": [1],
    "third": [2],
    "last": [-1],
    "end": [1 << 40],
    "by_head": [0, 0, 2, 16],
    "joined": [0, 0, 32],
    "quarter": np.float32(0.25),
    "hidden": np.float32(-np.inf),
}
CACHE = "float[b, 2, p, 16] past_key_values.0.{0}key, float[b, 2, p, 16] past_key_values.0.{0}value"


def logits_of(ids, recurrent=False, source=None):
    """Those of the last id."""
    x = WEIGHTS["embeddings"][ids].astype(np.float64) + WEIGHTS["places"][: len(ids)]
    keys, values = x.reshape(-1, 2, 16), (x @ WEIGHTS["to_values"]).reshape(-1, 2, 16)
    scores = np.exp(np.einsum("hs,khs->hk", keys[-1], -keys) / 4)
    y = x[-1] + np.einsum("hk,khs->hs", scores / scores.sum(1, keepdims=True), values).ravel()
    if recurrent:
        y += np.tanh(x.sum(0))
    if source is not None:
        y += (WEIGHTS["embeddings"][source] @ WEIGHTS["to_cross"]).sum(0)
    return y @ WEIGHTS["head"]


def greedy(ids, count, **form):
    ids = list(ids)
    for _ in range(count):
        ids.append(int(logits_of(ids, **form).argmax()))
    return ids[len(ids) - count :]


def parsed(inputs, outputs, nodes, **constants):
    """Names may have dots, and `constants` are beside the usual ones."""
    text = f"model ({inputs}) => ({outputs}) {{ {nodes} }}"
    for word in ("past_key_values", "present"):
        for name in ("key", "value", "decoder.key", "decoder.value", "encoder.key"):
            text = text.replace(f"{word}.0.{name}", f'"{word}.0.{name}"')
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]> {text}'
    )
    for name, value in {**WEIGHTS, **_CONSTANTS, **constants}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    return model.SerializeToString()


_EMBED = """
    words = Gather(embeddings, input_ids)
    x = Add(words, offsets)
    negated = Neg(x)
    v = MatMul(x, to_values)
"""
_HEADS = """
    q4 = Reshape(x, by_head)  q = Transpose<perm = [0, 2, 1, 3]>(q4)
    k4 = Reshape(negated, by_head)  new_keys = Transpose<perm = [0, 2, 1, 3]>(k4)
    v4 = Reshape(v, by_head)  new_values = Transpose<perm = [0, 2, 1, 3]>(v4)
"""
_COUNT = "shape = Shape(input_ids)  count = Gather(shape, one)"
_SLICED_PLACES = """
    total = Add(before, count)
    start = Unsqueeze(before, first)  stop = Unsqueeze(total, first)
    offsets = Slice(places, start, stop, first)
"""


def _attend(causal=True):
    """From q, keys, values, before and total."""
    mask = """
        queries_at = Range(before, total, one)  column = Unsqueeze(queries_at, second)
        keys_at = Range(zero, total, one)  seen = LessOrEqual(keys_at, column)
        masked = Where(seen, scores, hidden)
    """
    return f"""
        across = Transpose<perm = [0, 1, 3, 2]>(keys)
        products = MatMul(q, across)  scores = Mul(products, quarter)
        {mask if causal else "masked = Identity(scores)"}
        shares = Softmax<axis = -1>(masked)  mixed = MatMul(shares, values)
        by_token = Transpose<perm = [0, 2, 1, 3]>(mixed)  attended = Reshape(by_token, joined)
        y = Add(x, attended)
    """


def grouped():
    """As onnxruntime-genai's builder writes it: no positions, and a head size that is a symbol."""
    nodes = f"""
        {_COUNT}
        sums = ReduceSum<keepdims = 0>(attention_mask, second)  ends = Sub(sums, one)
        last_places = Cast<to = 6>(ends)
        mask_shape = Shape(attention_mask)  total = Gather(mask_shape, one)
        total32 = Cast<to = 6>(total)  before = Sub(total, count)
        at = Range(before, total, one)  offsets = Gather(places, at)
        {_EMBED}
        attended, present.0.key, present.0.value =
            com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 2>(
                x, negated, v, past_key_values.0.key, past_key_values.0.value, last_places, total32)
        y = Add(x, attended)  logits = MatMul(y, head)
    """
    cache = CACHE.format("").replace("16", "size")
    inputs = f"int64[b, n] input_ids, int64[b, t] attention_mask, {cache}"
    return parsed(inputs, "logits, present.0.key, present.0.value", nodes)


def plain(halves=False, recurrent=False):
    """As Optimum writes it. `halves` has float16 ports and int32 ones, other names, and keys that
    grow along their last axis."""
    kind, code, index = ("float16", 10, "int32") if halves else ("float", 1, "int64")
    past, present = ("past_key_0", "present_key_0") if halves else ("past.k", "present.k")
    order = "[0, 1, 3, 2]" if halves else "[0, 1, 2, 3]"
    state = """
        running = CumSum(x, one)  sums = Add(running, past_sum)
        present_sum = Slice(sums, last, end, second)  bent = Tanh(sums)  z = Add(y, bent)
    """
    nodes = f"""
        {_COUNT}
        past_shape = Shape(past_key_values.0.value)  before = Gather(past_shape, two)
        total = Add(before, count)  offsets = Gather(places, position_ids)
        {_EMBED} {_HEADS}
        stored = Cast<to = 1>("{past}")  old_keys = Transpose<perm = {order}>(stored)
        old_values = Cast<to = 1>(past_key_values.0.value)
        keys = Concat<axis = 2>(old_keys, new_keys)
        values = Concat<axis = 2>(old_values, new_values)
        to_store = Transpose<perm = {order}>(keys)  "{present}" = Cast<to = {code}>(to_store)
        present.0.value = Cast<to = {code}>(values)
        {_attend()} {state if recurrent else "z = Identity(y)"}
        wide = MatMul(z, head)  logits = Cast<to = {code}>(wide)
    """
    inputs = f"""{index}[b, n] input_ids, {index}[b, t] attention_mask, {index}[b, n] position_ids,
        {kind}[b, 2, {"16, p" if halves else "p, 16"}] "{past}",
        {kind}[b, 2, p, 16] past_key_values.0.value {", float[b, 1, 32] past_sum" * recurrent}"""
    outputs = f'logits, "{present}", present.0.value {", present_sum" * recurrent}'
    return parsed(inputs, outputs, nodes)


def _first_step():
    return f"""
        {_COUNT} before = Identity(zero) {_SLICED_PLACES} {_EMBED} {_HEADS}
        keys = Identity(new_keys)  values = Identity(new_values) {_attend()}
    """


def uncached(ids="input_ids", logits="logits"):
    nodes = f"{_first_step()} {logits} = MatMul(y, head)".replace("input_ids", ids)
    return parsed(f"int64[b, n] {ids}", logits, nodes)


def encoder():
    nodes = "last_hidden_state = Gather(embeddings, input_ids)"
    return parsed("int64[b, n] input_ids, int64[b, n] attention_mask", "last_hidden_state", nodes)


def after_encoder(form):
    """The "first", "with_past" or "merged" file. As in real ones, the step with a past has no
    causal mask, so it is right for one id only."""
    cross = """
        shown = Cast<to = 1>(encoder_attention_mask)  row = Unsqueeze(shown, second)
        gathered = MatMul(row, {0})  z = Add(y, gathered)  scored = MatMul(z, head)
    """
    first = f"""{_first_step()}
        cross = MatMul(encoder_hidden_states, to_cross) {cross.format("cross")}"""
    later = f"""
        {_COUNT}
        past_shape = Shape(past_key_values.0.decoder.key)  before = Gather(past_shape, two)
        {_SLICED_PLACES} {_EMBED} {_HEADS}
        keys = Concat<axis = 2>(past_key_values.0.decoder.key, new_keys)
        values = Concat<axis = 2>(past_key_values.0.decoder.value, new_values)
        {_attend(causal=False)} {cross.format("past_key_values.0.encoder.key")}
        cross = Identity(nothing)
    """
    inputs = ["int64[b, n] input_ids, int64[b, s] encoder_attention_mask"]
    outputs = [
        "logits",
        "present.0.decoder.key",
        "present.0.decoder.value",
        "present.0.encoder.key",
    ]
    results = ["scored", "keys", "values", "cross"]
    if form != "with_past":
        inputs.append("float[b, s, 32] encoder_hidden_states")
    if form != "first":
        inputs += [CACHE.format("decoder."), "float[b, s, 32] past_key_values.0.encoder.key"]
    if form == "merged":
        inputs.append("bool[1] use_cache_branch")
        signature = f"() => ({', '.join(results)})"
        nodes = f"""{", ".join(outputs)} = If<then_branch = later {signature} {{ {later} }},
            else_branch = start {signature} {{ {first} }}>(use_cache_branch)"""
    else:
        outputs = outputs if form == "first" else outputs[:-1]
        nodes = first if form == "first" else later
        nodes += " ".join(f"{to} = Identity({source})" for to, source in zip(outputs, results))
    nothing = np.zeros((0, 1, 32), np.float32)
    return parsed(", ".join(inputs), ", ".join(outputs), nodes, nothing=nothing)


def looking_up(table):
    """A decoder whose logits are the last id's row of a table."""
    nodes = "logits = Gather(table, input_ids)  present = Identity(past)"
    inputs = "int64[b, n] input_ids, float[1] past"
    return parsed(inputs, "logits, present", nodes, table=np.float32(table))

"""Sequences whose lengths, positions or shapes are known only at run time."""

import numpy as np
import pytest
from onnx_models import assert_match, build, floats, loosened, oracle

X = {"x": floats(3, 7, 2)}
CONSTANTS = {
    "go": True,
    "zero": [0],
    "one": [1],
    "first": 0,
    "last": -1,
    "two": 2,
    "twice": [1, 2, 1],
}


def check(run_model, nodes, more, outputs="y"):
    """Against ONNX Runtime, with the shape of x known at load, and not."""
    inputs = {**X, **{name: np.array(value) for name, value in more.items()}}
    model = build(nodes, inputs, CONSTANTS, outputs=outputs)
    right = oracle(model).run(None, inputs)
    for form in (model, loosened(model)):
        assert_match(run_model(form.SerializeToString(), inputs), right)


def loop(step, first="SequenceEmpty()"):
    """Makes `all` in n trips, each of which makes `more` from `some` and `k`, which is [i + 1]."""
    return f"""
        start = {first}
        all = Loop(n, go, start) <body = body (int64 i, bool c, seq(float[]) some)
                => (bool d, seq(float[]) more) {{
            d = Identity(c) j = Unsqueeze(i, zero) k = Add(j, one) {step} }}>
    """


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_a_loop_appends_ragged_items(run_model, axis):
    step = f"""axes = Constant<value_ints=[{axis}]>()
               item = Slice(x, zero, k, axes) more = SequenceInsert(some, item)"""
    nodes = f"{loop(step)} y = ConcatFromSequence<axis={axis}>(all) z = SequenceAt(all, two)"
    check(run_model, nodes, {"n": 4}, "y, z")


def test_items_that_keep_one_shape_are_not_copied_on_each_trip(run_model):
    step = "scale = Cast<to=1>(i) item = Mul(x, scale) more = SequenceInsert(some, item)"
    inputs = {**X, "n": np.array(1000)}
    model = build(f"{loop(step)} y = ConcatFromSequence<axis=0>(all)", inputs, CONSTANTS)
    # Copying the sequence each time would move 21 million elements.
    got = run_model(loosened(model).SerializeToString(), inputs, "--limit", "operations=2000000")
    assert_match(got, [np.concatenate([X["x"] * i for i in range(1000)])])


def test_items_whose_shapes_follow_a_carried_value(run_model):
    nodes = """
        none = SequenceEmpty()
        z, all = Loop(n, go, x, none) <body = body (int64 i, bool c, float[] old, seq(float[]) some)
                => (bool d, float[] new, seq(float[]) more) {
            d = Identity(c) new = Concat<axis=1>(old, x)
            size = Shape(old) item = ConstantOfShape(size) more = SequenceInsert(some, item) }>
        y = ConcatFromSequence<axis=1>(all)
    """
    check(run_model, nodes, {"n": 3})


@pytest.mark.parametrize("trips", [0, 1, 3])
def test_a_loop_reads_the_sequence_that_it_grows(run_model, trips):
    step = "old = SequenceAt(some, last) new = Add(old, x) more = SequenceInsert(some, new)"
    nodes = f"{loop(step, 'SequenceConstruct(x)')} y = ConcatFromSequence<axis=2, new_axis=1>(all)"
    check(run_model, nodes, {"n": trips})


def test_a_loop_of_no_trips_leaves_a_sequence_empty(run_model):
    step = "item = Slice(x, zero, k) more = SequenceInsert(some, item)"
    check(run_model, f"{loop(step)} y = SequenceLength(all)", {"n": 0})


def test_a_branch_in_a_loop_chooses_what_to_append(run_model):
    step = """
        count = SequenceLength(some) any = Greater(count, first)
        more = If(any) <
            then_branch = a () => (seq(float[]) t) {
                old = SequenceAt(some, last) new = Tile(old, twice)
                t = SequenceInsert(some, new, first) },
            else_branch = b () => (seq(float[]) e) { e = SequenceInsert(some, x) }>
    """
    check(run_model, f"{loop(step)} y = ConcatFromSequence<axis=1>(all)", {"n": 3})


def test_items_keep_what_is_known_of_their_shapes(run_model):
    step = "item = Tile(x, repeats) more = SequenceInsert(some, item)"
    nodes = f"""{loop(f"repeats = Concat<axis=0>(k, one, one) {step}")}
        item_2 = SequenceAt(all, two) y = LRN<size=3>(item_4) item_4 = Unsqueeze(item_2, zero)"""
    check(run_model, nodes, {"n": 3})


@pytest.mark.parametrize("condition", [True, False])
def test_branches_give_sequences_of_different_lengths_and_ranks(run_model, condition):
    nodes = """
        all, z = If(c) <
            then_branch = a () => (seq(float[]) t, u) {
                u = ReduceSum<keepdims=0>(x) t = SequenceConstruct(x, u) },
            else_branch = b () => (seq(float[]) e, v) { e = SplitToSequence(x) v = Neg(x) }>
        y = SequenceAt(all, last) n = SequenceLength(all)
    """
    check(run_model, nodes, {"c": condition}, "y, z, n")


@pytest.mark.parametrize("position", [0, 2, -1, -3])
def test_positions_at_run_time(run_model, position):
    nodes = """
        parts = SplitToSequence<axis=1>(x, step)
        longer = SequenceInsert(parts, x, p)
        shorter = SequenceErase(parts, p)
        y = ConcatFromSequence<axis=1>(longer)
        z = ConcatFromSequence<axis=1>(shorter)
        w = SequenceAt(parts, p)
    """
    check(run_model, nodes, {"p": position, "step": 3}, "y, z, w")


def test_a_split_whose_number_of_parts_comes_at_run_time(run_model):
    nodes = """kept = Slice(sizes, zero, n) parts = SplitToSequence<axis=-2>(x, kept)
               rest = SequenceErase(parts) y = ConcatFromSequence<axis=1>(rest)
               z = SequenceAt(parts, last)"""
    check(run_model, nodes, {"sizes": [2, 0, 1, 4, 9], "n": [4]}, "y, z")


@pytest.mark.parametrize(
    "parts", ["SplitToSequence<axis=1>(x, two)", "SplitToSequence<axis=1>(x)"], ids=["2", "1"]
)
def test_sequence_map(run_model, parts):
    nodes = f"""
        parts = {parts}
        scaled, sums = SequenceMap(parts, parts, s) <body = body (float[] a, float[] b, double c)
                => (float[] p, double[] q) {{
            p = Mul(a, b) sum = ReduceSum(a) wide = Cast<to=11>(sum) q = Mul(wide, c) }}>
        y = ConcatFromSequence<axis=1>(scaled)
        z = ConcatFromSequence<axis=0, new_axis=1>(sums)
    """
    check(run_model, nodes, {"s": 1.5}, "y, z")


@pytest.mark.parametrize(
    ("use", "message"),
    [
        ("y = ConcatFromSequence<axis=0>(all)", "shapes of its items differ"),
        ("n = Neg(s) y = SequenceAt(all, n)", "-5"),
        ("more = SequenceInsert(all, x, s) y = SequenceLength(more)", "5"),
        ("z = SplitToSequence(x, s) y = SequenceAt(z, two)", "2"),
    ],
)
def test_a_misuse_fails_the_run(run_model, use, message):
    inputs = {**X, "s": np.array(5)}
    model = build(f"all = SplitToSequence<axis=1>(x, s) {use}", inputs, CONSTANTS)
    with pytest.raises(AssertionError, match=f"(Concat|Gather|Sequence).*{message}"):
        run_model(model.SerializeToString(), inputs)

"""ONNX subgraphs and local functions."""

import numpy as np
import pytest
from onnx_models import assert_as_oracle, assert_match, build, floats, save

X = {"x": floats(3, 4)}


@pytest.mark.parametrize("condition", [True, False])
def test_nested_branches_read_outer_names(run_model, condition):
    nodes = """
        y = If(c) <
            then_branch = a () => (float[3, 4] t) {
                t = If(c) <then_branch = b () => (float[3, 4] u) { u = Mul(x, late) },
                           else_branch = c () => (float[3, 4] v) { v = Neg(x) }> },
            else_branch = d () => (float[3, 4] e) { e = Add(late, x) }>
    """
    inputs = {**X, "c": np.array(condition)}
    right = X["x"] * np.abs(X["x"]) if condition else X["x"] + np.abs(X["x"])
    model = build(f"{nodes} late = Abs(x)", inputs)
    assert_match(run_model(model.SerializeToString(), inputs), [right])


@pytest.mark.parametrize("broken", ["then_branch", "else_branch"])
def test_a_branch_that_cannot_run_fails_only_the_run_that_takes_it(
    run_model, dunnock, tmp_path, broken
):
    sound = "else_branch" if broken == "then_branch" else "then_branch"
    nodes = f"""y = If(c) <{broken} = a () => (t) {{ t = MatMul(x, x) }},
                           {sound} = b () => (e) {{ e = Neg(x) }}>"""
    inputs = {**X, "c": np.array(sound == "then_branch")}
    path = save(build(nodes, inputs), tmp_path)
    assert_match(run_model(path, inputs), [-X["x"]])
    with pytest.raises(AssertionError, match="takes a branch that can't run.*MatMul"):
        run_model(path, {**X, "c": ~inputs["c"]})


@pytest.mark.parametrize("trips", [1, 3, 100])
def test_loop_with_a_growing_value_and_an_early_end(run_model, trips):
    nodes = """
        y, sums = Loop(n, go, x) <body = body (int64 i, bool c, float[?, 4] all) => (more, longer, sum) {
            more = Less(i, last)
            longer = Concat<axis=0>(all, x)
            sum = ReduceSum<keepdims=0>(longer) }>
    """
    inputs = {**X, "n": np.array(trips)}
    model = build(nodes, inputs, {"go": True, "last": 4}, outputs="y, sums")
    made = min(trips, 5)
    sums = np.float32(X["x"].sum() * np.arange(2, made + 2))
    right = [np.tile(X["x"], (made + 1, 1)), sums]
    assert_match(run_model(model.SerializeToString(), inputs), right)


def test_a_break_ends_a_loop_that_has_no_first_condition(run_model):
    nodes = """
        y = Loop(n, "", x) <body = body (int64 i, bool c, float[3, 4] sum) => (more, next) {
            more = Less(i, last) next = Add(sum, x) }>
    """
    assert_as_oracle(run_model, build(nodes, X, {"n": 9, "last": 2}), X)


@pytest.mark.parametrize("joining", ["axis=1", "axis=-1, new_axis=1"])
def test_a_sequence_that_grows_in_a_loop(run_model, joining):
    nodes = f"""
        none = SequenceEmpty()
        rows = SplitToSequence(x)
        n = SequenceLength(rows)
        all, z = Loop(n, go, none, x) <body = body (int64 i, bool c, seq(float) some, float[?, 4] sum)
                => (bool d, seq(float) more, float[?, 4] next) {{
            d = Identity(c)
            row = SequenceAt(rows, i)
            next = Add(sum, row)
            more = SequenceInsert(some, next) }}>
        y = ConcatFromSequence<{joining}>(all)
    """
    model = build(nodes, X, {"go": True}, outputs="y, z")
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "rows"
    assert_as_oracle(run_model, model, X)


def test_scan_with_axes_and_directions(run_model):
    nodes = """
        y, z = Scan(s, x, x) <num_scan_inputs=2, scan_input_axes=[1, -1],
            scan_input_directions=[1, 0], scan_output_axes=[1], scan_output_directions=[1],
            body = body (float[3] state, float[3] a, float[3] b) => (float[3] next, float[3] out) {
                product = Mul(state, a) next = Add(product, b) out = Neg(next) }>
    """
    assert_as_oracle(run_model, build(nodes, X, {"s": floats(3)}, outputs="y, z"), X)


def test_functions_take_attributes_defaults_and_their_own_opset(run_model):
    functions = """
        <domain: "local", opset_import: ["": 11]>
        Leak <slope: float = 0.25> (a) => (b) { l = LeakyRelu<alpha: float = @slope>(a)
                                                b = Softmax<axis=0>(l) }
        <domain: "local", opset_import: ["": 21, "local": 1]>
        Twice <first> (x, top) => (y) { l = local.Leak<slope: float = @first>(x)
                                        m = local.Leak(x) s = Add(l, m) y = Clip(s, "", top) }
    """

    def leak(slope):
        powers = np.exp(np.where(X["x"] < 0, X["x"] * np.float32(slope), X["x"]))
        return powers / powers.sum()

    model = build("y = local.Twice<first=2.0>(x)", X, functions=functions)
    assert_match(run_model(model.SerializeToString(), X), [leak(2) + leak(0.25)])


def test_a_recursive_function_meets_the_nesting_limit(dunnock, tmp_path):
    function = '<domain: "local", opset_import: ["local": 1]> F (a) => (b) { b = local.F(a) }'
    path = save(build("y = local.F(x)", X, functions=function), tmp_path)
    assert "nested deeper than the limit" in dunnock("inspect", path, status=1).stderr

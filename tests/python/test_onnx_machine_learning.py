"""The operators of ai.onnx.ml, against ONNX Runtime or, where that is at fault, the definition."""

import itertools

import numpy as np
import pytest
from onnx import helper, numpy_helper
from onnx_models import floats, oracle, save

F32, F64, I32, I64 = np.float32, np.float64, np.int32, np.int64
NAN, INF = float("nan"), float("inf")
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]
# Features and thresholds are drawn from these, so that they often tie.
LEVELS = [-INF, -1.5, -0.0, 0.0, 0.1, 2.0, INF]


def node(op, inputs="x", outputs="y", **attributes):
    arrays = {k: numpy_helper.from_array(v) for k, v in attributes.items() if hasattr(v, "dtype")}
    return helper.make_node(op, inputs, outputs, domain="ai.onnx.ml", **attributes | arrays)


def classifier(op, **attributes):
    return node(op, outputs="ly", **attributes)


def model_of(nodes, x, outputs=None, opset=3, shape=None):
    """Its first axis is dynamic, unless the shape is given."""
    kind = helper.np_dtype_to_tensor_dtype(x.dtype)
    graph = helper.make_graph(
        nodes,
        "model",
        [helper.make_tensor_value_info("x", kind, shape or [None, *x.shape[1:]])],
        [helper.make_empty_tensor_value_info(name) for name in outputs or nodes[-1].output],
    )
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", opset)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def assert_same(got, right):
    for one, other in zip(got, right, strict=True):
        assert (one.dtype, one.shape) == (other.dtype, other.shape)
        if other.dtype.kind == "f":
            np.testing.assert_allclose(one, other, rtol=1e-4, atol=2e-5)
        else:
            np.testing.assert_array_equal(one, other)


@pytest.fixture
def ours(run_model):
    return lambda one, x, **more: run_model(model_of([one], x, **more).SerializeToString(), [x])


@pytest.fixture
def check(run_model):
    def compare(one, x, **more):
        model = model_of([one], x, **more)
        assert_same(run_model(model.SerializeToString(), [x]), oracle(model).run(None, {"x": x}))

    return compare


@pytest.fixture
def error_of(dunnock, tmp_path):
    def run(one, x, **more):
        np.save(tmp_path / "x.npy", x)
        path = save(model_of([one], x, **more), tmp_path)
        return dunnock("run", path, "-i", tmp_path / "x.npy", status=1).stderr

    return run


def table(rows=200, dtype=F32):
    return np.random.default_rng(1).choice([*LEVELS, NAN, 1.0], (rows, 4)).astype(dtype)


def forest(prefix, targets_of, trees=7, modes=MODES, low=0.0, high=0.14):
    """Random trees of uneven depths, with ids that are no positions. The first is one leaf."""
    random = np.random.default_rng(0)
    nodes, votes = [], []

    def grow(tree, depth, ids):
        own = next(ids)
        row = [10 + 3 * tree, own, "LEAF", 0, 0.0, 0, 0, 0]
        nodes.append(row)
        if depth == 0 or (own > 2 and random.random() < 0.2):
            votes.extend((row[0], own, t, random.uniform(low, high)) for t in targets_of(tree))
        else:
            row[2:6] = random.choice(modes), random.integers(4), random.choice(LEVELS), own // 2 % 2
            row[6:] = grow(tree, depth - 1, ids), grow(tree, depth - 1, ids)
        return own

    for tree in range(trees):
        grow(tree, min(tree, 5), itertools.count(0, 2))
    fields = "treeids nodeids modes featureids values missing_value_tracks_true"
    names = [f"nodes_{name}" for name in [*fields.split(), "truenodeids", "falsenodeids"]]
    names += [f"{prefix}_{name}" for name in ["treeids", "nodeids", "ids", "weights"]]
    return dict(zip(names, map(list, [*zip(*nodes), *zip(*votes)]), strict=True))


def regressor(targets=1, targets_of=lambda tree: [0], modes=MODES, **attributes):
    trees = forest("target", targets_of, modes=modes)
    return node("TreeEnsembleRegressor", n_targets=targets, **trees | attributes)


@pytest.mark.parametrize("modes", [*([mode] for mode in MODES), MODES], ids=[*MODES, "mixed"])
def test_branches_with_ties_infinities_and_missing_values(check, modes):
    check(regressor(modes=modes, base_values=[0.5]), table())


@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
@pytest.mark.parametrize("targets_of", [lambda tree: [0, 3], lambda tree: [[0, 1, 3][tree % 3]]])
def test_aggregates_with_a_target_that_gets_no_vote(check, aggregate, targets_of):
    bases = [1.0, 0.0, 0.0, 4.0]
    check(regressor(4, targets_of, aggregate_function=aggregate, base_values=bases), table())


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_transforms(check, transform):
    check(regressor(4, lambda tree: [tree % 3], post_transform=transform), table())


def test_one_target_is_transformed_too(ours):
    """ONNX Runtime passes over the attribute."""
    (raw,) = ours(regressor(), table())
    assert_same(ours(regressor(post_transform="LOGISTIC"), table()), [1 / (1 + np.exp(-raw))])


def test_thresholds_in_float64_are_not_rounded(check):
    trees = forest("target", lambda tree: [0])
    for name in ("nodes_values", "target_weights"):
        trees[f"{name}_as_tensor"] = np.array(trees.pop(name))
    x = table(dtype=F64)
    check(node("TreeEnsembleRegressor", n_targets=1, **trees), np.r_[x, x + 1e-12])


@pytest.mark.parametrize("dtype", [I32, I64])
def test_trees_of_integer_features(check, dtype):
    trees = forest("class", lambda tree: range(3))
    x = np.random.default_rng(0).integers(-2, 3, (50, 4), dtype)
    check(classifier("TreeEnsembleClassifier", classlabels_int64s=[4, 2, 9], **trees), x)


def test_a_vector_is_one_sample(ours):
    assert_same(ours(regressor(), table()[0], shape=[4]), ours(regressor(), table()[:1]))


def tree_classifier(labels, targets_of, low=0.0, **attributes):
    trees = forest("class", targets_of, low=low)
    return classifier("TreeEnsembleClassifier", classlabels_int64s=labels, **trees, **attributes)


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_boosted_classes(check, transform):
    more = {"post_transform": transform, "base_values": [0.1, 0.2, 0.15]}
    check(tree_classifier([7, -1, 3], lambda tree: [tree % 3], **more), table())


@pytest.mark.parametrize("bases", [{}, {"base_values": [0.05]}])
@pytest.mark.parametrize(("low", "transform"), [(0, "NONE"), (-0.14, "NONE"), (-0.14, "LOGISTIC")])
def test_two_classes_with_one_score(check, low, transform, bases):
    check(
        tree_classifier([5, 8], lambda tree: [0], low, post_transform=transform, **bases), table()
    )


@pytest.mark.parametrize(
    ("targets", "transform"), [([0, 1], "NONE"), ([0, 1], "SOFTMAX"), ([0], "LOGISTIC")]
)
def test_the_label_of_two_classes_has_the_higher_score(ours, targets, transform):
    """ONNX Runtime's scores are right here, and its labels contradict them."""
    one = tree_classifier([5, 8], lambda tree: targets, post_transform=transform)
    _, scores = oracle(model_of([one], table())).run(None, {"x": table()})
    assert_same(ours(one, table()), [np.array([5, 8])[scores.argmax(1)], scores])


def test_equal_votes_go_to_the_first_class(ours):
    order = np.random.default_rng(0).permutation(np.arange(300) % 3).tolist()
    each, zeros = list(range(300)), [0] * 300
    lists = {
        f"nodes_{name}": zeros for name in ["nodeids", "featureids", "truenodeids", "falsenodeids"]
    }
    one = classifier(
        "TreeEnsembleClassifier", classlabels_int64s=[1, 2, 3], nodes_treeids=each,
        nodes_modes=["LEAF"] * 300, nodes_values=[0.0] * 300, class_treeids=each,
        class_nodeids=zeros, class_ids=order, class_weights=[1 / 300] * 300, **lists,
    )  # fmt: skip
    labels, scores = ours(one, table(2))
    assert labels.tolist() == [1, 1]
    assert len(np.unique(scores)) == 1


def by_positions(dtype=F32, **attributes):
    lists = {
        "tree_roots": [0, 3],
        "nodes_modes": np.array([6, 1, 6, 5, 2], np.uint8),
        "nodes_featureids": [0, 1, 2, 3, 0],
        "nodes_splits": np.array([0, 0.1, 0, 2, -1.5], dtype),
        "nodes_truenodeids": [1, 0, 2, 4, 5],
        "nodes_trueleafs": [0, 1, 1, 0, 1],
        "nodes_falsenodeids": [2, 1, 3, 4, 6],
        "nodes_falseleafs": [0, 1, 1, 1, 1],
        "nodes_missing_value_tracks_true": [0, 1, 0, 0, 1],
        "membership_values": np.array([2, 40, 1, 7, 9, NAN, 1, NAN], dtype),
        "leaf_targetids": [0, 1, 0, 1, 1, 0, 1],
        "leaf_weights": np.arange(1, 8).astype(dtype) / 16,
    }
    return node("TreeEnsemble", n_targets=2, **lists | attributes)


@pytest.mark.parametrize(("aggregate", "transform"), [(1, 0), (0, 0), (2, 0), (3, 3), (1, 4)])
@pytest.mark.parametrize("dtype", [F32, F64])
def test_tree_ensemble_with_sets(check, dtype, aggregate, transform):
    one = by_positions(dtype, aggregate_function=aggregate, post_transform=transform)
    check(one, np.round(table(dtype=dtype)), opset=5)


def test_tree_ensemble_numbers_its_transforms(ours):
    """ONNX Runtime swaps these two."""
    raw, shares, squashed = (
        ours(by_positions(post_transform=number), table(), opset=5)[0] for number in range(3)
    )
    assert_same([shares], [np.exp(raw) / np.exp(raw).sum(1, keepdims=True)])
    assert_same([squashed], [1 / (1 + np.exp(-raw))])


def test_a_target_with_no_vote_has_its_base_value(ours):
    (scores,) = ours(regressor(2, base_values=[0.0, 3.0]), table())
    assert (scores[:, 1] == 3).all()


def changed(name, index, value):
    values = forest("target", lambda tree: [0])[name]
    values[index] = value
    return regressor(**{name: values})


@pytest.mark.parametrize(
    ("one", "message"),
    [
        (changed("nodes_truenodeids", 1, 0), "cycle"),
        (changed("nodes_truenodeids", 1, 999), "has no node 999"),
        (changed("nodes_nodeids", 2, 0), "has node 0 twice"),
        (changed("nodes_featureids", 1, 4), "read 5 features"),
        (changed("nodes_featureids", 1, -1), "can't read feature -1"),
        (changed("nodes_modes", 1, "BRANCH_ODD"), "BRANCH_ODD"),
        (changed("target_ids", 1, 1), "votes for target 1"),
        (regressor(nodes_featureids=[0]), "nodes_featureids"),
        (regressor(base_values=[1.0, 2.0]), "base_values"),
        (regressor(2**31 - 1), "over the limit"),
        (regressor(post_transform="SOFTMAX"), "softmax of one score"),
        (by_positions(tree_roots=[5]), "no branch 5"),
        (by_positions(nodes_falsenodeids=[2, 1, 3, 4, 7]), "no leaf 7"),
        (tree_classifier([0, 1], lambda tree: [0], base_values=[1.0, 1.0]), "two base values"),
        (node("LinearRegressor", coefficients=[1.0] * 7, targets=2), "2 equal rows"),
        (node("OneHotEncoder", cats_int64s=[0, 1], zeros=0), "out of range"),
        (node("OneHotEncoder", cats_strings=["a"]), "give it numbers"),
        (node("ZipMap", classlabels_int64s=[0, 1]), "zipmap=False"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_faults_are_named(error_of, one, message):
    assert message in error_of(one, table(), opset=5 if one.op_type == "TreeEnsemble" else 3)


def reals(*shape, seed=0):
    return floats(*shape, seed=seed).ravel().tolist()


def linear(rows, **attributes):
    weights = {"coefficients": reals(rows, 4), "intercepts": reals(rows)}
    return classifier("LinearClassifier", **weights, **attributes)


@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC"])
@pytest.mark.parametrize(("rows", "labels"), [(1, [5, 8]), (2, [5, 8]), (3, [9, 2, 4])])
def test_linear_classifier(check, rows, labels, transform):
    check(linear(rows, classlabels_ints=labels, post_transform=transform), floats(20, 4))


def test_zip_map_gives_the_scores_under_its_name(dunnock, run_model, tmp_path):
    x = floats(5, 4)
    nodes = [
        linear(3, classlabels_ints=[9, 2, 4], post_transform="SOFTMAX"),
        node("ZipMap", "y", ["output_probability"], classlabels_int64s=[9, 2, 4]),
    ]
    model = model_of(nodes, x, ["l", "output_probability"])
    labels, maps = oracle(model).run(None, {"x": x})
    scores = np.array([[row[label] for label in (9, 2, 4)] for row in maps], F32)
    assert_same(run_model(model.SerializeToString(), [x]), [labels, scores])
    assert "output_probability" in dunnock("inspect", save(model, tmp_path)).stdout


def test_labels_that_are_strings_leave_the_scores(check, error_of):
    one = linear(2, classlabels_strings=["cat", "dog"])
    check(one, floats(5, 4), outputs="y")
    assert "numbered classes" in error_of(one, floats(5, 4))


def kernel(name):
    return {"kernel_type": name, "kernel_params": [0.3, 0.5, 3.0], "support_vectors": reals(9, 4)}


@pytest.mark.parametrize("one_class", [0, 1])
@pytest.mark.parametrize("name", ["LINEAR", "POLY", "RBF", "SIGMOID"])
def test_svm_regressor(check, name, one_class):
    weights = {"coefficients": reals(9), "rho": [0.1], "n_supports": 9}
    check(node("SVMRegressor", one_class=one_class, **weights, **kernel(name)), floats(20, 4))


def test_a_radial_kernel_far_from_the_origin(check):
    shifted = kernel("RBF") | {"support_vectors": [1000 + each for each in reals(9, 4)]}
    one = node("SVMRegressor", coefficients=reals(9), rho=[0.1], n_supports=9, **shifted)
    check(one, floats(20, 4) + 1000)


@pytest.mark.parametrize("calibrated", [False, True])
@pytest.mark.parametrize("counts", [[4, 5], [2, 3, 1, 3]])
def test_svm_classifier(check, counts, calibrated):
    pairs = len(counts) * (len(counts) - 1) // 2
    more = {"prob_a": reals(pairs, seed=1), "prob_b": reals(pairs, seed=2)} if calibrated else {}
    one = classifier(
        "SVMClassifier", classlabels_ints=[3, 9, 5, 1][: len(counts)], vectors_per_class=counts,
        coefficients=reals(len(counts) - 1, 9), rho=[each / 9 for each in reals(pairs)],
        **kernel("RBF"), **more,
    )  # fmt: skip
    check(one, floats(40, 4))


WHOLE = np.array([[3, -1, 0, 7], [0, 0, 0, 0], [-2, -5, -1, -9], [2**40 + 1, 2**40, 7, 1]])
KEYS = [7, -1, 2**40 + 1, 3, -9]
STEPS = {
    "linear": (node("LinearRegressor", coefficients=reals(2, 4), intercepts=reals(2), targets=2), floats(5, 4)),
    "no-intercepts": (node("LinearRegressor", coefficients=reals(4)), floats(5, 4)),
    "svm-linear": (node("SVMRegressor", coefficients=reals(4), rho=[1.0], **kernel("LINEAR") | {"support_vectors": None}, n_supports=0), floats(5, 4)),
    "scaler": (node("Scaler", offset=reals(4), scale=reals(4, seed=1)), floats(5, 4)),
    "scaler-integers": (node("Scaler", offset=[0.5], scale=[3.0]), WHOLE),
    **{norm: (node("Normalizer", norm=norm), WHOLE[:3].astype(F32)) for norm in ("MAX", "L1", "L2")},
    "impute-nan": (node("Imputer", imputed_value_floats=reals(4), replaced_value_float=NAN), table()),
    "impute-zero": (node("Imputer", imputed_value_floats=[9.0], replaced_value_float=0.0), table()),
    "impute-integers": (node("Imputer", imputed_value_int64s=[1, 2, 3, 4], replaced_value_int64=-1), WHOLE),
    "one-hot": (node("OneHotEncoder", cats_int64s=KEYS), WHOLE),
    "one-hot-floats": (node("OneHotEncoder", cats_int64s=[0, 2, -1]), table()),
    "one-hot-all-known": (node("OneHotEncoder", cats_int64s=KEYS, zeros=0), np.array([[3], [7]])),
    "encode": (node("LabelEncoder", keys_int64s=KEYS, values_floats=reals(5), default_float=8.0), WHOLE),
    "encode-floats": (node("LabelEncoder", keys_floats=[2.0, 0.0, -INF], values_int64s=[4, 2**60 + 1, 6]), table()),
    "vectorize": (node("FeatureVectorizer", "xxx", inputdimensions=[4, 2, 6]), WHOLE),
}  # fmt: skip


@pytest.mark.parametrize("name", STEPS)
def test_steps_of_a_pipeline(check, name):
    check(*STEPS[name])


def test_label_encoder_finds_nan_and_the_last_of_equal_keys(ours):
    one = node(
        "LabelEncoder", keys_tensor=np.array([1, NAN, 1], F32),
        values_tensor=np.array([3, 4, 5], np.int16), default_tensor=np.array([9], np.int16),
    )  # fmt: skip
    assert_same(ours(one, np.array([NAN, 1, 2], F32), opset=4), [np.array([4, 5, 9], np.int16)])

"""A load holds little more than one copy of the weights, however the file has them."""

import os
import pickle

import dunnock
import numpy as np
import onnx
import pytest
import tflite_models as tflite
from module_models import run_script
from onnx_models import assert_match, build, floats, save

WIDTH, LAYERS = 1024, 12
WEIGHTS_MB = WIDTH * WIDTH * LAYERS * 4 / 2**20
X = floats(2, WIDTH)
MATRIX = floats(WIDTH, WIDTH) / 32
WEIGHTS = {f"w{i}": np.roll(MATRIX, i, 0) for i in range(LAYERS)}
RIGHT = np.linalg.multi_dot([X, *WEIGHTS.values()])


def chain(prefix, result):
    names = ["x", *(f"{prefix}{i}" for i in range(1, LAYERS)), result]
    return " ".join(f"{names[i + 1]} = MatMul({names[i]}, w{i})" for i in range(LAYERS))


def plain(folder):
    return save(build(chain("h", "y"), {"x": X}, WEIGHTS), folder)


def external(folder):
    path = folder / "model.onnx"
    model = build(chain("h", "y"), {"x": X}, WEIGHTS)
    onnx.save(model, path, save_as_external_data=True, location="weights")
    return path


def branches(folder):
    nodes = f"""s = ReduceMax<keepdims=0>(x) m = ReduceMin<keepdims=0>(x) c = Greater(s, m)
        y = If(c) <then_branch = t () => (a) {{ {chain("t", "a")} }},
                   else_branch = e () => (b) {{ {chain("e", "n")} b = Neg(n) }}>"""
    return save(build(nodes, {"x": X}, WEIGHTS), folder)


def scaled_repeats(folder):
    """A matrix serves several layers, whose scales mustn't be folded into copies of it."""
    nodes = chain("h", "unread") + " ".join(
        f" a{n} = Mul(h{LAYERS - 1}, k{n}) p{n} = MatMul(a{n}, w{LAYERS - 1}) s{n} = Mul(p{n}, j{n})"
        for n in range(8)
    )
    scales = {f"k{n}": np.float32(n + 1) for n in range(8)}
    scales |= {f"j{n}": np.float32(1 / 8 / (n + 1)) for n in range(8)}
    total = f"y = Sum({', '.join(f's{n}' for n in range(8))})"
    return save(build(f"{nodes} {total}", {"x": X}, {**WEIGHTS, **scales}), folder)


def flatbuffer(folder):
    x, nodes = tflite.given(X), []
    for weights in WEIGHTS.values():
        inputs = [x, tflite.constant(weights.T.copy()), None]
        x = tflite.result(shape=X.shape)
        nodes.append(tflite.Node("FULLY_CONNECTED", inputs, [x], tflite.options("FullyConnected")))
    (folder / "model").write_bytes(tflite.build(tflite.Graph(*nodes)))
    return folder / "model"


def portable(folder):
    (folder / "model").write_bytes(dunnock.Network.load(branches(folder)).to_bytes())
    return folder / "model"


def cached(folder):
    dunnock.Network.load(branches(folder)).save(folder / "model")
    return folder / "model"


@pytest.mark.parametrize(
    "write", [plain, external, branches, scaled_repeats, flatbuffer, portable, cached]
)
def test_the_peak_is_one_copy_of_the_weights(tmp_path, write):
    np.savez(tmp_path / "case.npz", x=X, y=RIGHT)
    script = f"""
        import numpy, re
        def megabytes(name):
            return int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
        before = megabytes("VmRSS")
        model = dunnock.load({str(write(tmp_path))!r}, threads=1)
        print(megabytes("VmHWM") - before)
        case = numpy.load({str(tmp_path / "case.npz")!r})
        (y,) = model.run(case["x"]).values()
        numpy.testing.assert_allclose(y, case["y"], atol=1e-3)
    """
    assert float(run_script(script).stdout) < 1.5 * WEIGHTS_MB


def test_layers_that_share_weights_keep_their_own_biases():
    nodes = "p = Gemm(x, w, a) q = Gemm(p, w, b) t = Transpose(w) r = MatMul(q, t) g = Gather(w, i)"
    constants = {"w": MATRIX, "a": floats(WIDTH), "b": floats(WIDTH, seed=1)}
    inputs = {"x": X, "i": np.int64([3, 900])}
    model = build(nodes, inputs, constants, outputs="r, g").SerializeToString()
    right = ((X @ MATRIX + constants["a"]) @ MATRIX + constants["b"]) @ MATRIX.T
    found = dunnock.load(model, keep_network=False).run(inputs)
    assert_match(list(found.values()), [right, MATRIX[[3, 900]]])


def test_weights_that_only_look_alike_are_not_shared():
    other = MATRIX.copy()
    other[500, 501] += 9
    nodes = "p = MatMul(x, a) q = MatMul(p, b) y = MatMul(q, c)"
    model = build(nodes, {"x": X}, {"a": MATRIX, "b": other, "c": MATRIX}).SerializeToString()
    assert_match([dunnock.load(model).run(X)["y"]], [X @ MATRIX @ other @ MATRIX])


def test_a_network_stays_whole_when_a_model_is_made_of_it(tmp_path):
    network = dunnock.Network.load(plain(tmp_path))
    before = network.to_bytes()
    for _ in range(2):
        assert_match([dunnock.Model(network).run(X)["y"]], [RIGHT])
    assert network.to_bytes() == before


def test_large_tensors_in_every_place_are_read(tmp_path):
    """As listed floats, in a Constant, and in a subgraph."""
    nodes = """k = Constant<value = float[1] {0}>() p = Add(k, listed)
        y = If(c) <then_branch = t () => (a) { a = Add(p, inner) }, else_branch = e () => (b) {
        b = Neg(p) }>"""
    a, b, c = (floats(100_000, seed=seed) for seed in range(3))
    listed = onnx.helper.make_tensor("listed", onnx.TensorProto.FLOAT, a.shape, a)
    model = build(nodes, {"c": np.array(True)}, {"listed": listed})
    model.graph.node[0].attribute[0].t.CopyFrom(onnx.numpy_helper.from_array(b))
    model.graph.node[2].attribute[0].g.initializer.append(onnx.numpy_helper.from_array(c, "inner"))
    assert_match([dunnock.load(save(model, tmp_path)).run(np.array(True))["y"]], [b + a + c])


@pytest.mark.parametrize("kept", [0.03, 0.5, 0.99999])
def test_a_large_file_that_is_cut_short_is_refused(tmp_path, kept):
    path = plain(tmp_path)
    os.truncate(path, int(path.stat().st_size * kept))
    with pytest.raises(dunnock.Error, match="cut short"):
        dunnock.load(path)


@pytest.mark.parametrize("write", [plain, cached])
def test_a_large_model_is_pickled_after_its_file_has_gone(tmp_path, write):
    path = write(tmp_path)
    model = dunnock.load(path)
    path.unlink()
    assert_match([pickle.loads(pickle.dumps(model)).run(X)["y"]], [RIGHT])


@pytest.mark.parametrize(("write", "name"), [(cached, "model"), (external, "weights")])
def test_a_large_model_is_not_saved_with_other_weights(tmp_path, write, name):
    path = write(tmp_path)
    model, whole = dunnock.load(path), dunnock.load(path, keep_network=True)
    assert model.network.to_bytes() == whole.network.to_bytes()
    with open(tmp_path / name, "r+b") as file:
        file.seek(1 << 20)
        file.write(bytes(64))
    with pytest.raises(dunnock.Error, match="keep_network=True"):
        model.save(tmp_path / "saved.dnk")
    for each in (model, pickle.loads(pickle.dumps(whole))):
        assert_match([each.run(X)["y"]], [RIGHT])

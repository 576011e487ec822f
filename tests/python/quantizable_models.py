"""Small float models with what makes quantising hard, and samples for them."""

import dunnock
import numpy as np
from onnx_models import build, floats, loosened


def pictures(count, side=16, seed=0):
    """Smooth, as photos are."""
    noise = floats(count, 1, 3, side + 2, side + 2, seed=seed)
    return list(sum(noise[..., y : y + side, x : x + side] for y in range(3) for x in range(3)) / 3)


def kernels(*shape, seed=0):
    return floats(*shape, seed=seed) / np.float32(np.sqrt(np.prod(shape[1:])))


def convolutional(nodes, outputs="y", **constants):
    """`nodes` go on from `a`, which has 16 channels. The picture may have any size."""
    stem = "a = Conv<pads = [1, 1, 1, 1]>(x, stem)"
    constants |= {"stem": kernels(16, 3, 3, 3), "w": kernels(16, 16, 1, 1)}
    model = build(f"{stem} {nodes}", {"x": pictures(1)[0]}, constants, outputs=outputs)
    return loosened(model, fixed_axis=1).SerializeToString()


def uneven_mobile_block():
    """Its inner channels span a factor of 100, and only the largest meet the bound of ReLU6."""
    sizes = np.geomspace(0.04, 4, 32, dtype=np.float32)
    return convolutional(
        """b = Conv(a, expand)  c = Clip(b, zero, six)
           d = Conv<group = 32, pads = [1, 1, 1, 1]>(c, depthwise)  e = Relu(d)
           f = Conv(e, project)  g = Add(f, a)  y = Conv(g, w)""",
        expand=kernels(32, 16, 1, 1) * sizes[:, None, None, None],
        depthwise=kernels(32, 1, 3, 3) / sizes[:, None, None, None],
        project=kernels(16, 32, 1, 1) * 2,
        zero=np.float32(0),
        six=np.float32(6),
    )


def rows(count, width=64, seed=0):
    """Sequences whose channels are correlated, and of which a few have large offsets."""
    offsets = np.where(np.arange(width) % 16 == 0, np.float32(30), np.float32(0))
    mixed = floats(count, 1, 24, 8, seed=seed) @ floats(8, width) / 3
    return list(mixed + floats(count, 1, 24, width, seed=seed + 1) / 10 + offsets)


def perceptron(second=None, ending="y = Identity(d)", outputs="y"):
    """Three layers. The first's result doesn't depend on the offsets of `rows`."""
    first = floats(64, 64) / 8
    constants = {
        "first": first,
        "bias": -(rows(50)[0][0].mean(0).round(-1) @ first),
        "second": floats(64, 64, seed=1) / 8 if second is None else second,
        "third": floats(64, 10, seed=2) / 8,
    }
    nodes = f"""[one] z = MatMul(x, first)  a = Add(z, bias)  b = Relu(a)
                [two] c = MatMul(b, second)  [three] d = MatMul(c, third)  {ending}"""
    return build(nodes, {"x": rows(1)[0]}, constants, outputs=outputs).SerializeToString()


def with_fragile_layer():
    """The second layer has a huge channel, which the third ignores, but which sets its steps."""
    constants = {name: floats(64, 64, seed=seed) / 8 for seed, name in enumerate("uvw")}
    constants["v"][:, 0] *= 3000
    constants["w"][0] = 0
    nodes = "[one] a = MatMul(x, u)  [two] b = MatMul(a, v)  [three] y = MatMul(b, w)"
    return build(nodes, {"x": floats(8, 64)}, constants).SerializeToString()


def outputs_of(model, samples):
    """The first output for all the samples, as one vector."""
    is_network = isinstance(model, dunnock.Network)
    loaded = dunnock.Model(model, threads=1) if is_network else dunnock.load(model, threads=1)
    return np.concatenate([loaded.run(x)[loaded.outputs[0].name] for x in samples], axis=None)


def error_of(quantized, model, samples):
    right = outputs_of(model, samples)
    return np.linalg.norm(outputs_of(quantized, samples) - right) / np.linalg.norm(right)

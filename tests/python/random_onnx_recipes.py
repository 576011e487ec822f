"""Each recipe adds a node or a few to a Maker `m`, in the form of its opset, from a float `x` to a
float result."""

import math

import numpy as np
from onnx import TensorProto
from random_onnx import require

RECIPES = []


def recipe(weight=1):
    return lambda function: RECIPES.extend([function] * weight) or function


def as_float(m, value):
    return m.add("Cast", value, to=TensorProto.FLOAT, exact=True)


@recipe(5)
def unary(m, x):
    alpha, beta = m.uniform(0.1, 2), m.uniform(0.1, 1)
    plain = "Relu Relu Sigmoid Tanh Neg Abs Exp Erf Sin Cos Atan Softplus Softsign HardSwish Mish"
    choices = [(op, {}) for op in [*plain.split(), "Identity", "Asinh", "Sinh"]] + [
        ("LeakyRelu", m.some(alpha=alpha)),
        ("Elu", m.some(alpha=alpha)),
        ("Celu", m.some(alpha=alpha)),
        ("Selu", m.some(alpha=alpha, gamma=beta)),
        ("HardSigmoid", m.some(alpha=alpha, beta=beta)),
        ("Gelu", m.some(approximate=m.choice(["tanh", "none"]))),
    ]
    op, attributes = m.choice(choices)
    return m.add(op, x, exact=op in ("Relu", "Neg", "Abs", "Identity"), **attributes)


@recipe()
def of_positives(m, x):
    positive = m.add("Add", m.add("Abs", x), np.float32(0.5))
    if m.chance(0.4):
        return m.add("Pow", positive, np.float32(m.choice([2, 3, 0.5, -1, -0.5, 1.7, 0, 1])))
    return m.add(m.choice(["Sqrt", "Log", "Reciprocal"]), positive)


@recipe()
def step(m, x):
    require(x.exact)
    op, attributes = m.choice(
        [(op, {}) for op in ("Floor", "Ceil", "Round", "Sign")]
        + [("ThresholdedRelu", m.some(alpha=0.5)), ("Shrink", m.some(bias=0.25, lambd=0.75))]
        + [("Hardmax", m.some(axis=m.axis(x.rank)))]
    )
    return m.add(op, x, exact=True, **attributes)


@recipe(2)
def clip(m, x):
    low, high = (m.choice([None, value]) for value in (m.choice([0.0, -1.0]), m.uniform(0, 6)))
    return m.moved(11, "Clip", x, min=low, max=high)


@recipe(6)
def binary(m, x):
    op = m.choice(["Add", "Add", "Sub", "Mul", "Mul", "Div", "PRelu", "Min", "Max", "Sum", "Mean"])
    if op == "Div":
        return m.add(op, x, m.operand(m.floats(m.stretchable(x.shape), 0.5, 2)))
    operands = [x, m.partner(x)]
    if op in ("Min", "Max", "Sum", "Mean") and m.chance(0.3):
        operands.append(m.partner(x))
    if op != "PRelu":
        m.shuffle(operands)
    return m.add(op, *operands, exact=op in ("Min", "Max"))


@recipe()
def where(m, x):
    other = m.partner(x)
    require(x.exact and other.exact)
    test = m.choice(["Less", "Greater", "Equal", "LessOrEqual", "GreaterOrEqual"])
    condition = m.add(test, x, other, exact=True)
    if m.chance(0.4):
        mask = m.operand(np.asarray(m.floats(m.stretchable(x.shape)) > 0))
        condition = m.add(m.choice(["And", "Or", "Xor"]), condition, mask, exact=True)
    return m.add("Where", condition, m.partner(x), m.partner(x), exact=True)


@recipe()
def integers(m, x):
    require(x.exact)
    kind, dtype = m.choice([(TensorProto.INT32, np.int32), (TensorProto.INT64, np.int64)])
    whole = m.add("Cast", m.add("Mul", x, np.float32(8), exact=True), to=kind, exact=True)
    other = np.asarray(m.numbers.choice([-5, -2, 1, 3, 7], m.stretchable(x.shape)), dtype)
    op = m.choice(["Add", "Mul", "Div", "Mod", "Mod", "Max", "BitwiseXor"])
    attributes = m.some(fmod=1) if op == "Mod" else {}
    return as_float(m, m.add(op, whole, other, exact=True, **attributes))


def window(m, x, dilates):
    """A kernel's shape, and the attributes that move it."""
    require(3 <= x.rank <= 5)
    count = x.rank - 2
    kernel = m.choice([[1] * count, [3] * count, m.several(count, 1, 4)])
    attributes = m.some(strides=m.several(count, 1, m.choice([1, 3])))
    if m.chance(0.25):  # ONNX Runtime pads these differently, or not at all, for a dilation.
        attributes["auto_pad"] = m.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])
        return kernel, attributes
    attributes |= m.some(pads=[m.randrange(size) for size in kernel * 2])
    if dilates and m.chance(0.3):
        attributes["dilations"] = m.several(count, 1, 2)
    return kernel, attributes


def bias_of(m, size):
    return m.constant(m.floats([size])) if m.chance(0.7) else None


@recipe(7)
def convolution(m, x):
    kernel, attributes = window(m, x, True)
    channels = x.shape[1]
    group = m.choice([1, 1, 1, channels, 2 if channels % 2 == 0 else 1])
    outputs = group * m.choice([1, 1, 2, 3] if group > 1 else [1, 3, 8, channels, 19])
    reach = 2 / math.sqrt(math.prod(kernel) * channels / group)
    attributes |= {"group": group, **m.some(kernel_shape=kernel)}
    if m.chance(0.75):
        weights = m.floats([outputs, channels // group, *kernel], -reach, reach)
        return m.add("Conv", x, m.operand(weights), bias_of(m, outputs), **attributes)
    strides = attributes.get("strides", [1] * len(kernel))
    if "auto_pad" not in attributes:
        attributes |= m.some(output_padding=[m.randrange(stride) for stride in strides])
    # With less, ONNX Runtime's SAME isn't the specification's input * stride.
    require("auto_pad" not in attributes or all(k >= s for k, s in zip(kernel, strides)))
    weights = m.floats([channels, outputs // group, *kernel], -reach, reach)
    return m.add("ConvTranspose", x, weights, bias_of(m, outputs), **attributes)


@recipe(3)
def pool(m, x):
    if m.chance(0.25):
        return m.add(m.choice(["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"]), x)
    op, dilation_opset = m.choice([("MaxPool", 10), ("AveragePool", 19), ("LpPool", 18)])
    kernel, attributes = window(m, x, m.opset >= dilation_opset)
    dilations = attributes.get("dilations", [1] * len(kernel))
    require(all((k - 1) * d < size for k, d, size in zip(kernel, dilations, x.shape[2:])))
    if "auto_pad" in attributes:  # ONNX Runtime lets SAME's padding go negative.
        require(all(k >= s for k, s in zip(kernel, attributes.get("strides", kernel))))
    else:
        attributes |= m.since(18 if op == "LpPool" else 10, ceil_mode=m.randint(0, 1))
    if op == "AveragePool":
        attributes |= m.some(count_include_pad=m.randint(0, 1))
    return m.add(op, x, kernel_shape=kernel, exact=op == "MaxPool", **attributes)


@recipe(4)
def normalization(m, x):
    require(x.rank >= 2)
    channels, epsilon = x.shape[1], m.choice([1e-2, 0.1])
    scale, bias, mean = (m.floats([channels]) for _ in range(3))
    kind = m.randrange(7)
    if kind < 2:
        variance = m.floats([channels], 0.3, 2)
        return m.add("BatchNormalization", x, scale, bias, mean, variance, epsilon=epsilon)
    if kind == 2:
        return m.add("InstanceNormalization", x, scale, bias, epsilon=epsilon)
    if kind == 3:
        require(m.opset >= 21)
        groups = m.choice([g for g in (1, 2, 3, 4) if channels % g == 0])
        return m.add("GroupNormalization", x, scale, bias, num_groups=groups, epsilon=epsilon)
    if kind == 4:
        return m.add("LRN", x, size=m.choice([1, 3, 5]), **m.some(alpha=0.3, beta=0.6, bias=2.0))
    axis = m.axis(x.rank)
    operands = [m.floats(x.shape[axis:]) for _ in range(m.randint(1, 2))]
    require(m.opset >= 17)
    return m.add("LayerNormalization", x, *operands, axis=axis, epsilon=epsilon)


@recipe(2)
def softmax(m, x):
    return m.add(m.choice(["Softmax", "LogSoftmax"]), x, **m.some(axis=m.axis(x.rank)))


@recipe(4)
def product(m, x):
    require(x.rank >= 1)
    columns = m.choice([1, 2, 5, 16, 33])
    if x.rank == 2 and m.chance(0.7):
        left, right = m.randint(0, 1), m.randint(0, 1)
        weights = m.floats([x.shape[1 - left], columns][:: -1 if right else 1], -0.5, 0.5)
        addend = m.floats(m.stretchable([x.shape[left], columns])) if m.chance(0.8) else None
        attributes = m.some(alpha=0.7, beta=m.choice([0.0, 1.5]))
        return m.add("Gemm", x, m.operand(weights), addend, transA=left, transB=right, **attributes)
    batch = m.stretchable(x.shape[:-2]) if m.chance(0.4) else []
    if x.rank > 1 and m.chance(0.25):
        return m.add("MatMul", m.operand(m.floats([*batch, columns, x.shape[-2]], -0.5, 0.5)), x)
    shape = [x.shape[-1]] if m.chance(0.1) else [*batch, x.shape[-1], columns]
    return m.add("MatMul", x, m.operand(m.floats(shape, -0.5, 0.5)))


@recipe()
def einsum(m, x):
    own = "abcdef"[: x.rank]
    sizes = dict(zip(own, x.shape)) | {"y": 3, "z": 2}
    other = m.sample(list(sizes), m.randint(1, min(3, len(sizes))))
    letters = sorted({*own, *other})
    kept = m.sample(letters, m.randint(0, len(letters)))
    equation = f"{own},{''.join(other)}" + (f"->{''.join(kept)}" if m.chance(0.8) else "")
    return m.add("Einsum", x, m.floats([sizes[c] for c in other], -0.5, 0.5), equation=equation)


@recipe(4)
def reduce(m, x):
    kinds = "Mean Mean Sum Max Min L1 L2 SumSquare LogSumExp Prod"
    op = "Reduce" + m.choice(kinds.split())
    fixed = m.some(keepdims=m.randint(0, 1))
    axes = m.axes(x.rank) if m.chance(0.9) else None
    exact = op in ("ReduceMax", "ReduceMin")
    return m.moved(13 if op == "ReduceSum" else 18, op, x, exact, fixed=fixed, axes=axes)


@recipe()
def ranking(m, x):
    require(x.exact)
    axis = m.axis(x.rank)
    if m.chance():
        attributes = m.some(axis=axis, keepdims=0) | m.since(12, select_last_index=1)
        return as_float(m, m.add(m.choice(["ArgMax", "ArgMin"]), x, exact=True, **attributes))
    count = m.randint(1, x.shape[axis])
    fixed = {"axis": axis, **m.since(11, largest=m.randint(0, 1))}
    results = m.moved(10, "TopK", x, outputs=2, fixed=fixed, k=[count] if m.opset >= 10 else count)
    return as_float(m, m.choice(results))


@recipe()
def running(m, x):
    if m.chance(0.3):
        diagonal = m.choice([None, m.randint(-3, 3)])
        return m.add("Trilu", x, diagonal, exact=True, **m.some(upper=m.randint(0, 1)))
    return m.add(
        "CumSum", x, m.axis(x.rank), **m.some(exclusive=m.randint(0, 1), reverse=m.randint(0, 1))
    )


@recipe(4)
def transpose(m, x):
    require(x.rank > 0)
    order = m.sample(range(x.rank), x.rank)
    if x.rank == 4 and m.chance():
        order = m.choice([[0, 2, 3, 1], [0, 3, 1, 2]])
    return m.add("Transpose", x, exact=True, **m.some(perm=order))


@recipe(4)
def reshape(m, x):
    kind = m.randrange(5)
    if kind == 0:
        return m.add(
            "Flatten", x, exact=True, **m.some(axis=m.signed(m.randint(0, x.rank), x.rank))
        )
    if kind == 1:
        ones = [m.signed(axis, x.rank) for axis in range(x.rank) if x.shape[axis] == 1]
        require(ones)
        if m.chance(0.8):
            return m.moved(13, "Squeeze", x, axes=ones[:: m.randint(1, 2)])
        m.may_hide_shapes = False  # The rank would be unknown, which some operators refuse.
        return m.add("Squeeze", x, exact=True)
    if kind == 2:
        return m.moved(13, "Unsqueeze", x, axes=[m.axis(x.rank + 1)])
    kept = m.randint(0, x.rank)
    rest = math.prod(x.shape[kept:])
    tail = m.choice([[-1], [2, -1], [-1, 2, 1]] if rest % 2 == 0 else [[-1], [1, -1]])
    if kind == 3:
        return m.add(
            "Reshape", x, [m.choice([0, size]) for size in x.shape[:kept]] + tail, exact=True
        )
    head = m.add("Gather", m.add("Shape", x), list(range(kept)))
    shape = m.add("Concat", head, tail, axis=0)
    shape.exact = True
    return m.add("Reshape", x, shape, exact=True)


@recipe(3)
def slice_(m, x):
    axes = m.axes(x.rank)
    far = [2**63 - 1, -(2**63), 2**31 - 1, 99]
    starts, ends = (
        [
            m.choice([m.randint(-size - 1, size + 1), m.choice(far), edge])
            for size in (x.shape[a] for a in axes)
        ]
        for edge in (0, -1)
    )
    steps = [m.choice([1, 1, 2, 3, -1, -2]) for _ in axes] if m.opset >= 10 and m.chance() else None
    # ONNX Runtime takes these for "to the start" when it steps back, and the specification clamps.
    require(not steps or all(step > 0 or end < 2**31 - 1 for step, end in zip(steps, ends)))
    return m.moved(10, "Slice", x, starts=starts, ends=ends, axes=axes, steps=steps)


@recipe(3)
def join_or_split(m, x):
    axis = m.axis(x.rank)
    size = x.shape[axis]
    if m.chance(0.6):
        shape = x.shape
        shape[axis] = m.randint(1, 5)
        parts = [
            x,
            *(v for v in m.values if v.shape == x.shape and m.chance()),
            m.operand(m.floats(shape)),
        ]
        return m.add("Concat", *m.sample(parts, len(parts)), axis=axis, exact=True)
    first = m.randint(1, size)
    sizes = [first, size - first] if m.chance() else None
    fixed = {"axis": axis} | ({"num_outputs": 2} if m.opset >= 18 and not sizes else {})
    parts = m.moved(13, "Split", x, outputs=2, fixed=fixed, split=sizes)
    m.values.append(parts[0])
    return parts[1]


@recipe(3)
def pad(m, x):
    mode = m.choice(["constant", "constant", "edge", "reflect", *["wrap"] * (m.opset >= 19)])
    least = -1 if mode == "constant" and m.chance(0.3) else 0
    pads = [
        m.randint(least, 2) if axis >= x.rank - 2 or m.chance(0.2) else 0
        for axis in range(x.rank)
        for _ in "ab"
    ]
    pads = pads[::2] + pads[1::2]
    require(
        pads
        and all(size > pads[i] and size > pads[i + x.rank] for i, size in enumerate(x.shape))
        or mode == "edge"
    )
    require(pads)
    value = m.choice([None, 0.0, 1.5]) if mode == "constant" else None
    return m.moved(11, "Pad", x, fixed={"mode": mode}, pads=pads, value=value)


@recipe()
def repeat(m, x):
    if m.chance():
        return m.add("Tile", x, m.several(x.rank, 1, 2), exact=True)
    shape = [m.randint(1, 3) if size == 1 else m.choice([1, size]) for size in [1, *x.shape]]
    return m.add("Expand", x, shape[m.randint(0, x.rank) :], exact=True)


@recipe(3)
def indexing(m, x):
    axis = m.axis(x.rank)
    size = x.shape[axis]
    low = -size if m.opset >= 11 else 0
    kind = m.randrange(5)
    if kind < 2:
        indices = m.numbers.integers(low, size, m.several(m.randint(0, 2), 1, 3))
        return m.add(
            "Gather", x, m.operand(np.asarray(indices, m.choice("il"))), axis=axis, exact=True
        )
    if kind == 2:
        indices = m.numbers.integers(low, size, [m.randint(1, each) for each in x.shape])
        return m.add("GatherElements", x, m.operand(indices), axis=axis, exact=True)
    if kind == 3:
        depth = m.randint(1, x.rank)
        indices = m.numbers.integers(0, x.shape[:depth], [m.randint(1, 4), depth])
        return m.add("GatherND", x, m.operand(indices), exact=True)
    indices = np.argsort(m.numbers.random(x.shape), axis).take(range(m.randint(1, size)), axis)
    attributes = m.since(16, reduction=m.choice(["add", "mul", "none"]))
    return m.add("ScatterElements", x, indices, m.floats(indices.shape), axis=axis, **attributes)


@recipe()
def blocks(m, x):
    if m.chance():
        return m.add("SpaceToDepth", x, blocksize=m.randint(1, 3), exact=True)
    return m.add(
        "DepthToSpace", x, blocksize=2, exact=True, **m.since(11, mode=m.choice(["DCR", "CRD"]))
    )


@recipe(4)
def resize(m, x):
    require(x.rank == 4 and min(x.shape[2:]) > 1)
    mode = m.choice(["nearest", "linear", *["cubic"] * (m.opset >= 11)])
    scales = np.float32([1, 1, *(m.choice([2, 2, 3, 1.5, 0.5, 0.75]) for _ in "hw")])
    # ONNX Runtime copies an axis whose size stays, whatever its scale.
    require(all(1 < int(size * scale) != size for size, scale in zip(x.shape[2:], scales[2:])))
    if m.opset < 10:
        return m.moved(
            9,
            "Upsample",
            x,
            False,
            fixed={"mode": mode},
            scales=scales if m.opset == 9 else scales.tolist(),
        )
    if m.opset == 10:
        return m.add("Resize", x, scales, mode=mode)
    modes = ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"]
    attributes = m.some(coordinate_transformation_mode=m.choice(modes))
    if mode == "nearest":
        attributes |= m.some(nearest_mode=m.choice(["floor", "ceil", "round_prefer_ceil"]))
    if mode == "cubic":
        attributes |= m.some(cubic_coeff_a=-0.5, exclude_outside=m.randint(0, 1))
    absent = None if m.opset >= 13 else np.float32([])
    if m.chance():
        return m.add("Resize", x, absent, scales, mode=mode, **attributes)
    sizes = [*x.shape[:2], *m.several(2, 2, 12)]
    return m.add("Resize", x, absent, absent, sizes, mode=mode, **attributes)


@recipe()
def sample_grid(m, x):
    require(x.rank == 4)
    grid = m.numbers.uniform(-1.3, 1.3, [x.shape[0], 3, 2, 2]).astype("f")
    attributes = m.some(
        padding_mode=m.choice(["zeros", "border", "reflection"]), align_corners=m.randint(0, 1)
    )
    return m.add("GridSample", x, grid, **attributes)


@recipe(2)
def recurrent(m, x):
    require(x.rank == 3)
    op, gates = m.choice([("LSTM", 4), ("GRU", 3), ("RNN", 1)])
    direction = m.choice(["forward", "reverse", "bidirectional"])
    ways, size, (steps, batch, depth) = 1 + (direction == "bidirectional"), m.randint(1, 5), x.shape
    weights = [m.floats([ways, gates * size, columns], -0.5, 0.5) for columns in (depth, size)]
    optional = [
        m.floats([ways, 2 * gates * size]),
        np.int32(m.several(batch, 1, steps)),
        m.floats([ways, batch, size]),
    ]
    attributes = m.some(clip=1.5) | (m.some(linear_before_reset=1) if op == "GRU" else {})
    if op == "LSTM":
        optional += [m.floats([ways, batch, size]), m.floats([ways, 3 * size], -0.5, 0.5)]
    operands = [*weights, *(m.choice([None, each]) for each in optional)]
    return m.choice(
        m.add(op, x, *operands, outputs=2, hidden_size=size, direction=direction, **attributes)
    )


@recipe()
def requantize(m, x):
    require(x.exact)
    dtype = m.choice([np.int8, np.uint8])
    scale, zero, attributes = np.float32(m.choice([0.5, 0.03125])), dtype(m.randint(0, 100)), {}
    if m.opset >= 13 and m.chance(0.4):
        attributes["axis"] = m.axis(x.rank)
        size = x.shape[attributes["axis"]]
        scale, zero = np.exp2(m.several(size, -6, 0)).astype("f"), np.full(size, zero)
    stored = m.add("QuantizeLinear", x, scale, zero, **attributes)
    # Not exact: between two of these, an operator is quantised and rounds by its own rule.
    return m.add("DequantizeLinear", stored, scale, zero, **attributes)

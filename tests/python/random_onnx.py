"""Grows a random ONNX model from recipes. ONNX Runtime runs each step as it is added, so a recipe
sees real shapes and may propose what is invalid."""

import random
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx_models import oracle

MOST_ELEMENTS = 5000


class Unsuitable(Exception):
    """The recipe can't use this value, or this opset."""


def require(condition):
    if not condition:
        raise Unsuitable


@dataclass
class Value:
    name: str
    array: np.ndarray
    # No arithmetic has rounded it, so engines agree on its every comparison.
    exact: bool

    @property
    def shape(self):
        return list(self.array.shape)

    @property
    def rank(self):
        return self.array.ndim


class Maker(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.numbers = np.random.default_rng(seed)
        self.opset = self.choice([7, 9, 10, 11, 12, 13, 13, 14, 16, 17, 18, 19, 20, 21, 22])
        self.inputs, self.constants, self.nodes, self.values = [], [], [], []
        self.count = 0
        self.may_hide_shapes = True

    def chance(self, probability=0.5):
        return self.random() < probability

    def some(self, **attributes):
        """Leaves some to their defaults."""
        return {name: value for name, value in attributes.items() if self.chance(0.7)}

    def since(self, opset, **attributes):
        return self.some(**attributes) if self.opset >= opset else {}

    def signed(self, axis, rank):
        return axis - rank if self.opset >= 11 and self.chance(0.4) else axis

    def axis(self, rank):
        require(rank > 0)
        return self.signed(self.randrange(rank), rank)

    def axes(self, rank, most=3):
        require(rank > 0)
        chosen = self.sample(range(rank), self.randint(1, min(rank, most)))
        return [self.signed(axis, rank) for axis in chosen]

    def several(self, count, low, high):
        return [self.randint(low, high) for _ in range(count)]

    def floats(self, shape, low=-2.0, high=2.0):
        values = self.numbers.uniform(low, high, shape)
        # Coarse values make ties.
        return np.asarray(np.round(values * 4) / 4 if self.chance(0.3) and low < 0 else values, "f")

    def named(self, array, exact=True):
        self.count += 1
        return Value(f"v{self.count}", array, exact)

    def input(self, array):
        self.inputs.append(self.named(array))
        return self.inputs[-1]

    def constant(self, array):
        array = np.asarray(array, np.int64 if isinstance(array, list | int) else None)
        self.constants.append(self.named(array))
        return self.constants[-1]

    def operand(self, array):
        return self.input(array) if self.chance(0.2) else self.constant(array)

    def stretchable(self, shape):
        """A shape that broadcasts to this one."""
        return [size if self.chance(0.6) else 1 for size in shape[self.randint(0, len(shape)) :]]

    def partner(self, x):
        """An earlier value of the same shape, or a new one that broadcasts to it."""
        alike = [value for value in self.values if value.shape == x.shape]
        if alike and self.chance():
            return self.choice(alike)
        return self.operand(self.floats(self.stretchable(x.shape)))

    def add(self, op, *inputs, outputs=1, exact=False, **attributes):
        """Arrays and lists among the inputs become constants. `exact` if it rounds nothing."""
        inputs = [i if i is None or isinstance(i, Value) else self.constant(i) for i in inputs]
        while inputs and inputs[-1] is None:
            inputs.pop()
        given = list({i.name: i for i in inputs if i}.values())
        results = [self.named(None, exact and all(i.exact for i in given)) for _ in range(outputs)]
        names = [i.name if i else "" for i in inputs]
        node = helper.make_node(op, names, [result.name for result in results], **attributes)
        try:
            arrays = oracle(self.model([node], [], given, results)).run(None, {})
        except Exception as error:
            raise Unsuitable from error
        for result, array in zip(results, arrays):
            require(0 < array.size <= MOST_ELEMENTS and array.ndim <= 6)
            require(array.dtype.kind != "f" or np.abs(array).max() < 1e4)
            result.array = array
        self.nodes.append(node)
        return results[0] if outputs == 1 else results

    def moved(self, opset, op, x, exact=True, outputs=1, fixed=None, **later):
        """`later` are attributes before `opset`, and from then on inputs, in their order."""
        settings = {"exact": exact, "outputs": outputs, **(fixed or {})}
        if self.opset >= opset:
            inputs = (np.float32(v) if isinstance(v, float) else v for v in later.values())
            return self.add(op, x, *inputs, **settings)
        return self.add(op, x, **settings, **{k: v for k, v in later.items() if v is not None})

    def model(self, nodes, inputs, constants, outputs, hidden=0.0):
        """`hidden` is the share of the inputs' dimensions that are left unknown."""

        def port(value):
            shape = [None if self.chance(hidden) else size for size in value.shape]
            kind = helper.np_dtype_to_tensor_dtype(value.array.dtype)
            return helper.make_tensor_value_info(value.name, kind, shape)

        graph = helper.make_graph(
            nodes,
            "random",
            [port(value) for value in inputs],
            [onnx.ValueInfoProto(name=value.name) for value in outputs],
            [numpy_helper.from_array(value.array, value.name) for value in constants],
        )
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, ir_version=10, opset_imports=opsets)

    def grow(self, recipes):
        """The model, and its inputs by name."""
        rank = self.choice([1, 2, 3, 3, 4, 4, 4, 4, 5])
        shape = [self.choice([1, 1, 2]), self.choice([1, 3, 4, 8, 17]), *self.several(3, 1, 7)]
        self.values.append(self.input(self.floats(shape[:rank] if rank > 2 else shape[-rank:])))
        wanted = self.randint(2, 10)
        while len(self.values) <= wanted:
            x = self.values[-1] if self.chance(0.7) else self.choice(self.values)
            before = len(self.nodes), len(self.inputs)
            try:
                self.values.append(self.choice(recipes)(self, x))
            except Unsuitable:
                del self.nodes[before[0] :], self.inputs[before[1] :]
        read = {name for node in self.nodes for name in node.input}
        outputs = [v for v in self.values[1:] if v.name not in read or self.chance(0.1)]
        constants = [value for value in self.constants if value.name in read]
        hidden = self.choice([0, 0, 0.3, 1]) if self.may_hide_shapes else 0
        model = self.model(self.nodes, self.inputs, constants, outputs, hidden)
        return model, {value.name: value.array for value in self.inputs}

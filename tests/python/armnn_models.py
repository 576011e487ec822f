"""Writes .armnn files, by way of JSON and flatc."""

import json
import subprocess
from dataclasses import dataclass

import numpy as np
from conftest import ROOT

SCHEMA = ROOT / "src/formats/armnn/armnn.fbs"
TYPES = {
    "float16": "Float16",
    "float32": "Float32",
    "uint8": "QAsymmU8",
    "int8": "QAsymmS8",
    "int16": "QSymmS16",
    "int32": "Signed32",
    "int64": "Signed64",
    "bool": "Boolean",
}


@dataclass
class Tensor:
    array: np.ndarray
    scale: object = None
    zero: int = 0
    axis: int = 0
    is_constant: bool = False

    @property
    def real(self):
        if self.scale is None:
            return self.array.astype(np.float64)
        shape = [-1 if axis == self.axis else 1 for axis in range(self.array.ndim)]
        return (self.array.astype(np.float64) - self.zero) * np.reshape(self.scale, shape)

    @property
    def info(self):
        info = {"dimensions": list(self.array.shape), "type": TYPES[self.array.dtype.name]}
        if self.array.ndim == 0:
            info["dimensionality"] = "Scalar"
        if np.ndim(self.scale) == 1:
            info |= {"scales": [float(scale) for scale in self.scale], "axis": self.axis}
            info["type"] = info["type"].replace("QAsymmS8", "QSymmS8")
        elif self.scale is not None:
            info |= {"scale": float(self.scale), "zero_point": self.zero}
        return info

    @property
    def data(self):
        size = self.array.itemsize
        values = np.ascontiguousarray(self.array).view(f"i{size}").ravel().tolist()
        kind = f"Elements{8 * size}"
        return {"info": self.info, "elements_type": kind, "elements": {"values": values}}


def tensor(value):
    """Plain floats are float32, and plain integers int32."""
    if isinstance(value, Tensor):
        return value
    array = np.asarray(value)
    return Tensor(array.astype({"float64": "f4", "int64": "i4"}.get(array.dtype.name, array.dtype)))


def constant(value):
    return Tensor(**{**vars(tensor(value)), "is_constant": True})


def quantized(reals, scale, zero=0, dtype=np.int8, axis=0):
    reals = np.asarray(reals, np.float64)
    steps = reals / Tensor(np.ones(reals.shape), scale, axis=axis).real
    limits = np.iinfo(dtype)
    stored = np.clip(np.round(steps) + zero, limits.min, limits.max)
    return Tensor(stored.astype(dtype), scale, zero, axis)


class Network:
    """A slot is a pair of a layer's index and one of its outputs'."""

    def __init__(self):
        versions = {"lists_binding_ids": 1, "depthwise_channels_last": 1, "weights_are_inputs": 1}
        self.file = {"layers": [], "inputs": [], "outputs": [], "versions": versions}
        self.feeds = []

    def add(self, kind, sources, infos, name=None, **fields):
        """Gives its output slots. An info of None is left to be inferred."""
        index = len(self.file["layers"])
        base = {
            "index": index,
            "name": kind.lower() if name is None else name,
            "tag": kind,
            "inputs": [
                {"index": number, "source": {"layer": layer, "slot": slot}}
                for number, (layer, slot) in enumerate(sources)
            ],
            "outputs": [
                {"index": number} | ({"info": info} if info else {})
                for number, info in enumerate(infos)
            ],
        }
        table = {"base": base, **fields}
        is_bound = kind in ("Input", "Output")
        self.file["layers"].append(
            {"kind_type": kind, "kind": {"binding": table} if is_bound else table}
        )
        return [(index, slot) for slot in range(len(infos))]

    def base(self, slot):
        table = self.file["layers"][slot[0]]["kind"]
        return table.get("binding", table)["base"]

    def given(self, value):
        """An Input layer, or else a Constant."""
        value = tensor(value)
        if value.is_constant:
            return self.add("Constant", [], [value.info], data=value.data)[0]
        number = len(self.feeds)
        self.feeds.append(value.array)
        self.file["inputs"].append(100 - number)
        return self.add("Input", [], [value.info], f"x{number}", id=100 - number)[0]

    def output(self, *slots):
        for slot in slots:
            number = len(self.file["outputs"])
            self.file["outputs"].append(-number)
            self.add("Output", [slot], [], f"y{number}", id=-number)
        return self

    def save(self, folder):
        source = folder / f"net{len(list(folder.glob('*.json')))}.json"
        source.write_text(json.dumps(self.file, default=lambda value: value.data))
        subprocess.run(["flatc", "-b", "--no-warnings", "-o", folder, SCHEMA, source], check=True)
        return source.with_suffix(".bin").rename(source.with_suffix(".armnn"))


def one_layer(kind, inputs, infos, **fields):
    network = Network()
    sources = [network.given(value) for value in inputs]
    return network.output(*network.add(kind, sources, infos, "it", **fields))

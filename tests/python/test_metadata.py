"""What a file says of a model and its dimensions, and shapes that are set by those names."""

import json

import dunnock as dnk
import numpy as np
import onnx
import pytest
import tflite_models as lite
from onnx_models import save

TEXT = """
<ir_version: 10, opset_import: ["": 21], producer_name: "maker", producer_version: "1.2",
 domain: "org.example", model_version: 7, doc_string: "Adds rows.",
 metadata_props: ["letters": "abc", "author": "nobody"]>
adder (float[batch, length] x, float[?, length, 2] z, float[1] gain)
    => (float[batch, length] y, float[5, ?, 2] same) <float[1] gain = {2}> {
  y = Mul(x, gain)
  same = Identity(z)
}
"""


@pytest.fixture
def source(tmp_path):
    made = onnx.parser.parse_model(TEXT)
    made.graph.doc_string = "Two\nlines"
    return save(made, tmp_path)


@pytest.fixture(params=["onnx", "dnk", "dnk without a cache"])
def path(request, source, dunnock):
    compiled = source.with_suffix(".dnk")
    if request.param == "dnk":
        dunnock("compile", source, "-o", compiled)
    elif request.param != "onnx":
        compiled.write_bytes(dnk.Network.load(source).to_bytes())
    return compiled if compiled.exists() else source


def test_an_onnx_files_metadata_and_dimensions(path):
    for loaded in dnk.load(path), dnk.Network.load(path):
        found = loaded.metadata
        assert (found.producer, found.producer_version) == ("maker", "1.2")
        assert (found.domain, found.version, found.description) == ("org.example", 7, "Adds rows.")
        assert (found.graph_name, found.graph_description) == ("adder", "Two\nlines")
        assert list(found.properties.items()) == [("letters", "abc"), ("author", "nobody")]
        assert [(port.name, port.shape) for port in found.optional_inputs] == [("gain", (1,))]
        names = [port.dimension_names for port in (*loaded.inputs, *loaded.outputs)]
        assert names == [("batch", "length"), ("", "length", ""), ("batch", "length"), ()]
        assert loaded.outputs[1].declared_shape == (5, None, 2)


def test_a_dimensions_name_sets_it_in_every_input(path, dunnock):
    def shapes(**given):
        return [port.shape for port in dnk.load(path, input_shapes=given).inputs]

    assert shapes(length=8) == shapes(length=[8]) == [(None, 8), (None, 8, 2)]
    assert shapes(length=8, x=[3, None]) == shapes(batch=3, length=8) == [(3, 8), (None, 8, 2)]
    for given, message in [
        (
            {"length": 8, "x": [1, 9]},
            r'"x" is set to \[1, 9\], so its dimension "length" can.t be 8',
        ),
        ({"length": [2, 4]}, "takes one size"),
        ({"size": 8}, 'the dimensions are "batch", "length"'),
    ]:
        with pytest.raises(dnk.InvalidInputError, match=message):
            shapes(**given)
    assert "--shape 'length=N'" in dunnock("bench", path, status=1).stderr
    dunnock("bench", path, "--shape", "length=8", "--seconds", 0)


def test_a_compiled_dimension_stays(source, dunnock):
    compiled = source.with_suffix(".dnk")
    dunnock("compile", source, "--shape", "length=8", "-o", compiled)
    assert dnk.load(compiled, input_shapes={"length": 8}).inputs[0].declared_shape == (None, None)
    assert "can't be 9" in dunnock("inspect", compiled, "--shape", "length=9", status=1).stderr


def test_an_optional_input_is_a_constant_until_it_is_given_a_shape(source):
    feed = {"x": [[1.0]], "z": np.zeros((5, 1, 2), np.float32)}
    assert dnk.load(source).run(feed)["y"] == 2
    model = dnk.load(source, input_shapes={"gain": [1]})
    assert model.run({**feed, "gain": [3.0]})["y"] == 3
    assert not model.metadata.optional_inputs


def test_inspect_shows_them(path, dunnock):
    text = " ".join(dunnock("inspect", path, "--shape", "batch=3").stdout.split())
    for part in "producer maker", r"Two\x0alines", "'letters' abc", "x float32[3, length]":
        assert part in text
    report = json.loads(dunnock("inspect", path, "--json").stdout)
    assert report["metadata"]["properties"] == {"letters": "abc", "author": "nobody"}
    assert (report["metadata"]["version"], report["metadata"]["graph_name"]) == (7, "adder")
    assert report["inputs"][1]["dimension_names"] == ["", "length", ""]


def test_a_tflite_files_description_and_entries(dunnock, tmp_path):
    x = lite.given(np.zeros((1, 3), np.float32), shapeSignature=[-1, 3])
    tables = lite.tables(lite.Graph(lite.Node("NEG", [x], [lite.result()])))
    tables.description = "Negates."
    tables.metadata = [lite.schema.MetadataT("notes", len(tables.buffers))]
    tables.buffers.append(lite.schema.BufferT(data=np.frombuffer(b"1.5\0\xff", np.uint8)))
    network = dnk.Network.load(lite.pack(tables), input_shapes={"t0_0": [2, 3]})
    network.save(tmp_path / "m.dnk")
    for loaded in network, dnk.load(tmp_path / "m.dnk"):
        found = loaded.metadata
        assert (found.description, found.version) == ("Negates.", None)
        assert found.buffers == {"notes": b"1.5\0\xff"}
        assert loaded.inputs[0].declared_shape == (None, 3)
    report = json.loads(dunnock("inspect", tmp_path / "m.dnk", "--json").stdout)["metadata"]
    assert report == {"description": "Negates.", "buffers": [{"name": "notes", "bytes": 5}]}

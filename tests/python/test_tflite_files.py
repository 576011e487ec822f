"""The container: signatures, where weights lie, metadata, and files that can't be used."""

import functools
import io
import json
import zipfile

import flatbuffers
import numpy as np
import pytest
from PIL import Image
from tflite_models import (
    Graph,
    Node,
    Numbers,
    assert_close,
    build,
    constant,
    given,
    ints,
    litert,
    options,
    pack,
    result,
    schema,
    state,
    tables,
)

WEIGHTS = np.arange(400, dtype=np.float32)
ONES = np.ones(400, np.float32)


def adding():
    return Graph(Node("ADD", [given(ONES), constant(WEIGHTS)], [result()], options("Add")))


@pytest.fixture
def saved(tmp_path):
    """saved(model) gives the path of a file that holds it, in a folder of its own."""

    def call(model):
        path = tmp_path / "folder/model.tflite"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(model if isinstance(model, bytes) else pack(model))
        return path

    return call


@pytest.fixture
def error_of(dunnock, saved):
    return lambda model, *flags: dunnock("run", saved(model), *flags, status=1).stderr


def with_signatures():
    subtracting = Graph(Node("SUB", [given(ONES), given(ONES)], [result()], options("Sub")))
    model = tables(adding(), subtracting)
    alias = schema.TensorMapT
    model.signatureDefs = [
        schema.SignatureDefT([alias("right", 1), alias("left", 0)], [alias("d", 2)], "minus", 1),
        schema.SignatureDefT([alias("x", 0)], [alias("sum", 2)], "plus", 0),
    ]
    return model


def test_the_default_is_the_first_subgraph_with_its_aliases(run_model):
    assert_close(run_model(pack(with_signatures()), {"x": ONES}), [ONES + WEIGHTS])


def test_a_signature_is_chosen_by_name(run_model):
    found = run_model(
        pack(with_signatures()), {"right": WEIGHTS, "left": ONES}, "--signature=minus"
    )
    assert_close(found, [ONES - WEIGHTS])


def test_an_unknown_signature_lists_the_others(dunnock, saved):
    run = dunnock("run", saved(with_signatures()), "--signature=times", status=None)
    assert run.returncode != 0
    assert 'no signature "times"; the model has "minus", "plus"' in run.stderr


def after_the_flatbuffer(offset):
    model = tables(adding())
    model.buffers[1] = schema.BufferT(offset=offset, size=WEIGHTS.nbytes)
    return pack(model).ljust(offset, b"\0") + WEIGHTS.tobytes()


@pytest.mark.parametrize("offset", [2048, 2049])
def test_weights_after_the_flatbuffer(run_model, offset):
    assert_close(run_model(after_the_flatbuffer(offset), [ONES]), [ONES + WEIGHTS])


def test_weights_past_the_end_of_the_file(error_of):
    assert "truncated" in error_of(after_the_flatbuffer(2048)[:-1])


def external(name):
    model = tables(adding())
    weights = model.subgraphs[0].tensors[1]
    weights.buffer, weights.externalBuffer = 0, 7
    model.externalBufferGroups = [schema.ExternalBufferGroupT(name)]
    model.externalBuffers = [schema.ExternalBufferT(7, 0, 3, WEIGHTS.nbytes)]
    return model


def test_external_weights(run_model, saved):
    path = saved(external("weights.bin"))
    (path.parent / "weights.bin").write_bytes(b"abc" + WEIGHTS.tobytes())
    assert_close(run_model(path, [ONES]), [ONES + WEIGHTS])


@pytest.mark.parametrize("name", ["../weights.bin", "{folder}/weights.bin", "link"])
def test_external_weights_stay_inside_the_folder(error_of, tmp_path, name):
    (tmp_path / "weights.bin").write_bytes(b"abc" + WEIGHTS.tobytes())
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/link").symlink_to(tmp_path / "weights.bin")
    assert "outside the model's folder" in error_of(external(name.format(folder=tmp_path)))


def test_missing_external_weights_are_named(error_of):
    assert "weights.bin" in error_of(external("weights.bin"))


def write(builder, value):
    """A dict is a table by field number, in which bytes are a scalar of their width."""
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        entries = [write(builder, entry) for entry in value]
        builder.StartVector(4, len(entries), 4)
        for entry in reversed(entries):
            builder.PrependUOffsetTRelative(entry)
        return builder.EndVector()
    inner = {k: write(builder, v) for k, v in value.items() if not isinstance(v, bytes)}
    builder.StartObject(max(value) + 1)
    for number, field in value.items():
        if number in inner:
            builder.PrependUOffsetTRelativeSlot(number, inner[number], 0)
        else:
            prepend = builder.PrependUint8Slot if len(field) == 1 else builder.PrependUint32Slot
            prepend(number, int.from_bytes(field, "little"), 0)
    return builder.EndObject()


def with_metadata(shape, about_input):
    """Sums a tensor to three scores. Its labels are in labels.txt, which isn't yet appended."""
    rows = result()
    model = tables(
        Graph(
            Node("RESHAPE", [given(np.zeros(shape, np.float32)), ints([1, -1, 3])], [rows]),
            Node("SUM", [rows, ints([1])], [result()], options("Reducer")),
        )
    )
    about_output = {6: [{0: "notes.txt", 2: b"\1"}, {0: "labels.txt", 2: b"\2"}]}
    builder = flatbuffers.Builder()
    builder.Finish(write(builder, {3: [{2: [about_input], 3: [about_output]}]}), b"M001")
    model.metadata = [schema.MetadataT("TFLITE_METADATA", len(model.buffers))]
    model.buffers.append(schema.BufferT(np.frombuffer(builder.Output(), np.uint8)))
    return model


def image_model():
    normalization = {0: np.array([10, 20, 30], "f"), 1: np.array([2, 1, 4], "f")}
    return with_metadata((1, 1, 1, 3), {4: [{0: b"\1", 1: normalization}]})


def append_labels(start, compression=zipfile.ZIP_STORED):
    file = io.BytesIO(start)
    with zipfile.ZipFile(file, "a", compression) as archive:
        archive.writestr("notes.txt", "robin\nrook\nswift\n")
        archive.writestr("labels.txt", "wren\r\ndunnock\r\nfinch")
    return file.getvalue()


@pytest.mark.parametrize("offsets", ["from the file", "from the archive"])
def test_labels_and_normalisation_need_no_flags(dunnock, saved, tmp_path, offsets):
    model = pack(image_model())
    path = saved(append_labels(model) if offsets == "from the file" else model + append_labels(b""))
    Image.new("RGB", (1, 1), (50, 50, 50)).save(tmp_path / "grey.png")
    arguments = ["run", path, "-i", tmp_path / "grey.png"]
    printed = dunnock(*arguments).stdout
    assert printed.index("dunnock") < printed.index("wren") < printed.index("finch")
    dunnock(*arguments, "-o", tmp_path / "scores.npy")
    assert np.load(tmp_path / "scores.npy").tolist() == [[20, 30, 5]]


def test_the_sample_rate_is_read(dunnock, saved):
    model = with_metadata((6,), {3: {0: b"\4", 1: {0: (22050).to_bytes(4, "little")}}})
    assert "22050 Hz" in dunnock("inspect", saved(model)).stdout


def test_metadata_that_cannot_be_read_is_left_out(dunnock, saved):
    compressed = append_labels(pack(image_model()), zipfile.ZIP_DEFLATED)
    printed = dunnock("inspect", saved(compressed)).stdout
    assert "normalisation" in printed
    assert "labels" not in printed
    damaged = image_model()
    damaged.buffers[-1].data = damaged.buffers[-1].data[:40]
    assert "normalisation" not in dunnock("inspect", saved(damaged)).stdout


def test_one_message_lists_every_operator_that_is_refused(error_of):
    x, shape = given(ONES), {"shape": (400,)}
    values = [result(**shape) for _ in range(5)]
    words = result(type=schema.TensorType.STRING)
    message = error_of(
        build(
            Graph(
                Node("FlexErf", [x], values[:1], b"\0"),
                Node("STABLEHLO_CBRT", values[:1], values[1:2]),
                Node("NEG", values[1:2], values[2:3]),
                Node("Homemade", values[2:3], values[3:4], b"\0"),
                Node(9999, values[3:4], values[4:]),
                Node("HASHTABLE_FIND", values[4:], [words]),
                Node("GATHER", [words, ints([0])], [result(type=schema.TensorType.STRING)]),
            )
        )
    )
    for name in [
        "FlexErf",
        "STABLEHLO_CBRT",
        "Homemade",
        "BUILTIN_9999",
        "HASHTABLE_FIND",
        "GATHER",
    ]:
        assert name in message
    assert "its type is String" in message
    assert "neg" not in message.lower()


def test_an_unknown_option_is_refused_and_not_ignored(error_of):
    model = tables(adding())
    model.subgraphs[0].operators[0].builtinOptions.fusedActivationFunction = 9
    assert "activation 9 is unknown" in error_of(model)


def test_recursion_is_refused(error_of):
    table = options("If", thenSubgraphIndex=0, elseSubgraphIndex=0)
    condition = given(np.array([True]))
    assert "calls itself" in error_of(build(Graph(Node("IF", [condition] * 2, [result()], table))))


@pytest.mark.parametrize(
    ("part", "field", "value", "message"),
    [
        ("model", "version", 4, "version must be 3"),
        ("model", "subgraphs", [], "subgraph 0 is wanted, but there are 0"),
        ("graph", "inputs", [9], "tensor 9 is wanted"),
        ("graph", "inputs", [], "has no data and nothing has written it"),
        ("graph", "outputs", [-1], "tensor -1 is wanted"),
        ("node", "opcodeIndex", 5, "operator code 5 is wanted"),
        ("node", "inputs", [0], "needs 2 inputs, but has 1"),
        ("node", "inputs", [0, -1], "input 1 of"),
        ("node", "inputs", [0, -2], "tensor -2 is wanted"),
        ("node", "outputs", [], "output 0 of"),
        ("node", "outputs", [2, 2], "gives 1 outputs, but has 2"),
        ("weights", "buffer", 9, "buffer 9 is wanted"),
        ("weights", "shape", [401], "1600 bytes of data don't make"),
        ("weights", "shape", [-400], "a dimension of -400"),
        ("weights", "shape", [2**30, 2**20], "over the limit"),
        ("weights", "shape", [1] * 9, "its rank is 9"),
        ("weights", "isVariable", True, "a variable can't have constant data"),
        ("weights", "externalBuffer", 3, "no external buffer 3"),
    ],
)
def test_a_model_that_contradicts_itself(error_of, part, field, value, message):
    model = tables(adding())
    graph = model.subgraphs[0]
    parts = {
        "model": model,
        "graph": graph,
        "node": graph.operators[0],
        "weights": graph.tensors[1],
    }
    setattr(parts[part], field, value)
    assert message in error_of(model)


@pytest.mark.parametrize("length", [8, 40, 200, -1700, -4])
def test_a_truncated_file(error_of, length):
    assert "truncated or corrupt" in error_of(build(adding())[:length])


def test_custom_options_are_verified(error_of):
    node = Node("TFLite_Detection_PostProcess", [given(ONES)] * 3, [result()], b"\xff\x24\x01")
    assert "missing or corrupt" in error_of(build(Graph(node)))


def test_a_file_with_changed_bytes_loads_or_gets_an_error(dunnock, saved):
    numbers = Numbers(5)
    image = given(numbers.integers(np.int8, 1, 3, 3, 1), 0.1)
    filters = constant(numbers.integers(np.int8, 2, 2, 2, 1), [0.1, 0.2])
    features, reals, rows = result(np.int8, 0.5), result(), result()
    cell = [constant(numbers.floats(*shape)) for shape in [(2, 6), (2, 2), (2,)]]
    graph = Graph(
        Node("CONV_2D", [image, filters, constant(np.zeros(2, "i"), [0.01, 0.02])], [features], options("Conv2D", strideW=1, strideH=1)),
        Node("DEQUANTIZE", [features], [reals]),
        Node("RESHAPE", [reals, ints([1, 3, 6])], [rows]),
        Node("UNIDIRECTIONAL_SEQUENCE_RNN", [rows, *cell, state((1, 2))], [result()], options("SequenceRNN")),
    )  # fmt: skip
    model = build(graph)
    assert litert(model, graph.feeds)[0].shape == (1, 3, 2)
    statuses = set()
    for place in numbers.generator.choice(len(model), 150, replace=False):
        changed = bytearray(model)
        changed[place] ^= 1 << place % 8
        statuses.add(dunnock("inspect", saved(bytes(changed)), status=None).returncode)
    assert statuses == {0, 1}


def test_outputs_with_one_name_are_all_kept(run_model):
    x, first, second = given(ONES), result(name="y"), result(name="y")
    nodes = [Node("NEG", [x], [first]), Node("ABS", [x], [second])]
    graph = Graph(*nodes, outputs=[first, second, first, x])
    assert_close(run_model(build(graph), [ONES]), [-ONES, ONES, -ONES, ONES])


def test_a_scale_on_sizes_means_nothing(run_model):
    sizes, doubled = result(np.int32, 0.5), result(np.int32, 0.25)
    graph = Graph(
        Node("SHAPE", [given(np.ones(3, "f"))], [sizes], options("Shape", outType=2)),
        Node("ADD", [sizes, constant(np.int32(1), 0.1)], [doubled], options("Add")),
        Node("FILL", [doubled, constant(np.float32(1))], [result()]),
    )
    assert_close(run_model(build(graph), graph.feeds), litert(build(graph), graph.feeds))


def test_a_version_that_may_have_unknown_options_is_refused(error_of):
    model = tables(adding())
    model.operatorCodes[0].version = 99
    assert "its version is 99" in error_of(model)


def test_spare_bytes_after_a_constant_are_ignored(run_model):
    graph = adding()
    graph.nodes[0].inputs[1].stored = WEIGHTS.tobytes() + bytes(16)
    assert_close(run_model(build(graph), [ONES]), litert(build(graph), [ONES]))


def repeated(table):
    """Makes every mention of a table, in a model that is packed, point at one copy of it."""
    table.Pack = functools.cache(table.Pack)
    return table


def with_shared_list(**fields):
    model = tables(adding())
    model.subgraphs[0].tensors += [repeated(schema.TensorT(shape=[1], **fields))] * 200
    return model


def with_shared_name(part):
    model = tables(adding())
    if part == "port":
        model.subgraphs[0].tensors[2].name = "n" * LONG
        model.subgraphs[0].outputs *= 200
    else:
        aliases = [repeated(schema.TensorMapT("n" * LONG, 0))] * 200
        model.signatureDefs = [schema.SignatureDefT(aliases, [], "main", 0)]
    return model


LONG = 50_000
ZEROS = np.zeros(LONG, np.int64)
LEVEL = schema.DimensionMetadataT(
    1, 0, schema.SparseIndexVector.Int32Vector, schema.Int32VectorT(ZEROS.astype("i"))
)


@pytest.mark.parametrize(
    "model",
    [
        with_shared_list(quantization=schema.QuantizationParametersT(zeroPoint=ZEROS)),
        with_shared_list(sparsity=schema.SparsityParametersT([0], [], [LEVEL])),
        with_shared_name("port"),
        with_shared_name("alias"),
    ],
)
def test_a_long_list_cannot_be_used_many_times_over(error_of, model):
    assert "far more than its file holds" in error_of(model)


def test_a_long_name_is_cut_short_for_nodes(dunnock, saved):
    model = tables(adding())
    model.subgraphs[0].tensors[2].name = "n" * LONG
    report = json.loads(dunnock("inspect", saved(model), "--json").stdout)
    assert (len(report["outputs"][0]["name"]), len(report["nodes"][0]["name"])) == (LONG, 1024)


def test_wide_nodes_count_for_each_call_of_their_subgraph(error_of):
    """Each of 8,192 calls would go through 50,000 inputs, though there are few nodes."""

    def calling(subgraph):
        table = options("StableHLOComposite", name="twice", decompositionSubgraphIndex=subgraph)
        return Graph(*[Node("STABLEHLO_COMPOSITE", [], [], table)] * 2)

    last = Graph(Node("RANK", [constant(ONES), *[None] * LONG], [result(np.int32)]), outputs=[])
    assert "more than the limit" in error_of(build(*map(calling, range(1, 14)), last))


def test_an_input_that_has_data_is_a_constant(run_model):
    weights, x = constant(WEIGHTS), given(ONES)
    graph = Graph(Node("SUB", [weights, x], [result()], options("Sub")), inputs=[weights, x])
    np.testing.assert_array_equal(run_model(build(graph), [ONES])[0], WEIGHTS - ONES)


def test_a_reversal_by_a_fed_axis_keeps_its_shape(dunnock, run_model, saved):
    x, axis = WEIGHTS.reshape(8, 50), np.int32([1])
    path = saved(build(Graph(Node("REVERSE_V2", [given(x), given(axis)], [result()]))))
    assert json.loads(dunnock("inspect", path, "--json").stdout)["outputs"][0]["shape"] == [8, 50]
    np.testing.assert_array_equal(run_model(path, [x, axis])[0], x[:, ::-1])

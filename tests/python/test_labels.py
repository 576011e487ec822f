"""Lists of labels, as people and their tools save them."""

import json

import numpy as np
import onnx
import pytest
from cli_models import identity, save

NAMES = ["café au lait", "sea lion", "2 cats"]


@pytest.fixture
def named(dunnock, tmp_path):
    """The labels that the command gives a model's classes, or its message if `status` is 1."""

    def call(text, classes=3, status=0, data=None):
        labels = text if isinstance(text, bytes) else text.encode()
        result = dunnock(
            *(
                "run",
                save(tmp_path / "m.onnx", data or identity([1, classes])),
                "--json",
                "--top",
                9,
            ),
            *("-i", save(tmp_path / "x.npy", -np.arange(classes, dtype="f4")[None])),
            *(("--labels", save(tmp_path / "labels.txt", labels)) if labels else ()),
            status=status,
        )
        if status:
            return result.stderr
        return [found.get("label") for found in json.loads(result.stdout)["outputs"][0]["classes"]]

    return call


@pytest.mark.parametrize(
    "text",
    [
        "café au lait\nsea lion\n2 cats\n",
        "café au lait\nsea lion\n2 cats",
        "\ufeffcafé au lait\r\nsea lion\r\n2 cats\r\n\r\n",
        "café au lait\rsea lion\r2 cats\r",
        " café au lait \nsea lion\t\n2 cats\n".encode("utf-16"),
        "0 café au lait\n1  sea lion\n\n2\t2 cats\n",
        "0: café au lait\n1: sea lion\n2: 2 cats\n",
        "2 2 cats\n0 café au lait\n1 sea lion\n",
        "1,café au lait\n2,sea lion\n3,2 cats\n",
        '"café au lait"\n\n"sea lion"\n"2 cats"',
        "background\ncafé au lait\nsea lion\n2 cats\n",
        "café au lait;;\nsea lion;;\n2 cats;;\n;;\n",
        "café au lait, sea lion, 2 cats",
        # CSV
        "Label\ncafé au lait\nsea lion\n2 cats\n",
        "id,name\n2,2 cats\n0,café au lait\n1,sea lion\n",
        'index,mid,display_name\n0,/m/1,"café au lait"\n1,/m/2,sea lion\n2,/m/3,2 cats\n',
        "sep=;\nOur classes\n\nID;Name\n0;café au lait\n1;sea lion\n2;2 cats\n",
        "Nr;Bezeichnung\n1;café au lait\n2;sea lion\n3;2 cats\n",
        ",0\n0,café au lait\n1,sea lion\n2,2 cats\n",
        "class name\tlabel\nsea lion\t1\ncafé au lait\t0\n2 cats\t2\n",
        "name,colour\ncafé au lait,brown\nsea lion,grey\n2 cats,black\n",
        '"0","café au lait"\n"1","sea lion"\n"2","2 cats"\n',
        "sea lion,1\ncafé au lait,0\n2 cats,2\n",
        # JSON
        json.dumps(NAMES, indent=1),
        json.dumps({str(index): name for index, name in enumerate(NAMES)}),
        json.dumps({name: index for index, name in enumerate(NAMES)}),
        json.dumps({"hidden_size": 8, "id2label": dict(enumerate(NAMES))}),
        json.dumps({index: ["n01", name] for index, name in enumerate(NAMES)}),
        json.dumps(
            {"categories": [{"id": 3 - i, "name": name} for i, name in enumerate(NAMES[::-1])]}
        ),
        # Python and YAML
        repr(NAMES),
        ascii(dict(enumerate(NAMES))),
        "# A set\npath: ../data\nnames:\n  0: café au lait\n  1: 'sea lion' # Wet\n  2: 2 cats\nnc: 3\n",
        "nc: 3\nnames: ['café au lait', sea lion,\n  \"2 cats\"]  # All\nurl: x\n",
        "names:\n- café au lait\n- sea lion\n- 2 cats\ndownload: |\n  - no\n",
        "---\n- café au lait\n- sea lion\n- 2 cats\n",
        "sea lion: 1\ncafé au lait: 0\n2 cats: 2\n",
    ],
)
def test_each_form_gives_the_same_names(named, text):
    assert named(text) == NAMES


@pytest.mark.parametrize(
    "names",
    [
        ["20 km/h", "30 km/h", "50 km/h"],
        ["5 stars", "4 stars", "3 stars", "2 stars", "1 star"],
        ["1 star", "2 stars", "3 stars", "4 stars", "5 stars"],
        ["0 fingers", "1 finger", "2 fingers"],
        ["[PAD]", "[UNK]", "a"],
        ["tench, Tinca tinca", "goldfish, Carassius auratus"],
        ["2", "1", "0"],
    ],
)
def test_names_that_look_like_more_are_kept(named, names):
    assert named("\n".join(names), len(names)) == names


def test_quotes_and_commas_in_names(named):
    names = ["jack-o'-lantern", 'a "b", c', 'd\'s "e" \\']
    assert named(repr(dict(enumerate(names)))) == named(json.dumps(names)) == names
    assert named("names: ['it''s', \"a, b\", c:d]") == ["it's", "a, b", "c:d"]
    assert named('id,name\n0,a, b\n1,"c, ""d"""\n2,e') == ["a, b", 'c, "d"', "e"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("cat\ndog\nbird\nfish", "it has 4 labels"),
        ("3 good\n2 fair\n1 poor", "might be the class's index"),
        ('[\n"a",\n"b"', "damaged or cut short"),
        ('{"size": [3]}', "found the key 'size'"),
        ("id,name\n0,a\n0,b\n1,c", "class 0 twice"),
        ("id,name\n0,a\n1,b\n99999999999,c", "can't be the index"),
        ("n,de,fr\n0,a,b\n1,c,d\n2,e,f", "several of its columns"),
        ("name,rank\na,2\nb,0\nc,1", "'rank' might be"),
        ("names:\n  0: a\n  - b\n", "after 'names:'"),
    ],
)
def test_what_is_unclear_is_refused(named, text, words):
    assert words in named(text, status=1)


@pytest.mark.parametrize(
    ("text", "names"), [(repr(dict(enumerate(NAMES))), NAMES), ("['a", [None] * 3)]
)
def test_onnx_metadata_names_the_classes(named, text, names):
    model = onnx.load_from_string(identity([1, 3]))
    onnx.helper.set_model_props(model, {"names": text})
    assert named("", data=model.SerializeToString()) == names

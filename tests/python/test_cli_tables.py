"""`dunnock run` on numbers in text."""

import numpy as np
import pytest
from cli_models import identity, save


@pytest.fixture
def read_text(dunnock, tmp_path):
    """The tensor that the command makes of some text, or its message if `status` is 1."""

    def call(text, shape, dtype="f4", status=0):
        path = save(tmp_path / "m.onnx", identity(shape, dtype))
        data = save(tmp_path / "x.txt", text.encode() if isinstance(text, str) else text)
        result = dunnock("run", path, "-i", data, "-o", tmp_path / "y.npy", status=status)
        return result.stderr if status else np.load(tmp_path / "y.npy").tolist()

    return call


@pytest.mark.parametrize(
    "text",
    [
        "1.5 -2 3\n4 0.25 600\n",
        "\ufeff1.5,-2,3,\r\n4,.25,6e2,\r\n,,,\r\n",
        "1.5\t-2\t+3\r4\t0.25\t6E+2".encode("utf-16"),
        b"\xfe\xff" + "1.5; -2; 3; 4; 0.25; 600".encode("utf-16-be"),
        '# saved\nwidth,x1,"the depth"\n"1.5","-2","3"\n\n4,0.25,600 # last\n',
        "[[1.5, -2, 3],\n [4, 0.25, 600]]",
        "1,5;-2;3\n4;0,25;600\n",
        "1,5\n-2\n3\n4\n0,25\n600\n",
    ],
)
def test_numbers_in_text(read_text, text):
    assert read_text(text, [1, 2, 3]) == [[[1.5, -2, 3], [4, 0.25, 600]]]


def test_text_sets_dynamic_sizes_and_keeps_every_digit(read_text):
    assert read_text("1 2 3\n4 5 6", ["n", "m"]) == [[1, 2, 3], [4, 5, 6]]
    assert read_text("1,2\n3,4", ["n", 2]) == [[1, 2], [3, 4]]
    for text in ("1 2 3 4", "1\n2\n3\n4"):
        assert read_text(text, ["n", 2]) == [[1, 2], [3, 4]]
    assert read_text("1 2 3 4\n5 6 7 8", ["n", 2, 2]) == [[[1, 2], [3, 4]], [[5, 6], [7, 8]]]
    assert read_text("1 2\n3", [1, "n"]) == [[1, 2, 3]]
    assert read_text("1,2", ["n", "m"]) == [[1, 2]]
    assert read_text(f"{2**63 - 1} -3.0", [2], "i8") == [2**63 - 1, -3]


SIGNAL = [[0.5, -1.25, 2]]
PAIRS = [[0.5, 2], [-1.25, 4], [3, 8.5]]


@pytest.mark.parametrize(
    ("text", "shape", "values"),
    [
        ("ecg\n0.5\n-1.25\n2.0\n", [1, "n"], SIGNAL),
        ('Report\n""\necg\n0.5\n-1.25\n2.0\n', [1, "n"], SIGNAL),
        ("ecg\n0,5\n-1,25\n2\n", [1, "n"], SIGNAL),
        ("ecg\n0\n1.5\n", [1, "n"], [[0, 1.5]]),
        ("+0\n1.5\n", [1, "n"], [[0, 1.5]]),
        ("[0.5 -1.25\n 2. 3.]", [1, "n"], [[0.5, -1.25, 2, 3]]),
        # As pandas and R write them.
        ("0\n0.5\n-1.25\n2.0\n", [1, 3], SIGNAL),
        (",0\n0,0.5\n1,-1.25\n2,2.0\n", [1, "n"], SIGNAL),
        (",ecg\n2024-01-01,0.5\n2024-01-02,-1.25\n2024-01-03,2.0\n", [1, "n"], SIGNAL),
        (";0\n0;0,5\n1;-1,25\n2;2,0\n", [1, "n"], SIGNAL),
        ("0,1,2\n0.5,-1.25,2.0\n", [1, 3], SIGNAL),
        ("0,1,2\n5,6,7\n", [1, 3], [[5, 6, 7]]),
        ("0,1,2\n5,6,7\n", [2, 3], [[0, 1, 2], [5, 6, 7]]),
        (",0,1\n0,0.5,2.0\n1,-1.25,4.0\n2,3.0,8.5\n", ["n", "m"], PAIRS),
        ("\t0\t1\n0\t0.5\t2.0\n1\t-1.25\t4.0\n2\t3.0\t8.5\n", ["n", "m"], PAIRS),
        ('"","a","b"\n"x, y",0.5,2\n"2",-1.25,4\n"3",3,8.5\n', ["n", 2], PAIRS),
        # As spreadsheets do.
        ("Lead 1;Lead 2\r\n0,5;2\r\n-1,25;4\r\n3;8,5\r\n", ["n", 2], PAIRS),
        ("0,5\t2\n-1,25\t4\n3\t8,5\n", ["n", "m"], PAIRS),
        ('a,b\n"0,5",2\n"-1,25",4\n3,"8,5"\n', ["n", "m"], PAIRS),
        ("0,5;-1,25;2", [1, "n"], SIGNAL),
        ("1,125;2,500\n3,250;4,000\n", ["n", 2], [[1.125, 2.5], [3.25, 4]]),
        ("[1,2;3,4]", [2, 2], [[1, 2], [3, 4]]),
        # An image, for an input that takes it flat.
        ("0 9 0\n9 9 9\n0 9 0\n", [1, 9], [[0, 9, 0, 9, 9, 9, 0, 9, 0]]),
    ],
)
def test_tables(read_text, text, shape, values):
    assert read_text(text, shape) == values


RECORDING = "0.000,0.5\n0.004,-0.25\n0.008,0.75\n0.012,0.1\n"


@pytest.mark.parametrize(
    ("text", "shape", "words"),
    [
        *[
            (heading + RECORDING, shape, words)
            for heading in ("time,ecg\n", "")
            for shape, words in [
                ([1, "n"], "2 columns"),
                (["n"], "2 columns"),
                ([1, 8], "2 columns"),
                ([1, 4], "2 columns"),
                ([1, 1, "n"], "2 columns"),
                ([1, "n", 1], "keep only the columns"),
                (["b", "n"], "rises evenly"),
                ([1, 2, "n"], "transpose"),
                (["b", 2, "n"], "transpose"),
            ]
        ],
        ("left,right\n0.5,0.1\n0.2,0.7\n", ["b", 1, "n"], "('left,right') would be interleaved"),
        (RECORDING + "0.016,\n", [1, "n"], "line 5: expected 2 numbers"),
        ("a,b,c,d\n1,2,3,4\n", ["n", 2], "line 2: expected 2 numbers"),
        ("0,1,2,3\n0.5,1.5,2.5,3.5\n", ["n", 4], "line 1 is ambiguous"),
        ("0,1,2,3\n0.5,1.5,2.5,3.5\n", [2, 4], "line 1 is ambiguous"),
        ("0,1,2,3\n5,6,7,8\n", [1, "n"], "line 1 is ambiguous"),
        ("0;1\n0,5;1,5\n", ["n", 2], "line 1 is ambiguous"),
        ("Report\n\n0\n0.5\n1.5\n", [1, "n"], "line 3 is ambiguous"),
        ("0\n7\n9\n", [1, "n"], "line 1 is ambiguous"),
        ("0,0.5,2.5\n1,0.1,1.5\n", ["n", "m"], "numbers the rows"),
        ("index,a\n0,5\n1,3\n2,9\n", ["n", 2], "numbers the rows"),
        (",a\n0,0.5\n1,\n", [1, "n"], "line 3 has an empty field"),
        ("a,b\n0.5,\n0.1,\n", ["n", "m"], "line 2 has an empty field"),
        ("ecg\n\uff15\n0.5\n", [1, "n"], "line 2: expected a number"),
        ("ecg\nNA\n0.5\n", [1, "n"], "found 'NA'"),
        ("1.234,5;2\n3;4\n", ["n", "m"], "'1.234,5' is ambiguous"),
        ("1,234.5\t2\n1,000.5\t4\n", ["n", "m"], "'1,234.5' is ambiguous"),
        ("1 234,5;2\n2 000,5;4\n", ["n", "m"], "'1 234' is ambiguous"),
        ("1,200;950\n", ["n", "m"], "'1,200' is ambiguous"),
        ("1.200;0,5\n", ["n", "m"], "'0,5' is ambiguous"),
        ('"1,200",950\n', ["n", "m"], "'1,200' is ambiguous"),
        ("12.5\n1,234.5\n17.0\n", [1, "n"], "line 2"),
    ],
)
def test_tables_that_would_be_misread(read_text, text, shape, words):
    assert words in read_text(text, shape, status=1)


@pytest.mark.parametrize(
    ("text", "shape", "dtype", "words"),
    [
        ("1 2\n3 4x", [4], "f4", "line 2: expected a number that float32 can hold, found '4x'"),
        ("1 2 3", [4], "f4", "expected 4 numbers"),
        ("1 2 3", ["n", 2], "f4", "a multiple of 2"),
        ("1,,2", [2], "f4", "line 1 has an empty field"),
        ("1,234 5,678", [2], "f4", "'1,234' is ambiguous"),
        ("0,5\n0,25", ["n"], "f4", "'0,5' is ambiguous"),
        ("1 2\n3 4\n5 6", [2, 3], "f4", "transpose"),
        ("1 2 9\n" * 2, ["n", 2], "f4", "line 1: expected 2 numbers for a row of [?, 2], found 3"),
        ("1\t2\t3\n4\t\t6\n7\t\t\n", ["n", 3], "f4", "line 2: expected 3 numbers"),
        ("1 2 3\n4 5", ["n", "m"], "i4", "line 2: expected 3 numbers"),
        ("\u22121\n2\n3", ["n"], "f4", "line 1: expected a number"),
        ("256", [1], "u1", "uint8 can hold"),
        ("1.5", [1], "i4", "int32 can hold"),
        ("1e39", [1], "f4", "float32 can hold"),
        ("1 (2)", [2], "f4", "found '(2)'"),
        ("1\n#N/A\n2", ["n"], "f4", "found '#N/A'"),
        ("hello", [1], "f4", "has none"),
        (b"1\n\xe9", [1], "f4", "line 2 isn't text in UTF-8"),
    ],
)
def test_text_that_is_wrong_or_ambiguous(read_text, text, shape, dtype, words):
    assert words in read_text(text, shape, dtype, status=1)

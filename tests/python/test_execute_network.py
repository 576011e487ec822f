"""`dunnock execute-network`: the flags and files of Arm NN's ExecuteNetwork."""

import json
import re

import numpy as np
import pytest
import tflite_models as tflite
from cli_models import difference, identity, model, node, port, save


@pytest.fixture
def execute(dunnock, tmp_path, monkeypatch):
    """execute(model's bytes, flags, **text files) runs in a folder of its own."""
    monkeypatch.chdir(tmp_path)

    def call(content, flags="", status=0, **files):
        save(tmp_path / "model", content)
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        return dunnock("execute-network", "-m", "model", *flags.split(), status=status)

    return call


def two_outputs():
    nodes = [node("Neg", "x", "minus"), node("CumSum", "x axis", "sums")]
    return model(nodes, [port("x", [2])], [port("minus", [2]), port("sums", [2])], axis=0)


def quantised():
    """real = (stored + 4) / 2, on both sides."""
    given = tflite.given(np.zeros(3, np.int8), 0.5, -4)
    return tflite.build(
        tflite.Graph(tflite.Node("RELU", [given], [tflite.result(np.int8, 0.5, -4)]))
    )


def test_prints_as_arm_nn_does(execute):
    result = execute(difference(), "-c CpuAcc -d a,b", a="5\n7.25\n", b="1,\t2")
    assert result.stdout == "y: 4.000000 5.250000 \n"
    assert re.fullmatch(r"Inference time: \d+\.\d\d ms\n", result.stderr)


def test_names_set_the_order(execute):
    flags = "--compute=CpuRef --input-name b,a --input-tensor-data one,two"
    assert execute(difference(), flags, one="1 1", two="3:4").stdout == "y: 2.000000 3.000000 \n"
    shown = execute(two_outputs(), "-d one -o sums,minus").stdout
    assert shown == "sums: 1.000000 2.000000 \nminus: -1.000000 -1.000000 \n"


def test_inputs_default_to_zeros_and_a_batch_of_one(execute):
    result = execute(identity(["n", 2], np.int32))
    assert result.stdout == "y: 0 0 \n"
    assert "zeros" in result.stderr


def test_shapes(execute):
    dynamic = identity(["n", "m"], np.int64)
    assert "-s" in execute(dynamic, status=1).stderr
    large = 2**62 + 1
    assert execute(dynamic, "-s 2,1 -d x", x=f"{large} -3").stdout == f"y: {large} -3 \n"
    assert "too many shapes" in execute(dynamic, "-s 2,1:2,1", status=1).stderr


def test_written_files_read_back_exactly(execute, tmp_path):
    result = execute(identity([2]), "-d x -w y -N", x="1.2345678e-20 3")
    assert result.stdout == ""
    assert (tmp_path / "y").read_text() == "y, Float32 : 1.2345678e-20 3 "
    execute(identity([2]), "-d y -w y.npy")
    assert list(np.load(tmp_path / "y.npy")) == [np.float32(1.2345678e-20), 3]
    assert execute(identity([2]), "-d y.npy").stdout == "y: 0.000000 3.000000 \n"


def test_iterations_take_files_in_turn(execute, tmp_path):
    result = execute(identity([1], np.int32), "-I 3 -d a,b -w c,d", a="1", b="2")
    assert result.stdout == "y: 1 \ny: 2 \ny: 1 \n"
    assert [(tmp_path / name).read_text() for name in "cd"] == [
        "y, Signed32 : 1 ",
        "y, Signed32 : 2 ",
    ]
    assert "add -I 2" in execute(identity([1], np.int32), "-d a,b").stderr


@pytest.mark.parametrize(
    ("flags", "given", "wanted"),
    [
        ("", "-9 0 6", "-4 0 6"),
        ("-l", "-9 0 6", "0.000000 2.000000 5.000000"),
        ("-q", "-1 0.5 999", "-4 -3 127"),
        ("-ql", "-1 0.5 3", "0.000000 0.500000 3.000000"),
        ("--quantize-input=true -l false", "-1 0.5 3", "-4 -3 2"),
    ],
)
def test_quantised_ports(execute, flags, given, wanted):
    assert execute(quantised(), f"-d x {flags}", x=given).stdout == f"t0_1: {wanted} \n"


def test_falls_back_only_from_arm_nns_names(execute):
    assert "to CpuRef for CumulativeSum" in execute(two_outputs(), "-c CpuAcc").stderr
    for flags in ("-c CpuAcc,CpuRef", "-c CpuAcc -c CpuRef", "-c CpuAcc CpuRef"):
        assert "falling back" not in execute(two_outputs(), flags).stderr
    assert "CumulativeSum" in execute(two_outputs(), "-c cpu", status=1).stderr
    assert "EthosNAcc" in execute(two_outputs(), "-c EthosNAcc,CpuRef").stderr


def test_profile_has_arm_nns_layout(execute):
    flags = "-e -N -I 3 --number-of-threads 2 --fp16-turbo-mode"
    profile = json.loads(execute(two_outputs(), flags).stdout)
    run = profile["ArmNN"]["inference_measurements_#1"]["Execute_#2"]
    assert run.pop("type") == "Event"
    whole = run.pop("Wall clock time_#2")
    assert (whole["type"], whole["unit"], len(whole["raw"])) == ("Measurement", "us", 3)
    assert [key.split("_")[0] for key in run] == ["CpuAcc", "CpuRef"]
    for number, event in enumerate(run.values(), 3):
        assert len(event[f"Wall clock time_#{number}"]["raw"]) == 3


def test_needless_flags_get_a_note(execute):
    flags = "-f onnx-binary -y float -z float --enable-fast-math -x 0 -T parser --concurrent=false"
    assert execute(identity([1]), flags).stderr.count("isn't needed") == 4


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ("-v", 2, "dunnock inspect MODEL --dot"),
        ("--tuning-level 2", 2, "--tune"),
        ("-a", 2, "no equivalent"),
        ("-T delegate", 2, "libdunnock_delegate.so"),
        ("--nonsense", 2, "'--nonsense' isn't a flag"),
        ("-NZ", 2, "'-NZ' isn't a flag"),
        ("-d", 2, "-d needs a value"),
        ("stray", 2, "found 'stray'"),
        ("-I 0", 2, "--iterations"),
        ("-s 1,x", 2, "found 'x'"),
        ("--dequantize-output=maybe", 2, "true or false"),
        ("-c Nothing", 2, "Nothing"),
        ("-d absent", 1, "absent"),
        ("-d short", 1, "expected 3 numbers"),
        ("-d real", 1, "add -q"),
        ("-o other", 1, "Its outputs: 't0_1'"),
        ("-w no/folder", 1, "no/folder"),
    ],
)
def test_refusals(execute, flags, status, words):
    assert words in execute(quantised(), flags, status, short="1 2", real="0.5 1 1").stderr


@pytest.mark.parametrize("flags", ["-d x", "-d x,x -i a", "-d x,x -i a,a"])
def test_every_input_needs_a_file(execute, flags):
    assert "2" in execute(difference(), flags, 1, x="1 2").stderr


def test_help(dunnock):
    assert "--input-tensor-data" in dunnock("execute-network", "--help").stdout
    assert "-m" in dunnock("execute-network", status=2).stderr

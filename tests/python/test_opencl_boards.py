"""What boards' drivers offer, and lack, on a stand-in for one."""

import json

import numpy as np
import pytest
import quantizable_models
from cli_models import model, node, port, save
from test_opencl_faults import POCL, RUN, passes, plugin, preloadable  # noqa: F401


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    env = preloadable("board_driver", tmp_path_factory.mktemp("board"))
    return lambda *extensions: {**env, "BOARD_EXTENSIONS": " ".join(extensions)}


def test_the_profile_follows_from_the_device_unless_it_is_forced(dunnock, board):
    assert "profile processor" in dunnock("backends", env=POCL).stdout
    assert "profile mali" in dunnock("backends", env=board()).stdout
    forced = {**POCL, "DUNNOCK_OPENCL_PROFILE": "adreno"}
    assert "profile adreno" in dunnock("backends", env=forced).stdout
    unknown = {**POCL, "DUNNOCK_OPENCL_PROFILE": "abacus"}
    assert 'no device profile "abacus"' in dunnock("backends", env=unknown).stdout


def test_the_embedded_profile_will_do_if_it_rounds_to_nearest(dunnock, board):
    assert dunnock(*RUN, "-b", "opencl", env=board()).stdout == dunnock(*RUN).stdout
    refused = dunnock(*RUN, "-b", "opencl", env=board("truncates"), status=1)
    assert "lacks floats that round to nearest" in refused.stderr


@pytest.mark.parametrize("has_longs", [False, True])
def test_64_bit_arithmetic_needs_its_extension(dunnock, board, tmp_path, has_longs):
    ports = [[port(name, [4], "int64")] for name in "xy"]
    path = save(tmp_path / "m.onnx", model([node("Neg", "x", "y")], *ports))
    env = board("cles_khr_int64" * has_longs)
    report = json.loads(dunnock("inspect", path, "-b", "opencl,cpu,ref", "--json", env=env).stdout)
    assert (report["nodes"][0]["backend"] == "opencl") == has_longs


def test_64_bit_indices_do_not(programs, board):
    passes(programs, "Opencl.AnIndexOutOfRange*", board())


@pytest.mark.parametrize("kind", ["int8", "accumulate_int8"])
def test_arms_dot_products(programs, board, kind):
    env = {**board(f"cl_arm_integer_dot_product_{kind}"), "DUNNOCK_TEST_DOT": "1"}
    passes(programs, "Layers.OfBytes:Opencl.IntegerSumsWrap", env)


@pytest.mark.parametrize("age", ["old", "new"])
def test_memory_is_imported(programs, board, age):
    env = board("cl_arm_import_memory_host", "cl_arm_import_memory_dma_buf", age)
    said = passes(programs, "Opencl.LargeInputs*", env)
    # Once for the frames' buffer, and once for each run on other memory.
    assert (said.count("a dma_buf"), said.count("host memory")) == (1, 4)


def test_what_the_quantiser_makes_runs_whole(dunnock, board, tmp_path):
    source, quantized = tmp_path / "float.onnx", tmp_path / "int8.dnk"
    source.write_bytes(quantizable_models.uneven_mobile_block())
    (tmp_path / "samples").mkdir()
    for index, picture in enumerate(quantizable_models.pictures(5)):
        np.save(last := tmp_path / f"samples/{index}.npy", picture)
    dunnock("quantize", source, "-o", quantized, "--calibrate", last.parent)
    for backend in "opencl", "ref":
        output = tmp_path / f"{backend}.npy"
        dunnock("run", quantized, "-i", last, "-b", backend, "-o", output, env=board())
    assert np.array_equal(np.load(tmp_path / "opencl.npy"), np.load(tmp_path / "ref.npy"))

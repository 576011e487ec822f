"""Fixtures that drive the built `dunnock` command."""

import itertools
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("DUNNOCK_BIN", ROOT / "build/release/bin"))


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the slow tests")


def pytest_configure(config):
    config.addinivalue_line("markers", "full: slow, so run only with --full")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("full")])
        items[:] = [i for i in items if not i.get_closest_marker("full")]


@pytest.fixture(scope="session")
def programs():
    """The folder of built programs."""
    return BIN


@pytest.fixture(scope="session")
def dunnock():
    """dunnock(*arguments, status=0, env={}) runs the command, and checks its exit status."""

    def call(*arguments, status=0, env=None):
        result = subprocess.run(
            [BIN / "dunnock", *map(str, arguments)],
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env={**os.environ, **(env or {})},
            timeout=600,
            check=False,
        )
        assert result.returncode >= 0, f"ended by signal {-result.returncode}: {result.stderr}"
        assert status is None or result.returncode == status, result.stderr
        return result

    return call


@pytest.fixture
def run_model(dunnock, tmp_path):
    """run_model(model, inputs, *flags, env={}) gives a list of arrays, in the model's order.

    The model is a path or a file's bytes. The inputs are a list of arrays, or a dict by name.
    """
    numbers = itertools.count()

    def call(model, inputs, *flags, env=None):
        folder = tmp_path / f"run{next(numbers)}"
        folder.mkdir()
        if isinstance(model, bytes | bytearray):
            (folder / "model").write_bytes(model)
            model = folder / "model"
        named = inputs.items() if isinstance(inputs, dict) else [(None, i) for i in inputs]
        arguments = []
        for index, (name, array) in enumerate(named):
            path = folder / f"{index}.npy"
            np.save(path, array)
            arguments += ["-i", f"{name}={path}" if name else path]
        dunnock("run", model, *arguments, "-o", folder / "out.npz", *flags, env=env)
        with np.load(folder / "out.npz") as outputs:
            return [outputs[name] for name in outputs.files]

    return call


@pytest.fixture(scope="session")
def shared():
    """The folder of public models and samples beside the project."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("../shared, with the public models, isn't there")
    return folder

"""`dunnock run` on folders with links, and on files that each have something to be told."""

import json

import numpy as np
from cli_models import difference, identity, save


def test_links_are_followed_and_each_folder_is_run_once(dunnock, tmp_path):
    inputs, outside = tmp_path / "in", tmp_path / "elsewhere"
    for folder in inputs / "real", outside:
        folder.mkdir(parents=True)
        save(folder / "x.txt", b"1 2")
    links = {
        "a": "real",
        "b": outside,
        "c": outside,
        "gone": "nowhere",
        "real/up": "..",
        "up": "..",
    }
    for name, target in links.items():
        (inputs / name).symlink_to(target)
    result = dunnock("run", save(tmp_path / "m.onnx", identity([2])), "-i", inputs, status=1)
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    found = [(line["input"].removeprefix(f"{inputs}/"), "error" in line) for line in lines]
    assert found == [("b/x.txt", False), ("gone", True), ("real/x.txt", False)]
    assert result.stderr.count("passed over") == 4


def test_every_files_notes_are_shown(dunnock, tmp_path):
    (tmp_path / "in").mkdir()
    for name, first in ("1", 0), ("2", 0), ("3", np.nan):
        np.savez(tmp_path / "in" / name, a=np.float32([first, 2]), spare=np.zeros(1))
    np.savez(tmp_path / "fixed", b=np.float32([1, 2]), extra=np.zeros(1))
    inputs = "-i", tmp_path / "in", "-i", tmp_path / "fixed.npz"
    said = dunnock("run", save(tmp_path / "m.onnx", difference()), *inputs).stderr
    assert all(f"{name}.npz: no input is named 'spare'" in said for name in "123")
    assert said.count("'extra'") == 1
    assert "3.npz: Warning: output 'y' has 1 NaN" in said

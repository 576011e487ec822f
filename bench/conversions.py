"""Converts models for the peers that read only their own formats, once each, into the cache."""

import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from importlib.metadata import distribution, version
from pathlib import Path

import hub_models
from cases import Case, inspect


def attempt(command: list[object], folder: Path) -> str:
    """Runs a converter, and gives its last words. Neither's exit status tells whether it worked."""
    done = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        check=False,
    )
    return (done.stdout.strip().splitlines() or ["it crashed"])[-1]


def to_mnn(case: Case, source: Path, *, exact: bool) -> str:
    # The package's own command would install a logging library, and report each model to a server.
    command = [sys.executable, "-c", "import sys, _tools; _tools.mnnconvert(sys.argv)"]
    files = ["-f", source.suffix[1:].upper(), "--modelFile", source, "--MNNModel", "model.mnn"]
    options = ["--optimizePrefer=2", f"--useGeluApproximation={int(not exact)}"]
    return attempt([*command, *files, *options], source.parent)


def to_ncnn(case: Case, source: Path) -> str:
    shapes = ",".join(
        f"[{','.join(map(str, value.shape))}]{value.dtype.kind}{8 * value.itemsize}"
        for value in case.inputs
    )
    program = distribution("pnnx").locate_file("pnnx/pnnx")  # Its Python wrapper needs PyTorch.
    options = [f"inputshape={shapes}", "fp16=0", "ncnnparam=model.param", "ncnnbin=model.bin"]
    return attempt([program, source, *options], source.parent)


# The converter, its package, and the files that it leaves.
CONVERTERS: dict[str, tuple[Callable[[Case, Path], str], str, list[str]]] = {
    "MNN": (partial(to_mnn, exact=False), "MNN", ["model.mnn"]),
    "MNN (exact)": (partial(to_mnn, exact=True), "MNN", ["model.mnn"]),
    "ncnn": (to_ncnn, "pnnx", ["model.param", "model.bin"]),
}


def convert(peer: str, case: Case, folder: Path) -> None:
    converter, _, files = CONVERTERS[peer]
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, f"source{case.model.suffix}")  # pnnx writes beside its source.
        source.symlink_to(case.model.resolve())
        last_words = converter(case, source)
        if not all(Path(scratch, file).exists() for file in files):
            (folder / "failure.txt").write_text(last_words)
            return
        for file in files:
            shutil.move(Path(scratch, file), folder / file)
    ports = inspect(case.model)
    names = {side: [port["name"] for port in ports[side]] for side in ("inputs", "outputs")}
    (folder / "names.json").write_text(json.dumps(names))


def model_for(peer: str, case: Case) -> Path | None:
    """What the peer loads: the model itself, a folder of its own files, or None if it has none."""
    if peer not in CONVERTERS:
        return case.model
    with case.model.open("rb") as file:
        key = hashlib.file_digest(file, "sha256")
    key.update(repr([peer, version(CONVERTERS[peer][1]), [x.shape for x in case.inputs]]).encode())
    name = f"{case.model.stem}-{key.hexdigest()[:16]}.{peer.split()[0].lower()}"
    folder = hub_models.cached(name, partial(convert, peer, case))
    if (failure := folder / "failure.txt").exists():
        print(f"  {peer} can't convert it: {failure.read_text()[:200]}", file=sys.stderr)
        return None
    return folder

"""Unpacks Debian's packages and sources, of any release and architecture, without being root."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Debian's name for each processor.
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def fetch(folder: Path, *request: str, release: str = "trixie", architecture: str = "") -> Path:
    """Unpacks what tools/debian-apt gives for the request into the folder, beside the .deb files.

    It makes the folder only once all that it should hold is there, and leaves one that exists.
    """
    if folder.exists():
        return folder
    partial = folder.with_name(f"{folder.name}.part")
    partial.mkdir(parents=True, exist_ok=True)
    subprocess.run(
        [ROOT / "tools/debian-apt", ROOT / "build/apt", *request],
        cwd=partial,
        env=os.environ | {"DEBIAN_RELEASE": release, "DEBIAN_ARCHITECTURE": architecture},
        stdout=sys.stderr,
        check=True,
    )
    for package in sorted(partial.glob("*.deb")):
        subprocess.run(["dpkg-deb", "--extract", package, partial], check=True)
    return partial.rename(folder)

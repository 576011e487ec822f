"""Checks that each folder includes only from the folders before it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

ENGINE = ("dunnock", "core", "ops", "graph", "backends", "formats", "passes", "runtime")
LAYERS = (*ENGINE, "explain", "frames", "decoding", "c")
# These are built with the engine, and come after it. The others are compiled by its users.
FRONT_ENDS = ("cli", "delegate", "python")
PUBLIC = ("include", "compat", "examples")
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def fault(source: PurePosixPath, header: PurePosixPath) -> str | None:
    """Why `source`, a path from the project's root, may not include `header`, if it may not."""
    if ".." in header.parts:
        return "includes are written from src/ or include/, without '..'"
    layer = header.parts[0]
    if layer not in LAYERS or source.parts[0] in FRONT_ENDS:
        return None
    if source.parts[0] != "src":
        return None if layer == "dunnock" else "it may use the public API only"
    own = source.parts[1]
    if own not in LAYERS:
        return f"{own} isn't in the list of layers"
    if LAYERS.index(layer) > LAYERS.index(own):
        return f"{own} comes before {layer}"
    apart = layer == own and layer in ("backends", "formats")
    if apart and len(source.parts) > 3 and len(header.parts) > 2:
        sibling = header.parts[1]
        return None if sibling == source.parts[2] else f"{layer} don't include each other"
    return None


def faults(root: Path) -> Iterator[str]:
    for folder in ("src", *FRONT_ENDS, *PUBLIC):
        for path in sorted([*(root / folder).rglob("*.[ch]pp"), *(root / folder).rglob("*.[ch]")]):
            source = PurePosixPath(path.relative_to(root))
            for header in INCLUDE.findall(path.read_text(encoding="utf-8")):
                if reason := fault(source, PurePosixPath(header)):
                    yield f"{source} includes {header}, but {reason}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(__file__).resolve().parent.parent)) or None)

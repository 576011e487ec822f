"""Checks that each folder includes only from the folders before it, and that the Python package's
modules don't import each other in a circle."""

import ast
import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

ENGINE = ("dunnock", "platform", "core", "ops", "graph", "backends", "formats", "passes", "runtime")
LAYERS = (*ENGINE, "explain", "frames", "decoding", "generation", "quantizing", "c")
# These are built with the engine, and come after it. The others are compiled by its users.
FRONT_ENDS = ("cli", "delegate", "python")
PUBLIC = ("include", "compat", "examples")
# These serve every back end, so they may not lean on a fast one.
APART_FROM_CPU = ("passes", "frames")
LINUX_HEADERS = (
    "linux/",
    "sys/auxv.h",
    "sys/mman.h",
    "sys/syscall.h",
    "sched.h",
    "dlfcn.h",
    "link.h",
)
ARM_NN = re.compile(r"armnn\w*/")
PACKAGE = "dunnock"
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def fault(source: PurePosixPath, header: PurePosixPath) -> str | None:
    """Why `source`, a path from the project's root, may not include `header`, if it may not."""
    if ".." in header.parts:
        return "includes are written from src/ or include/, without '..'"
    if str(header).startswith(LINUX_HEADERS) and not source.is_relative_to("src/platform"):
        return "what is particular to Linux belongs in src/platform/"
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
    if own in APART_FROM_CPU and header.is_relative_to("backends/cpu"):
        return f"{own} may not use the cpu back end"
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
                elif ARM_NN.match(header) and not any(root.glob(f"compat/*/{header}")):
                    yield f"{source} includes {header}, which only an installed Arm NN would have"


def imported_names(path: Path) -> Iterator[str]:
    """What a module takes from its package, even within a function or under TYPE_CHECKING."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            origin = ".".join(filter(None, [PACKAGE if node.level else None, node.module]))
            names = [f"{origin}.{alias.name}" for alias in node.names]
        else:
            continue
        for name in names:
            package, module, *_ = *name.split("."), "__init__"
            if package == PACKAGE:
                yield module


def circles(root: Path) -> Iterator[str]:
    """The extension's stub only names the types that it returns, so its imports don't count."""
    folder = root / "python" / PACKAGE
    modules = {path.stem for path in folder.glob("*.py*")}
    imports = {
        path.stem: [name if name in modules else "__init__" for name in imported_names(path)]
        for path in sorted(folder.glob("*.py"))
    }
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as error:
        yield f"Python's modules import in a circle: {' -> '.join(reversed(error.args[1]))}"


if __name__ == "__main__":
    project = Path(__file__).resolve().parent.parent
    sys.exit("\n".join([*faults(project), *circles(project)]) or None)

"""Runs clang-tidy on every core, over the folders with a source whose path contains an argument, or
over all."""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build/release"

Sources = tuple[Path, ...]
Command = list[str]


def sources_of(unit: Path) -> Sources:
    """The project's sources in what is compiled as one."""
    sources = [unit]
    if unit.parent.name == "Unity":
        sources = list(map(Path, re.findall(r'#include "(.*)"', unit.read_text())))
    return tuple(
        s for s in sources if s.is_relative_to(ROOT) and not s.is_relative_to(BUILD.parent)
    )


def commands() -> dict[Sources, Command]:
    """Kernels are compiled for each instruction set, and are checked for one."""
    found: dict[Sources, Command] = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        sources, words = sources_of(Path(entry["file"])), shlex.split(entry["command"])
        if sources and (sources not in found or "-DDUNNOCK_ISA=Avx2" in words):
            flags = words[1 : words.index("-o")]
            config = f"--config-file={ROOT / '.clang-tidy'}"
            found[sources] = ["clang-tidy", "--quiet", config, entry["file"], "--", *flags]
    return found


def passes(command: Command) -> bool:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main(wanted: list[str]) -> int:
    units = commands()
    chosen = [u for u in units if not wanted or any(w in str(s) for w in wanted for s in u)]
    chosen.sort(key=len, reverse=True)  # So that no core is left with a long one at the end.
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = sum(pool.map(passes, map(units.__getitem__, chosen)))
    print(f"{passed} of {len(chosen)} units pass, with {sum(map(len, chosen))} sources")
    return int(not chosen or passed < len(chosen))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

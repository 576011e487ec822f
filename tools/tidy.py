"""Runs clang-tidy on every core, over the sources whose paths contain an argument, or all."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build/release"


def write_commands(folder: Path) -> list[str]:
    """Writes a compilation database with one command for each source, and returns the sources.

    Kernels are compiled once for each instruction set, and clang-tidy would repeat itself for each.
    """
    commands: dict[str, dict[str, str]] = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        if not source.is_relative_to(ROOT) or source.is_relative_to(BUILD.parent):
            continue  # nanobind's, or generated.
        if entry["file"] not in commands or "-DDUNNOCK_ISA=Avx2 " in entry["command"]:
            commands[entry["file"]] = entry
    folder.mkdir(exist_ok=True)
    (folder / "compile_commands.json").write_text(json.dumps(list(commands.values())))
    return list(commands)


def main(wanted: list[str]) -> int:
    folder = BUILD / "tidy"
    sources = [s for s in write_commands(folder) if not wanted or any(w in s for w in wanted)]

    def passes(source: str) -> bool:
        command = ["clang-tidy", "--quiet", "-p", str(folder), source]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            print(result.stdout or result.stderr, flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = sum(pool.map(passes, sources))
    print(f"{passed} of {len(sources)} sources pass")
    return int(not sources or passed < len(sources))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

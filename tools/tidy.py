"""Runs clang-tidy on every core, over the sources whose paths contain an argument, or all."""

import json
import os
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build/release"
WORK = BUILD / "tidy"

# What is precompiled isn't checked again for each source, which saves a third of the time.
STANDARD = "algorithm cmath filesystem functional future map numeric unordered_map vector"
COMMON = [*STANDARD.split(), "core/errors.hpp", "core/types.hpp", "graph/module.hpp"]
# These go without, so that those headers are checked too.
FROM_SCRATCH = (ROOT / "src/graph/graph.cpp", ROOT / "src/runtime/loader.cpp")
FEWEST_TO_SHARE = 4

Flags = tuple[str, ...]


def flags_of_sources() -> dict[Path, Flags]:
    """Kernels are compiled for each instruction set, and are checked for one."""
    found: dict[Path, Flags] = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        source, words = Path(entry["file"]), shlex.split(entry["command"])
        is_ours = source.is_relative_to(ROOT) and not source.is_relative_to(BUILD.parent)
        if is_ours and (source not in found or "-DDUNNOCK_ISA=Avx2" in words):
            found[source] = tuple(words[1 : words.index("-o")])
    return found


def precompile(number: int, flags: Flags) -> Flags:
    """The flags, with those that bring in the common headers."""
    names = COMMON if f"-I{ROOT}/src" in flags else STANDARD.split()
    if f"-I{ROOT}/tests" in flags:
        names = [*names, "gtest/gtest.h"]
    header, compiled = WORK / f"{number}.hpp", WORK / f"{number}.pch"
    header.write_text("".join(f"#include <{name}>\n" for name in names))
    command = ["clang++", *flags, "-fpch-instantiate-templates", str(header), "-o", str(compiled)]
    subprocess.run(command, check=True)
    return (*flags, "-include-pch", str(compiled))


def passes(source: Path, flags: Flags) -> bool:
    command = ["clang-tidy", "--quiet", str(source), "--", *flags]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main(wanted: list[str]) -> int:
    everything = flags_of_sources().items()
    sources = {
        s: flags for s, flags in everything if not wanted or any(w in str(s) for w in wanted)
    }
    groups: dict[Flags, list[Path]] = defaultdict(list)
    for source in sources.keys() - FROM_SCRATCH:
        groups[sources[source]].append(source)
    large = [flags for flags, group in groups.items() if len(group) >= FEWEST_TO_SHARE]
    WORK.mkdir(exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for flags, faster in zip(large, pool.map(precompile, range(len(large)), large)):
            sources.update(dict.fromkeys(groups[flags], faster))
        passed = sum(pool.map(passes, sources, sources.values()))
    print(f"{passed} of {len(sources)} sources pass")
    return int(not sources or passed < len(sources))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

"""Counts the instructions that an AArch64 program executes under qemu, by function.

If the program calls getppid() twice, only what lies between those calls is counted.
"""

import argparse
import bisect
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
FOLDER = HERE.parent / "build/counts"
CROSS_LIBRARIES = Path("/usr/aarch64-linux-gnu")


class Core(NamedTuple):
    qemu: str
    part: int  # Of Arm's, in /proc/cpuinfo.


# An instruction on longer vectors does more, and one of SME's up to hundreds of times more, so
# their counts can't be set beside others. `max` is therefore a Neoverse N2: SVE has 128 bits, and
# there is no SME. Signing pointers would only slow the emulator.
CORES = {
    "cortex-a53": Core("cortex-a53", 0xD03),
    "cortex-a72": Core("cortex-a72", 0xD08),
    "cortex-a76": Core("cortex-a76", 0xD0B),
    "max": Core("max,sve128=on,sme=off,pauth=off", 0xD49),
}


class Block(NamedTuple):
    """Straight code in a file, at an offset from where that was loaded."""

    file: str
    offset: int
    instructions: int
    runs: int


@cache
def qemu_version() -> tuple[int, ...]:
    banner = subprocess.check_output(["qemu-aarch64", "--version"], text=True)
    return tuple(map(int, re.findall(r"\d+", banner.split("version")[1])[:2]))


@cache
def plugin() -> Path:
    source = HERE / "instructions.cpp"
    version = 1 if qemu_version() < (9,) else 2
    library = FOLDER / f"instructions-{version}.so"
    if not library.exists() or library.stat().st_mtime < source.stat().st_mtime:
        FOLDER.mkdir(parents=True, exist_ok=True)
        flags = ["-std=c++20", "-O2", "-shared", "-fPIC", f"-DPLUGIN_VERSION={version}"]
        subprocess.run(["clang++", *flags, source, "-o", library], check=True)
    return library


def make_root(root: Path, core: str, libraries: Path) -> None:
    """What qemu shows in place of the host's files. The peers choose kernels by /proc/cpuinfo."""
    (root / "proc").mkdir(parents=True)
    entry = (
        "processor\t: {}\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x0\n"
        f"CPU part\t: {CORES[core].part:#x}\nCPU revision\t: 0\n\n"
    )
    (root / "proc/cpuinfo").write_text("".join(map(entry.format, range(os.cpu_count() or 1))))
    for name in ("lib", "usr"):
        (root / name).symlink_to(libraries / name)


def read_blocks(path: Path) -> list[Block]:
    counts, memory_map = f"\n{path.read_text()}".split("\n\n")
    starts, files = [], []
    bases: dict[str, int] = {}
    for line in memory_map.splitlines():
        fields = line.split(maxsplit=5)
        starts.append(int(fields[0].split("-")[0], 16))
        files.append(fields[5] if len(fields) > 5 else "")
        bases.setdefault(files[-1], starts[-1])
    blocks = []
    for line in counts.strip().splitlines():
        address, instructions, runs = map(int, line.split())
        file = files[bisect.bisect(starts, address) - 1]
        blocks.append(Block(file, address - bases[file], instructions, runs))
    return blocks


def count(
    command: Sequence[object], core: str, libraries: Path = CROSS_LIBRARIES
) -> list[list[Block]]:
    """Runs the command, and gives what ran between each pair of its marks."""
    with tempfile.TemporaryDirectory() as scratch:
        root, counts = Path(scratch, "root"), Path(scratch, "counts")
        make_root(root, core, libraries)
        counts.mkdir()
        flags = ["-cpu", CORES[core].qemu, "-L", root, "-plugin", f"{plugin()},out={counts}"]
        if status := subprocess.call(["qemu-aarch64", *map(str, [*flags, *command])]):
            sys.exit(f"{command[0]} ended with status {status} on an emulated {core}.")
        return [read_blocks(counts / str(index)) for index in range(len(os.listdir(counts)))]


@cache
def symbols(file: str) -> list[tuple[int, int, str]]:
    """The start, end and name of each function."""
    command = ["aarch64-linux-gnu-nm", "--defined-only", "-CSn", file]
    listing = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    found = re.findall(r"^(\w{16}) (\w{16}) [TtWw] (.*)$", listing, re.MULTILINE)
    return [(int(start, 16), int(start, 16) + int(size, 16), name) for start, size, name in found]


def function_of(block: Block) -> str:
    """In a stripped file, that is the file's name."""
    table = symbols(block.file)
    index = bisect.bisect(table, block.offset, key=lambda symbol: symbol[0]) - 1
    if index < 0 or block.offset >= table[index][1]:
        return Path(block.file).name
    return re.sub(r"dunnock::|cpu::|\(anonymous namespace\)::|hwy::\w+::", "", table[index][2])


def by_function(blocks: list[Block]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for block in blocks:
        totals[function_of(block)] += block.instructions * block.runs
    return totals


def profile(totals: Counter[str], rows: int) -> str:
    lines = [f"{totals.total():>15,} instructions"]
    for name, instructions in totals.most_common(rows):
        lines.append(f"{instructions:>15,} {instructions / totals.total():6.1%}  {name[:110]}")
    return "\n".join(lines)


def annotated(blocks: list[Block], function: str) -> str:
    """The instructions that ran, with their runs, in the functions whose names hold this."""
    chosen = [block for block in blocks if function in function_of(block)]
    lines = []
    for file in sorted({block.file for block in chosen}):
        runs: Counter[int] = Counter()
        for block in chosen:
            if block.file == file:
                end = block.offset + 4 * block.instructions
                runs.update(dict.fromkeys(range(block.offset, end, 4), block.runs))
        bounds = [f"--start-address={min(runs)}", f"--stop-address={max(runs) + 4}"]
        command = ["aarch64-linux-gnu-objdump", "-d", "--no-show-raw-insn", *bounds, file]
        listing = subprocess.check_output(command, text=True)
        for address, text in re.findall(r"^ *(\w+):\t([^<\n]*)", listing, re.MULTILINE):
            if times := runs[int(address, 16)]:
                lines.append(f"{times:>10} {address} {text}")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--core", choices=CORES, default="cortex-a76")
    parser.add_argument("--rows", type=int, default=20, help="the functions to show")
    parser.add_argument("--annotate", metavar="FUNCTION", help="list its instructions' runs")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    for blocks in count(args.command, args.core):
        print(profile(by_function(blocks), args.rows))
        if args.annotate:
            print(annotated(blocks, args.annotate))


if __name__ == "__main__":
    main()

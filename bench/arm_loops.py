"""Estimates the speed of the Arm product kernels' inner loops with llvm-mca, and counts spills.

It reads the kernels' objects of a preset that has been built, and needs Debian's llvm-19.
"""

import argparse
import functools
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
# Each core, and the targets that it can run.
CORES = {
    "cortex-a72": ["Neon"],
    "neoverse-n1": ["Neon", "NeonDot"],
    "neoverse-n2": ["Neon", "NeonDot", "NeonI8mm"],
}
# The multiply-adds in each instruction that does some.
FLOATS = {r"fmla\t\w+\.4s": 4, r"fmla\t\w+\.8h": 8}
INTEGERS = {r"sm(ull|lal)2?\t\w+\.4s": 4, r"sm(ull|lal)2?\t\w+\.8h": 8, "sdot": 16, "smmla": 32}
BRANCH = re.compile(r"(?:b|b\.\w+|[ct]bn?z)\t(?:.*, )?(\w+) <|ret\b")


class Loop(NamedTuple):
    kernel: str
    tile: str
    target: str
    function: str  # A pattern for its name.
    products: dict[str, int] = INTEGERS


def tiles(
    kernel: str,
    target: str,
    math: str,
    products: dict[str, int] = INTEGERS,
    shapes: tuple[tuple[int, int], ...] = ((8, 2), (6, 3)),
    function: str = "RegisterTile<{math}, {rows}, {vectors}, 1>::run",
) -> list[Loop]:
    return [
        Loop(
            kernel,
            f"{r} x {4 * v}",
            target,
            function.format(math=math, rows=r, vectors=v),
            products,
        )
        for r, v in shapes
    ]


def packed(target: str) -> list[Loop]:
    """Without a dot product, the two widths of code have their own tiles."""
    name = target.lower()
    many = {", 4 bits": "int16x8x2", ", 8 bits": "int32x4x2"} if target == "Neon" else {"": ""}
    rows = 2 if target == "Neon" else 4
    return [
        Loop(f"packed_few.{name}, 4 bits", "1 x 16", target, r"add_code_panels<4, 1, \S+2>"),
        Loop(f"packed_few.{name}, 8 bits", "1 x 16", target, "add_code_panels<8, 1,"),
        Loop(f"packed_few_exact.{name}, 4 bits", "3 x 16", target, "add_code_panels<4, 3,"),
        *(
            Loop(f"packed_many.{name}{bits}", f"{rows} x 16", target, f"add_chunk<{rows}, {sums}")
            for bits, sums in many.items()
        ),
    ]


LOOPS = [
    *tiles("neon_fmla", "Neon", "FloatMath", FLOATS),
    *tiles("neon_smlal", "Neon", "SmlalMath"),
    *tiles("neon_smull", "Neon", "SmullMath", shapes=((4, 2), (3, 3))),
    Loop("neon_fmla_half", "8 x 16", "NeonDot", "HalfTile<FmlaHalfMath, 8, 2, 1>::run", FLOATS),
    Loop("neon_fmla_half", "6 x 24", "NeonDot", "HalfTile<FmlaHalfMath, 6, 3, 1>::run", FLOATS),
    *tiles("neon_sdot", "NeonDot", "SdotMath"),
    *tiles("neon_smmla", "NeonI8mm", "", function="run_staged<{rows}, {vectors}>"),
    *tiles("neon_smmla, rows in place", "NeonI8mm", "smmla::InPlaceMath"),
    *packed("Neon"),
    *packed("NeonDot"),
    packed("NeonI8mm")[-1],
    Loop("depthwise_dot.neondot", "4 x 16", "NeonDot", "convolve_sweep<4, false, 4>"),
]


@functools.cache
def listing(preset: str, target: str) -> str:
    kernels = ROOT / "build" / preset / "src/backends/cpu/kernels"
    path = kernels / f"CMakeFiles/dunnock_kernels_{target}.dir/Unity/unity_dot_cxx.cxx.o"
    command = ["aarch64-linux-gnu-objdump", "-dC", "--no-show-raw-insn", str(path)]
    text = subprocess.check_output(command, text=True)
    return text.replace("dunnock::cpu::(anonymous namespace)::", "")


def blocks(text: str, function: str) -> list[list[str]]:
    """The function's runs of instructions that no branch enters or leaves, less the branches."""
    header = re.search(rf"^\w+ <.*{function}.*>:$", text, re.MULTILINE)
    if header is None:
        raise LookupError(f"there is no function {function}")
    code = re.findall(r"^ *(\w+):\t(.*)$", text[header.end() :].split("\n\n")[0], re.MULTILINE)
    entries = {branch[1] for _, each in code if (branch := BRANCH.match(each))}
    found: list[list[str]] = [[]]
    for address, each in code:
        if address in entries or BRANCH.match(each):
            found.append([])
        if not BRANCH.match(each):
            found[-1].append(each)
    return found


def cycles(block: list[str], core: str) -> float:
    """For one trip."""
    command = ["llvm-mca-19", "-mtriple=aarch64", f"-mcpu={core}", "-iterations=200"]
    report = subprocess.check_output(command, input="\n".join(block), text=True)
    return int(re.findall(r"Total Cycles: +(\d+)", report)[0]) / 200


def describe(loop: Loop, preset: str) -> list[object]:
    def products(instruction: str) -> int:
        return sum(count for form, count in loop.products.items() if re.match(form, instruction))

    candidates = blocks(listing(preset, loop.target), loop.function)
    block = max(candidates, key=lambda each: (sum(map(products, each)), len(each)))
    work = sum(map(products, block))
    rates = [
        f"{work / cycles(block, core):.1f}" if loop.target in targets else "-"
        for core, targets in CORES.items()
    ]
    arithmetic = sum(products(each) > 0 for each in block)
    spills = sum(bool(re.search(r"\[(sp|x29)", each)) for each in block)
    return [loop.kernel, loop.tile, len(block), arithmetic, spills, *rates]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", default="aarch64-clang", help="aarch64 is GCC's")
    parser.add_argument("kernel", nargs="?", default="", help="a part of the names to take")
    arguments = parser.parse_args()
    print(f"| Kernel | Tile | Instructions | Multiplies | Spills | {' | '.join(CORES)} |")
    print("|---|---|" + "--:|" * (3 + len(CORES)))
    for loop in LOOPS:
        if arguments.kernel in loop.kernel:
            print(f"| {' | '.join(map(str, describe(loop, arguments.preset)))} |")


if __name__ == "__main__":
    main()

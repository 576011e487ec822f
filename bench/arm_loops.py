"""Estimates the speed of the Arm matrix kernels' inner loops with llvm-mca, and counts their spills.

It reads the objects of the aarch64 preset, which `./dev test` builds, and needs Debian's llvm.
"""

import re
import subprocess
from pathlib import Path

OBJECTS = (
    Path(__file__).resolve().parent.parent / "build/aarch64/src/backends/cpu/kernels/CMakeFiles"
)
CORES = ["cortex-a55", "cortex-a57"]
FEATURES = "+dotprod,+fullfp16,+i8mm"
# The name, the instruction set, the source, the arithmetic, its instruction, and that one's products.
KERNELS = [
    ("float32", "Neon", "matrix_float", "FloatMath", "fmla", 4),
    ("8-bit, widened", "Neon", "dot/matrix_integer", "ShortMath", "smlal", 4),
    ("8-bit, dot product", "NeonDot", "dot/matrix_integer", "ByteMath", "sdot", 16),
    ("8-bit, i8mm", "NeonI8mm", "dot/matrix_integer", "ByteMath", "smmla", 32),
    ("float16", "NeonDot", "dot/matrix_half", "HalfMath", "fmla", 8),
]
TILES = [(8, 2), (6, 3)]


def instructions(listing: str, function: str) -> list[tuple[int, str]]:
    header = re.search(rf"^\w+ <.*{re.escape(function)}.*>:$", listing, re.MULTILINE)
    if header is None:
        raise LookupError(f"there is no function {function}")
    body = listing[header.end() :].split("\n\n")[0]
    return [(int(a, 16), text) for a, text in re.findall(r"^ *(\w+):\t(.*)$", body, re.MULTILINE)]


def inner_loop(code: list[tuple[int, str]], opcode: str) -> list[str]:
    """Of the loops that hold no other branch, the one with the most arithmetic, less its branch."""
    loops = []
    for end, text in code:
        if branch := re.match(r"b\.\w+\t(\w+)", text):
            loop = [each for address, each in code if int(branch[1], 16) <= address < end]
            if not any(re.match(r"(b|b\.\w+|[ct]bn?z|ret)\b", each) for each in loop):
                loops.append(loop)
    return max(loops, key=lambda loop: sum(each.startswith(opcode) for each in loop))


def cycles(loop: list[str], core: str) -> float | None:
    """For one trip, or None if the core's model lacks one of the instructions."""
    command = ["llvm-mca", "-mtriple=aarch64", f"-mcpu={core}", f"-mattr={FEATURES}"]
    done = subprocess.run(
        command, input="\n".join(loop), capture_output=True, text=True, check=False
    )
    total = re.search(r"Iterations: +(\d+).*Total Cycles: +(\d+)", done.stdout, re.DOTALL)
    return int(total[2]) / int(total[1]) if total else None


def main() -> None:
    print(f"| Kernel | Tile | Instructions | Arithmetic | Spills | {' | '.join(CORES)} |")
    print("|---|---|" + "--:|" * (3 + len(CORES)))
    for name, isa, source, math, opcode, products in KERNELS:
        path = OBJECTS / f"dunnock_kernels_{isa}.dir/{source}.cpp.o"
        command = ["aarch64-linux-gnu-objdump", "-dC", "--no-show-raw-insn", str(path)]
        listing = subprocess.check_output(command, text=True)
        for rows, vectors in TILES:
            loop = inner_loop(instructions(listing, f"{math}, {rows}, {vectors}, 1>::run"), opcode)
            arithmetic = sum(each.startswith(opcode) for each in loop)
            spills = sum("[sp" in each for each in loop)
            trips = [cycles(loop, core) for core in CORES]
            rates = [f"{arithmetic * products / trip:.1f}" if trip else "-" for trip in trips]
            cells = [name, f"{rows} x {4 * vectors}", len(loop), arithmetic, spills, *rates]
            print(f"| {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main()

"""Estimates the speed of the Arm matrix kernels' inner loops with llvm-mca, and counts their spills.

It reads the objects of the aarch64 preset, which `./dev test` builds, and needs Debian's llvm.
"""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LIST = ROOT / "src/backends/cpu/kernels/dot/matrix_kernels.cpp"
OBJECTS = ROOT / "build/aarch64/src/backends/cpu/kernels/CMakeFiles"
CORES = ["cortex-a55", "cortex-a57"]
FEATURES = "+dotprod,+fullfp16,+i8mm"
# The multiply-adds in each instruction that does some.
PRODUCTS = {r"fmla\t\w+\.4s": 4, r"fmla\t\w+\.8h": 8, "smlal": 4, "sdot": 16, "smmla": 32}
TILES = [(8, 2), (6, 3)]


def kernels() -> list[tuple[str, str, str]]:
    """The target, the arithmetic and the name of each Arm row of the list."""
    return re.findall(r'row<&k(Neon\w*), *(\w+),[^>]*>\("(\w+)"', LIST.read_text())


def products(instruction: str) -> int:
    return sum(count for form, count in PRODUCTS.items() if re.match(form, instruction))


def instructions(listing: str, function: str) -> list[tuple[int, str]]:
    header = re.search(rf"^\w+ <.*{re.escape(function)}.*>:$", listing, re.MULTILINE)
    if header is None:
        raise LookupError(f"there is no function {function}")
    body = listing[header.end() :].split("\n\n")[0]
    return [(int(a, 16), text) for a, text in re.findall(r"^ *(\w+):\t(.*)$", body, re.MULTILINE)]


def inner_loop(code: list[tuple[int, str]]) -> list[str]:
    """Of the loops that hold no other branch, the one with the most arithmetic, less its branch."""
    loops = []
    for end, text in code:
        if branch := re.match(r"b\.\w+\t(\w+)", text):
            loop = [each for address, each in code if int(branch[1], 16) <= address < end]
            if not any(re.match(r"(b|b\.\w+|[ct]bn?z|ret)\b", each) for each in loop):
                loops.append(loop)
    return max(loops, key=lambda loop: sum(map(products, loop)))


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
    for target, math, name in kernels():
        path = OBJECTS / f"dunnock_kernels_{target}.dir/Unity/unity_dot_cxx.cxx.o"
        command = ["aarch64-linux-gnu-objdump", "-dC", "--no-show-raw-insn", str(path)]
        listing = subprocess.check_output(command, text=True)
        for rows, vectors in TILES:
            loop = inner_loop(instructions(listing, f"{math}, {rows}, {vectors}, 1>::run"))
            arithmetic = sum(products(each) > 0 for each in loop)
            spills = sum("[sp" in each for each in loop)
            trips = [cycles(loop, core) for core in CORES]
            rates = [f"{sum(map(products, loop)) / trip:.1f}" if trip else "-" for trip in trips]
            cells = [name, f"{rows} x {4 * vectors}", len(loop), arithmetic, spills, *rates]
            print(f"| {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main()

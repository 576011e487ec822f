"""The `dunnock` command, which is a program inside the package."""

import os
import sys
from pathlib import Path


def main() -> None:
    os.execv(Path(__file__).parent / "bin/dunnock", ["dunnock", *sys.argv[1:]])


if __name__ == "__main__":
    main()

"""Runs models twice each on one thread of a peer, with instructions.cpp's marks around the second.

Its arguments are the peer, and folders that each have a link to a model, and inputs.npz. Each gets
outputs.npz. Where one has a file named `once`, the first run is the only one.
"""

import os
import sys
from pathlib import Path

import numpy as np
from peers import PEERS


def main() -> None:
    load = PEERS[sys.argv[1]]()
    for folder in map(Path, sys.argv[2:]):
        inputs = list(np.load(folder / "inputs.npz").values())
        loaded = load((folder / "model").resolve(), inputs, 1)
        if not (folder / "once").exists():
            loaded.run()
        os.getppid()
        loaded.run()
        os.getppid()
        np.savez(folder / "outputs.npz", *loaded.outputs())


if __name__ == "__main__":
    main()

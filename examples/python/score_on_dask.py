"""Scores each row of a large array on a Dask cluster.

usage: python score_on_dask.py model.onnx rows.npy scores.npy [--scheduler tcp://host:8786]

A model pickles, so the workers need the package dunnock, but not the model's file. It needs
dask[distributed].
"""

import argparse
import contextlib
from pathlib import Path

import dunnock
import numpy as np
from distributed import Client, LocalCluster


def score(rows: np.ndarray, model: dunnock.Model) -> np.ndarray:
    """The model's first output for each row, which it takes as a batch of one."""
    name = model.outputs[0].name
    return np.concatenate([model.run(row[np.newaxis])[name] for row in rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("rows", type=Path)
    parser.add_argument("scores", type=Path)
    parser.add_argument("--scheduler", help="a cluster's address; the default is a local cluster")
    parser.add_argument("--workers", type=int, help="processes in the local cluster")
    parser.add_argument("--chunk", type=int, default=256, help="rows in each task")
    arguments = parser.parse_args()

    # Dask has a thread for each core already, and they all share their process's one model.
    model = dunnock.load(arguments.model, threads=1)
    rows = np.load(arguments.rows, mmap_mode="r")

    with contextlib.ExitStack() as stack:
        cluster = arguments.scheduler or stack.enter_context(
            LocalCluster(n_workers=arguments.workers, host="127.0.0.1", dashboard_address=None)
        )
        client = stack.enter_context(Client(cluster))
        sent = client.scatter(model, broadcast=True, hash=False)  # Once to each worker.
        tasks = []
        for start in range(0, len(rows), arguments.chunk):
            chunk = client.scatter(np.array(rows[start : start + arguments.chunk]), hash=False)
            tasks.append(client.submit(score, chunk, sent))
        np.save(arguments.scores, np.concatenate(client.gather(tasks)))
    print(f"scored {len(rows)} rows in {len(tasks)} tasks")


if __name__ == "__main__":
    main()

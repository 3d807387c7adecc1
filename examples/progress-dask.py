"""Dask: one line for each task that ends. The tasks here measure the files that are named."""

import sys
from pathlib import Path

from distributed import Client, as_completed


def task(name):
    return name, len(Path(name).read_bytes())


if __name__ == "__main__":
    # Dask's own warnings would count as output, and hide a hang.
    with Client(n_workers=2, dashboard_address=None, silence_logs="CRITICAL") as client:
        for future in as_completed(client.map(task, sys.argv[1:])):
            print("done:", *future.result(), flush=True)

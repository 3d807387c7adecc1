"""Parsl: one line for each task that ends. The tasks here measure the files that are named."""

import sys
from concurrent.futures import as_completed

import parsl
from parsl.executors import HighThroughputExecutor


@parsl.python_app
def task(name):
    with open(name, "rb") as file:
        return name, len(file.read())


if __name__ == "__main__":
    workers = HighThroughputExecutor(address="127.0.0.1", max_workers_per_node=2)
    with parsl.load(parsl.Config(executors=[workers])):
        for future in as_completed([task(name) for name in sys.argv[1:]]):
            print("done:", *future.result(), flush=True)

"""What the traffic counter takes from a bulk transfer over loopback, where packets are cheapest."""

import contextlib
import os
import socket
import statistics
import time

from htcondor_lowcpu.helper import counter

from ..pool import roots
from .target import verdict

BLOCK, BLOCKS, PAIRS = 1 << 16, 4000, 150


def seconds(sender, receiver):
    """CPU time, in one thread, so that nothing but the counter differs."""
    block, space, began = bytes(BLOCK), bytearray(BLOCK), time.thread_time()
    for _ in range(BLOCKS):
        sender.sendall(block)
        receiver.recv_into(space, BLOCK, socket.MSG_WAITALL)
    return time.thread_time() - began


def measure(cgroup):
    with socket.create_server(("127.0.0.1", 0)) as door:
        (cgroup / "cgroup.procs").write_text("0")  # Only the receiver is the job's.
        receiver = socket.create_connection(door.getsockname())
        sender = door.accept()[0]
    ratios = []
    for pair in range(PAIRS):
        took = {}
        for counted in (pair % 2, 1 - pair % 2):
            with counter.attached(str(cgroup)) if counted else contextlib.nullcontext():
                took[counted] = seconds(sender, receiver)
        ratios.append(took[1] / took[0])
    verdict(
        "CPU time of a download, with the counter",
        100 * (statistics.median(ratios) - 1),
        2,
        "% more",
    )


if __name__ == "__main__":
    cgroup = roots.cgroup2_mount() / f"lowcpu-bench-{os.getpid()}"
    cgroup.mkdir()
    if os.fork() == 0:
        measure(cgroup)
    else:
        os.wait()
        cgroup.rmdir()

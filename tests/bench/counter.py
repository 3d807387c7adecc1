"""What the traffic counter takes from a download over loopback, the fastest network there is."""

import contextlib
import os
import socket
import statistics
import time

from htcondor_lowcpu.helper import counter

from ..pool import roots
from .target import verdict

BLOCK, BLOCKS, PAIRS = 1 << 20, 100, 400


def serve(door):
    block = bytes(BLOCK)
    with door.accept()[0] as link, contextlib.suppress(ConnectionError):
        while True:
            link.sendall(block)


def seconds(link):
    space, began = bytearray(BLOCK), time.perf_counter()
    for _ in range(BLOCKS):
        link.recv_into(space, BLOCK, socket.MSG_WAITALL)
    return time.perf_counter() - began


def measure(cgroup):
    door = socket.create_server(("127.0.0.1", 0))
    if os.fork() == 0:
        serve(door)
        os._exit(0)
    (cgroup / "cgroup.procs").write_text("0")  # Only the receiver is the job's.
    took = {False: [], True: []}
    with socket.create_connection(door.getsockname()) as link:
        for pair in range(PAIRS):
            for counted in (True, False) if pair % 2 else (False, True):
                with counter.attached(str(cgroup)) if counted else contextlib.nullcontext():
                    took[counted].append(seconds(link))
    os.wait()
    print(f"without the counter: {BLOCK * BLOCKS / statistics.median(took[False]) / 1e9:.1f} GB/s")
    ratio = statistics.median(without / counted for without, counted in zip(*took.values()))
    verdict("speed lost to the counter", 100 * (1 - ratio), 2, "%")


if __name__ == "__main__":
    cgroup = roots.cgroup2_mount() / f"lowcpu-bench-{os.getpid()}"
    cgroup.mkdir()
    if os.fork() == 0:
        measure(cgroup)
    else:
        os.wait()
        cgroup.rmdir()

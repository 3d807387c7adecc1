"""Make what the hanging programs wait for, in this directory. Prints its ports, and stays."""

import fcntl
import os
import signal
import socket

if __name__ == "__main__":
    os.umask(0)
    for name in ("fifo", "fifo2"):
        os.mkfifo(name)
    fcntl.flock(os.open("flocked", os.O_CREAT | os.O_RDWR, 0o666), fcntl.LOCK_EX)
    fcntl.lockf(os.open("locked", os.O_CREAT | os.O_RDWR, 0o666), fcntl.LOCK_EX)
    silent, full = (socket.create_server(("127.0.0.1", 0), backlog=n) for n in (99, 0))
    filler = socket.create_connection(full.getsockname())
    print(f"export SILENT={silent.getsockname()[1]} FULL={full.getsockname()[1]}", flush=True)
    signal.pause()

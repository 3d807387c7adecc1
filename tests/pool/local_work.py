"""Programs whose work is done for them on the node, and the service that does it.

local_work.py serve DIRECTORY     answer requests; it writes its TCP port to DIRECTORY/port
local_work.py JOB DIRECTORY SECONDS
"""

import mmap
import os
import select
import socket
import sys
import threading
import time
from pathlib import Path

PERCENT, RATE = 8, 100_000  # Of a core, and bytes a second.


def compute(seconds):
    """In a child, as a compiler cache does."""
    if child := os.fork():
        os.waitpid(child, 0)
        return
    began = time.monotonic()
    while (elapsed := time.monotonic() - began) < seconds:
        if 100 * time.process_time() > PERCENT * elapsed:
            time.sleep(0.05)
    os._exit(0)


def steps(seconds):
    for step in range(int(4 * seconds)):
        yield step
        time.sleep(0.25)


def answer(link):
    with link:
        request, descriptors, _, _ = socket.recv_fds(link, 99, 1)
        word, seconds = request.split()
        if word == b"compute":
            compute(float(seconds))
        for _ in steps(float(seconds)) if word != b"compute" else ():
            for descriptor in descriptors:
                os.write(descriptor, bytes(RATE // 4))
        link.sendall(b".")


def serve(directory):
    os.umask(0)
    unix, tcp = socket.socket(socket.AF_UNIX), socket.create_server(("127.0.0.1", 0))
    unix.bind(f"{directory}/socket")
    unix.listen()
    Path(directory, "port").write_text(f"{tcp.getsockname()[1]}\n")
    while True:
        for door in select.select([unix, tcp], [], [])[0]:
            threading.Thread(target=answer, args=[door.accept()[0]], daemon=True).start()


def ask(directory, word, seconds, family=socket.AF_UNIX, descriptors=()):
    link, port = socket.socket(family), int(Path(directory, "port").read_text())
    link.connect(f"{directory}/socket" if family == socket.AF_UNIX else ("127.0.0.1", port))
    if descriptors:
        socket.send_fds(link, [f"{word} {seconds}".encode()], descriptors)
    else:
        link.sendall(f"{word} {seconds}".encode())
    return link


def in_an_event_loop(directory, seconds):
    link = ask(directory, "compute", seconds, socket.AF_INET)
    select.select([link, os.pipe()[0]], [], [])


def merely_open(directory, seconds):
    with ask(directory, "compute", seconds):
        time.sleep(seconds)


def handed(directory, seconds):
    with open(f"handed{os.getpid()}", "wb") as file:
        ask(directory, "fill", seconds, descriptors=[file.fileno()]).recv(1)


def mapped(_, seconds):
    with open(f"mapped{os.getpid()}", "w+b") as file:
        file.truncate(size := int(RATE * seconds))
        frames = mmap.mmap(file.fileno(), size)
    for _ in steps(seconds):
        frames.write(b"x" * (RATE // 4))


def synced_log(_, seconds):
    log = os.open(f"log{os.getpid()}", os.O_WRONLY | os.O_CREAT)
    for _ in range(int(seconds)):
        os.write(log, b"still waiting for input\n")
        os.fsync(log)
        time.sleep(1)


# Each with the cause that excuses it.
WORKING = {
    "unix": ("local-service", lambda *a: ask(a[0], "compute", a[1]).recv(1)),
    "tcp": ("local-service", lambda *a: ask(a[0], "compute", a[1], socket.AF_INET).recv(1)),
    "event_loop": ("local-service", in_an_event_loop),
    "handed": ("io", handed),
    "mapped": ("io", mapped),
}
HUNG = {"merely_open": merely_open, "synced_log": synced_log}
JOBS = {
    **{name: job for name, (_, job) in WORKING.items()},
    **HUNG,
    "idle_service": lambda *a: ask(a[0], "sleep", a[1]).recv(1),
}

if __name__ == "__main__":
    if sys.argv[1] == "serve":
        serve(sys.argv[2])
    JOBS[sys.argv[1]](sys.argv[2], float(sys.argv[3]))

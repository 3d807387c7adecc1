"""Make what the hanging programs wait for, in this directory. Prints its ports, and stays."""

import fcntl
import os
import signal
import socket
import socketserver
import threading


class Answer(socketserver.BaseRequestHandler):
    def handle(self):
        while self.request.recv(99):
            self.request.sendall(b"not yet")


def unix_server(name):
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(name)
    listener.listen(99)
    return listener


def accept_for_ever(listener):
    kept = []
    while True:
        kept.append(listener.accept())


if __name__ == "__main__":
    os.umask(0)
    for name in ("fifo", "fifo2"):
        os.mkfifo(name)
    fcntl.flock(os.open("flocked", os.O_CREAT | os.O_RDWR, 0o666), fcntl.LOCK_EX)
    fcntl.lockf(os.open("locked", os.O_CREAT | os.O_RDWR, 0o666), fcntl.LOCK_EX)
    silent, full = (socket.create_server(("127.0.0.1", 0), backlog=n) for n in (99, 0))
    filler = socket.create_connection(full.getsockname())
    mute, deaf = unix_server("mute.sock"), unix_server("deaf.sock")
    threading.Thread(target=accept_for_ever, args=[mute], daemon=True).start()
    # An address of its own, since a refused connection may be known by nothing else.
    host = f"127.9.{os.getpid() >> 8 & 255}.{os.getpid() % 254 + 1}"
    polite = socketserver.ThreadingTCPServer((host, 0), Answer)
    threading.Thread(target=polite.serve_forever, daemon=True).start()
    closed = socket.socket()
    closed.bind((host, 0))
    servers = {"SILENT": silent, "FULL": full, "POLITE": polite.socket, "CLOSED": closed}
    ports = " ".join(f"{name}={server.getsockname()[1]}" for name, server in servers.items())
    print(f"export HOST={host} {ports}", flush=True)
    signal.pause()

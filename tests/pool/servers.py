#!/usr/bin/python3 -IS
"""What test jobs talk to: an HTTP server on port 8000, and a file system on /slow.

GET /stream/N   100 kB a second for N seconds, and then nothing, with the connection left open
GET /stream/A   the same, until the note A exists
GET /bytes/N    that many bytes at once
GET /silent     no answer
PUT /           takes whatever comes
/slow/live      a file of which each read takes half a second; /slow/dead never answers
/slow/coldN     empty files that each take 0.3 s to open; any other name is missing at once
UDP port 8000   takes whatever comes
/tmp/stream     a Unix socket that gives 100 kB a second
"""

import ctypes
import errno
import http.server
import os
import socket
import struct
import threading
import time


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        kind, _, amount = self.path[1:].partition("/")
        if kind != "silent":
            self.send_response_only(200)
            self.send_header("Content-Length", amount if kind == "bytes" else 10**9)
            self.end_headers()
        if kind == "bytes":
            self.wfile.write(bytes(int(amount)))
            return
        for _ in range(2 * int(amount or 0) if not amount.isalpha() else 9999):
            if amount.isalpha() and os.path.exists(f"/tmp/notes/{amount}"):
                break
            self.wfile.write(bytes(50_000))
            time.sleep(0.5)
        time.sleep(9999)

    def do_PUT(self):
        self.send_response_only(100)
        self.end_headers()
        while self.rfile.read1():
            pass


LOOKUP, FORGET, GETATTR, OPEN, READ, INIT, INTERRUPT, BATCH_FORGET = 1, 2, 3, 14, 15, 26, 36, 42
NODES, COLD = {b"live": 2, b"dead": 3}, 4


def node_named(name):
    return COLD if name.startswith(b"cold") else NODES.get(name)


def attributes(node):
    mode = 0o40755 if node == 1 else 0o100644
    return struct.pack(
        "6Q10I", node, (node != COLD) << 30, 0, 0, 0, 0, 0, 0, 0, mode, 1, 0, 0, 0, 4096, 0
    )


def file_system():
    """The kernel's FUSE protocol, spoken directly."""
    os.mknod("/dev/fuse", 0o20600, os.makedev(10, 229))
    os.mkdir("/slow")
    device = os.open("/dev/fuse", os.O_RDWR)
    options = b"fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other" % device
    assert ctypes.CDLL(None).mount(b"slow", b"/slow", b"fuse", 0, options) == 0

    def reply(unique, body=b"", error=0):
        os.write(device, struct.pack("IiQ", 16 + len(body), -error, unique) + body)

    while request := os.read(device, 1 << 20):
        _, operation, unique, node = struct.unpack_from("IIQQ", request)
        if operation == INIT:
            reply(unique, struct.pack("4I2HI40x", 7, 31, 16384, 1, 99, 99, 4096))
        elif operation == LOOKUP and (found := node_named(request[40:-1])):
            reply(unique, struct.pack("4Q2I", found, 0, 999, 999, 0, 0) + attributes(found))
        elif operation == GETATTR:
            reply(unique, struct.pack("Q2I", 999, 0, 0) + attributes(node))
        elif operation == OPEN and node == COLD:
            threading.Timer(0.3, reply, (unique, bytes(16))).start()
        elif operation == OPEN:
            reply(unique, bytes(16))
        elif operation == READ and node == COLD:
            reply(unique)
        elif operation == READ and node == NODES[b"live"]:
            size = struct.unpack_from("I", request, 56)[0]
            threading.Timer(0.5, reply, (unique, bytes(size))).start()
        elif operation not in (READ, FORGET, INTERRUPT, BATCH_FORGET):
            reply(unique, error=errno.ENOENT if operation == LOOKUP else errno.ENOSYS)


def unix_stream():
    def feed(link):
        while True:
            link.sendall(bytes(50_000))
            time.sleep(0.5)

    with socket.socket(socket.AF_UNIX) as door:
        door.bind("/tmp/stream")
        os.chmod("/tmp/stream", 0o777)
        door.listen()
        while True:
            threading.Thread(target=feed, args=door.accept()[:1]).start()


if __name__ == "__main__":
    datagrams = socket.socket(type=socket.SOCK_DGRAM)
    datagrams.bind(("127.0.0.1", 8000))
    threading.Thread(target=unix_stream).start()
    threading.Thread(target=file_system).start()
    http.server.ThreadingHTTPServer(("", 8000), Handler).serve_forever()

"""Shell lines for jobs that mostly wait for I/O, and the servers that they need."""

from pathlib import Path

from .machine import wait_for
from .pool import PAYLOAD

SECONDS = 26
_PYTHON = "python3 -ISc 'import os, socket, time\n{}'"
_GET = 'link.sendall(b"GET /bytes/{} HTTP/1.1\\r\\n\\r\\n"); link.recv(99999)'
_CONNECT = 'link = socket.socket(); link.connect(("127.0.0.1", 8000))'
# Each works for SECONDS.
WORKING = {
    "download": f"curl -sm {SECONDS} -o /dev/null localhost:8000/stream/999",
    "upload": f"curl -sm {SECONDS} --limit-rate 200k -T /dev/zero localhost:8000/",
    # After a SIGTERM its receiving child may go on downloading for half a minute.
    "rsync": f"timeout -s KILL {SECONDS} rsync --bwlimit=200 rsync://localhost/data/file .",
    "bursts": _PYTHON.format(
        f"{_CONNECT}\nfor n in range(4): time.sleep(n and {SECONDS / 3}); {_GET.format(60000)}"
    ),
    "slow_files": f"timeout {SECONDS} cat /slow/live > /dev/null",
}
SHORT_CONNECTIONS = _PYTHON.format(
    f"for _ in range({2 * SECONDS}): {_CONNECT}; {_GET.format(3000)}; link.close(); time.sleep(0.5)"
)
HUNG = {
    "silent_server": "curl -s localhost:8000/silent",
    "stops_half_way": "curl -so /dev/null localhost:8000/stream/3",
    "keep_alive": _PYTHON.format(f"{_CONNECT}\nwhile 1: {_GET.format(1)}; time.sleep(1)"),
    "refused": _PYTHON.format(
        'while 1: socket.socket().connect_ex(("127.0.0.1", 9)); time.sleep(0.1)'
    ),
    "talks_to_itself": _PYTHON.format(
        'door = socket.create_server(("127.0.0.1", 0)); link = socket.socket()\n'
        "if os.fork():\n link = door.accept()[0]\n while 1: link.recv(99999)\n"
        "link = socket.socket(); link.connect(door.getsockname())\n"
        "while 1: link.send(bytes(9000)); time.sleep(0.2)"
    ),
    "dead_mount": "cat /slow/dead",
}


def serve(pool):
    pool.write("/opt/servers", Path(__file__).with_name("servers.py").read_bytes(), 0o755)
    pool.write("/etc/rsyncd.conf", "reverse lookup = no\n[data]\npath = /opt/data\n")
    pool.run("mkdir /opt/data && head -c 99M /dev/urandom > /opt/data/file && rsync --daemon")
    pool.spawn(["/opt/servers"])
    ready = "curl -s localhost:8000/bytes/1 && test -e /slow/live"
    wait_for("the servers", lambda: pool.run(ready, check=False).returncode == 0)


def submit(watch, name, script, **commands):
    """As a user of its own. NOTE in the script records the time, and hangs."""
    script = script.replace("NOTE", f"exec {PAYLOAD} note:{name} hang")
    watch.pool.write(f"/opt/job-{name}", f"#!/bin/sh\n{script}\n", 0o755)
    watch.pool.run(["useradd", "--create-home", user := f"u{len(watch.ids)}"])
    return watch.submit(name, executable=f"/opt/job-{name}", user=user, **commands)

"""Shell lines for jobs that mostly wait for I/O, and the servers that they need."""

from pathlib import Path

from .machine import wait_for
from .pool import PAYLOAD

SECONDS = 26
# Some of these jobs wake often. That takes CPU time, which must stay far under their limit.
RULE = {"LowCPUTimeout": 12, "LowCPULimit": 3}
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


def _repeating(setup, step, pause):
    return _PYTHON.format(f"{setup}\nwhile 1: {step}; time.sleep({pause})")


# Each works for ever, and uses next to no CPU. With the cause that spares it.
ENDLESS = {
    "download": ("io", "curl -so /dev/null localhost:8000/stream/9999"),
    "upload": ("io", "curl -s --limit-rate 200k -T /dev/zero localhost:8000/"),
    "short_connections": (
        "io",
        _repeating("", f"{_CONNECT}; {_GET.format(9000)}; link.close()", 0.5),
    ),
    "serves_locally": (
        "io",
        _repeating(
            'door = socket.create_server(("127.0.0.1", 8001))',
            "link = door.accept()[0]; link.recv(999); link.sendall(bytes(50000)); link.close()",
            0,
        ),
    ),
    "udp": (
        "io",
        _repeating(
            "link = socket.socket(type=socket.SOCK_DGRAM)",
            'link.sendto(bytes(50000), ("127.0.0.1", 8000))',
            0.5,
        ),
    ),
    "unix_socket_to_file": (
        "io",
        _repeating(
            'link = socket.socket(socket.AF_UNIX); link.connect("/tmp/stream")\n'
            'f = open("f", "wb", 0)',
            "f.write(link.recv(99999))",
            0,
        ),
    ),
    "paced_copy": (
        "io",
        _repeating(
            'a, b = open("/opt/data/file", "rb", 0), open("copy", "wb", 0)',
            "b.write(a.read(200000))",
            1,
        ),
    ),
    "slow_reads": ("slow-files", "cat /slow/live > /dev/null"),
    "slow_opens": (
        "slow-files",
        _repeating("n = 0", 'n += 1; os.close(os.open(f"/slow/cold{n}", 0))', 0),
    ),
}
# Each is hung, but wakes up, and so might be taken for the maker of others' traffic.
WAKING = {
    "shell_loop": "while sleep 2; do :; done",
    "timer": _repeating("", "pass", 0.5),
    "logs": _repeating('log = open("log", "wb", 0)', 'log.write(b"still waiting for input\\n")', 1),
    "polls_a_mount": _repeating("", 'os.path.exists("/slow/missing")', 1),
}
POLLER = _repeating("", f"{_CONNECT}; {_GET.format(230)}; link.close()", 1)  # At 300 B/s.
# A local agent, outside any job. It fetches data, and is the client of "serves_locally".
AGENT = """while sleep 0.5; do
    curl -so /dev/null localhost:8000/bytes/50000; curl -so /dev/null --http0.9 127.0.0.1:8001
done"""


def serve(pool):
    pool.write("/opt/servers", Path(__file__).with_name("servers.py").read_bytes(), 0o755)
    pool.write("/etc/rsyncd.conf", "reverse lookup = no\n[data]\npath = /opt/data\n")
    pool.run("mkdir /opt/data && head -c 99M /dev/urandom > /opt/data/file && rsync --daemon")
    pool.spawn(["/opt/servers"])
    ready = "curl -s localhost:8000/bytes/1 && test -e /slow/live"
    wait_for("the servers", lambda: pool.run(ready, check=False).returncode == 0)


def submit(watch, name, script, user=None, rule=RULE, **commands):
    """By default as a user of its own. NOTE in the script records the time, and hangs."""
    script = script.replace("NOTE", f"exec {PAYLOAD} note:{name} hang")
    watch.pool.write(f"/opt/job-{name}", f"#!/bin/sh\n{script}\n", 0o755)
    if user is None:
        watch.pool.run(["useradd", "--create-home", user := f"u-{name}"])
    return watch.submit(name, executable=f"/opt/job-{name}", user=user, rule=rule, **commands)

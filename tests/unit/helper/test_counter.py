"""The counter's programs in the real kernel, on a cgroup and a network of the test's own."""

import json
import subprocess
import sys

import pytest

# The process outside has a server of each kind. The one inside the cgroup runs the test's lines.
SCRIPT = """
import fcntl, json, os, socket, struct, sys, threading
from htcondor_lowcpu.helper import counter
from htcondor_lowcpu.measure.counter import Counter

cgroup, host, lines = sys.argv[1:]
family = socket.AF_INET6 if ":" in host else socket.AF_INET
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH14x", b"lo", 1))  # Bring loopback up.

def echo_server():
    door = socket.create_server((host, 0), family=family)
    def serve():
        while True:
            with door.accept()[0] as link:
                link.sendall(link.recv(5000, socket.MSG_WAITALL))
    threading.Thread(target=serve, daemon=True).start()
    return door.getsockname()[:2]

def echo(address):
    with socket.create_connection(address) as link:
        link.sendall(bytes(5000))
        assert len(link.recv(5000, socket.MSG_WAITALL)) == 5000

def udp():
    link = socket.socket(family, socket.SOCK_DGRAM)
    link.bind((host, 0))
    return link

server, sink = echo_server(), udp()
with counter.attached(cgroup) as descriptors:
    traffic = Counter([os.dup(descriptor) for descriptor in descriptors])
if os.fork() == 0:
    os.mkdir(f"{cgroup}/inner")
    with open(f"{cgroup}/inner/cgroup.procs", "w") as members:
        members.write("0")
    exec(lines)
    os._exit(0)
echo(server)  # A neighbour's traffic.
assert os.wait()[1] == 0
os.rmdir(f"{cgroup}/inner")
print(json.dumps(traffic.take(0, True).own))
"""


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
@pytest.mark.parametrize(
    ("lines", "counted"),
    [
        ("for _ in range(20): echo(server)", 200_000),
        ("udp().sendto(b'abc', sink.getsockname())", 3),
        ("own = echo_server()\nfor _ in range(20): echo(own)", 0),
        ("own = udp(); udp().sendto(bytes(999), own.getsockname()); own.recv(999)", 0),
        ("own = echo_server(); echo(own); echo(server); echo(own)", 10_000),
        ("for _ in range(99): socket.socket(family).connect_ex((host, 9))", 0),
    ],
    ids=["short connections", "udp", "itself", "itself by udp", "itself and another", "refused"],
)
def test_the_payload_of_traffic_with_others_is_counted_to_the_byte(cgroup, host, lines, counted):
    command = ["unshare", "--net", sys.executable, "-c", SCRIPT, cgroup, host, lines]
    assert json.loads(subprocess.check_output(command)) == counted

"""What any user can see of a stalled job: its threads, locks, connections and lost processes."""

from __future__ import annotations

import contextlib
import re
import struct
from collections.abc import Collection, Iterator, Sequence
from socket import AF_INET, AF_INET6
from typing import NamedTuple

from ..core.process import Process
from ..measure import procfs
from ..measure.owner import Owner
from ..measure.procfs import UNREADABLE, Procfs
from ..measure.sockets import CONNECTING, LISTENING, Socket


class Link(NamedTuple):
    """A TCP socket of the job, or of its user."""

    inode: int
    peer: str
    state: str  # "listening", "connecting", "sending", "receiving", or "" if it is in no wait.
    silent: float | None  # Seconds since data last moved in the direction of its state.
    sure: bool  # That it is this job's.
    asked: bool = False  # The job spoke last. Otherwise it may just keep the connection open.
    answered: bool = False  # The job has sent data, and has received some.

    def is_silent(self, quiet_seconds: float) -> bool:
        """For most of the time that its job has been quiet, as far as is known."""
        return self.silent is None or self.silent >= quiet_seconds / 2


class Retry(NamedTuple):
    """A server to which a short connection is made whenever the job wakes."""

    peer: str
    fails: bool


class Scene(NamedTuple):
    processes: Sequence[Process]  # Those that are alive.
    threads: dict[int, list[Process]]  # The same, by process.
    lock_holders: dict[int, str]  # By the process that waits. Empty if the kernel names none.
    links: list[Link]
    killed: int  # Processes that the kernel killed for lack of memory.
    retry: Retry | None = None  # Only `try` watches closely enough to know.


def observe(
    proc: Procfs,
    sockets: Sequence[Socket],
    processes: Sequence[Process],
    owner: Owner,
    cgroup: str = "",
) -> Scene:
    """`sockets` are those of the whole node, and `cgroup` is a directory."""
    alive = [process for process in processes if process.is_alive]
    threads = {p.pid: [t for t in proc.tasks(p) if t.state != b"Z"] for p in alive}
    scene = Scene(alive, threads, {}, [], 0)
    with contextlib.suppress(*UNREADABLE):
        scene.lock_holders.update(_lock_holders(proc, threads.keys()))
    with contextlib.suppress(*UNREADABLE):
        scene.links.extend(_links(proc, sockets, owner))
    with contextlib.suppress(*UNREADABLE):
        events = procfs.read(f"{cgroup}/memory.events") if cgroup else b""
        scene = scene._replace(killed=int(re.findall(rb"(?m)^oom_kill (\d+)", events)[0]))
    return scene


def _lock_holders(proc: Procfs, own: Collection[int]) -> Iterator[tuple[int, str]]:
    """/proc/locks lists a lock, and then those who wait for it, each marked with an arrow."""
    holder = 0
    listing = procfs.read_list(f"{proc.root}/locks")
    for arrow, pid in re.findall(rb"(?m)^\d+: +(-> )?\S+ +\S+ +\S+ +(-?\d+) ", listing):
        if not arrow:
            holder = int(pid)
        elif int(pid) in own:
            yield int(pid), _described(proc, holder, own)


def _described(proc: Procfs, pid: int, own: Collection[int]) -> str:
    if pid <= 0:  # An OFD lock belongs to an open file, which may even be the waiter's own.
        return ""
    if proc.process(pid) is None:  # A lock can outlive the process that took it.
        return "another process"
    if pid in own:
        return f"process {pid} (this job)"
    in_a_job = any(ancestor.name == b"condor_starter" for ancestor in proc.ancestors(pid))
    return f"process {pid} (another job)" if in_a_job else f"process {pid}"


def _links(proc: Procfs, sockets: Sequence[Socket], owner: Owner) -> Iterator[Link]:
    """Those that lead out of the job. Without cgroup v2 they may be another job's of its user."""
    own = [socket for socket in sockets if owner.has(socket)]
    ends = {(socket.port, socket.peer_port) for socket in own}
    for socket in own:
        inner = socket.is_local and (socket.peer_port, socket.port) in ends
        if not inner:
            yield _link(socket, owner.is_exact)
    for pid in owner.namespaces.values():
        for socket in _sockets_in_namespace(proc, pid):
            if socket.state == LISTENING or not socket.is_local:
                yield _link(socket, True)._replace(silent=None)


def _sockets_in_namespace(proc: Procfs, pid: int) -> Iterator[Socket]:
    """Those of a container with a network of its own. This list has no times or counters."""
    for family, name in ((AF_INET, "net/tcp"), (AF_INET6, "net/tcp6")):
        for line in proc.file(pid, name).splitlines()[1:]:
            _, here, port, there, peer_port, *numbers = re.split(rb"[: ]+", line.strip())
            state, unsent, unread = (int(number, 16) for number in numbers[:3])
            ends = (int(port, 16).to_bytes(2, "big"), int(peer_port, 16).to_bytes(2, "big"))
            addresses, queues = (_address(here), _address(there)), (unread, unsent)
            yield Socket(family, state, *ends, *addresses, 0, *queues, 0, int(numbers[8]), *[0] * 5)


def _address(digits: bytes) -> bytes:
    return b"".join(struct.pack("=I", int(word, 16)) for word in re.findall(rb".{8}", digits))


def _link(socket: Socket, sure: bool) -> Link:
    peer, milliseconds = socket.peer, socket.ms_since_received
    if socket.state == LISTENING:
        state, peer = "listening", str(int.from_bytes(socket.port, "big"))
    elif socket.state == CONNECTING:
        state, milliseconds = "connecting", socket.ms_since_sent
    elif not socket.is_established or socket.unread:  # Then the job is the one that is stuck.
        state = ""
    elif socket.unsent:
        state, milliseconds = "sending", socket.ms_since_sent
    else:
        state = "receiving"
    spoke_last = not socket.received or socket.ms_since_sent < socket.ms_since_received
    asked = state != "receiving" or (socket.has_spoken and spoke_last)
    answered = socket.has_spoken and socket.received > 0
    return Link(socket.inode, peer, state, milliseconds / 1000, sure, asked, answered)

"""Which processes have the other end of a job's connections on this node.

The helper runs this as root, since those processes may be any user's. It reads nothing of them
but the links in /proc/PID/fd, and gives nothing but their ids.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterable, Iterator
from typing import Any

from . import procfs
from .procfs import UNREADABLE, Procfs
from .sockets import LISTENING, Sockets, unix_peer

_SECONDS = 3
_MOST_DESCRIPTORS = 1 << 16  # Of one process. A server can have far more than a job.


def read(proc: Procfs, pids: Iterable[int]) -> list[dict[str, Any]]:
    """For each of these processes: by the inode of each such socket, who has the other end."""
    own = {pid: _sockets_of(proc, pid) for pid in pids}
    other_ends = dict(_other_ends({inode for inodes in own.values() for inode in inodes}))
    holders: dict[int, list[int]] = {inode: [] for inode in other_ends.values()}
    deadline = time.monotonic() + _SECONDS
    for pid in proc.pids() if holders else ():
        if time.monotonic() > deadline:
            raise TimeoutError(0, f"the search for a socket's other end took over {_SECONDS} s")
        for inode in _sockets_of(proc, pid) & holders.keys():
            holders[inode].append(pid)
    return [
        {"pid": pid, "peers": {str(n): holders[other_ends[n]] for n in inodes & other_ends.keys()}}
        for pid, inodes in own.items()
    ]


def _sockets_of(proc: Procfs, pid: int) -> set[int]:
    with contextlib.suppress(*UNREADABLE):
        return procfs.socket_inodes(proc.directory(pid), _MOST_DESCRIPTORS)
    return set()


def _other_ends(inodes: set[int]) -> Iterator[tuple[int, int]]:
    """The other end of a connection that has not been accepted yet is its listener."""
    tcp = Sockets().dump()
    ends = {(socket.port, socket.peer_port): socket.inode for socket in tcp if socket.is_local}
    listeners = {socket.port: socket.inode for socket in tcp if socket.state == LISTENING}
    for socket in tcp:
        if socket.inode in inodes and socket.state != LISTENING and socket.is_local:
            accepted = ends.get((socket.peer_port, socket.port))
            if other := accepted or listeners.get(socket.peer_port):
                yield socket.inode, other
    for inode in inodes - {socket.inode for socket in tcp}:
        if peer := unix_peer(inode):
            yield inode, peer[0]

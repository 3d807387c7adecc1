"""How to tell a job's sockets from the others on its node."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ..core.process import Process
from .procfs import GONE, Procfs
from .sockets import Socket

_HAS_CGROUP_IDS = tuple(map(int, os.uname().release.split(".")[:2])) >= (5, 8)


class Owner(NamedTuple):
    """A job's sockets are known by their inodes, or else their cgroups, or else their user."""

    users: Collection[int]
    namespaces: dict[int, int]  # A process in each network namespace other than the node's.
    cgroups: Collection[int] = ()
    inodes: Collection[int] | None = None

    @property
    def is_exact(self) -> bool:
        """False if the sockets may be another job's, of the same user."""
        return self.inodes is not None or bool(self.cgroups)

    def has(self, socket: Socket) -> bool:
        return (
            socket.cgroup in self.cgroups
            if self.cgroups
            else self.may_have(socket.uid, socket.inode)
        )

    def may_have(self, user: int, inode: int) -> bool:
        return user in self.users if self.inodes is None else inode in self.inodes

    def has_both(self, socket: Socket, partner: Socket | None) -> bool:
        """Whether the other end of one of its connections is the job's too."""
        if partner is None or not self.has(partner):
            return False
        return self.is_exact or partner.cgroup == socket.cgroup


def owner_of(proc: Procfs, processes: Sequence[Process], cgroups: Collection[int] = ()) -> Owner:
    """`cgroups` are the inodes of its cgroups of version 2, if all of the job is in those."""
    users, namespaces = set(), dict[int, int]()
    ours = os.stat(f"{proc.root}/self/net/dev").st_ino  # Each namespace has its own inode.
    for process in processes:
        with contextlib.suppress(*GONE):
            users.add(os.stat(f"{proc.root}/{process.pid}").st_uid)
            namespace = os.stat(f"{proc.root}/{process.pid}/net/dev").st_ino
            if namespace != ours:
                namespaces.setdefault(namespace, process.pid)
    return Owner(users, namespaces, cgroups if _HAS_CGROUP_IDS else ())

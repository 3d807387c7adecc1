"""One job's I/O: its TCP traffic, and the requests that a slow file system has answered."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Collection, Sequence

from ..core.process import Process
from ..core.sample import Io
from .network import Network, Owner
from .procfs import GONE, Procfs

_HEADER_BYTES = 80  # Of each packet. Interfaces count them, and sockets do not.
_ROUNDING = 1e-3


class IoMeter:
    def __init__(self, network: Network, proc: Procfs) -> None:
        self.network, self._proc = network, proc
        self.owner: Owner | None = None
        self._uids: set[int] = set()
        self.namespaces: dict[int, int] = {}  # A process in each, other than the node's own.
        self._interfaces: dict[int, int] = {}  # The bytes that have left or entered each.
        self._blocked: dict[int, int] = {}  # For each blocked thread, how often it has slept.
        self._served = 0
        self._heard, self._cpu = (
            -1.0,
            0.0,
        )  # The last reading that it has counted, and its CPU since.

    def locate(self, processes: Sequence[Process], cgroups: Collection[int] = ()) -> None:
        """Find out how to tell the job's sockets from others'. `cgroups` are their inodes."""
        root, self.namespaces = self._proc.root, {}
        ours = os.stat(f"{root}/self/net/dev").st_ino  # Each namespace has its own inode.
        for process in processes:
            with contextlib.suppress(*GONE):
                self._uids.add(os.stat(f"{root}/{process.pid}").st_uid)
                namespace = os.stat(f"{root}/{process.pid}/net/dev").st_ino
                if namespace != ours:
                    self.namespaces.setdefault(namespace, process.pid)
        self.owner = Owner("cgroup", cgroups) if cgroups else Owner("uid", self._uids)

    def note_blocked(self, threads: Sequence[Process]) -> None:
        """A job that is blocked at two looks, and has woken between them, is being served."""
        before, self._blocked = self._blocked, {}
        for thread in threads:
            if thread.is_blocked:
                with contextlib.suppress(*GONE):
                    status = self._proc.file(thread.pid, "status")
                    sleeps = re.findall(rb"\nvoluntary_ctxt_switches:\s*(\d+)", status)
                    self._blocked[thread.pid] = int(sleeps[-1])
        if self._blocked:
            self._served += sum(self._blocked.get(t, n + 1) - n for t, n in before.items())

    def read(self, now: float, seconds: float, cpu: float, patience: float = 0.0) -> Io:
        """With `patience`, traffic may be told up to that many seconds late."""
        served, self._served = self._served, 0
        if self.network.problem or self.owner is None:
            return Io(served=served, counted=False)
        self.network.read(now, seconds, patience)
        owner, moved, maybe = self.sockets_owner(), 0, 0
        self._cpu += cpu
        since = max(self._heard, now - seconds - _ROUNDING)
        if news := [moves for moves in self.network.readings if moves.time > since]:
            moved = sum(moves.of(owner) for moves in news)
            maybe = sum(moves.maybe_of(owner, self._cpu) for moves in news)
            self._heard, self._cpu = news[-1].time, 0.0 if news[-1].time == now else cpu
        if owner.field == "uid":  # The user may have other jobs here.
            moved, maybe = 0, moved + maybe
        return Io(moved + self._through_interfaces(), maybe, served)

    def sockets_owner(self) -> Owner:
        """`owner`, if this kernel marks sockets in that way."""
        if self.owner and (self.owner.field != "cgroup" or self.network.knows_cgroups):
            return self.owner
        return Owner("uid", self._uids)

    def _through_interfaces(self) -> int:
        """The node's list of sockets lacks those of a container with a network of its own."""
        moved = 0
        for namespace, pid in self.namespaces.items():
            with contextlib.suppress(*GONE):
                total = 0
                for line in self._proc.file(pid, "net/dev").splitlines()[2:]:
                    name, _, figures = line.rpartition(b":")
                    if name.strip() != b"lo":
                        count = [int(figure) for figure in figures.split()]
                        total += count[0] + count[8] - _HEADER_BYTES * (count[1] + count[9])
                moved += max(0, total - self._interfaces.get(namespace, 0))
                self._interfaces[namespace] = total
        return moved

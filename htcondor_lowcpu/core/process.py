"""A process, as /proc/PID/stat describes it."""

from __future__ import annotations

import os
import signal
from typing import NamedTuple

TICK = 1 / os.sysconf("SC_CLK_TCK")
PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
_FORKED_BIT = 0x40  # PF_FORKNOEXEC
_SIGCHLD_BIT = 1 << (signal.SIGCHLD - 1)


class Process(NamedTuple):
    """A process is its pid and its start time. Times are in ticks."""

    pid: int
    name: bytes
    state: bytes
    parent: int
    session: int
    faults: int
    reaped_faults: int
    cpu: int
    reaped_cpu: int
    threads: int
    started: int
    resident_pages: int
    ignored_signals: int
    flags: int = 0

    @property
    def identity(self) -> Process:
        """The process without the figures that change while it lives."""
        return Process(self.pid, self.name, b"", 0, 0, 0, 0, 0, 0, 0, self.started, 0, 0)

    @property
    def is_alive(self) -> bool:
        """A process whose first thread has ended shows as a zombie while its others run on."""
        return self.state != b"Z" or self.threads > 1

    @property
    def is_forked(self) -> bool:
        """It is still a copy of its parent, and has started no other program."""
        return bool(self.flags & _FORKED_BIT)

    @property
    def is_blocked(self) -> bool:
        """Reading such a process's cmdline or environ can block for as long as it does."""
        return self.state == b"D"

    @property
    def discards_children(self) -> bool:
        """With SIGCHLD ignored, the kernel throws away the CPU time of each child that ends."""
        return bool(self.ignored_signals & _SIGCHLD_BIT)

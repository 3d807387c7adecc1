"""What runs in the sessions of condor_ssh_to_job."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator

from .procfs import UNREADABLE, Procfs

_MOST_PROCESSES = 50


def commands(proc: Procfs, logins: Iterable[int]) -> Iterator[list[bytes]]:
    """The arguments of these children of a starter, and of their nearest descendants."""
    for login in logins:
        family = [login]
        for pid in family:
            with contextlib.suppress(*UNREADABLE):
                process = proc.process(pid)
                if process and not process.is_blocked:
                    family += proc.children(process)[: _MOST_PROCESSES - len(family)]
                    yield proc.arguments(pid)

"""Processes outside every job's cgroup, which a job may have started and put to work."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Sequence

from ..core.process import Process
from .cgroups import Cgroups, sandboxes_mounted
from .procfs import UNREADABLE, Procfs

_A_SLOTS = re.compile(r"_slot[^/]*@")
Found = dict[int, tuple[int, int, int, dict[str, str]]]  # By pid: start, session, user and cgroups.


class Outsiders:
    """sudo, systemd-run --user and rootless Podman all move work to cgroups of their own."""

    def __init__(self, proc: Procfs, cgroups: Cgroups, startd: int) -> None:
        self._proc, self._cgroups, self._startd = proc, cgroups, startd
        self._found: Found = {}
        self._changed: dict[int, float] = {}  # The first listing that found each as it is now.
        self._listed = -math.inf

    def refresh(self, newer_than: float, now: float) -> float:
        """List them again, unless the last listing is new enough. Gives its time."""
        if self._listed < newer_than:
            before, self._found, self._listed = self._found, self._list(), now
            self._changed = {
                pid: self._changed[pid] if before.get(pid) == found else now
                for pid, found in self._found.items()
            }
        return self._listed

    def of(self, job: Sequence[Process], since: int, known: float) -> list[int]:
        """Those of the job's user or session, in other cgroups, that started after tick `since`.

        Any that are as they were in the listing at the time `known` are left out.
        """
        younger = [
            (pid, *found)
            for pid, found in self._found.items()
            if found[0] > since and self._changed[pid] > known
        ]
        users, places, members = set(), [], {process.pid for process in job}
        for process in job if younger else ():
            with contextlib.suppress(*UNREADABLE):
                users.add(self._proc.real_user(process.pid))
                places.append(self._cgroups.paths(process.pid))
        sessions = {process.session for process in job}
        return [
            pid
            for pid, _, session, user, place in younger
            if (user in users or session in sessions) and not (pid in members or place in places)
        ]

    def _list(self) -> Found:
        """It leaves out whole families: the startd's, and those in jobs' cgroups and containers."""
        found, pending = {}, [1]
        for pid in pending:
            with contextlib.suppress(*UNREADABLE):
                process, place = self._proc.process(pid), self._cgroups.paths(pid)
                if process is None or pid == self._startd or self._is_in_a_job(pid, place):
                    continue
                found[pid] = process.started, process.session, self._proc.real_user(pid), place
                pending += self._proc.children(process)
        return found

    def _is_in_a_job(self, pid: int, place: dict[str, str]) -> bool:
        paths = " ".join(place.values())
        if "docker" in paths and pid != 1:
            return bool(sandboxes_mounted(self._proc, pid))
        return bool(_A_SLOTS.search(paths))

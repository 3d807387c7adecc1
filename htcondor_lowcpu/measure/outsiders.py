"""Processes outside every job's cgroup, which a job may have started and put to work."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from ..core.process import Process
from .cgroups import Cgroups, sandboxes_given
from .procfs import UNREADABLE, Procfs
from .starters import Starter

# A job's cgroup is named for EXECUTE, with "_" for "/", and for its slot, whose prefix is free.
_A_SLOTS = re.compile(r"/(?:condor)?_[^/]*\d@")


class Outsider(NamedTuple):
    started: int
    session: int
    user: int
    place: dict[str, str]  # Its cgroups.
    sandboxes: set[int]  # The starters whose sandboxes its container has, if it is in one.


class Outsiders:
    """sudo, systemd-run --user and rootless Podman all move work to cgroups of their own."""

    def __init__(self, proc: Procfs, cgroups: Cgroups, startd: int) -> None:
        self._proc, self._cgroups, self._startd = proc, cgroups, startd
        self._found: dict[int, Outsider] = {}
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

    def of(
        self, job: Sequence[Process], starter: Starter, known: float, contained: bool
    ) -> list[int]:
        """Those of the job's user or session, in other cgroups, that are younger than its starter.

        A container with sandboxes goes by those instead. Any that are as they were in the listing
        at the time `known` are left out.

        Only another container can work for a `contained` job. Its first process begins as root,
        so going by its user would give it Docker's own daemons.
        """
        younger = {
            pid: found
            for pid, found in self._found.items()
            if found.started > starter.started and self._changed[pid] > known
            if starter.pid in found.sandboxes or not (found.sandboxes or contained)
        }
        users, places, members = set(), [], {process.pid for process in job}
        for process in job if younger else ():
            with contextlib.suppress(*UNREADABLE):
                users.add(self._proc.real_user(process.pid))
                places.append(self._cgroups.paths(process.pid))
        sessions = {process.session for process in job}
        return [
            pid
            for pid, found in younger.items()
            if found.sandboxes or found.user in users or found.session in sessions
            if not (pid in members or found.place in places)
        ]

    def _list(self) -> dict[int, Outsider]:
        """It leaves out whole families: the daemons', and those in jobs' cgroups.

        The first process of a container with a sandbox stands for its family.
        """
        found, pending, daemons = {}, [1], self._daemons()
        for pid in pending:
            with contextlib.suppress(*UNREADABLE):
                # A container's process gets the job's user last, so that is read first.
                process, user = self._proc.process(pid), self._proc.real_user(pid)
                place = self._cgroups.paths(pid)
                paths = " ".join(place.values())
                if process is None or pid in daemons or _A_SLOTS.search(paths):
                    continue
                contained = "docker" in paths and pid != 1
                sandboxes = sandboxes_given(self._proc, pid) if contained else set()
                found[pid] = Outsider(process.started, process.session, user, place, sandboxes)
                pending += [] if sandboxes else self._proc.children(process)
        return found

    def _daemons(self) -> set[int]:
        """The heads of HTCondor's own families, which have the helper's readers as jobs' users."""
        with contextlib.suppress(*UNREADABLE):
            master = self._proc.ancestors(self._startd)[0]
            if master.name == b"condor_master" and master.pid != 1:
                return {master.pid}
            if master.name == b"condor_master":  # As init, it also adopts what jobs detach.
                own, children = self._cgroups.paths(1), self._proc.children(master)
                return {self._startd, *(p for p in children if self._cgroups.paths(p) == own)}
        return {self._startd}

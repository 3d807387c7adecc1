"""The helper's check that a question is about jobs of its own master, and about nothing else."""

from __future__ import annotations

import functools
import os

from ..core.process import Process
from ..measure.cgroups import Cgroup, Cgroups
from ..measure.procfs import Procfs
from ..measure.starters import Starter, identify

Ids = tuple[int, int]  # A user and a group.


class Jobs:
    def __init__(self, proc: Procfs, master: Process, condor: int) -> None:
        self._proc, self._master, self._condor = proc, master, condor
        self._cgroups = Cgroups(proc)
        self._startds: set[int] = set()  # Checked already, for this one question.

    def cgroup(self, starter_pid: int, pid: int) -> Cgroup | None:
        """The one that HTCondor or Docker made for this starter's job, of which `pid` is part."""
        starter = self._starter(starter_pid)
        if starter is None:
            return None
        own = self._cgroups.of_job(pid, starter.pid, starter.slot)
        return own or self._cgroups.of_container(starter.pid)

    def of_one_user(self, asked: list[list[int]]) -> tuple[Ids | None, list[list[int]]]:
        """Each list is a starter's pid and pids of its job. Gives the first user's own of these.

        Processes of root, of root's group and of condor are never read.
        """
        chosen, jobs = None, []
        for starter_pid, *pids in asked:
            own = []
            for pid in self.members(starter_pid, pids):
                user, group = self._owner(pid)
                if user not in (0, self._condor) and group != 0 and chosen in (None, (user, group)):
                    chosen = user, group
                    own.append(pid)
            if own:
                jobs.append(own)
        return chosen, jobs

    def members(self, starter_pid: int, pids: list[int]) -> list[int]:
        """Those that are in the job's cgroup or its container's, or descend from its starter."""
        starter = self._starter(starter_pid)
        if starter is None:
            return []
        container = functools.cache(lambda: self._cgroups.of_container(starter.pid))
        return [
            pid
            for pid in pids
            if self._descends(pid, starter)
            or self._cgroups.of_job(pid, starter.pid, starter.slot)
            or (self._proc.process(pid) and self._is_within(pid, container()))
        ]

    def _starter(self, pid: int) -> Starter | None:
        process = self._proc.process(pid)
        return identify(self._proc, pid) if process and self._is_ours(process.parent) else None

    def _is_ours(self, startd: int) -> bool:
        if startd not in self._startds:
            found = self._proc.process(startd)
            if found and found.name == b"condor_startd" and found.parent == self._master.pid:
                self._startds.add(startd)
        return startd in self._startds

    def _is_within(self, pid: int, cgroup: Cgroup | None) -> bool:
        if cgroup is None:
            return False
        return f"{self._cgroups.paths(pid).get(cgroup.hierarchy)}/".startswith(f"{cgroup.path}/")

    def _descends(self, pid: int, starter: Starter) -> bool:
        process = self._proc.process(pid)
        while process and process.parent != starter.pid and process.started >= starter.started:
            process = self._proc.process(process.parent)
        return process is not None and process.parent == starter.pid

    def _owner(self, pid: int) -> Ids:
        """A process that has ended counts as root's, as does one that forbids inspection."""
        try:
            status = os.stat(f"{self._proc.root}/{pid}/stat")
        except OSError:
            return 0, 0
        return status.st_uid, status.st_gid

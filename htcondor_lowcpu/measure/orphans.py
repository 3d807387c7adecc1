"""Giving daemonised processes back to the jobs that they came from, where cgroups do not."""

from __future__ import annotations

import contextlib
import math
import re

from ..core.process import TICK, Process
from .cgroups import Cgroups, sandboxes_mounted
from .procfs import UNREADABLE, Procfs
from .starter_job import StarterJob
from .tree import TreeMeter

_CHAIN_ROUNDS = 3  # A job that has had an orphan so lately may be a chain of them.


class Orphans:
    """A double fork leaves a job's tree unseen, and turns up under init or another reaper."""

    def __init__(self, proc: Procfs, cgroups: Cgroups, startd: int) -> None:
        self._proc, self._cgroups, self._startd = proc, cgroups, startd
        self._seen: set[int] = set()
        self._waiting: list[tuple[Process, list[StarterJob]]] = []
        self._origins: dict[int, tuple[int, dict[str, str]]] = {}  # Each one's user and cgroups.
        self._reaped: dict[int, int] = {}
        self._ended_cpu = 0.0

    def new(self) -> list[Process]:
        """Call this before the jobs are read, and `assign` after."""
        present: set[int] = set()
        before, self._reaped = self._reaped, {}
        try:
            process = self._proc.process(self._startd)
            while process and process.parent:
                process = self._proc.process(process.parent)
                if process and (process.pid == 1 or process.name != b"condor_master"):
                    present.update(self._proc.children(process))
                    self._reaped[process.pid] = process.reaped_cpu
        except UNREADABLE:  # With hidepid, the reapers that are another user's cannot be read.
            pass
        self._ended_cpu = TICK * sum(t - before.get(pid, t) for pid, t in self._reaped.items())
        arrived, self._seen = present - self._seen, present
        self._origins = {pid: self._origins[pid] for pid in self._origins.keys() & present}
        found = []
        for pid in arrived:  # At once, as it may live for only a moment.
            with contextlib.suppress(*UNREADABLE):
                self._origins[pid] = self._proc.real_user(pid), self._cgroups.paths(pid)
                found.append(self._proc.process(pid))
        return [process for process in found if process]

    def assign(self, orphans: list[Process], jobs: list[StarterJob]) -> None:
        """A job that has not been told from a hook yet gets its turn once it has."""
        waiting, self._waiting = self._waiting, []
        for orphan, candidates in [*waiting, *((orphan, jobs) for orphan in orphans)]:
            self._offer(orphan, candidates)
            later = [
                job
                for job in candidates
                if job.has_doubtful_child and job.starter.started < orphan.started
                if job in jobs
            ]
            if later and orphan.pid in self._seen:
                self._waiting.append((orphan, later))
        # An orphan's work that no reading saw is in its reaper's total, with everybody else's.
        for job in jobs:
            if _may_have_orphans(job) and job.rounds_since_orphan < math.inf:
                job.maybe_orphans_cpu += self._ended_cpu
            job.rounds_since_orphan += 1

    def _offer(self, orphan: Process, jobs: list[StarterJob]) -> None:
        """Give it to its job or, if that cannot be told, as a doubt to each job it may be from."""
        trees = {job: job.meter for job in jobs if isinstance(job.meter, TreeMeter)}
        if orphan.pid not in self._origins or any(orphan.pid in tree for tree in trees.values()):
            return
        user, cgroup = self._origins[orphan.pid]
        possible = [
            job
            for job, tree in trees.items()
            if job.starter.started < orphan.started
            and orphan.pid not in job.maybe_mine
            and any(self._is_like(member, user, cgroup) for member in tree.processes())
        ]
        if not possible:
            return
        sandboxes = self._sandboxes(orphan)
        proven = [
            job
            for job in possible
            if sandboxes == {job.starter.pid}
            or any(member.session == orphan.session for member in trees[job].processes())
        ]
        owners = proven or [job for job in possible if _may_have_orphans(job)]
        for job in owners:
            job.rounds_since_orphan = 0
            (trees[job] if len(owners) == 1 else job.maybe_mine).follow(orphan.pid)

    def _is_like(self, member: Process, user: int, cgroup: dict[str, str]) -> bool:
        try:
            same_user = self._proc.real_user(member.pid) == user
            return same_user and self._cgroups.paths(member.pid) == cgroup
        except UNREADABLE:
            return False

    def _sandboxes(self, orphan: Process) -> set[int]:
        """By its environment, readable in a pool of one user, or by MOUNT_UNDER_SCRATCH."""
        environment = b"\0"
        with contextlib.suppress(OSError):
            environment += b"" if orphan.is_blocked else self._proc.file(orphan.pid, "environ")
        named = re.search(rb"\0_CONDOR_SCRATCH_DIR=[^\0]*/dir_(\d+)", environment)
        return {int(named[1])} if named else sandboxes_mounted(self._proc, orphan.pid)


def _may_have_orphans(job: StarterJob) -> bool:
    trees = [tree for tree in (job.meter, job.maybe_mine) if isinstance(tree, TreeMeter)]
    chain = job.rounds_since_orphan <= _CHAIN_ROUNDS
    return chain or any(tree.may_have_lost_a_child for tree in trees)

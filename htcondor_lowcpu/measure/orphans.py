"""Giving daemonised processes back to the jobs that they came from, where cgroups do not."""

from __future__ import annotations

import contextlib
import re

from .cgroups import Cgroups, sandboxes_mounted
from .probe import Probe
from .procfs import UNREADABLE, Process, Procfs
from .tree import TreeMeter


class Orphans:
    """A double fork leaves a job's tree unseen, and turns up under init or another reaper."""

    def __init__(self, proc: Procfs, cgroups: Cgroups, startd: int) -> None:
        self._proc, self._cgroups, self._startd = proc, cgroups, startd
        self._seen: set[int] = set()
        self._waiting: list[tuple[Process, list[Probe]]] = []

    def new(self) -> list[Process]:
        """Call this before the jobs are read, and `assign` after."""
        present: set[int] = set()
        try:
            process = self._proc.process(self._startd)
            while process and process.parent:
                process = self._proc.process(process.parent)
                if process and (process.pid == 1 or process.name != b"condor_master"):
                    present.update(self._proc.children(process))
        except UNREADABLE:  # With hidepid, the reapers that are another user's cannot be read.
            pass
        arrived, self._seen = present - self._seen, present
        found = []
        for pid in arrived:
            with contextlib.suppress(*UNREADABLE):
                found.append(self._proc.process(pid))
        return [process for process in found if process]

    def assign(self, orphans: list[Process], probes: list[Probe]) -> None:
        """A job that has not been told from a hook yet gets its turn once it has."""
        waiting, self._waiting = self._waiting, []
        for orphan, candidates in [*waiting, *((orphan, probes) for orphan in orphans)]:
            self._offer(orphan, candidates)
            later = [
                probe
                for probe in candidates
                if probe.has_doubtful_child and probe.starter.started < orphan.started
                if probe in probes
            ]
            if later and orphan.pid in self._seen:
                self._waiting.append((orphan, later))

    def _offer(self, orphan: Process, probes: list[Probe]) -> None:
        """Give it to its job or, if that cannot be told, as a doubt to each job it may be from."""
        trees = {probe: probe.meter for probe in probes if isinstance(probe.meter, TreeMeter)}
        if any(orphan.pid in tree for tree in trees.values()):
            return
        try:
            user, cgroup = self._proc.real_user(orphan.pid), self._cgroups.paths(orphan.pid)
        except UNREADABLE:
            return
        possible = [
            probe
            for probe, tree in trees.items()
            if probe.starter.started < orphan.started
            and orphan.pid not in probe.maybe_mine
            and any(self._is_like(member, user, cgroup) for member in tree.processes())
        ]
        if not possible:
            return
        sandboxes = self._sandboxes(orphan)
        proven = [
            probe
            for probe in possible
            if sandboxes == {probe.starter.pid}
            or any(member.session == orphan.session for member in trees[probe].processes())
        ]
        owners = proven or [
            probe
            for probe in possible
            if trees[probe].may_have_lost_a_child or probe.maybe_mine.may_have_lost_a_child
        ]
        for probe in owners:
            (trees[probe] if len(owners) == 1 else probe.maybe_mine).follow(orphan.pid)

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

"""The job that a starter runs: which processes those are, and how their work is counted."""

from __future__ import annotations

import math
import os

from ..core.process import TICK, Process
from ..core.sample import Io, Look, Plan
from . import procfs
from .cgroups import V2, CgroupMeter, Cgroups
from .io import IoMeter
from .job import Reading, Unmeasurable
from .look import Looker
from .meter import Meter
from .outsiders import Outsiders
from .owner import Owner, owner_of
from .procfs import Procfs
from .runqueue import shortfall
from .services import ServiceMeter
from .starters import CONTAINER_CLIENT, DOUBTFUL, JOB, LOGIN, Starter, role_of
from .tree import TreeMeter


class StarterJob:
    """Its methods raise Unmeasurable or OSError when they cannot tell."""

    def __init__(
        self,
        starter: Starter,
        proc: Procfs,
        cgroups: Cgroups,
        outsiders: Outsiders,
        io: IoMeter,
    ) -> None:
        self.starter, self._proc, self._cgroups = starter, proc, cgroups
        self._outsiders, self.io, self.service = outsiders, io, ServiceMeter(proc)
        self.meter: Meter | None = None
        self.maybe_mine = TreeMeter(proc)
        self.maybe_orphans_cpu = 0.0  # Of orphans that have ended unseen, since the last reading.
        self.rounds_since_orphan = math.inf
        self.logins: list[int] = []  # The starter's children that are condor_ssh_to_job's.
        self.has_doubtful_child = False
        self.reported_pid: int | None = None  # From the startd, to settle what a doubtful child is.
        self._looker: Looker | None = None
        self._outsiders_listed = -math.inf
        self._roots: dict[int, str] = {}
        self._children, self._read_at = -1, 0.0
        self._settled = b""  # The list of children, if all of them are known to be the job.
        self._reaped: int | None = None
        self._counted = 0.0
        self._may_have_ended = True
        self._scattered: set[int] = set()  # Its processes, once one has left its cgroup.

    @property
    def has_login(self) -> bool:
        return bool(self.logins)

    def read(self, plan: Plan) -> Reading:
        now = plan.now
        if self._children < 0:
            pid = self.starter.pid
            self._children = os.open(f"{self._proc.root}/{pid}/task/{pid}/children", os.O_RDONLY)
        children = procfs.reread(self._children)
        known = self._roots.keys()
        last_work = 0.0 if children and children == self._settled else self._sort_out(children)
        if not self._roots:
            return Reading(False, last_work)
        age = self._age() if known.isdisjoint(self._roots) else None
        if isinstance(self.meter, TreeMeter):
            self.meter.may_skip_sleepers = not plan.thorough
        try:
            cpu, waited = self.meter.read() if self.meter else self._first_reading(now)
        except Exception:
            if isinstance(self.meter, CgroupMeter):
                self._drop_meter()  # It may have been made anew, so the next reading looks again.
            raise
        self._counted += cpu
        if cpu and self._looker:
            self._looker.has_run = self._may_have_ended = True
        if waited:
            waited = shortfall(waited, cpu, now - self._read_at)
        doubtful = self.maybe_orphans_cpu + self.outside_cpu()
        self._read_at, self.maybe_orphans_cpu = now, 0.0
        blind = self.meter is not None and self.meter.blind
        return Reading(True, cpu + last_work, waited, doubtful, blind, age)

    def _first_reading(self, now: float) -> tuple[float, float]:
        """A new meter reports the job's whole life, of which an earlier one may have seen part."""
        self.meter, self._read_at = self._new_meter(), now
        self._looker = Looker(self.meter, self._proc, now)
        cpu, waited = self.meter.read()
        return max(0.0, cpu - self._counted), waited

    def _age(self) -> float:
        root = self._proc.process(min(self._roots))
        return max(0.0, self._proc.uptime() - root.started * TICK) if root else 0.0

    def has_ended(self) -> bool:
        """A starter that waits for its shadow leaves a job that has exited among its children."""
        if isinstance(self.meter, TreeMeter):
            return not any(p.is_alive and p.pid in self._roots for p in self.meter.processes())
        if self._may_have_ended:  # Exiting takes CPU time, and a cgroup counts the least of it.
            roots = map(self._proc.process, self._roots)
            self._may_have_ended = not any(root and root.is_alive for root in roots)
        return self._may_have_ended

    def look(self, plan: Plan) -> Look:
        """Whenever a look lists the job's processes, it also searches for its work elsewhere."""
        if self._looker is None:
            return Look()
        before = self._looker.processes
        look = self._looker.look(plan)
        if self._looker.listed == plan.now:
            processes = self._looker.processes
            if any(process.pid in self._roots for process in processes):
                self._may_have_ended = False  # That saves `has_ended` a reading of its own.
            if isinstance(self.meter, CgroupMeter):
                self._check_cgroup(self.meter, before, processes)
                if plan.thorough and CONTAINER_CLIENT in self._roots.values():
                    self._check_container(self.meter)
            self._follow_outsiders(plan, processes)
        return look

    def _follow_outsiders(self, plan: Plan, processes: list[Process]) -> None:
        known = -math.inf if plan.thorough else self._outsiders_listed
        newer_than = plan.now if plan.thorough else plan.now - min(plan.look_gap, 60)
        self._outsiders_listed = self._outsiders.refresh(newer_than, plan.now)
        contained = CONTAINER_CLIENT in self._roots.values()
        for pid in self._outsiders.of(processes, self.starter, known, contained):
            self.maybe_mine.follow(pid)

    def outside_cpu(self) -> float:
        """What processes that may be the job's have used since the last call, or in their lives."""
        return 0.0 if self.maybe_mine.is_empty else self.maybe_mine.read()[0]

    def read_io(self, plan: Plan, cpu: float) -> Io:
        ran = cpu > 0 or (isinstance(self.meter, TreeMeter) and self.meter.exact_cpu() > 0)
        listed = self._looker is not None and self._looker.listed == plan.now
        return self.io.read(plan, ran or not self.maybe_mine.is_empty, self, listed)

    def _whole_cgroup(self) -> CgroupMeter | None:
        """Only cgroup v2 marks sockets, and only those of the processes inside it."""
        meter = self.meter if isinstance(self.meter, CgroupMeter) else None
        return (
            meter if meter and meter.cgroup.hierarchy == V2 and self.maybe_mine.is_empty else None
        )

    def countable(self) -> int | None:
        return min(self._roots) if self._whole_cgroup() else None

    def owner(self) -> Owner:
        processes, meter = [*self.processes(), *self.maybe_mine.processes()], self._whole_cgroup()
        return owner_of(self._proc, processes, {*meter.subtree.values()} if meter else ())

    def pids(self) -> list[int]:
        """With those that may be its own."""
        if isinstance(self.meter, CgroupMeter):
            return [*self.meter.pids(), *(p.pid for p in self.maybe_mine.processes() if p.is_alive)]
        return [p.pid for p in (*self.processes(), *self.maybe_mine.processes()) if p.is_alive]

    def mark(self) -> tuple[str, float]:
        """Text that two monitors agree on only for the same run and counter, and the count.

        A starter serves one run, so its pid and start time stand for the job's start.
        """
        if self.meter is None or not self.maybe_mine.is_empty:
            return "", 0.0
        counter, used = self.meter.mark()
        return repr((*self.starter, sorted(self._roots), counter)), used

    def processes(self) -> list[Process]:
        return self.meter.processes() if self.meter else []

    def close(self) -> None:
        self._drop_meter()
        if self._children >= 0:
            os.close(self._children)
            self._children = -1

    def _sort_out(self, listing: bytes) -> float:
        """Find the job among the children. If it has ended, give its CPU time not yet counted."""
        roles: dict[int, str] = {}
        for pid in {*map(int, listing.split()), *self._roots}:
            child = self._proc.process(pid)
            if child and child.parent == self.starter.pid:
                role = self._roots.get(pid) or role_of(
                    child, self.starter, self._proc, self._cgroups
                )
                roles[pid] = JOB if role == DOUBTFUL and pid == self.reported_pid else role
        roots = {pid: role for pid, role in roles.items() if role in (JOB, CONTAINER_CLIENT)}
        self.logins = [pid for pid, role in roles.items() if role == LOGIN]
        self.has_doubtful_child = not roots and DOUBTFUL in roles.values()
        self._settled = listing if roots == roles else b""

        last_work = 0.0
        if not roots.keys() & self._roots.keys():
            # What the starter reaped before the job first ran was its hooks and transfers.
            if roots or self._reaped is not None:
                last_work = self._uncounted_work()
            self._scattered = set()
            self._drop_meter()
        elif isinstance(self.meter, TreeMeter):
            for pid in roots.keys() - self._roots.keys():
                self.meter.follow(pid)
        self._roots = roots
        return last_work

    def _uncounted_work(self) -> float:
        """A checkpoint restart takes the job's counters with it, but its starter has the total."""
        starter = self._proc.process(self.starter.pid)
        if starter is None:
            return 0.0
        reaped = 0 if self._reaped is None else starter.reaped_cpu - self._reaped
        uncounted = max(0.0, reaped * TICK - self._counted)
        self._reaped, self._counted = starter.reaped_cpu, 0.0
        return uncounted

    def _new_meter(self) -> Meter:
        if CONTAINER_CLIENT in self._roots.values() and not self._scattered:
            cgroup = self._cgroups.of_container(self.starter.pid)
            if cgroup is None:
                raise Unmeasurable("the cgroup of its container cannot be found")
            return CgroupMeter(cgroup, self._proc)
        cgroup = self._cgroups.of_job(min(self._roots), self.starter.pid, self.starter.slot)
        if cgroup is None or self._scattered:
            return TreeMeter(self._proc, {*self._roots, *self._scattered})
        return CgroupMeter(cgroup, self._proc)

    def _drop_meter(self) -> None:
        if self.meter is not None:
            self.meter.close()
        self.meter = self._looker = None
        self.io.stop()

    def _check_container(self, meter: CgroupMeter) -> None:
        """The job's own container may have come up only after another had been taken for it."""
        if self._cgroups.of_container(self.starter.pid) != meter.cgroup:
            self._drop_meter()
            raise Unmeasurable("its container cannot be told from another")

    def _check_cgroup(
        self, meter: CgroupMeter, before: list[Process], inside: list[Process]
    ) -> None:
        """A cgroup's counter says nothing of a process that has moved out, as systemd-run's do."""
        family = {pid for pid, role in self._roots.items() if role == JOB}
        family.update(child for process in meter.awake for child in self._proc.children(process))
        members = {process.pid for process in inside}
        # The parent of one that has left since the last listing may have slept throughout.
        for missing in (process for process in before if process.pid not in members):
            found = self._proc.process(missing.pid)
            if found and found.started == missing.started:
                family.add(missing.pid)
        hierarchy, own = meter.cgroup.hierarchy, f"{meter.cgroup.path}/"
        for pid in family - members:
            path, process = self._cgroups.paths(pid).get(hierarchy), self._proc.process(pid)
            if path and process and process.state != b"Z" and not f"{path}/".startswith(own):
                self._scattered = family | members
                self._drop_meter()
                raise Unmeasurable("a process has left the job's cgroup")
        if not (inside or self.has_ended()):
            self._drop_meter()
            raise Unmeasurable("its cgroup has no process that can be seen")

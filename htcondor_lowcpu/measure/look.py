"""A closer look at a job that is quiet: what are its processes doing?"""

from __future__ import annotations

import math

from ..core.process import Process
from ..core.sample import Look, Plan
from .cgroups import CgroupMeter
from .meter import Meter
from .procfs import Procfs
from .runqueue import RunQueue
from .tree import TreeMeter

WAITING_NAME = b"lowcpu-wait"  # A job with a process of this name waits on purpose.
_SECONDS_PER_PROCESS = 0.1  # Large jobs are looked at less often, so that they cost no more.
_LONGEST_GAP = 60
_STALE_SECONDS = 300


class Looker:
    def __init__(self, meter: Meter, proc: Procfs, now: float) -> None:
        self._meter, self._proc = meter, proc
        self._queue = RunQueue(proc)
        self._looked, self.listed = now, -math.inf
        self._quiet_seconds = 0.0
        self._last = Look()
        self.processes: list[Process] = []  # Those that were alive when it last `listed` them.
        self.has_run = True  # Set when the job uses any CPU. Until it does, nothing in it changes.

    def look(self, plan: Plan) -> Look:
        """The processes are listed once in the plan's gap at most, unless the plan is thorough."""
        now = plan.now
        self._quiet_seconds += plan.seconds
        # A tree's processes are at hand. It counts whole ticks, so `has_run` can miss a change.
        at_hand, age = isinstance(self._meter, TreeMeter), now - self.listed
        changed = self.has_run or at_hand or self._queue.runnable or age >= _STALE_SECONDS
        gap = min(max(plan.look_gap, len(self.processes) * _SECONDS_PER_PROCESS), _LONGEST_GAP)
        due = plan.thorough or (changed and age >= gap)
        waited = 0.0
        if due or at_hand:
            processes = [process for process in self._list(plan) if process.is_alive]
            states = {process.state for process in processes}
            self._last = Look(states == {b"T"}, any(p.name == WAITING_NAME for p in processes))
            if due or b"R" in states:
                waited = self._waited(processes, now)
                self.listed, self.processes, self.has_run = now, processes, False
        if waited or self._meter.frozen():
            stopped = self._last.stopped or self._meter.frozen()
            return Look(stopped, self._last.says_it_waits, waited)
        return self._last

    def _list(self, plan: Plan) -> list[Process]:
        meter = self._meter
        if isinstance(meter, CgroupMeter):
            # Without cpu.pressure, a process that waits for a CPU shows only in its state.
            return meter.relist(afresh=plan.thorough or not meter.measures_waiting)
        return meter.processes()

    def _waited(self, processes: list[Process], now: float) -> float:
        """The quiet time's share of the waiting since the last look."""
        span, quiet = now - self._looked, self._quiet_seconds
        self._looked, self._quiet_seconds = now, 0.0
        if self._meter.measures_waiting:
            return 0.0
        waited = self._queue.waited(processes, span)
        return waited * min(1.0, quiet / span) if span else 0.0

"""A job's CPU use from its processes, for a job without a cgroup of its own."""

from __future__ import annotations

from collections.abc import Iterable

from ..core.process import TICK, Process
from .procfs import Procfs

_TRACE_READINGS = 2  # An orphan may be noticed one reading after the trace that it left.
_MOST_SKIPS = 5  # Readings in a row that may pass over sleepers.


class TreeMeter:
    """Follows some processes and their descendants, also after they lose their parents."""

    source = "processes"
    measures_waiting = False

    def __init__(self, proc: Procfs, roots: Iterable[int] = (), without: int = 0) -> None:
        """The process `without` is left out, with its descendants."""
        self._proc, self._without = proc, without
        self._new = list(roots)
        self._known: dict[int, Process] = {}
        self._debts: dict[int, int] = {}
        self._clocks: dict[int, float] = {}  # Each one's exact CPU time, just before it was read.
        self._exact_cpu, self._skips = 0.0, 0
        # Whether a reading may pass over sleepers that have not run. It can then miss a process
        # that one of them has adopted, until a later reading counts it in full.
        self.may_skip_sleepers = False
        self._calm_readings = _TRACE_READINGS  # The first reading sees all earlier traces.
        self.blind = False  # Whether children may just have come and gone without being counted.

    def follow(self, pid: int) -> None:
        self._new.append(pid)

    def __contains__(self, pid: int) -> bool:
        return pid in self._known or pid in self._new

    @property
    def is_empty(self) -> bool:
        """It has nothing to follow, and has had nothing for long enough to leave no trace."""
        return not (self._known or self._new or self.may_have_lost_a_child)

    @property
    def may_have_lost_a_child(self) -> bool:
        """An orphan's parent has ended, which leaves a trace. False if the tree had none lately."""
        return self._calm_readings < _TRACE_READINGS

    def read(self) -> tuple[float, float]:
        """Seconds of CPU used since the last reading. Waiting is not measured here."""
        before, now = self._known, self._walk()
        debts = self._debts_of_the_ended(before, now)
        ticks, calm, self.blind = 0, before.keys() <= now.keys(), False
        for pid, process in now.items():
            old = before.get(pid)
            if process == old:
                continue
            if old is None:
                ticks += process.cpu + process.reaped_cpu
                calm = calm and not process.reaped_faults
            else:
                # A reaped child's whole life is added to its parent, but part was counted before.
                reaped = process.reaped_cpu - old.reaped_cpu
                reaped -= min(reaped, self._debts.get(pid, 0))
                repaid = min(reaped, debts.get(pid, 0))
                if repaid:
                    debts[pid] -= repaid
                ticks += process.cpu - old.cpu + reaped - repaid
                calm = calm and process.reaped_faults == old.reaped_faults
            parent = now.get(process.parent) if old is None else None
            self.blind |= process.discards_children or bool(parent and parent.discards_children)
            calm = calm and process.state != b"Z"
        # A child can end just after its parent was read, so a debt stands for one more reading.
        self._known, self._debts = now, debts
        self._calm_readings = self._calm_readings + 1 if calm and not self.blind else 0
        return max(0, ticks) * TICK, 0.0

    def mark(self) -> tuple[object, float]:
        """The tree's total is whole only while no process comes or goes, or has been reaped."""
        family = sorted((p.pid, p.started, p.reaped_faults) for p in self._known.values())
        return family, TICK * sum(process.cpu for process in self._known.values())

    def exact_cpu(self) -> float:
        """What the present processes used between the last two readings, to the nanosecond."""
        return self._exact_cpu

    def frozen(self) -> bool:
        return False

    def processes(self) -> list[Process]:
        """As of the last reading."""
        return list(self._known.values())

    def close(self) -> None:
        self._known = {}

    def _walk(self) -> dict[int, Process]:
        may_skip = self.may_skip_sleepers and self._skips < _MOST_SKIPS
        self._skips = self._skips + 1 if may_skip and not self.may_have_lost_a_child else 0
        found: dict[int, Process] = {}
        clocks, self._clocks, self._exact_cpu = self._clocks, {}, 0.0
        pending = [*self._known, *self._new]
        for pid in pending:
            if pid in found or pid == self._without:
                continue
            clock, old = self._proc.cpu_clock(pid), self._known.get(pid)
            self._clocks[pid], used = clock, clock - clocks.get(pid, 0.0)
            self._exact_cpu += max(0.0, used)
            if self._skips and clock and not used and old and old.state == b"S":
                found[pid] = old
                continue
            process = self._proc.process(pid)
            if process and (old is None or old.started == process.started):
                found[pid] = process
                pending += self._proc.children(process)
        self._new = []
        return found

    @staticmethod
    def _debts_of_the_ended(before: dict[int, Process], now: dict[int, Process]) -> dict[int, int]:
        """For each live process, the ticks already counted for its descendants that have ended."""
        debts: dict[int, int] = {}
        for pid in before.keys() - now.keys():
            ancestor = before[pid].parent
            for _ in before:  # Bounded, as reused pids could form a loop.
                if ancestor in now or ancestor not in before:
                    break
                ancestor = before[ancestor].parent
            debts[ancestor] = debts.get(ancestor, 0) + before[pid].cpu + before[pid].reaped_cpu
        return debts

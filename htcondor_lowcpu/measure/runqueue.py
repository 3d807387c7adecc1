"""Time spent waiting for a CPU, from each thread's schedstat, where there is no cpu.pressure."""

from __future__ import annotations

import re

from ..core.process import Process
from .procfs import GONE, UNREADABLE, Procfs

_STARVED_SHARE = 0.25
_CROWDED_IDLE_SHARE = 0.1
_LOOKS_REMEMBERED = 3


def shortfall(waited: float, cpu: float, seconds: float) -> float:
    """How much of its waiting is to a job's credit.

    Every wake-up waits a moment, even on an idle machine. A job that waits for only a small part
    of its time gets the CPU that it wants, so it is credited with a generous share of what it
    used. One that waits for longer is short of CPU, and gets it all.
    """
    unhindered = seconds - waited / _STARVED_SHARE
    return waited if unhindered <= 0 else min(waited, cpu * (seconds / unhindered - 1))


class RunQueue:
    def __init__(self, proc: Procfs) -> None:
        self._proc = proc
        self._last: dict[int, list[bytes]] = {}
        self._reaped: dict[int, int] = {}
        self._cpus: dict[int, tuple[int, int]] = {}
        self._looks_asleep = _LOOKS_REMEMBERED  # In a row, at which no thread was runnable.
        self.runnable = False  # Whether a thread wanted a CPU at the last look.

    def waited(self, processes: list[Process], seconds: float) -> float:
        """The job's credit for waiting in the `seconds` since the last call."""
        total, ran, current, self.runnable = 0.0, 0.0, {}, False
        for process in processes:
            for thread in self._proc.tasks(process):
                try:
                    figures = self._proc.file(process.pid, f"task/{thread.pid}/schedstat").split()
                except GONE:  # The thread has ended, or this kernel keeps no such figures.
                    figures = [b"0", b"0"]
                current[thread.pid], last = figures, self._last.get(thread.pid, [b"0", b"0"])
                ran += max(0, int(figures[0]) - int(last[0])) / 1e9
                total += max(0, int(figures[1]) - int(last[1])) / 1e9
                if thread.state == b"R":
                    self.runnable = True
                    # The kernel books a wait only when it ends. This one has not ended yet.
                    total += seconds if thread.pid in self._last and figures == last else 0
        reaped = {p.pid: p.reaped_faults for p in processes if p.reaped_faults}
        ended = reaped != self._reaped or not self._last.keys() <= current.keys()
        self._last, self._reaped = current, reaped
        self._looks_asleep = 0 if self.runnable else self._looks_asleep + 1
        # The waiting of a thread that has ended is lost, and may have been all of the time.
        if ended and self._is_crowded(processes) and self._looks_asleep < _LOOKS_REMEMBERED:
            return seconds
        return shortfall(min(total, seconds), ran, seconds)

    def _is_crowded(self, processes: list[Process]) -> bool:
        """Whether the job's CPUs have had next to no idle time. True if that cannot be told."""
        before = self._cpus
        try:
            rows = re.findall(rb"(?m)^cpu(\d+) (.*)", self._proc.file(".", "stat"))
            ticks = {int(cpu): [int(n) for n in row.split()[:8]] for cpu, row in rows}
            self._cpus = {cpu: (row[3] + row[4], sum(row)) for cpu, row in ticks.items()}
            status = self._proc.file(min(p.pid for p in processes), "status")
            mask = int(re.findall(rb"\nCpus_allowed:\s*(\S+)", status)[-1].replace(b",", b""), 16)
        except UNREADABLE:
            return True
        allowed = [cpu for cpu in self._cpus.keys() & before.keys() if mask >> cpu & 1]
        idle, passed = (sum(self._cpus[c][n] - before[c][n] for c in allowed) for n in (0, 1))
        return idle <= _CROWDED_IDLE_SHARE * passed

"""A quiet job's file I/O, from the difference between two of the reader's answers."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence
from typing import Any

from ..core.sample import Files, Plan
from .procfs import Procfs
from .reader import Answer, Answers

_ACTIVE_GAP = 32  # Seconds between two readings of a job that uses files.
_LONGEST_GAP = 5  # Otherwise the gap grows to this many of the plan's, a sixth of the window.
_MALFORMED = (ValueError, KeyError, TypeError, AttributeError, OverflowError)


class FileMeter:
    """A reading starts a process, so it is rare. The totals lose nothing in between."""

    def __init__(self, proc: Procfs, now: float) -> None:
        self._proc = proc
        self._read_at: float | None = None
        self._active_at = now
        self.has_run = True  # Since the last reading. A job that has not run has done no I/O.
        self.unchanged = Files()  # What stands for a reading in a sample that has none.
        self._totals: dict[str, list[int]] = {}  # By pid.
        self._positions: dict[str, int] = {}  # By file.
        self._waits: dict[str, list[Any]] = {}  # By thread.
        self._clocks: dict[int, float] = {}

    def is_due(self, plan: Plan, ran: bool) -> bool:
        self.has_run = self.has_run or ran
        if self._read_at is None or (plan.thorough and self.has_run):
            return True
        shortest = min(plan.look_gap, _ACTIVE_GAP)
        gap = min(max(plan.now - self._active_at, shortest), _LONGEST_GAP * plan.look_gap)
        # With gaps that are powers of two, many jobs fall due in one round and share a reader.
        gap = 2 ** math.floor(math.log2(gap))
        if plan.now // gap == self._read_at // gap:
            return False
        if not self.has_run:
            self._read_at, self.unchanged = plan.now, Files()
        return self.has_run

    def take(self, plan: Plan, pids: Sequence[int], answers: Answers, has_rights: bool) -> Files:
        """What has happened since the last reading. The first one only sets the marks."""
        uses = {}
        for pid in pids:
            with contextlib.suppress(*_MALFORMED):  # The job's user may have tampered with it.
                uses[pid] = _checked(answers[pid][0])
        unread = self._any_ran_unread(pids, uses) and has_rights
        amount, answered = self._bytes(pids, uses), self._any_answered(uses)
        before, self._read_at, self.has_run = self._read_at, plan.now, False
        if before is None:
            return Files()
        rate = amount / (plan.now - before)
        if self._waits or answered or unread or rate >= plan.io_limit / 2:
            self._active_at = plan.now
        self.unchanged = Files(rate=rate)
        return Files(amount, rate, answered, unread)

    def _any_ran_unread(self, pids: Sequence[int], uses: dict[int, Answer]) -> bool:
        """The clock of a process that has ended is 0. Its totals pass to its parent."""
        before, self._clocks = self._clocks, {pid: self._proc.cpu_clock(pid) for pid in pids}
        unread = (pid for pid in pids if not uses.get(pid, {}).get("totals"))
        return any(self._clocks[pid] not in (0, before.get(pid)) for pid in unread)

    def _bytes(self, pids: Sequence[int], uses: dict[int, Answer]) -> int:
        """Two counts, as each misses some files, and neither may take a pipe for a file."""
        stored = by_calls = 0
        totals = {str(pid): self._totals.get(str(pid), [0] * 4) for pid in pids}
        positions: dict[str, int] = {} if uses else self._positions
        for pid, use in uses.items():
            if use["totals"]:
                pairs = zip(use["totals"], totals[str(pid)])
                read, written, from_storage, to_storage = (max(0, new - old) for new, old in pairs)
                # Storage takes whole pages, so a short line of log would count as 4 kB there.
                stored += from_storage + min(written, to_storage)
                by_calls += read + written
                totals[str(pid)] = use["totals"]
            for file, position in use["positions"].items():
                positions[file] = max(position, positions.get(file, 0))
        # The kernel counts no storage for tmpfs and FUSE. There, the open files show progress.
        advanced = sum(max(0, at - self._positions.get(file, 0)) for file, at in positions.items())
        self._totals, self._positions = totals, positions
        return max(stored, min(advanced, by_calls))

    def _any_answered(self, uses: dict[int, Answer]) -> bool:
        """Whether a thread that waited for a file system at the last reading has got further."""
        if not uses:
            return False
        before = self._waits
        self._waits = {
            thread: wait for use in uses.values() for thread, wait in use["waits"].items()
        }
        for thread, (call, wakes, answers) in before.items():
            now = self._waits.get(thread)
            if now is None or now[0] != call or (now[1] != wakes and now[2] != answers):
                return True
        return False


def _checked(use: Answer) -> Answer:
    totals = [_count(total) for total in use.get("totals", ())]
    if len(totals) not in (0, 4):
        raise ValueError
    return {
        "totals": totals,
        "positions": {file: _count(at) for file, at in use.get("positions", {}).items()},
        "waits": {t: [str(call), _count(a), _count(b)] for t, (call, a, b) in use["waits"].items()},
    }


def _count(figure: Any) -> int:
    return min(max(0, int(figure)), 1 << 63)

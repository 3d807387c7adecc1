"""A quiet job's file I/O, from the difference between two of the reader's answers."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterable, Sequence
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
        self._uses: dict[int, Answer] = {}  # The last answer about each process.
        self._clocks: dict[int, float] = {}  # Each one's CPU time, just before that answer.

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

    def to_read(self, pids: Iterable[int]) -> list[int]:
        """Those of the job's processes that have run since the last reading."""
        before, self._clocks = self._clocks, {pid: self._proc.cpu_clock(pid) for pid in pids}
        return [pid for pid, clock in self._clocks.items() if clock != before.get(pid)]

    def take(self, plan: Plan, asked: Sequence[int], answers: Answers, has_rights: bool) -> Files:
        """What has happened since the last reading. The first one only sets the marks."""
        before, unread = self._uses, False
        self._uses = {pid: before[pid] for pid in self._clocks if pid in before}
        for pid in asked:
            use = _checked(answers.get(pid))
            if use:
                self._uses[pid] = use
            # The clock of a process that has ended is 0. Its totals have passed to its parent.
            if has_rights and not (use and use["totals"]) and self._proc.cpu_clock(pid):
                unread = True
        last, self._read_at, self.has_run = self._read_at, plan.now, False
        if last is None:
            return Files()
        amount, waits = _bytes(before, self._uses), _waits(self._uses)
        rate, answered = amount / (plan.now - last), _any_answered(_waits(before), waits)
        if waits or answered or unread or rate >= plan.io_limit / 2:
            self._active_at = plan.now
        self.unchanged = Files(rate=rate)
        return Files(amount, rate, answered, unread)


def _bytes(before: dict[int, Answer], after: dict[int, Answer]) -> int:
    """The larger of two counts, as each misses some files. Neither takes a pipe for a file."""
    stored = by_calls = 0
    for pid, use in after.items():
        if use["totals"] and use is not before.get(pid):
            pairs = zip(use["totals"], before.get(pid, {}).get("totals") or [0] * 4)
            read, written, from_storage, to_storage = (max(0, new - old) for new, old in pairs)
            # Storage takes whole pages, so a short line of log would count as 4 kB there.
            stored += from_storage + min(written, to_storage)
            by_calls += read + written
    if by_calls <= stored:
        return stored
    # The kernel counts no storage for tmpfs and FUSE. There, the open files show progress.
    old, new = _positions(before), _positions(after)
    advanced = sum(max(0, position - old.get(file, 0)) for file, position in new.items())
    return max(stored, min(advanced, by_calls))


def _positions(uses: dict[int, Answer]) -> dict[str, int]:
    """The furthest in each file, as processes share their parents' open files."""
    furthest: dict[str, int] = {}
    for use in uses.values():
        for file, position in use["positions"].items():
            furthest[file] = max(position, furthest.get(file, 0))
    return furthest


def _waits(uses: dict[int, Answer]) -> dict[str, list[Any]]:
    return {thread: wait for use in uses.values() for thread, wait in use["waits"].items()}


def _any_answered(before: dict[str, list[Any]], after: dict[str, list[Any]]) -> bool:
    """Whether a thread that waited for a file system at the last reading has got further."""
    for thread, (call, wakes, answers) in before.items():
        now = after.get(thread)
        if now is None or now[0] != call or (now[1] != wakes and now[2] != answers):
            return True
    return False


def _checked(answers: list[Answer] | None) -> Answer | None:
    """None if it is malformed. The job's user may have tampered with the reader."""
    with contextlib.suppress(*_MALFORMED):
        use = (answers or [{}])[0]
        totals = [_count(total) for total in use.get("totals", ())]
        positions = {file: _count(at) for file, at in use.get("positions", {}).items()}
        waits = {t: [str(call), _count(a), _count(b)] for t, (call, a, b) in use["waits"].items()}
        if len(totals) in (0, 4):
            return {"totals": totals, "positions": positions, "waits": waits}
    return None


def _count(figure: Any) -> int:
    return min(max(0, int(figure)), 1 << 63)

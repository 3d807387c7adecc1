"""A quiet job's file I/O, from the difference between two of the reader's answers."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterable, Sequence
from typing import Any

from ..core.process import PAGE_BYTES
from ..core.sample import Files, Plan
from .file_use import LEAST_MAPPED_BYTES
from .procfs import Procfs
from .reader import MALFORMED, Answer, Answers

_ACTIVE_GAP = 32  # Seconds between two readings of a job that uses files.
_LONGEST_GAP = 5  # Otherwise the gap grows to this many of the plan's, a sixth of the window.
_BYTES_PER_CALL = 2 * PAGE_BYTES  # What storage takes for a short write, with its metadata.


class FileMeter:
    """A reading starts a process, so it is rare. The totals lose nothing in between."""

    def __init__(self, proc: Procfs, now: float) -> None:
        self._proc = proc
        self._read_at: float | None = None
        self._active_at = now
        # Since the last reading. A job that has not run has done no I/O, unless it has a socket:
        # through that it may have handed an open file to a daemon.
        self.may_have_news = self.may_have_socket = True
        self.unchanged = Files()  # What stands for a reading in a sample that has none.
        self._uses: dict[int, Answer] = {}  # The last answer about each process.
        self._clocks: dict[int, float] = {}  # Each one's CPU time, just before that answer.
        self._with_news: set[int] = set()

    def is_due(self, plan: Plan, ran: bool) -> bool:
        self.may_have_news = self.may_have_news or ran
        if self._read_at is None or (plan.thorough and self.may_have_news):
            return True
        shortest = min(plan.look_gap, _ACTIVE_GAP)
        gap = min(max(plan.now - self._active_at, shortest), _LONGEST_GAP * plan.look_gap)
        # With gaps that are powers of two, many jobs fall due in one round and share a reader.
        gap = 2 ** math.floor(math.log2(gap))
        if plan.now // gap == self._read_at // gap:
            return False
        if not self.may_have_news:
            self._read_at, self.unchanged = plan.now, Files()
        return self.may_have_news

    def has_run(self, pids: Iterable[int]) -> bool:
        """Since the last reading, up to this moment."""
        return any(self._proc.cpu_clock(pid) != self._clocks.get(pid) for pid in pids)

    def to_read(self, pids: Iterable[int]) -> list[int]:
        """The job's processes that may have news, or all of them if none has been read yet."""
        before, self._clocks = self._clocks, {pid: self._proc.cpu_clock(pid) for pid in pids}
        self._with_news = {
            pid
            for pid, clock in self._clocks.items()
            if clock != before.get(pid) or self._uses.get(pid, {}).get("has_socket")
        }
        return [pid for pid in self._clocks if pid in self._with_news or not self._uses]

    def take(self, plan: Plan, asked: Sequence[int], answers: Answers, has_rights: bool) -> Files:
        """What has happened since the last reading. The first one only sets the marks."""
        before, unread = self._uses, False
        self._uses = {pid: before[pid] for pid in self._clocks if pid in before}
        for pid in asked:
            use = _checked(answers.get(pid))
            if use:
                self._uses[pid] = use
            if pid not in self._with_news:  # Its first reading failed, so its files have no marks.
                unread = unread or bool(use and use["has_socket"])
            # The clock of a process that has ended is 0. Its totals have passed to its parent.
            elif has_rights and not (use and use["totals"]) and self._proc.cpu_clock(pid):
                unread = True
        last, self._read_at = self._read_at, plan.now
        self.may_have_socket = any(use["has_socket"] for use in self._uses.values())
        self.may_have_socket |= has_rights and not self._uses
        self.may_have_news = self.may_have_socket
        if last is None:
            return Files()
        amount, waits = _bytes(before, self._uses), _waits(self._uses)
        rate, answered = amount / (plan.now - last), _any_answered(_waits(before), waits)
        if waits or answered or unread or rate >= plan.io_limit / 2:
            self._active_at = plan.now
        self.unchanged = Files(rate=rate)
        return Files(amount, rate, answered, unread)


def _bytes(before: dict[int, Answer], after: dict[int, Answer]) -> int:
    """The largest of several counts, as each misses some files. None takes a pipe for a file."""
    stored = by_calls = touched = 0
    for pid, use in after.items():
        old = before.get(pid, {})
        if use["totals"] and use is not old:
            pairs = zip(use["totals"], old.get("totals") or [0] * 5)
            read, written, from_storage, to_storage, calls = (max(0, a - b) for a, b in pairs)
            stored += from_storage + _stored(written, to_storage, calls, use["mapped"])
            by_calls += read + written
            # The kernel counts no storage for tmpfs, nor for reading what is in its cache.
            touched += max(0, use["touched"] - old["touched"]) if old.get("touched") else 0
    # There, and on FUSE, open files show progress too. A seek is none, so calls must explain it.
    old, new = _positions(before.values()), _positions(after.values())
    advanced = sum(max(0, position - old.get(file, 0)) for file, position in new.items())
    # A daemon that was handed a file makes the calls itself.
    shared = _positions(use for use in after.values() if use["has_socket"])
    handed = sum(max(0, position - old[file]) for file, position in shared.items() if file in old)
    return max(stored, touched, min(advanced, by_calls)) + max(0, handed - by_calls)


def _stored(written: int, to_storage: int, calls: int, mapped: int) -> int:
    """The bytes that one process has written to files, by calls or through memory.

    Storage takes whole pages, so a short line of log can come to 4 kB there.
    """
    if mapped >= LEAST_MAPPED_BYTES:
        return to_storage
    # A mapping may have come and gone between two readings.
    without_calls = 0 if mapped else to_storage - calls * _BYTES_PER_CALL
    return max(min(written, to_storage), without_calls)


def _positions(uses: Iterable[Answer]) -> dict[str, int]:
    """The furthest in each file, as processes share their parents' open files."""
    furthest: dict[str, int] = {}
    for use in uses:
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
    with contextlib.suppress(*MALFORMED):
        use = (answers or [{}])[0]
        totals = [_count(total) for total in use.get("totals", ())]
        positions = {file: _count(at) for file, at in use.get("positions", {}).items()}
        waits = {t: [str(call), _count(a), _count(b)] for t, (call, a, b) in use["waits"].items()}
        rest = {name: _count(use.get(name, 0)) for name in ("has_socket", "mapped", "touched")}
        if len(totals) in (0, 5):
            return {"totals": totals, "positions": positions, "waits": waits, **rest}
    return None


def _count(figure: Any) -> int:
    return min(max(0, int(figure)), 1 << 63)

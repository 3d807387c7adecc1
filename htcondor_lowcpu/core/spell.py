"""Since when a run has been quiet, and whether it had worked before that."""

from __future__ import annotations

from typing import Any

LONGEST_START = 60  # Seconds. A program is taken to need no longer than this to start.


class QuietSpell:
    def __init__(self) -> None:
        self.since: float | None = None  # None unless the job is quiet.
        self._min_seconds = float(LONGEST_START)  # Shorter work, or a shorter pause, means little.
        self._worked_seconds = 0.0  # In all the samples with enough CPU use or I/O.
        self._seconds_since_work = 0.0

    def configure(self, timeout: float, recent_seconds: float) -> None:
        self._min_seconds = min(LONGEST_START, recent_seconds, timeout / 4)

    def add(self, seconds: float, has_worked: bool) -> None:
        if has_worked:
            self._worked_seconds += seconds
            self._seconds_since_work = 0.0
        else:
            self._seconds_since_work += seconds

    def begin(self, moment: float) -> None:
        if self.since is None:
            self.since = moment

    def end(self) -> None:
        self.since = None

    def is_long(self, now: float) -> bool:
        return self.since is not None and now - self.since >= self._min_seconds

    @property
    def has_worked(self) -> bool:
        """For longer than a program takes to start."""
        return self._worked_seconds >= self._min_seconds

    @property
    def has_stopped_working(self) -> bool:
        return self._seconds_since_work >= self._min_seconds

    def saved(self) -> list[Any]:
        return [self.since, self._worked_seconds]

    def restore(self, saved: list[Any]) -> None:
        self.since, self._worked_seconds = saved

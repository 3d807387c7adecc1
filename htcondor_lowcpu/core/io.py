"""A run's I/O over its window. A job is stalled only if that has been watched, and is low too."""

from __future__ import annotations

from .sample import Io
from .states import IO, SHARED_IO, SLOW_FILES
from .window import Window

_REQUEST_BYTES = 1 << 20  # The most that a file system commonly sends for one request.


class IoUse:
    def __init__(self) -> None:
        self._window, self._recent = Window(1), Window(1)
        self._limit = 0.0
        self._latest: Io | None = None
        self.cause = IO  # The main kind of I/O in the last sample that had enough.

    def configure(self, timeout: float, limit: float, recent_seconds: float) -> None:
        """`limit` is in bytes a second. With 0, I/O does not count."""
        self._limit, self._recent.span = limit, recent_seconds
        self._window.span, self._window.budget = timeout, timeout * limit

    def add(self, seconds: float, io: Io | None) -> float:
        """Gives the seconds for which this much I/O would keep a job at its limit."""
        was_watched = self._latest is not None and self._latest.watched
        self._latest = io
        if io is None or not io.watched:
            if was_watched:
                self.start_afresh()
            return 0.0
        if not was_watched:
            seconds = 0.0  # Counting has only just begun, so this interval is incomplete.
        kinds = {IO: io.moved, SHARED_IO: io.shared, SLOW_FILES: io.served * _REQUEST_BYTES}
        credit, enough = sum(kinds.values()), self._limit * seconds
        if io.moved > enough:
            self.cause = IO
        elif credit > enough:
            self.cause = max(kinds, key=kinds.__getitem__)
        for window in (self._window, self._recent):
            window.add(seconds, io.moved + io.shared, credit)
        return credit / self._limit if self._limit else 0.0

    def start_afresh(self) -> None:
        self._window.clear()
        self._recent.clear()

    def take_back(self, seconds: float) -> None:
        self._window.take_back(seconds)

    @property
    def seconds_left(self) -> float:
        """Running time until I/O no longer spares the job, if it moves no more."""
        return self._window.seconds_left() if self._limit and self._latest else 0.0

    @property
    def excuses(self) -> bool:
        return self._is_enough(self._window) and self.seconds_left > 0

    @property
    def is_moving(self) -> bool:
        """Whether it has reached its limit lately."""
        return self._is_enough(self._recent)

    def _is_enough(self, window: Window) -> bool:
        rates = window.rates()
        return rates is not None and 0 < self._limit <= rates.credit

    def rate(self, recent: bool) -> float | None:
        """Bytes a second over the recent window or the job's own, if they were counted."""
        rates = (self._recent if recent else self._window).rates()
        return rates.used if rates and self._latest and self._latest.counted else None

    def saved(self) -> list[str]:
        return [self._window.saved(), self.cause]

    def restore(self, saved: list[str]) -> None:
        self._window.restore(saved[0])
        self.cause = saved[1]

"""A run's I/O over its window. A job is stalled only if that has been watched, and is low too."""

from __future__ import annotations

from .sample import Io, Traffic
from .states import IO, SHARED_IO, SLOW_FILES, UNCOUNTED
from .window import Window


class IoUse:
    def __init__(self) -> None:
        self._window, self._recent = Window(1), Window(1)
        self._traffic = Window(1)  # Only what is surely the job's. No verdict rests on it.
        self._silent_seconds = 0.0  # Since there was any of that.
        self._limit = 0.0
        self._latest: Io | None = None
        self.cause = IO  # The main kind of I/O in the last sample that had enough.

    def configure(self, timeout: float, limit: float, recent_seconds: float) -> None:
        """`limit` is in bytes a second. With 0, I/O does not count."""
        self._limit, self._recent.span = limit, recent_seconds
        self._window.span, self._window.budget = timeout, timeout * limit
        self._traffic.span = timeout

    def add(self, seconds: float, io: Io | None) -> float:
        """Gives the seconds for which this much I/O would keep a job at its limit."""
        before, self._latest = self._latest, io
        if io is None or not io.watched:
            if before and before.watched:
                self.start_afresh()
            return 0.0
        if io.began:
            seconds = 0.0  # Counting has only just begun, so this interval is incomplete.
        traffic, files = io.traffic or Traffic(), io.files
        # An answer from a slow file system has no size, and unread files may have had any.
        # So each is worth a whole window.
        unmeasured = {
            SLOW_FILES: self._window.budget if files.answered else 0.0,
            UNCOUNTED: self._window.budget if files.unread else 0.0,
            SHARED_IO: traffic.shared,
        }
        # Files are read seldom. The window gets their bytes then, and the recent rate their mean.
        own, recent = traffic.own + files.amount, traffic.own + files.rate * seconds
        besides, enough = sum(unmeasured.values()), self._limit * seconds
        if recent > enough:
            self.cause = IO
        elif recent + besides > enough:
            self.cause = max(unmeasured, key=unmeasured.__getitem__)
        self._window.add(seconds, own + traffic.shared, own + besides)
        self._recent.add(seconds, recent + traffic.shared, recent + besides)
        self._traffic.add(seconds, traffic.own, traffic.own)
        self._silent_seconds = 0.0 if traffic.own else self._silent_seconds + seconds
        return (own + besides) / self._limit if self._limit else 0.0

    def start_afresh(self) -> None:
        self._window.clear()
        self._recent.clear()
        self._traffic.clear()

    def take_back(self, seconds: float) -> None:
        self._window.take_back(seconds)

    @property
    def seconds_left(self) -> float:
        """Running time until I/O no longer spares the job, if it moves no more."""
        return self._window.seconds_left() if self._limit and self._latest else 0.0

    @property
    def is_moving(self) -> bool:
        """Whether it has reached its limit lately."""
        rates = self._recent.rates()
        return rates is not None and 0 < self._limit <= rates.credit

    @property
    def excuses(self) -> bool:
        """Earlier I/O only puts a stall off, so that the owner is warned of it in time."""
        return self.is_moving and self.seconds_left > 0

    @property
    def traffic(self) -> Traffic | None:
        """That of the last sample, if it was counted."""
        return self._latest.traffic if self._latest else None

    @property
    def trickle(self) -> float:
        """The job's own traffic over its window in bytes a second, or 0 if that has dried up."""
        rates = self._traffic.rates()
        return rates.used if rates and self._silent_seconds < self._traffic.span / 4 else 0.0

    def rate(self, recent: bool) -> float | None:
        """Bytes a second over the recent window or the job's own, if they were counted."""
        rates = (self._recent if recent else self._window).rates()
        return rates.used if rates and self.traffic else None

    def saved(self) -> list[str]:
        return [self._window.saved(), self.cause]

    def restore(self, saved: list[str]) -> None:
        self._window.restore(saved[0])
        self.cause = saved[1]

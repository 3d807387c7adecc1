"""A run's I/O over its window. A job is stalled only if this has been watched and is low too."""

from __future__ import annotations

from ..measure.tap import Traffic
from .window import Window

# The causes that I/O gives.
MOVED, SHARED, SERVED = "io", "shared-io", "slow-files"
_REQUEST_BYTES = 1 << 20  # The most that a file system commonly sends for one request.


class Flow:
    """Its windows hold bytes where others hold CPU seconds, so their percentages are 100 x B/s."""

    def __init__(self) -> None:
        self._window, self._recent = Window(1), Window(1)
        self._limit = 0.0
        self._latest: Traffic | None = None
        self._watching = False
        self.cause = MOVED  # The main kind of I/O in the last sample that had enough.

    def configure(self, timeout: float, limit: float, recent_seconds: float) -> None:
        self._limit, self._recent.span = limit, recent_seconds
        self._window.span, self._window.budget = timeout, timeout * limit

    def add(self, seconds: float, traffic: Traffic | None) -> float:
        """Give its worth, in seconds at the limit. With None, there are no figures to be had."""
        self._latest, watched, self._watching = traffic, self._watching, False
        if traffic is None or not traffic.watched:
            if watched:
                self.start_afresh()
            return 0.0
        self._watching = True
        seconds *= watched  # The first look can tell only part of what came before it.
        kinds = {
            MOVED: traffic.moved,
            SHARED: traffic.shared,
            SERVED: traffic.served * _REQUEST_BYTES,
        }
        credit = sum(kinds.values())
        if credit > self._limit * seconds:
            self.cause = (
                MOVED
                if traffic.moved > self._limit * seconds
                else max(kinds, key=kinds.__getitem__)
            )
        for window in (self._window, self._recent):
            window.add(seconds, traffic.moved + traffic.shared, credit)
        return credit / self._limit if self._limit else 0.0

    def start_afresh(self) -> None:
        self._window.clear()
        self._recent.clear()

    def forgive(self, seconds: float) -> None:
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
        return self._is_enough(self._recent)

    def _is_enough(self, window: Window) -> bool:
        rates = window.rates()
        return rates is not None and 0 < 100 * self._limit <= rates[1]

    def rate(self, recent: bool) -> float | None:
        """Bytes a second over the recent window or the job's own, if they were counted."""
        rates = (self._recent if recent else self._window).rates()
        return rates[0] / 100 if rates and self._latest and self._latest.counted else None

    def saved(self) -> list[str]:
        return [self._window.saved(), self.cause]

    def restore(self, saved: list[str]) -> None:
        self._window.restore(saved[0])
        self.cause = saved[1]

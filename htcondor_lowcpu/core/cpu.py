"""A run's CPU use over its window and lately, and the state that follows from that alone."""

from __future__ import annotations

import math

from .states import LOW, STALLED, STARVED, UNKNOWN, WORKING
from .window import Window


class CpuUse:
    """Times are in seconds. Limits and rates are in percent of one core."""

    def __init__(self, timeout: float, limit: float, recent_seconds: float) -> None:
        self._window = Window(timeout)
        self._recent = Window(recent_seconds)
        self.recent_percent: float | None = None
        self.recent_credit = 0.0  # The same rate, with waiting for a CPU counted as use.
        self.configure(timeout, limit, recent_seconds)

    def configure(self, timeout: float, limit: float, recent_seconds: float) -> None:
        """Change the rule, and keep what has been measured."""
        self._limit = limit
        self._window.span, self._window.budget = timeout, timeout * limit / 100
        self._recent.span = recent_seconds
        self.seconds_left = self._window.seconds_left()

    def record(self, seconds: float, cpu: float, waited: float = 0.0, unsure: float = 0.0) -> float:
        """Add running time, with the CPU used and the time spent waiting for one. Gives the credit.

        The kernel says for how long a job waited, but not how many cores it was short of. So a
        second of waiting is worth a core or the job's whole limit, whichever is more.
        The `unsure` part of the seconds is an estimate, which serves only the recent rate.
        """
        credit = cpu + waited * max(1.0, self._limit / 100)
        self._window.add(seconds - unsure, cpu, credit)
        self._recent.add(seconds, cpu, credit)
        self._update_rates()
        return credit

    def _update_rates(self) -> None:
        if rates := self._recent.rates():
            self.recent_percent, self.recent_credit = 100 * rates.used, 100 * rates.credit
        self.seconds_left = self._window.seconds_left()

    def quiet_below(self, seconds: float) -> float:
        """A sample of this length needs a look, if it has fewer CPU seconds than this."""
        if self.seconds_left <= seconds or self.state() != WORKING:
            return math.inf
        return seconds * self._limit / 100

    def running_time_for(self, cpu: float, at_most: float) -> float:
        """The time that `cpu` takes at the job's own pace, for a rate when its time is unknown."""
        return min(at_most, 100 * cpu / max(self.recent_percent or 0.0, self._limit))

    def take_back(self, seconds: float) -> None:
        """Uncount this much of the recorded time, as the job may not have run in it."""
        self._window.take_back(seconds)
        self.seconds_left = self._window.seconds_left()

    def start_afresh(self) -> None:
        """Empty the window, so that a verdict needs a whole new one."""
        self._window.clear()
        self.seconds_left = self._window.span

    def saved(self) -> list[str]:
        return [self._window.saved(), self._recent.saved()]

    def restore(self, saved: list[str]) -> None:
        self._window.restore(saved[0])
        self._recent.restore(saved[1])
        self._update_rates()

    @property
    def window_percent(self) -> float | None:
        rates = self._window.rates() if self._window.full else None
        return 100 * rates.used if rates else None

    def state(self, spared: bool = False) -> str:
        """`spared` says that something other than CPU use rules out a stall."""
        if self.recent_percent is None:
            return UNKNOWN
        low = self.recent_percent < self._limit
        starved = low and self.recent_credit >= self._limit
        # A wait that lies outside the job's own window does not spare it.
        spared = spared or (starved and self._recent.span < self._window.span)
        if self.seconds_left == 0 and not spared:
            return STALLED
        return STARVED if starved else LOW if low else WORKING

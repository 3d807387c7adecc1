"""A job's use of something over its last N seconds of running time, in bounded memory."""

from __future__ import annotations

import base64
import math
from array import array
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

RESOLUTION = 64
# Thinning leaves at most two points for each step of time and two for each step of credit.
MAX_POINTS = 5 * RESOLUTION
_BATCH = 8  # Points that are too old are dropped so many at a time.
_ROUNDING = 1e-6


def mean(times: Sequence[float], totals: Sequence[float], start: float, end: float) -> float:
    """The percent by which a running total grew between two moments, taken as even between points.

    Before the first point the total is taken as standing still.
    """
    return 100 * _growth(times, totals, start, end)


def _growth(times: Sequence[float], totals: Sequence[float], start: float, end: float) -> float:
    if totals[0] == totals[-1]:
        return 0.0
    return max(0.0, (_at(times, totals, end) - _at(times, totals, start)) / (end - start))


def _at(times: Sequence[float], totals: Sequence[float], moment: float) -> float:
    if moment >= times[-1]:
        return totals[-1]
    at = bisect_right(times, moment) - 1
    if at < 0:
        return totals[0]
    part = (moment - times[at]) / (times[at + 1] - times[at])
    return totals[at] + part * (totals[at + 1] - totals[at])


class Rates(NamedTuple):
    """Amounts a second."""

    used: float
    credit: float


class Window:
    """Running totals at past samples. Credit is what was used, plus all else in the job's favour.

    `budget` is the credit that a job must earn in every `span` seconds.
    """

    __slots__ = ("_credit", "_time", "_used", "budget", "span")

    def __init__(self, span: float, budget: float = math.inf) -> None:
        self.span, self.budget = span, budget
        self.clear()

    def clear(self) -> None:
        self._time, self._used, self._credit = (array("d", [0.0]) for _ in range(3))

    def __len__(self) -> int:
        return len(self._time)

    def add(self, seconds: float, used: float, credit: float) -> None:
        self._time.append(self._time[-1] + seconds)
        self._used.append(self._used[-1] + used)
        self._credit.append(self._credit[-1] + credit)
        if len(self._time) > MAX_POINTS:
            self._thin()
        elif len(self._time) > _BATCH and self._time[_BATCH] <= self._time[-1] - self.span:
            del self._time[:_BATCH], self._used[:_BATCH], self._credit[:_BATCH]

    def take_back(self, seconds: float) -> None:
        """Uncount some time. All that was earned stays, and is that much less long ago."""
        end = self._time[-1] - seconds
        self._time = array("d", [min(time, end) for time in self._time])

    @property
    def full(self) -> bool:
        return self._time[-1] - self._time[0] >= self.span

    def rates(self) -> Rates | None:
        """The means over as much of the span as there is."""
        time, end = self._time, self._time[-1]
        start = max(end - self.span, time[0])
        if start == end:
            return None
        return Rates(_growth(time, self._used, start, end), _growth(time, self._credit, start, end))

    def seconds_left(self) -> float:
        """Running time until the job is under budget, if it earns no more. 0 if it is.

        This never interpolates: all credit between two points counts as earned at the later
        one, so the answer can be late but never early.
        """
        enough = self._credit[-1] - max(self.budget - _ROUNDING, 0)
        at = bisect_right(self._credit, enough)
        if at == len(self._time):
            return self.span
        return max(0.0, self._time[at] + self.span - self._time[-1])

    def saved(self) -> str:
        return base64.b64encode(self._time + self._used + self._credit).decode()

    def restore(self, saved: str) -> None:
        points = array("d", base64.b64decode(saved))
        size = len(points) // 3
        self._time, self._used, self._credit = (points[n * size :][:size] for n in range(3))

    def _thin(self) -> None:
        """Drop the points that are too old, or that change no answer by more than one step."""
        time, credit = self._time, self._credit
        time_step, credit_step = self.span / RESOLUTION, self.budget / RESOLUTION
        decisive = credit[-1] - self.budget  # No verdict can rest on a point with less credit.
        kept = [max(0, bisect_right(time, time[-1] - self.span) - 1)]
        for at in range(kept[0] + 1, len(time) - 1):
            before, after = kept[-1], at + 1
            if time[after] - time[before] > time_step or (
                credit[after] - credit[before] > credit_step and credit[after] > decisive
            ):
                kept.append(at)
        kept.append(len(time) - 1)
        self._time, self._used, self._credit = (
            array("d", [totals[at] for at in kept]) for totals in (time, self._used, credit)
        )

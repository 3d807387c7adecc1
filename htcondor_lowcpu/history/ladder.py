"""A run's lowest means over a ladder of windows: what other rules would have made of it. Pure."""

from __future__ import annotations

from array import array
from bisect import bisect_right
from typing import Any

from ..core.window import mean

WINDOWS = (300, 600, 900, 1800, 3600, 7200, 14400, 28800)
LIMITS = (0.1, 0.5, 1, 2, 5, 10, 25, 50)
STEP_SECONDS = 60
_MOVING_DATA = 100.0  # I/O spares a job from any limit up to one core, so it counts as one.


class _Low:
    """A moment at which a window's mean was lower than ever before."""

    __slots__ = ("cpu", "peak_after", "percent", "seconds")

    def __init__(self, percent: float, seconds: float, cpu: float) -> None:
        self.percent, self.seconds, self.cpu = percent, seconds, cpu
        self.peak_after = 0.0


class Ladder:
    """Keeps, for each window, its lowest mean and the first time that it fell under each limit.

    The lowest alone would not do: a job that pauses, works again and then hangs is at its
    lowest in the hang, but would have been held in the pause.
    """

    def __init__(self) -> None:
        self._seconds = self._cpu = self._credit = self._io = 0.0
        self._step_start = 0.0, 0.0
        self._lowest: dict[int, _Low] = {}
        self._dips: dict[int, list[_Low]] = {}
        self.start_afresh()

    def start_afresh(self) -> None:
        self._times, self._credits = array("d", [self._seconds]), array("d", [self._credit])
        self._ios = array("d", [self._io])

    def add(self, seconds: float, cpu: float, credit: float, io: float = 0.0) -> None:
        """`io` is in seconds at the job's I/O limit."""
        self._io += io
        self._seconds += seconds
        self._cpu += cpu
        self._credit += credit
        if self._seconds - self._step_start[0] >= STEP_SECONDS:
            self._end_step()

    def windows(self) -> dict[str, Any]:
        """The `windows` field of a history record."""
        if self._seconds > self._step_start[0]:
            self._end_step()
        return {
            str(window): {
                "lowest": _round_down(lowest.percent),
                "cpu_after": round(self._cpu - lowest.cpu, 1),
                "dips": [
                    [
                        _round_down(dip.percent),
                        round(self._seconds - dip.seconds),
                        round(self._cpu - dip.cpu, 1),
                        _round_down(dip.peak_after),
                    ]
                    for dip in self._dips.get(window, [])
                ],
            }
            for window, lowest in self._lowest.items()
        }

    def _end_step(self) -> None:
        now, (began, cpu_then) = self._seconds, self._step_start
        self._step_start = now, self._cpu
        rate = 100 * (self._cpu - cpu_then) / max(now - began, STEP_SECONDS)
        if self._io - self._ios[-1] >= STEP_SECONDS:
            rate = max(rate, _MOVING_DATA)
        for dips in self._dips.values():
            for dip in dips:
                dip.peak_after = max(dip.peak_after, rate)

        times, credits = self._times, self._credits
        times.append(now)
        credits.append(self._credit)
        self._ios.append(self._io)
        for window in WINDOWS:
            if now - window >= times[0]:
                moving = mean(times, self._ios, now - window, now) >= 100
                percent = mean(times, credits, now - window, now)
                self._note(window, max(percent, _MOVING_DATA * moving))
        while len(times) > 2 and times[1] <= now - WINDOWS[-1]:
            del times[0], credits[0], self._ios[0]

    def _note(self, window: int, percent: float) -> None:
        lowest = self._lowest.get(window)
        if lowest and percent >= lowest.percent:
            return
        low = self._lowest[window] = _Low(percent, self._seconds, self._cpu)
        if _band(percent) < (_band(lowest.percent) if lowest else len(LIMITS)):
            self._dips.setdefault(window, []).append(low)


def _band(percent: float) -> int:
    """By the figure as recorded. A rounding error under a limit must not use up its dip."""
    return bisect_right(LIMITS, _round_down(percent))


def _round_down(percent: float) -> float:
    return int(percent * 100 + 1e-7) / 100

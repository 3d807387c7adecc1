"""The course of a trial: each sample's verdict, and what is remembered of them. Pure."""

from __future__ import annotations

import math
from array import array
from bisect import bisect_right
from typing import NamedTuple

from .. import rule
from ..measure.survey import Sight
from ..settings import Settings
from ..verdict import EXCUSED, STALLED, STARVED, UNKNOWN, WORKING, Judge

_SHORTEST_INTERVAL, _LONGEST_INTERVAL = 0.1, 1.0
_SAMPLES_PER_TIMEOUT = 20
_GAP_SECONDS = 3 * _LONGEST_INTERVAL  # After a longer one, as from Ctrl-Z, only work counts.


class Hold(NamedTuple):
    seconds: float
    window_percent: float


class Course:
    def __init__(self, timeout: float, limit: float) -> None:
        interval = min(max(timeout / _SAMPLES_PER_TIMEOUT, _SHORTEST_INTERVAL), _LONGEST_INTERVAL)
        self.interval = interval
        self.rule = rule.fallback(Settings(sample_interval=interval), timeout, limit)
        self._recent = min(Settings().recent_window, self.rule.timeout / 3)
        self.judge = Judge(self.rule.timeout, self.rule.limit, self._recent)
        self.state = UNKNOWN
        self.state_seconds: dict[str, float] = {}
        self.hold: Hold | None = None
        self.worked_again = False
        self.lowest_percent: float | None = None
        self.longest_lull = 0.0  # The longest time over which the mean was under the limit.
        self._times, self._cpus = array("d", [0.0]), array("d", [0.0])
        self._doubted = -math.inf
        self._start_afresh()

    @property
    def seconds(self) -> float:
        return self._times[-1]

    @property
    def cpu_seconds(self) -> float:
        return self._cpus[-1]

    def add(
        self, seconds: float, cpu: float, sight: Sight, blind: bool = False, ended: bool = False
    ) -> None:
        """`blind` says that the command may have done work that left no count."""
        if seconds > _GAP_SECONDS:
            seconds = self.judge.running_time_for(cpu, seconds)
        if seconds <= 0:
            return
        self._times.append(self.seconds + seconds)
        self._cpus.append(self.cpu_seconds + cpu)
        credit = self.judge.record(seconds, cpu, sight.waited + (seconds if blind else 0.0))
        if blind:
            self._doubted = self.seconds

        self.state = self.judge.state()
        if sight.says_it_waits:
            self.state = EXCUSED
            self._start_afresh()
        else:
            self._note_lull(seconds, credit)
        if self.state == STARVED and self.seconds - self._doubted <= self._recent:
            self.state = UNKNOWN
        self.state_seconds[self.state] = self.state_seconds.get(self.state, 0.0) + seconds

        mean = self.judge.window_percent
        if mean is not None and (self.lowest_percent is None or mean < self.lowest_percent):
            self.lowest_percent = mean
        if self.hold:
            self.worked_again = self.worked_again or self.state == WORKING
        elif self.state == STALLED and not ended:
            self.hold = Hold(self.seconds, mean or 0.0)

    def rates(self, count: int, step: float = 0.0) -> list[float]:
        """Mean rates over the last `count` steps or, without a step, over the whole trial."""
        step = step or max(self.seconds / count, self.interval)
        count = min(count, max(1, int(self.seconds / step + 1e-6)))
        totals = [self._cpu_at(self.seconds - back * step) for back in range(count, -1, -1)]
        return [100 * (after - before) / step for before, after in zip(totals, totals[1:])]

    def _cpu_at(self, moment: float) -> float:
        times, cpus = self._times, self._cpus
        at = bisect_right(times, moment)
        if at in (0, len(times)):
            return cpus[-1] if at else 0.0
        part = (moment - times[at - 1]) / (times[at] - times[at - 1])
        return cpus[at - 1] + part * (cpus[at] - cpus[at - 1])

    def _note_lull(self, seconds: float, credit: float) -> None:
        """The mean since a moment is under the limit if the surplus over the limit has shrunk.

        So the longest lull that ends now began at the first record high above the present surplus.
        """
        self._surplus += credit - seconds * self.rule.limit / 100
        at = bisect_right(self._highs, self._surplus)
        if at < len(self._highs):
            self.longest_lull = max(self.longest_lull, self.seconds - self._high_times[at])
        else:
            self._highs.append(self._surplus)
            self._high_times.append(self.seconds)

    def _start_afresh(self) -> None:
        self.judge.start_afresh()
        self._surplus = 0.0
        self._highs, self._high_times = array("d", [0.0]), array("d", [self.seconds])

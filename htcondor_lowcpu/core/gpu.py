"""A run's GPU use, from the reports of HTCondor's GPU monitor that come with the startd's answers.

That monitor sleeps for ever when it fails, and its counter then stands still. So time counts
against a job only once a report has covered it.
"""

from __future__ import annotations

from typing import NamedTuple

from .rule import Rule
from .sample import Gpus
from .window import Window

_BUSY_SHARE = 0.01  # Of one GPU. This much excuses a job from the CPU rule.
_LONGEST_REPORT = 60  # A burst is not thinned out over a longer time than this.
_LAG_SECONDS = 20  # HTCondor's GPU monitor reports every 10 s or a little more.


class Report(NamedTuple):
    """The time between two readings of the counter."""

    seconds: float
    judged: float  # The part that is in the window.
    busy: float  # Seconds, as a mean over the slot's GPUs.


class GpuUse:
    def __init__(self) -> None:
        self._window, self._recent = Window(1), Window(1)
        self._cpu = Window(1)  # The job's CPU use in the same time, for the hold reason.
        self.limit, self._has_timeout = 1.0, False
        self._last: Gpus | None = None
        # Since the last report: running time, the part of it without an excuse, and its CPU.
        self._running = self._unexcused = self._cpu_seconds = 0.0
        self.report: Report | None = None  # The latest. None while there are no figures.
        self.problem = ""  # Why a slot with a GPU has none.
        self.is_busy = False
        self.fresh_starts = 0

    def configure(self, rule: Rule | None, recent_seconds: float) -> None:
        timeout = rule.timeout if rule else 0
        self.limit, self._has_timeout = rule.limit if rule else 1.0, timeout > 0
        self._window.span = self._cpu.span = timeout or recent_seconds
        self._window.budget = self._window.span * self.limit / 100
        self._recent.span = recent_seconds

    def add(self, seconds: float, cpu: float, excused: bool) -> None:
        """A sample's running time, which waits for a report."""
        self._running += seconds
        if not excused:
            self._unexcused += seconds
            self._cpu_seconds += cpu

    def take_back(self, seconds: float) -> None:
        self._running = max(0.0, self._running - seconds)
        self._unexcused = max(0.0, self._unexcused - seconds)

    def learn(self, gpus: Gpus) -> None:
        before = self._last
        if before and not gpus.problem and gpus.updated == before.updated:
            return
        self._last = None if gpus.problem or not gpus.devices else gpus
        seconds = gpus.updated - before.updated if before else 0.0
        busy = gpus.seconds - before.seconds if before else 0.0
        # A counter that has fallen was reset, and says nothing of the time between.
        if self._last and seconds > 0 and busy >= 0:
            self.problem = ""
            self.is_busy = busy > _BUSY_SHARE * min(seconds, _LONGEST_REPORT)
            self._record(seconds, busy / gpus.devices)
        else:
            self.report, self.is_busy = None, False
            self.problem = "its GPU has not been measured yet" if self._last else gpus.problem
            self._recent.clear()
            self.start_afresh()

    def _record(self, seconds: float, busy: float) -> None:
        is_low = 100 * busy < self.limit * seconds
        judged = min(seconds, self._unexcused if is_low else self._running)
        self.report = Report(seconds, judged, busy)
        self._recent.add(seconds, busy, busy)
        self._window.add(judged, busy, busy)
        if is_low and judged:
            cpu = self._cpu_seconds * judged / self._unexcused
            self._cpu.add(judged, cpu, cpu)
        # The time since the report was made is left for the next one.
        left = min(_LAG_SECONDS, max(0.0, self._unexcused - judged))
        self._cpu_seconds *= left and left / self._unexcused
        self._running = self._unexcused = left

    def start_afresh(self) -> None:
        self._window.clear()
        self._cpu.clear()
        self._running = self._unexcused = self._cpu_seconds = 0.0
        self.fresh_starts += 1

    @property
    def is_low(self) -> bool:
        """Whether the latest report is under the limit."""
        return self.report is not None and 100 * self.report.busy < self.limit * self.report.seconds

    @property
    def is_stalled(self) -> bool:
        return self._has_timeout and self._window.seconds_left() == 0

    @property
    def seconds_left(self) -> float | None:
        """Running time until it is stalled. None unless it is on course for that."""
        if not (self._has_timeout and self.is_low):
            return None
        return max(0.0, self._window.seconds_left() - self._unexcused)

    @property
    def recent_percent(self) -> float | None:
        return _percent(self._recent)

    @property
    def window_percents(self) -> tuple[float, float]:
        """Of its GPUs, and of a core while they were low."""
        return _percent(self._window) or 0.0, _percent(self._cpu) or 0.0


def _percent(window: Window) -> float | None:
    rates = window.rates()
    return 100 * rates.used if rates else None

"""The course of a trial: a node's ledger and guards, and what is remembered of them. Pure."""

from __future__ import annotations

from array import array
from bisect import bisect_right
from collections import defaultdict
from typing import Any, NamedTuple

from ...condor import rules
from ...condor.settings import Settings
from ...core.kinds.cpu import CPU
from ...core.kinds.output import OUTPUT, OutputTracker
from ...core.ledger import Ledger
from ...core.rule import JOB, Rule, Timing
from ...core.sample import Job, Output, Sample, Slot
from ...core.states import EXCUSED, IO, SLOW_FILES, STALLED, UNKNOWN, WORKING
from ...core.verdict import Diagnosis
from ...core.window import mean

_SHORTEST_INTERVAL, _LONGEST_INTERVAL = 0.1, 1.0
_SAMPLES_PER_TIMEOUT = 20
_EXIT_CPU_SECONDS = 0.1  # A program can use this much just to end.


class Hold(NamedTuple):
    seconds: float
    window_percent: float
    silent: bool = False
    cpu_seconds: float = 0.0


class _Lull:
    """The longest time over which a mean has been under a limit."""

    def __init__(self, limit: float) -> None:
        self._limit, self._seconds, self._surplus, self.longest = limit, 0.0, 0.0, 0.0
        self._highs, self._high_times = array("d", [0.0]), array("d", [0.0])
        self.goes_on = False

    def add(self, seconds: float, credit: float) -> None:
        """The mean since a moment is under the limit if the surplus over the limit has shrunk.

        So the longest lull that ends now began at the first record high above the present surplus.
        """
        self._seconds += seconds
        self._surplus += credit - seconds * self._limit / 100
        at = bisect_right(self._highs, self._surplus)
        self.goes_on = at < len(self._highs)
        if self.goes_on:
            self.longest = max(self.longest, self._seconds - self._high_times[at])
        else:
            self._highs.append(self._surplus)
            self._high_times.append(self._seconds)


class Course:
    def __init__(
        self, timeout: float, limit: float, io_limit: float = 1000, output_timeout: float = 0
    ) -> None:
        interval = min(timeout, output_timeout or timeout) / _SAMPLES_PER_TIMEOUT
        self.interval = interval = min(max(interval, _SHORTEST_INTERVAL), _LONGEST_INTERVAL)
        self.rule = rules.fallback(
            Settings(sample_interval=interval, default_io_limit=io_limit), timeout, limit
        )
        self.output_timeout = output_timeout
        rules_tried = {CPU.name: self.rule, OUTPUT.name: Rule(output_timeout, 0, JOB)}
        # After a gap of three of its samples, as from Ctrl-Z, a ledger counts only work.
        recent = min(Settings().recent_window, self.rule.timeout / 3)
        self.ledger = Ledger(self.rule, Timing(_LONGEST_INTERVAL, recent), 0)
        self._slot = Slot("", "", "", 0, 1, Job(rules_tried))  # What a startd would answer.
        self.ledger.add(Sample(0, running=True))
        self.ledger.learn(0, self._slot)
        self.state = UNKNOWN
        self.state_seconds: dict[str, float] = defaultdict(float)
        self.excused_seconds: dict[str, float] = defaultdict(float)  # By cause.
        self.hold: Hold | None = None
        self.worked_again = False
        self.lowest_percent: float | None = None
        self.longest_lull = 0.0  # The longest time over which the mean was under the limit.
        self.longest_silence = 0.0
        self.diagnosis: Diagnosis | None = None
        self.processes: list[dict[str, Any]] = []  # Their table, at the hold.
        self._lull = _Lull(self.rule.limit)
        self._times, self._cpus = array("d", [0.0]), array("d", [0.0])

    @property
    def seconds(self) -> float:
        return self._times[-1]

    @property
    def cpu_seconds(self) -> float:
        return self._cpus[-1]

    @property
    def is_busy(self) -> bool:
        """A spurt that leaves the mean under the limit does not count."""
        return self.state == WORKING and not self._lull.goes_on

    @property
    def held_for_cpu(self) -> bool:
        return self.hold is not None and not self.hold.silent

    def add(self, sample: Sample, ended: bool = False, written: float = 0.0) -> None:
        """`written` is any figure that changes when the command writes output."""
        ledger, now = self.ledger, sample.now
        ledger.add(sample)
        entry, silence = ledger.cpu.entry, ledger.tracker(OutputTracker)
        job = self._slot.job._replace(output=Output((written,), update=now))
        self.longest_silence = max(self.longest_silence, silence.seconds)
        ledger.learn(now, self._slot._replace(job=job))
        ledger.decide(now)
        self.state = ledger.verdict.state
        if not entry or not entry.seconds:
            return
        seconds = entry.seconds
        self._times.append(self.seconds + seconds)
        self._cpus.append(self.cpu_seconds + entry.cpu)
        if ledger.cpu.emptied == now:
            self._lull = _Lull(self.rule.limit)
        else:
            self._lull.add(seconds, max(entry.credit, entry.io * self.rule.limit / 100))
            self.longest_lull = max(self.longest_lull, self._lull.longest)
        if self.state == EXCUSED:
            self.excused_seconds[ledger.verdict.cause] += seconds
        self.state_seconds[self.state] += seconds

        percent = ledger.cpu.window_percent
        if percent is not None and (self.lowest_percent is None or percent < self.lowest_percent):
            self.lowest_percent = percent
        if self.hold and self.hold.silent:
            self.worked_again = self.worked_again or not silence.seconds
        elif self.hold:
            computes = self.cpu_seconds - self.hold.cpu_seconds > _EXIT_CPU_SECONDS
            moves_data = ledger.cpu.io.excuses and ledger.cpu.io.cause in (IO, SLOW_FILES)
            is_served = bool(ledger.cpu.service.busy_name)
            self.worked_again |= (computes and self.state == WORKING) or moves_data or is_served
        elif self.state == STALLED and not ended:
            silent = ledger.verdict.cause == OUTPUT.cause
            self.hold = Hold(self.seconds, percent or 0.0, silent, self.cpu_seconds)

    def rates(self, count: int, step: float = 0.0) -> list[float]:
        """Mean rates over the last `count` steps or, without a step, over the whole trial."""
        step = step or max(self.seconds / count, self.interval)
        count = min(count, max(1, int(self.seconds / step + 1e-6)))
        ends = (self.seconds - back * step for back in reversed(range(count)))
        return [mean(self._times, self._cpus, end - step, end) for end in ends]

    def longest_lull_under(self, limit: float) -> float:
        """By CPU use alone."""
        lull = _Lull(limit)
        for at in range(1, len(self._times)):
            lull.add(self._times[at] - self._times[at - 1], self._cpus[at] - self._cpus[at - 1])
        return lull.longest

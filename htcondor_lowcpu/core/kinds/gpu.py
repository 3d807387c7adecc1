"""The GPU rule: a job is stalled if its GPUs are under their limit over a whole window.

The figures are reports of HTCondor's GPU monitor, which come with the startd's answers. That
monitor sleeps for ever when it fails, and its counter then stands still. So time counts against
a job only once a report has covered it.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from ... import quantities, text
from ..rule import Rule
from ..sample import Gpus, Sample, Slot
from ..states import LOW, STARVED, WORKING
from ..window import Window
from .cpu import CpuTracker
from .kind import Kind, Published, Setting, Tracker, Words

GPU = Kind(
    name="gpu",
    cause="idle-gpu",
    timeout=Setting("LowGPUTimeout", quantities.seconds, "default_gpu_timeout", "max_timeout"),
    limit=Setting("LowGPULimit", quantities.gpu_percent, "default_gpu_limit"),
    default_for="RequestGPUs > 0",
    published=Published(
        timeout="LowGPURuleTimeout",
        limit="LowGPURuleLimit",
        enforced="LowGPUEnforced",
        problem="LowGPUProblem",
        due="LowGPUStallTime",
    ),
    words=Words(
        condition="its GPUs are under {limit:g}% busy",
        fault="an idle GPU",
        happened="left its GPU idle",
        lasts="its GPU stays idle",
        lull="idle GPU time",
    ),
)
_BUSY_SHARE = 0.01  # Of one GPU. This much excuses a job from the CPU rule.
_LONGEST_REPORT = 60  # A burst is not thinned out over a longer time than this.
_LAG_SECONDS = 20  # HTCondor's GPU monitor reports every 10 s or a little more.
_SETTLING_WINDOWS = 5  # Of the recent window.
_TRANSFER_BYTES = 1e6  # A job that moves so much for each second of CPU is fetching or storing.


class Report(NamedTuple):
    """The time between two readings of the counter."""

    seconds: float
    judged: float  # The part that is in the window.
    busy: float  # Seconds, as a mean over the slot's GPUs.


class GpuTracker(Tracker):
    """A job's GPUs are measured even if the job has no GPU rule."""

    kind = GPU

    def __init__(self, cpu: CpuTracker) -> None:
        self._cpu = cpu
        self._window, self._recent = Window(1), Window(1)
        self._cpu_window = Window(1)  # The job's CPU use in the same time, for the hold reason.
        self.limit = 1.0
        self._gpus = Gpus()  # In the startd's last answer.
        self._last: Gpus | None = None  # The last reading that can be trusted.
        # Since the last report: running time, the part of it without an excuse, and its CPU.
        self._running = self._unexcused = self._cpu_seconds = 0.0
        self.report: Report | None = None  # The latest. None while there are no figures.
        self.why_unknown = ""  # Why a slot with a GPU has no figures.
        self.is_busy = False
        self._ever_busy: set[int] = set()  # The devices that were, in some report.
        self._measured = 0.0  # Seconds.

    def configure(self, rule: Rule, recent_seconds: float) -> None:
        self.rule, self.limit = rule, rule.limit or 1.0
        self._window.span = self._cpu_window.span = rule.timeout or recent_seconds
        self._window.budget = self._window.span * self.limit / 100
        self._recent.span = recent_seconds

    def add(self, sample: Sample, seconds: float, surely_ran: float) -> None:
        """The time waits for a report."""
        if not self._gpus.devices:
            return
        self._running += surely_ran
        if not self._cannot_use_its_gpu(sample):
            self._unexcused += surely_ran
            self._cpu_seconds += self._cpu.entry.cpu if self._cpu.entry else 0.0

    def _cannot_use_its_gpu(self, sample: Sample) -> bool:
        """The job moves data or waits for a CPU, or nobody has watched whether it does."""
        if sample.io and (sample.io.began or not sample.io.watched):
            return True
        io, cores = self._cpu.io, max(self._cpu.recent_percent or 0.0, 0.1) / 100
        transfers = (io.rate(recent=True) or 0.0) >= _TRANSFER_BYTES * cores
        return transfers or (sample.quiet and io.excuses) or self._cpu.state() == STARVED

    def take_back(self, seconds: float) -> None:
        self._running = max(0.0, self._running - seconds)
        self._unexcused = max(0.0, self._unexcused - seconds)

    def start_afresh(self, now: float) -> None:
        if len(self._window) > 1:
            self.emptied = now
        self._window.clear()
        self._cpu_window.clear()
        self._running = self._unexcused = self._cpu_seconds = 0.0

    def learn(self, slot: Slot, now: float) -> None:
        before, self._gpus, gpus = self._last, slot.gpus, slot.gpus
        if before and not gpus.problem and gpus.updated == before.updated:
            return
        self._last = None if gpus.problem or not gpus.devices else gpus
        seconds = gpus.updated - before.updated if before else 0.0
        busy = gpus.seconds - before.seconds if before else 0.0
        # A counter that has fallen was reset, and says nothing of the time between.
        if before and self._last and seconds > 0 and busy >= 0:
            self.why_unknown = ""
            least = _BUSY_SHARE * min(seconds, _LONGEST_REPORT)
            self.is_busy = busy > least
            changes = enumerate(new - old for new, old in zip(gpus.each, before.each))
            self._ever_busy.update(device for device, change in changes if change > least)
            self._measured += seconds
            self._record(seconds, busy / gpus.devices)
        else:
            self.report, self.is_busy = None, False
            self.why_unknown = "its GPU has not been measured yet" if self._last else gpus.problem
            self._recent.clear()
            self.start_afresh(now)

    def _record(self, seconds: float, busy: float) -> None:
        is_low = 100 * busy < self.limit * seconds
        judged = min(seconds, self._unexcused if is_low else self._running)
        self.report = Report(seconds, judged, busy)
        self._recent.add(seconds, busy, busy)
        self._window.add(judged, busy, busy)
        if is_low and judged:
            cpu = self._cpu_seconds * judged / self._unexcused
            self._cpu_window.add(judged, cpu, cpu)
        # The time since the report was made is left for the next one.
        left = min(_LAG_SECONDS, max(0.0, self._unexcused - judged))
        self._cpu_seconds *= left and left / self._unexcused
        self._running = self._unexcused = left

    def wants_answer(self, now: float, answered: float) -> bool:
        """Only the startd has the counter. All jobs with a GPU are asked about in one round."""
        if not self._gpus.devices:
            return False
        shortest = min(self._cpu.rule.timeout, self.rule.timeout or self._cpu.rule.timeout)
        gap = min(60, self._recent.span, shortest / 4)
        return now // gap != answered // gap or (self.rule.enforced and self.seconds_left == 0)

    @property
    def is_low(self) -> bool:
        """Whether the latest report is under the limit."""
        return self.report is not None and 100 * self.report.busy < self.limit * self.report.seconds

    @property
    def is_stalled(self) -> bool:
        """A window that an earlier monitor saved needs a report on the time since."""
        return bool(self.rule.timeout and self.report) and self._window.seconds_left() == 0

    @property
    def seconds_left(self) -> float | None:
        if not (self.rule.timeout and (self.is_low or self.is_stalled)):
            return None
        return max(0.0, self._window.seconds_left() - self._unexcused)

    def is_on_course(self, state: str) -> bool:
        return state in (WORKING, LOW)

    @property
    def can_stall_busy_job(self) -> bool:
        """Even without a timeout, as the history records what a timeout would have done."""
        return self.is_low

    @property
    def problem(self) -> str:
        has_none = "its slot has no GPU" if self.rule.limit and not self._gpus.devices else ""
        return self.rule.problem or self._gpus.problem or has_none

    @property
    def recent_percent(self) -> float | None:
        return _percent(self._recent)

    @property
    def unused_devices(self) -> int:
        """How many have never worked although another has, once that is no longer a slow start."""
        is_known = self._ever_busy and self._measured >= _SETTLING_WINDOWS * self._recent.span
        return max(0, len(self._gpus.each) - len(self._ever_busy)) if is_known else 0

    @property
    def subject(self) -> str:
        """For "Its ... idle". Empty if the slot has no GPU."""
        devices = self._gpus.devices
        return f"{devices:g} GPUs were" if devices > 1 else "GPU was" if devices else ""

    def stall_in_words(self) -> str:
        busy, using = (text.percent(_percent(w) or 0) for w in (self._window, self._cpu_window))
        return (
            f"Job's {self.subject} {busy} busy over the last {text.duration(self.rule.timeout)}, "
            f"while it used {using} of a core ({self.rule.whose}: {self.limit:g}% busy)"
        )

    def saved(self) -> list[Any] | None:
        """With the last reading, so that the GPUs' work between two monitors counts."""
        return self._last and [self._last, self._window.saved(), self._cpu_window.saved()]

    def restore(self, saved: list[Any] | None) -> None:
        if saved:
            self._last, self.why_unknown = Gpus(*saved[0]), "its GPU has not been measured yet"
            self._window.restore(saved[1])
            self._cpu_window.restore(saved[2])


def _percent(window: Window) -> float | None:
    rates = window.rates()
    return 100 * rates.used if rates else None

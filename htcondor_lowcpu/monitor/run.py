"""What is known of one run of one job, from its readings and the startd's answers."""

from __future__ import annotations

import math

from .. import rule
from ..history.tally import Tally
from ..measure.probe import Probe, Reading, Unmeasurable
from ..measure.survey import Sight
from ..settings import Settings
from ..verdict import STALLED, UNKNOWN, Judge
from .gpu import GpuWatch
from .snapshot import Slot

FIRST_SAMPLE = "it has only just started"
_MAX_GAP_SAMPLES = 3  # In a longer gap between samples the job may have been suspended unseen.
_CONFIRMATION_SECONDS = 30
_LOOKS_PER_WINDOW = 30
_BUSY = Sight()


class Run:
    """Each round: `sample`, `learn` if it `wants_answer`, `state.decide`. Times are monotonic."""

    def __init__(self, slot_name: str, probe: Probe, settings: Settings, now: float) -> None:
        self.slot_name, self.probe, self.settings = slot_name, probe, settings
        self.slot: Slot | None = None
        self.rule = rule.fallback(settings)
        self.judge = Judge(self.rule.timeout, self.rule.limit, settings.recent_window)
        self.tally = Tally()
        self.state, self.why = UNKNOWN, FIRST_SAMPLE
        self.first_seen = self.since = self.sampled = now
        self.source = ""
        self.obstacle = ""  # Set from outside when the job cannot be measured at all.
        self.quiet_since: float | None = None

        self.problem = ""  # Why the last sample failed.
        self.running = False  # It had a process.
        self.counting = False  # Its window is running.
        self.quiet = False  # It used little enough CPU to be looked at closely.
        self.sight = _BUSY
        self.gpu = GpuWatch()
        self._answered = self.doubted = self._waiting_unread = -math.inf
        self.must_ask = True
        self._paused_seconds = 0.0  # Since the startd last answered.

    def configure(self, settings: Settings) -> None:
        self.settings, self.must_ask = settings, True
        self.rule = self.rule._replace(enforced=False)  # Until the job's ad has been read again.

    def sample(self, now: float) -> None:
        seconds, first = now - self.sampled, now == self.first_seen
        self.sampled = now
        spent = self.tally.state_seconds
        spent[self.state] = spent.get(self.state, 0.0) + seconds
        was_stopped, was_counting = self.sight.stopped, self.counting
        reading = self._read(now, seconds)
        self.tally.cpu_seconds += reading.cpu

        suspended = self.slot is not None and self.slot.suspended
        if self.sight.stopped != was_stopped or (suspended and not self.quiet):
            self.must_ask = True
        self.counting = self.running and not (
            (suspended and self.quiet) or (self.sight.stopped and self.must_ask)
        )
        if first:
            return
        # For how much of the interval is it known to have been running?
        if not self.counting or seconds > _MAX_GAP_SAMPLES * self.settings.sample_interval:
            surely = 0.0
        elif reading.age is not None:
            surely = min(reading.age, seconds)
        else:
            surely = seconds if was_counting else 0.0
        self._record(now, seconds, reading, surely)

    def _read(self, now: float, seconds: float) -> Reading:
        self.problem, self.sight, self.quiet = self.obstacle, _BUSY, False
        reading = Reading(False)
        if not self.problem:
            try:
                reading = self.probe.read(now)
                if reading.running:
                    reading = self._look_if_quiet(now, seconds, reading)
            except Unmeasurable as problem:
                self.problem = str(problem)
                self.start_afresh()  # What was read before may not have been all of the job.
            except (OSError, ValueError, IndexError) as problem:
                self.problem = f"reading its counters failed ({problem})"
        self.running = reading.running and not self.problem
        return reading

    def _look_if_quiet(self, now: float, seconds: float, reading: Reading) -> Reading:
        if self.probe.meter is not None:
            self.source = self.probe.meter.source
        self.quiet = self.judge.is_quiet(seconds, reading.cpu)
        if self.quiet and self.probe.has_ended():
            return Reading(False, reading.cpu)
        if self.quiet:
            decisive = self.rule.enforced or self.state != STALLED
            thorough = decisive and self.judge.is_last_chance(seconds)
            spacing = self.rule.timeout / _LOOKS_PER_WINDOW
            self.sight = self.probe.look(now, seconds, spacing, thorough)
        elif self.probe.meter is not None and not self.probe.meter.measures_waiting:
            self._waiting_unread = now
        return reading

    def _record(self, now: float, seconds: float, reading: Reading, surely: float) -> None:
        cpu, waited = reading.cpu, reading.waited + self.sight.waited
        doubt = reading.doubtful_cpu + (seconds if reading.blind else 0.0)
        if doubt and self.slot and self.slot.htcondor_percent >= self.rule.limit:
            cpu, doubt = cpu + reading.doubtful_cpu, doubt - reading.doubtful_cpu
        if doubt:
            self.doubted = now
        if surely < seconds:
            self._paused_seconds += seconds
            seconds = max(surely, self.judge.running_time_for(cpu, seconds))
            if not (seconds or waited or doubt):
                return
        credit = self.judge.record(seconds, cpu, waited + doubt)
        self.tally.ladder.add(seconds, cpu, credit)
        if 100 * credit < self.rule.limit * seconds:
            self.quiet_since = now - seconds if self.quiet_since is None else self.quiet_since
        elif self.judge.recent_credit >= self.rule.limit:  # A mere heartbeat does not end it.
            self.quiet_since = None

    def fail(self, problem: str) -> None:
        """Trust nothing that has been measured so far."""
        self.problem, self.counting = problem, False
        self.state, self.why = UNKNOWN, problem
        self.start_afresh()

    def is_new(self, now: float) -> bool:
        """Whether its rule is unknown, and even the shortest could not give a verdict yet."""
        interval = self.settings.sample_interval
        return self.slot is None and now - self.first_seen < (rule.MIN_SAMPLES - 0.5) * interval

    def is_blocked(self, now: float) -> bool:
        """Quiet for long enough to count towards an outage, which must be seen before a stall."""
        patience = min(60, self.settings.recent_window, self.rule.timeout / 4)
        return self.counting and self.quiet_since is not None and now - self.quiet_since >= patience

    def wants_answer(self, now: float) -> bool:
        age = now - self._answered
        if self.slot is None or self.must_ask:
            return True
        if self.counting and self.judge.seconds_left == 0 and not self.is_confirmed(now):
            return True
        if self.quiet and self.slot.gpus:
            return age >= min(60, self.rule.timeout / 4)
        unsettled = self.slot.suspended or self.probe.has_doubtful_child or self.doubted == now
        return unsettled and age >= min(300, max(5, self._answered - self.since))

    def learn(self, now: float, slot: Slot) -> None:
        # Under a higher limit, waiting that went unread while the job looked busy would matter.
        raised, self.rule = slot.job.rule.limit > self.rule.limit, slot.job.rule
        if raised and now - self._waiting_unread < self.rule.timeout:
            self.start_afresh()
        self.judge.configure(self.rule.timeout, self.rule.limit, self.settings.recent_window)
        if not (self.slot and self.slot.suspended):
            before = self.slot.suspended_seconds if self.slot else 0.0
            self._allow_for_suspension(min(slot.suspended_seconds - before, now - self.first_seen))
        self.slot, self._answered, self.must_ask = slot, now, False
        self._paused_seconds = 0.0
        self.counting = self.running and not slot.suspended
        self.probe.job_pid = slot.job.pid
        self.gpu.note(now, slot.gpu_seconds)
        if slot.job.is_vm:
            self.obstacle = self.problem = "a virtual machine runs outside the job's processes"

    def _allow_for_suspension(self, seconds: float) -> None:
        """Whatever part of it fell between samples has been counted as running time."""
        interval = self.settings.sample_interval
        if seconds - self._paused_seconds > interval + 1:
            self.start_afresh()
        elif seconds > 0:
            self.judge.forgive(min(seconds, 2 * interval))

    def is_confirmed(self, now: float) -> bool:
        """A verdict needs the startd's word, from this round, that the job is not suspended."""
        if self.must_ask:
            return False
        if self.state != STALLED:
            return self._answered == now
        return not self.rule.enforced or now - self._answered <= _CONFIRMATION_SECONDS

    def start_afresh(self) -> None:
        self.judge.start_afresh()
        self.tally.ladder.start_afresh()

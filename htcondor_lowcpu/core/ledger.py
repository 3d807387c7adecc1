"""A run's memory: its windows, and which time counted. It has no clock and does no I/O."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from ..condor import rules
from ..condor.settings import Settings
from ..core.rule import MIN_SAMPLES, Rule
from .cpu import Judge
from .flow import Flow
from .gpu import GpuWatch
from .guards import FIRST_SAMPLE, Facts, first_that_fits
from .sample import Sample, Slot
from .silence import Silence
from .states import SILENT, STALLED, UNKNOWN
from .verdict import Diagnosis, Verdict

_MAX_GAP_SAMPLES = 3  # In a longer gap between samples the job may have been suspended unseen.
_CONFIRMATION_SECONDS = 30
_HTCONDOR_LAG_SECONDS = 180  # How long CpusUsage can go on showing work that has ended.


class Entry(NamedTuple):
    """What a sample added to the window."""

    seconds: float
    cpu: float
    credit: float
    io: float  # In seconds at the I/O limit.


class Ledger:
    """Each round: `add` a sample, `learn` the startd's answer if it `wants_answer`, `settle`."""

    def __init__(self, settings: Settings, now: float) -> None:
        self.settings, self.rule = settings, rules.fallback(settings)
        self.judge = Judge(self.rule.timeout, self.rule.limit, settings.recent_window)
        self.flow, self.gpu, self.silence = Flow(), GpuWatch(), Silence()
        self.flow.configure(self.rule.timeout, self.rule.io_limit, settings.recent_window)
        self.last = Sample(now)
        # When its counter was last looked at, and what it had gained since the last sample.
        self.measured, self.unbooked_cpu = now, 0.0
        self.slot: Slot | None = None
        self.verdict = Verdict(UNKNOWN, "new", FIRST_SAMPLE, now, self.rule)
        self.first_seen = now
        self.source = ""
        self.counting = False  # Its window is running.
        self.must_ask = True  # The startd's last answer may be out of date.
        self.held = False  # A verdict to hold it stands, or the startd has acted on one.
        self.quiet_since: float | None = None
        self.emptied = self.doubted = self._answered = self._waiting_unread = -math.inf
        self._suspended_seconds = 0.0  # As the startd last gave them.
        self._unchecked_seconds = 0.0  # Counted as running time since then.
        self._earned = math.inf  # CPU seconds since its last quiet sample.
        self._resumed: float | None = None  # When an earlier monitor took its last sample.

    def configure(self, settings: Settings) -> None:
        self.settings, self.must_ask = settings, True
        self.rule = self.rule.disarmed()  # Until the job's ad has been read again.

    def add(self, sample: Sample) -> Entry | None:
        before, self.last, was_counting = self.last, sample, self.counting
        now, seconds, stopped = sample.now, sample.now - before.now, sample.sight.stopped
        gap, self.measured, self.unbooked_cpu = now - self.measured, now, 0.0
        self.source = sample.source or self.source
        if sample.distrust:
            self.start_afresh()
        if sample.waiting_unread:
            self._waiting_unread = now

        suspended = self.slot is not None and self.slot.suspended
        may_have_resumed = suspended and (not sample.quiet or before.problem)
        if stopped != before.sight.stopped or may_have_resumed:
            self.must_ask = True
        paused = (suspended and sample.quiet) or (stopped and self.must_ask)
        self.counting = sample.running and not paused
        self._earned = 0.0 if sample.quiet else self._earned + sample.cpu
        if now == self.first_seen:  # Its counters cover the job's whole life.
            self.flow.add(0.0, sample.traffic)
            return None
        # For how much of the interval is it known to have been running?
        if not self.counting or gap > _MAX_GAP_SAMPLES * self.settings.sample_interval:
            return self._record(sample, seconds, 0.0)
        if sample.age is not None:
            return self._record(sample, seconds, min(sample.age, seconds))
        return self._record(sample, seconds, seconds if was_counting else 0.0)

    def _record(self, sample: Sample, seconds: float, surely: float) -> Entry | None:
        """The job `surely` ran for that many of the `seconds` since the sample before."""
        cpu, waited = sample.cpu, sample.waited + sample.sight.waited
        doubt = seconds if sample.blind else 0.0
        if self.slot and self.slot.htcondor_percent >= self.rule.limit:
            cpu += sample.doubtful_cpu
        else:
            doubt += sample.doubtful_cpu
        if doubt:
            self.doubted = sample.now
        self._unchecked_seconds += surely
        self.silence.add(surely)
        seconds = max(surely, self.judge.running_time_for(cpu, seconds))
        io = self.flow.add(surely, sample.traffic) if sample.running else 0.0
        if not any((seconds, cpu, waited, doubt)):
            return None
        credit = self.judge.record(seconds, cpu, waited + doubt, seconds - surely)
        low = 100 * credit < self.rule.limit * seconds
        # A mere heartbeat does not end a quiet spell.
        if self.flow.is_moving or (not low and self.judge.recent_credit >= self.rule.limit):
            self.quiet_since = None
        elif low and self.quiet_since is None:
            self.quiet_since = sample.now - seconds
        return Entry(seconds, cpu, credit, io)

    @property
    def seconds_left(self) -> float:
        """Running time until it is stalled, if it does nothing more."""
        return max(self.judge.seconds_left, self.flow.seconds_left)

    def watches_traffic(self, quiet: bool) -> bool:
        """From its first quiet sample, until it has done enough work to last a whole window."""
        rule = self.rule
        return rule.io_limit > 0 and (quiet or 100 * self._earned < rule.limit * rule.timeout)

    def start_afresh(self) -> None:
        self.judge.start_afresh()
        self.emptied = self.last.now

    def wants_answer(self, now: float) -> bool:
        slot, age = self.slot, now - self._answered
        if slot is None or self.must_ask:
            return True
        if self.rule.output_timeout and age >= min(60, self.rule.output_timeout / 4):
            return True
        if self.counting and self.seconds_left == 0:
            if not self.is_confirmed(now):
                return True
        elif self.held and not slot.vacating:  # Has the startd acted on the verdict?
            return True
        if self.last.quiet and (slot.gpus or self._htcondor_contradicts(slot)):
            return age >= min(60, self.rule.timeout / 4)
        unsettled = slot.suspended or self.last.unidentified or self.doubted == now
        return unsettled and age >= min(300, max(5, self._answered - self.verdict.since))

    def learn(self, now: float, slot: Slot) -> None:
        # Under a higher limit, waiting that went unread while the job looked busy would matter.
        raised = slot.job.rule.limit > self.rule.limit
        if not self.rule.output_enforced and slot.job.rule.output_enforced:
            self.silence.proven = 0.0  # That proof may be old.
        self.rule = slot.job.rule
        if raised and now - self._waiting_unread < self.rule.timeout:
            self.start_afresh()
        self.judge.configure(self.rule.timeout, self.rule.limit, self.settings.recent_window)
        self.flow.configure(self.rule.timeout, self.rule.io_limit, self.settings.recent_window)
        # A suspension that fell between two samples has been counted as running time.
        unseen = min(slot.suspended_seconds - self._suspended_seconds, self._unchecked_seconds)
        if unseen > 0:
            self.judge.forgive(unseen)
            self.flow.forgive(unseen)
            self.silence.add(-unseen)
        self.silence.learn(slot.job.output)
        self.slot, self._answered, self.must_ask = slot, now, False
        self._suspended_seconds, self._unchecked_seconds = slot.suspended_seconds, 0.0
        self.counting = self.last.running and not slot.suspended
        self.held = self.held and slot.vacating
        self.gpu.note(now, slot.gpu_seconds)

    def settle(self, now: float, outage: bool = False) -> bool:
        """Come to a verdict, and say whether the state has changed."""
        if outage:  # Also for a job that is not quiet: it may spin on the dead mount.
            self.silence.start_afresh()
        facts, before = self.facts(now, outage), self.verdict
        _, state, cause, why, empties, excuses_silence = first_that_fits(facts)
        if empties:
            self.start_afresh()
        if excuses_silence:
            self.silence.start_afresh()
        same = state == before.state and (cause == SILENT) == (before.cause == SILENT)
        if same and state == STALLED and (before.holds or not self.rule.binds(cause)):
            # Its diagnosis is kept, as a hold changes the processes that it ends.
            self.verdict = before._replace(rule=self.rule)
        else:
            why = why if isinstance(why, str) else why(facts)
            self.verdict = Verdict(state, cause, why, before.since if same else now, self.rule)
        self.held = self.held or self.verdict.holds
        return not same

    def diagnosed(self, diagnosis: Diagnosis) -> None:
        """Say where a stalled job hung. That changes the words of its verdict, and nothing else."""
        if self.verdict.cause == SILENT:
            diagnosis = diagnosis._replace(cause=SILENT)
        cause, why = diagnosis.cause, diagnosis.public
        self.verdict = self.verdict._replace(cause=cause, why=why, diagnosis=diagnosis)

    def facts(self, now: float, outage: bool) -> Facts:
        sample, slot, by_cpu = self.last, self.slot, self.judge.state(self.flow.seconds_left > 0)
        if slot is None:
            return Facts(sample, by_cpu, False, False, self.is_new(now), unanswered=True)
        suspended = slot.suspended and not self.must_ask
        unanswered = self.must_ask and sample.sight.stopped
        recent = now - self._answered <= _CONFIRMATION_SECONDS or not self.rule.output_enforced
        silent = recent and 0 < self.rule.output_timeout <= self.silence.proven
        basics = Facts(sample, by_cpu, suspended, slot.job.is_vm, False, unanswered, silent)
        if not sample.quiet:
            return basics
        only_recorded = self.verdict.state == STALLED and not self.rule.enforced
        return basics._replace(
            io=self.flow.cause if self.flow.excuses else "",
            io_rate=self.flow.rate(recent=False) or 0.0,
            gpu_busy=self.gpu.busy,
            gpu_unknown=slot.gpus > 0 and not self.gpu.known,
            in_outage=outage and self.quiet_since is not None,
            htcondor_sees=slot.htcondor_percent if self._htcondor_contradicts(slot) else 0.0,
            doubted=now - self.doubted <= self.settings.recent_window,
            examined=sample.processes is not None or only_recorded,
            confirmed=self.is_confirmed(now),
        )

    def _htcondor_contradicts(self, slot: Slot) -> bool:
        """Without a cgroup, HTCondor may know a process of the job that we have not found."""
        return (
            self.source == "processes"
            and slot.htcondor_percent >= self.rule.limit
            and self.quiet_since is not None
            and self._answered - self.quiet_since > _HTCONDOR_LAG_SECONDS
        )

    def needs_thorough_look(self, seconds: float) -> bool:
        """Whether a sample of this length can end in a hold, or in a new verdict of Stalled."""
        decisive = self.rule.enforced or self.verdict.state != STALLED
        return decisive and self.seconds_left <= seconds

    def is_confirmed(self, now: float) -> bool:
        """A verdict needs the startd's word, from this round, that the job is not suspended."""
        if self.must_ask:
            return False
        if self.verdict.state != STALLED:
            return self._answered == now
        return not self.rule.enforced or now - self._answered <= _CONFIRMATION_SECONDS

    def is_new(self, now: float) -> bool:
        """Whether its rule is unknown, and even the shortest could not give a verdict yet."""
        patience = (MIN_SAMPLES - 0.5) * self.settings.sample_interval
        return self.slot is None and now - (self._resumed or self.first_seen) < patience

    def is_blocked(self, now: float) -> bool:
        """Quiet for long enough to count towards an outage, which must be seen before a stall."""
        patience = min(60, self.settings.recent_window, self.rule.timeout / 4)
        return self.counting and self.quiet_since is not None and now - self.quiet_since >= patience

    def saved(self) -> dict[str, Any]:
        """What the next monitor needs in order to `resume`, as JSON can hold it."""
        return {
            "sampled": self.last.now,
            "rule": [self.rule.timeout, self.rule.limit, self.rule.io_limit],
            "flow": self.flow.saved(),
            "silence": self.silence.saved(),
            "windows": self.judge.saved(),
            "times": [self.quiet_since, self.doubted, self._waiting_unread],
            "suspension": [self._suspended_seconds, self._unchecked_seconds],
        }

    def resume(self, saved: dict[str, Any], cpu: float) -> None:
        """Take up a saved ledger after the first sample. The job has used `cpu` since the saving.

        Nobody watched that time, so its work counts for the job and its length not against it.
        """
        timeout, limit, io_limit = saved["rule"]
        self.rule = Rule(timeout, limit, io_limit=io_limit)  # Not enforced, as yet.
        self.judge.restore(saved["windows"], timeout, limit)
        self.silence.restore(saved["silence"])
        self.quiet_since, self.doubted, self._waiting_unread = saved["times"]
        self._suspended_seconds, self._unchecked_seconds = saved["suspension"]
        self._resumed = saved["sampled"]
        unwatched = self.last.now - saved["sampled"]
        self.flow.configure(timeout, io_limit, self.settings.recent_window)
        # More work than usual may have been a transfer, on a connection that has closed since.
        if 100 * cpu <= 2 * (self.judge.recent_percent or 0.0) * unwatched:
            self.flow.restore(saved["flow"])
        self._record(Sample(self.last.now, cpu=cpu), unwatched, 0.0)

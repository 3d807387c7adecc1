"""A run's memory: its windows, and which time counted. It has no clock and does no I/O."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from .cpu import CpuUse
from .demand import Demand
from .gpu import GpuUse
from .guards import FIRST_SAMPLE, Facts, first_that_fits
from .io import IoUse
from .job_attributes import GPU_TIMEOUT, OUTPUT_TIMEOUT, TIMEOUT, timeout_behind
from .notice import Course, Notice
from .rule import MIN_SAMPLES, Rule, Timing
from .sample import Plan, Sample, Slot
from .silence import Silence
from .states import IDLE_GPU, NEW, OTHER_RULES, SILENT, STALLED, STARVED, UNKNOWN, WORKING
from .verdict import Diagnosis, Verdict

_MAX_GAP_SAMPLES = 3  # In a longer gap between samples, the job may have been suspended unseen.
_LOOKS_PER_WINDOW = 30
_QUIET_SECONDS = 60  # The most that a job must be quiet for, to count towards an outage.
_CONFIRMATION_SECONDS = 30  # How long the startd's answer supports a verdict that stands.
_HTCONDOR_LAG_SECONDS = 180  # How long CpusUsage can go on showing work that has ended.
_TRANSFER_BYTES = 1e6  # A job that moves so much for each second of CPU is fetching or storing.


class Entry(NamedTuple):
    """What a sample added to the window."""

    seconds: float
    cpu: float
    credit: float
    io: float  # In seconds at the I/O limit.


class Ledger:
    """In each round, `plan` a sample and `add` it. If the ledger then `wants_answer`, let it
    `learn` what the startd says. Last, `decide`.
    """

    def __init__(self, rule: Rule, timing: Timing, now: float) -> None:
        """`rule` is the one to measure by until the startd has given the job's own."""
        self.rule, self.timing = rule, timing
        self.cpu = CpuUse(rule.timeout, rule.limit, timing.recent_window)
        self.io, self.gpu, self.silence = IoUse(), GpuUse(), Silence()
        self.demand, self.notice = Demand(), Notice()
        self._set_rule(rule)
        self.verdict = Verdict(UNKNOWN, NEW, FIRST_SAMPLE, now, rule)
        self.held = False  # A verdict to hold the job stands, or the startd has acted on one.

        self.first_seen = now
        self.last = Sample(now)
        self.source = ""
        self.measured = now  # When the CPU counter was last read, with or without a sample.
        self.unbooked_cpu = 0.0  # What that counter had gained since the last sample.
        self.counting = False  # The job is running, so its window moves on.
        self.quiet_since: float | None = None
        self.emptied = -math.inf  # When the window last started afresh.
        self._doubted = -math.inf  # When the job last got credit for uncounted work.
        self._waiting_unread = -math.inf  # When its waiting for a CPU last went unread.
        self._cpu_since_quiet = math.inf
        self._worked_seconds = 0.0  # In samples with enough CPU use or I/O.
        self._unworked_seconds = 0.0  # Since the last such sample.
        self._resumed: float | None = None  # When an earlier monitor took its last sample.

        self.slot: Slot | None = None  # The startd's last answer.
        self.must_ask = True  # That answer may be out of date.
        self._answered = -math.inf
        self._suspended_seconds = 0.0  # The job's total, in that answer.
        self._unchecked_seconds = 0.0  # Counted as running time since that answer.

    def configure(self, timing: Timing) -> None:
        """After a reconfig, nothing is held until the job's rule has been made again."""
        self.timing, self.must_ask = timing, True
        self._set_rule(self.rule.disarmed())

    def _set_rule(self, rule: Rule) -> None:
        self.rule = rule
        self.look_gap = rule.shortest_timeout / _LOOKS_PER_WINDOW
        self._a_while = min(_QUIET_SECONDS, self.timing.recent_window, rule.timeout / 4)
        self.cpu.configure(rule.timeout, rule.limit, self.timing.recent_window)
        self.io.configure(rule.timeout, rule.io_limit, self.timing.recent_window)
        self.gpu.configure(rule.gpu, self.timing.recent_window)

    @property
    def seconds_left(self) -> float:
        """Running time until the job is stalled, if it does nothing more."""
        return max(self.cpu.seconds_left, self.io.seconds_left)

    @property
    def seconds_to_hold(self) -> float | None:
        """If the job does nothing more. None unless it has notice of a hold."""
        if not (self.notice.seconds_left and self.counting):
            return None
        return self.notice.seconds_to_hold(self._courses())

    def _courses(self) -> Iterator[Course]:
        rule, silence = self.rule, self.silence.seconds
        is_low = self.cpu.recent_credit < rule.limit and not self.io.is_moving
        # With a short timeout, the recent rates would show a hang too late.
        is_quiet = is_low or self._unworked_seconds >= self._a_while
        yield Course(TIMEOUT, rule, self.seconds_left, is_quiet)
        if rule.output:
            yield Course(OUTPUT_TIMEOUT, rule.output, max(0.0, rule.output.timeout - silence), True)
        if rule.gpu and (left := 0.0 if self.gpu.is_stalled else self.gpu.seconds_left) is not None:
            yield Course(GPU_TIMEOUT, rule.gpu, left, True)

    def start_afresh(self) -> None:
        """Empty the window, so that a verdict needs a whole new one."""
        self.cpu.start_afresh()
        self.emptied = self.last.now

    # The sample.

    def plan(self, now: float) -> Plan:
        rule, seconds = self.rule, now - self.last.now
        # The startd's next answer may enforce a rule under which it is stalled already.
        stall_is_news = rule.enforced or self.must_ask or self.verdict.state != STALLED
        # I/O is watched from a quiet sample on, until the job has done a whole window's work.
        may_soon_be_quiet = 100 * self._cpu_since_quiet < rule.limit * rule.timeout
        return Plan(
            now,
            seconds,
            quiet_below=self.cpu.quiet_below(seconds),
            thorough=stall_is_news and self.seconds_left <= seconds,
            look_gap=self.look_gap,
            looks_when_busy=rule.output_timeout > 0 or self.gpu.is_low,  # Busy, it can be held.
            io_limit=rule.io_limit,
            io_when_busy=(rule.io_limit > 0 and may_soon_be_quiet) or self.gpu.is_low,
        )

    def add(self, sample: Sample) -> Entry | None:
        before, self.last, was_counting = self.last, sample, self.counting
        now, seconds, stopped = sample.now, sample.now - before.now, sample.look.stopped
        gap, self.measured, self.unbooked_cpu = now - self.measured, now, 0.0
        self.source = sample.source or self.source
        # Work that left no count may have been enough for a whole window. It may also have gone
        # on into the next interval, so the new window begins after that one.
        if sample.distrust or sample.blind or before.blind:
            self.start_afresh()
        if sample.waiting_unread:
            self._waiting_unread = now
        self._cpu_since_quiet = 0.0 if sample.quiet else self._cpu_since_quiet + sample.cpu

        # Only the startd can tell a suspended job from one that has stopped itself.
        suspended = self.slot is not None and self.slot.suspended
        may_have_resumed = suspended and (not sample.quiet or before.problem)
        if stopped != before.look.stopped or may_have_resumed:
            self.must_ask = True
        paused = (suspended and sample.quiet) or (stopped and self.must_ask)
        self.counting = sample.running and not paused

        if now == self.first_seen:  # The first sample covers the job's whole life so far.
            self.io.add(0.0, sample.io)
            # Nobody saw that life, and it may have been busy.
            if (sample.age or 0) > _QUIET_SECONDS:
                self._worked_seconds = _QUIET_SECONDS
            return None
        if not self.counting or gap > _MAX_GAP_SAMPLES * self.timing.sample_interval:
            surely_ran = 0.0
        elif sample.age is not None:
            surely_ran = min(sample.age, seconds)
        else:
            surely_ran = seconds if was_counting else 0.0
        return self._record(sample, seconds, surely_ran)

    def _record(self, sample: Sample, seconds: float, surely_ran: float) -> Entry | None:
        """All of the sample's work counts for the job. Of its `seconds`, only those in which the
        job surely ran count against it.
        """
        cpu, waited = sample.cpu, sample.waited + sample.look.waited
        doubt = seconds if sample.blind else 0.0
        if self.slot and self.slot.htcondor_percent >= self.rule.limit:
            cpu += sample.doubtful_cpu  # HTCondor agrees that those processes are the job's.
        else:
            doubt += sample.doubtful_cpu
        if doubt:
            self._doubted = sample.now
        self._unchecked_seconds += surely_ran
        self.silence.add(surely_ran)
        self.notice.add(surely_ran)
        io = self.io.add(surely_ran, sample.io) if sample.running else 0.0
        if self.slot and self.slot.gpus.devices:
            self.gpu.add(surely_ran, cpu, excused=self._cannot_use_its_gpu(sample))

        seconds = max(surely_ran, self.cpu.running_time_for(cpu, seconds))
        if not any((seconds, cpu, waited, doubt)):
            return None
        credit = self.cpu.record(seconds, cpu, waited + doubt, unsure=seconds - surely_ran)
        self.demand.add(seconds, cpu + waited + doubt)
        low = 100 * credit < self.rule.limit * seconds
        if not low or io >= seconds:
            self._worked_seconds += surely_ran
            self._unworked_seconds = 0.0
        else:
            self._unworked_seconds += surely_ran
        # One busy sample, such as a heartbeat, does not end a quiet spell. The recent rate must.
        if self.io.is_moving or (not low and self.cpu.recent_credit >= self.rule.limit):
            self.quiet_since = None
        elif low and self.quiet_since is None:
            self.quiet_since = sample.now - seconds
        return Entry(seconds, cpu, credit, io)

    def _cannot_use_its_gpu(self, sample: Sample) -> bool:
        """It moves data or waits for a CPU, or nobody has watched whether it does."""
        if sample.io and (sample.io.began or not sample.io.watched):
            return True
        cores = max(self.cpu.recent_percent or 0.0, 0.1) / 100
        transfers = (self.io.rate(recent=True) or 0.0) >= _TRANSFER_BYTES * cores
        return transfers or (sample.quiet and self.io.excuses) or self.cpu.state() == STARVED

    # The startd's answer.

    def wants_answer(self, now: float) -> bool:
        slot, age = self.slot, now - self._answered
        if slot is None or self.must_ask:
            return True
        if self.verdict.binds and not self.verdict.holds and self._has_had_notice(self.verdict):
            return True
        # Only the startd knows when the job last wrote.
        if self.rule.output_timeout and age >= min(60, self.rule.output_timeout / 4):
            return True
        if self.counting and self.seconds_left == 0:
            if not self._is_confirmed(now):
                return True
        elif self.held and not slot.vacating:  # Has the startd acted on the verdict?
            return True
        # Only the startd has the GPUs' counter. All jobs with one are asked about together.
        if slot.gpus.devices:
            gap = min(60, self.timing.recent_window, self.rule.shortest_timeout / 4)
            is_due = self.gpu.seconds_left == 0 and self.rule.binds(IDLE_GPU)
            if is_due or now // gap != self._answered // gap:
                return True
        if self.last.quiet and self._htcondor_contradicts(slot):
            return age >= min(60, self.rule.timeout / 4)
        # These may end unseen. The longer one lasts, the less often the startd is asked.
        unsettled = slot.suspended or self.last.unidentified or self._doubted == now
        return unsettled and age >= min(300, max(5, self._answered - self.verdict.since))

    def learn(self, now: float, slot: Slot) -> None:
        before, rule = self.rule, slot.job.rule
        self._set_rule(rule)
        if rule.binds(SILENT) and not before.binds(SILENT):
            self.silence.proven = 0.0  # That proof may be old.
        # Under a higher limit, waiting that went unread while the job looked busy would matter.
        if rule.limit > before.limit and now - self._waiting_unread < rule.timeout:
            self.start_afresh()
        # A suspension that fell between two samples has been counted as running time.
        unseen = min(slot.suspended_seconds - self._suspended_seconds, self._unchecked_seconds)
        if unseen > 0:
            self.cpu.take_back(unseen)
            self.io.take_back(unseen)
            self.gpu.take_back(unseen)
            self.silence.add(-unseen)
        self.silence.learn(slot.job.output)
        self.gpu.learn(slot.gpus)
        self.slot, self._answered, self.must_ask = slot, now, False
        self._suspended_seconds, self._unchecked_seconds = slot.suspended_seconds, 0.0
        self.counting = self.last.running and not slot.suspended
        self.held = self.held and slot.vacating

    def is_new(self, now: float) -> bool:
        """Whether the job's rule is unknown, and even the shortest could not give a verdict yet."""
        patience = (MIN_SAMPLES - 0.5) * self.timing.sample_interval
        return self.slot is None and now - (self._resumed or self.first_seen) < patience

    def _is_confirmed(self, now: float) -> bool:
        """A new verdict needs the startd's word, from this round, that the job is not suspended."""
        if self.must_ask:
            return False
        if self.verdict.state != STALLED:
            return self._answered == now
        return not self.rule.enforced or now - self._answered <= _CONFIRMATION_SECONDS

    def _htcondor_contradicts(self, slot: Slot) -> bool:
        """Without a cgroup, HTCondor may know a process of the job that we have not found."""
        return (
            self.source == "processes"
            and slot.htcondor_percent >= self.rule.limit
            and self.quiet_since is not None
            and self._answered - self.quiet_since > _HTCONDOR_LAG_SECONDS
        )

    # The verdict.

    def is_long_quiet(self, now: float) -> bool:
        """Quiet for long enough to count towards an outage, which must be seen before a stall."""
        since = self.quiet_since
        return self.counting and since is not None and now - since >= self._a_while

    @property
    def has_worked(self) -> bool:
        """For longer than a program takes to start."""
        return self._worked_seconds >= self._a_while

    def decide(self, now: float, outage: bool = False, caught: bool = False) -> bool:
        """Come to a verdict, and say whether the state has changed.

        `outage` says that the node has one, and `caught` that it has stopped this job.
        """
        if outage:  # Also for a job that is not quiet, as it may spin on the dead mount.
            self._excuse_from_other_rules()
        facts, before = self.facts(now, caught), self.verdict
        _, state, cause, why, empties, excuses_all = first_that_fits(facts)
        if empties:
            self.start_afresh()
        if excuses_all:
            self._excuse_from_other_rules()
        if self.counting and not self.must_ask:  # Otherwise the job's rule may not be known.
            self.notice.review(self._courses(), self.timing.sample_interval)
        same_rule = cause == before.cause or not {cause, before.cause}.intersection(OTHER_RULES)
        same = state == before.state and same_rule
        verdict = Verdict(state, cause, "", before.since if same else now, self.rule)
        # A hold that has waited for its notice needs the startd's word, as a new stall does.
        is_confirmed = self._answered == now or (same and before.holds)
        holds = verdict.binds and self._has_had_notice(verdict) and is_confirmed
        if same and state == STALLED and (before.holds or not holds):
            # The stall keeps its diagnosis, since a hold changes the processes that it ends.
            self.verdict = before._replace(rule=self.rule, holds=holds)
        else:
            why = why if isinstance(why, str) else why(facts)
            self.verdict = verdict._replace(why=why, holds=holds)
        self.held = self.held or holds
        return not same

    def _has_had_notice(self, verdict: Verdict) -> bool:
        return self.notice.is_served(timeout_behind(verdict.cause))

    def _excuse_from_other_rules(self) -> None:
        self.silence.start_afresh()
        self.gpu.start_afresh()

    def facts(self, now: float, in_outage: bool) -> Facts:
        sample, slot = self.last, self.slot
        by_cpu = self.cpu.state(spared=self.io.seconds_left > 0)
        if slot is None:
            return Facts(sample, by_cpu, new=self.is_new(now), unanswered=True)
        fresh = now - self._answered <= _CONFIRMATION_SECONDS
        is_silent = 0 < self.rule.output_timeout <= self.silence.proven
        if self.rule.binds(IDLE_GPU):
            gpu_counts = fresh
        else:  # A stall that is only recorded must not hide one that is held.
            gpu_counts = by_cpu == WORKING or not self.rule.enforced
        basics = Facts(
            sample,
            by_cpu,
            unanswered=self.must_ask and sample.look.stopped,
            suspended=slot.suspended and not self.must_ask,
            is_vm=slot.job.is_vm,
            silent=is_silent and (fresh or not self.rule.binds(SILENT)),
            gpu_idle=self.gpu.is_stalled and gpu_counts,
        )
        if not sample.quiet:
            return basics
        only_recorded = self.verdict.state == STALLED and not self.rule.enforced
        return basics._replace(
            io=self.io.cause if self.io.excuses else "",
            io_rate=self.io.rate(recent=True) or 0.0,
            gpu_busy=self.gpu.is_busy,
            gpu_unknown=self.gpu.problem,
            in_outage=in_outage,
            htcondor_sees=slot.htcondor_percent if self._htcondor_contradicts(slot) else 0.0,
            doubted=now - self._doubted <= self.timing.recent_window,
            thorough=sample.processes is not None or only_recorded,
            confirmed=self._is_confirmed(now),
        )

    def diagnosed(self, diagnosis: Diagnosis) -> None:
        """Say where a stalled job hung. That changes the words of its verdict, and nothing else."""
        if self.verdict.cause in OTHER_RULES:
            diagnosis = diagnosis._replace(cause=self.verdict.cause)
        cause, why = diagnosis.cause, diagnosis.public
        self.verdict = self.verdict._replace(cause=cause, why=why, diagnosis=diagnosis)

    # From one monitor to the next.

    def saved(self, io_is_read: bool = True) -> dict[str, Any]:
        """What the next monitor needs in order to `resume`, as JSON can hold it.

        `io_is_read` is false if the job has run since its files were last read.
        """
        return {
            "sampled": self.last.now,
            "rule": [self.rule.timeout, self.rule.limit, self.rule.io_limit],
            "worked": self._worked_seconds,
            "io": self.io.saved() if io_is_read else None,
            "silence": self.silence.saved(),
            "notice": self.notice.seconds_left,
            "held": self.held,
            "windows": self.cpu.saved(),
            "times": [self.quiet_since, self._doubted, self._waiting_unread],
            "suspension": [self._suspended_seconds, self._unchecked_seconds],
        }

    def resume(self, saved: dict[str, Any], cpu: float) -> None:
        """Take up a saved ledger after the first sample. The job has used `cpu` since the saving.

        Nobody watched that time, so its work counts for the job and its length not against it.
        """
        timeout, limit, io_limit = saved["rule"]
        self._set_rule(Rule(timeout, limit, io_limit=io_limit))  # Not enforced, as yet.
        self.cpu.restore(saved["windows"])
        self.silence.restore(saved["silence"])
        self.notice.seconds_left, self.held = saved.get("notice", {}), saved.get("held", False)
        self.quiet_since, self._doubted, self._waiting_unread = saved["times"]
        self._suspended_seconds, self._unchecked_seconds = saved["suspension"]
        self._resumed, self._worked_seconds = saved["sampled"], saved["worked"]
        unwatched = self.last.now - saved["sampled"]
        if saved["io"] and not cpu:  # A job that has run may have moved data that nobody counted.
            self.io.restore(saved["io"])
        self._record(Sample(self.last.now, cpu=cpu), unwatched, 0.0)

"""A run's memory: which time counted, for all of its rules. It has no clock and does no I/O."""

from __future__ import annotations

from typing import Any, TypeVar

from .answer import Answer
from .guards import FIRST_SAMPLE, Facts, first_that_fits
from .kinds import FURTHER_TRACKERS, kind_of
from .kinds.cpu import CPU, CpuTracker
from .kinds.gpu import GpuTracker
from .kinds.kind import Tracker
from .notice import Notice
from .rule import MIN_SAMPLES, NO_RULE, Rule, Rules, Timing, disarmed
from .sample import Plan, Sample, Slot
from .spell import LONGEST_START
from .states import NEW, STALLED, UNKNOWN, WORKING
from .verdict import Diagnosis, Verdict

_MAX_GAP_SAMPLES = 3  # In a longer gap between samples, the job may have been suspended unseen.
_LOOKS_PER_WINDOW = 30

_SomeTracker = TypeVar("_SomeTracker", bound=Tracker)


class Ledger:
    """In each round, `plan` a sample and `add` it. If the ledger then `wants_answer`, let it
    `learn` what the startd says. Last, `decide`.
    """

    def __init__(self, rule: Rule, timing: Timing, now: float, may_resume: bool = True) -> None:
        """`rule` is the CPU rule to measure by, until the startd has given the job's own."""
        self.timing, self.first_seen, self._may_resume = timing, now, may_resume
        self.cpu = CpuTracker()
        self._further = [tracker(self.cpu) for tracker in FURTHER_TRACKERS]
        self.trackers = {tracker.kind.name: tracker for tracker in (self.cpu, *self._further)}
        self.gpu = self.tracker(GpuTracker)  # A busy GPU also excuses a job from the CPU rule.
        self._set_rules({CPU.name: rule})
        self.answer, self.notice = Answer(), Notice()
        self.last = Sample(now)
        self.counting = False  # The job is running, so its windows move on.
        self.verdict = Verdict(UNKNOWN, NEW, FIRST_SAMPLE, now, rule)
        self.held = False  # A verdict to hold the job stands, or the startd has acted on one.
        self._resumed: float | None = None  # When an earlier monitor took its last sample.

    def tracker(self, of_class: type[_SomeTracker]) -> _SomeTracker:
        found = self.trackers[of_class.kind.name]
        assert isinstance(found, of_class)
        return found

    @property
    def slot(self) -> Slot | None:
        return self.answer.slot

    def configure(self, timing: Timing) -> None:
        """After a reconfig, nothing is held until the job's rules have been made again."""
        self.timing = timing
        self.answer.outdate()
        self._set_rules(disarmed(self.rules))

    def _set_rules(self, rules: Rules) -> None:
        self.rules = rules
        for name, tracker in self.trackers.items():
            tracker.configure(rules.get(name, NO_RULE), self.timing.recent_window)
        shortest = min(rule.timeout for rule in rules.values() if rule.timeout)
        self._look_gap = shortest / _LOOKS_PER_WINDOW

    # The sample.

    def plan(self, now: float) -> Plan:
        cpu, seconds = self.cpu, now - self.last.now
        # The startd's next answer may enforce a rule under which the job is stalled already.
        may_be_held = self._may_be_held_within(seconds) or self.answer.is_outdated
        # A saved I/O window must go on without a gap, however busy the job has been.
        is_starting = cpu.recent_percent is None and not self._may_resume
        return Plan(
            now,
            seconds,
            quiet_below=cpu.quiet_below(seconds),
            thorough=cpu.seconds_left <= seconds and (may_be_held or self.verdict.state != STALLED),
            look_gap=self._look_gap,
            looks_when_busy=any(tracker.can_stall_busy_job for tracker in self._further),
            io_limit=cpu.rule.io_limit,
            io_when_busy=cpu.watches_io or self.gpu.is_low,
            is_near_stall=cpu.is_near_stall,
            quiet_seconds=now - (now if cpu.spell.since is None else cpu.spell.since),
            busy_start=cpu.rule.limit / 100 if is_starting else 0.0,
        )

    def _may_be_held_within(self, seconds: float) -> bool:
        """By the CPU rule. Until then a stall is only recorded, which needs no close watch."""
        return self.cpu.rule.enforced and self.notice.seconds_left.get(CPU.name, 0) <= seconds

    def add(self, sample: Sample) -> None:
        before, self.last, was_counting = self.last, sample, self.counting
        seconds, answer = sample.now - before.now, self.answer
        self.cpu.note(sample)
        # Work that left no count may have been enough for a whole window. It may also have gone
        # on into the next interval, so the new window begins after that one.
        if sample.distrust or sample.blind or before.blind:
            self.cpu.start_afresh(sample.now)

        answer.compare(before, sample)
        is_suspended = answer.says_suspended and sample.quiet
        may_be_suspended = sample.look.stopped and answer.is_outdated
        self.counting = sample.running and not (is_suspended or may_be_suspended)

        if sample.now == self.first_seen:  # The first sample covers the job's whole life so far.
            self.cpu.io.add(0.0, sample.io)
            # Nobody saw that life, and it may have been busy.
            if (sample.age or 0) > LONGEST_START:
                self.cpu.spell.add(LONGEST_START, has_worked=True)
        elif not self.counting or seconds > _MAX_GAP_SAMPLES * self.timing.sample_interval:
            self._count(sample, seconds, surely_ran=0.0)
        elif sample.age is not None:
            self._count(sample, seconds, surely_ran=min(sample.age, seconds))
        else:
            self._count(sample, seconds, surely_ran=seconds if was_counting else 0.0)

    def _count(self, sample: Sample, seconds: float, surely_ran: float) -> None:
        self.answer.count(surely_ran)
        self.notice.add(surely_ran)
        for tracker in self.trackers.values():
            tracker.add(sample, seconds, surely_ran)

    # The startd's answer.

    def wants_answer(self, now: float) -> bool:
        verdict, answer = self.verdict, self.answer
        is_unsettled = self.last.unidentified or self.cpu.doubted == now
        if answer.slot is None or answer.is_due(now, verdict.since, is_unsettled):
            return True
        if verdict.leads_to_hold and not verdict.holds and self._has_had_notice(verdict):
            return True
        if self.counting and self.cpu.is_stalled:
            if not self._is_confirmed(now):
                return True
        elif self.held and not answer.slot.vacating:  # Has the startd acted on the verdict?
            return True
        return any(tracker.wants_answer(now, answer.time) for tracker in self.trackers.values())

    def learn(self, now: float, slot: Slot) -> None:
        self._set_rules(slot.job.rules)
        # A suspension that fell between two samples has been counted as running time.
        suspended_seconds = self.answer.replace(slot, now)
        for tracker in self.trackers.values():
            if suspended_seconds:
                tracker.take_back(suspended_seconds)
            tracker.learn(slot, now)
        self.counting = self.last.running and not slot.suspended
        self.held = self.held and slot.vacating

    def is_new(self, now: float) -> bool:
        """Whether the job's rule is unknown, and even the shortest could not give a verdict yet."""
        patience = (MIN_SAMPLES - 0.5) * self.timing.sample_interval
        return self.slot is None and now - (self._resumed or self.first_seen) < patience

    def _is_confirmed(self, now: float) -> bool:
        """A new verdict needs the startd's word, from this round, that the job is not suspended."""
        if self.answer.is_outdated:
            return False
        if self.verdict.state != STALLED:
            return self.answer.time == now
        return not self.verdict.holds or self.answer.is_fresh(now)

    # The verdict.

    def is_long_quiet(self, now: float) -> bool:
        """Quiet for long enough to count towards an outage, which must be seen before a stall."""
        return self.counting and self.cpu.spell.is_long(now)

    def decide(self, now: float, outage: bool = False, caught: str = "") -> bool:
        """Come to a verdict, and say whether the state has changed.

        `outage` says that the node has one, and `caught` how it has stopped this job, if it has.
        """
        if outage:  # Also for a job that is not quiet, as it may spin on the dead mount.
            self._excuse_from_further_rules(now)
        facts, before = self.facts(now, caught), self.verdict
        guard = first_that_fits(facts)
        state, cause, why = guard.verdict(facts)
        if guard.empties:
            self.cpu.start_afresh(now)
        if guard.excuses_all:
            self._excuse_from_further_rules(now)
        if self.counting and not self.answer.is_outdated:  # Otherwise its rules may have changed.
            self.notice.review(self.trackers.values(), self.timing.sample_interval)

        kind = kind_of(cause)
        same = state == before.state and kind is kind_of(before.cause)
        since, rule = before.since if same else now, self.trackers[kind.name].rule
        verdict = Verdict(state, cause, why, since, rule)
        # A hold that has waited for its notice needs the startd's word, as a new stall does.
        is_confirmed = self.answer.time == now or (same and before.holds)
        holds = verdict.leads_to_hold and self._has_had_notice(verdict) and is_confirmed
        if same and state == STALLED and (before.holds or not holds):
            # The stall keeps its diagnosis, since a hold changes the processes that it ends.
            verdict = before._replace(rule=rule, holds=holds)
        elif holds:
            verdict = verdict._replace(holds=True)
        self.verdict, self.held = verdict, self.held or holds
        return not same

    def _has_had_notice(self, verdict: Verdict) -> bool:
        return self.notice.is_served(kind_of(verdict.cause).name)

    def _excuse_from_further_rules(self, now: float) -> None:
        for tracker in self._further:
            tracker.start_afresh(now)

    def facts(self, now: float, in_outage: str) -> Facts:
        sample, answer, cpu = self.last, self.answer, self.cpu
        by_cpu = cpu.state(spared=cpu.io.seconds_left > 0)
        if answer.slot is None:
            return Facts(sample, by_cpu, new=self.is_new(now), unanswered=True)
        basics = Facts(
            sample,
            by_cpu,
            unanswered=answer.is_outdated and sample.look.stopped,
            suspended=answer.slot.suspended and not answer.is_outdated,
            is_vm=answer.slot.job.is_vm,
            further_stall=self._further_stall(now, by_cpu),
        )
        if not sample.quiet:
            return basics
        only_recorded = self.verdict.state == STALLED and not self._may_be_held_within(0)
        return basics._replace(
            io=cpu.io.cause if cpu.io.excuses else "",
            service=cpu.service.busy_name,
            gpu_busy=self.gpu.is_busy,
            gpu_unknown=self.gpu.why_unknown,
            in_outage=in_outage,
            htcondor_sees=cpu.unseen_percent(answer.time),
            doubted=now - cpu.doubted <= self.timing.recent_window,
            thorough=(sample.processes is not None and cpu.service.is_known) or only_recorded,
            confirmed=self._is_confirmed(now),
            put_off=answer.put_off == now,
        )

    def _further_stall(self, now: float, by_cpu: str) -> str:
        """The cause of a stall by a rule other than the CPU rule, if there is such a stall."""
        stalled = [tracker for tracker in self._further if tracker.is_stalled]
        for tracker in stalled:
            if tracker.rule.enforced and self.answer.is_fresh(now):
                return tracker.kind.cause
        # A stall that is only recorded must not hide a stall that is held.
        for tracker in stalled if by_cpu == WORKING or not self.cpu.rule.enforced else ():
            if not tracker.rule.enforced:
                return tracker.kind.cause
        return ""

    def diagnosed(self, diagnosis: Diagnosis) -> None:
        """Say where a stalled job hung. That changes the words of its verdict, and nothing else."""
        if kind_of(self.verdict.cause) is not CPU:
            diagnosis = diagnosis._replace(cause=self.verdict.cause, advice="")
        cause, why = diagnosis.cause, diagnosis.public
        self.verdict = self.verdict._replace(cause=cause, why=why, diagnosis=diagnosis)

    @property
    def seconds_to_hold(self) -> float | None:
        """If the job does nothing more. None unless it has notice of a hold."""
        return self.notice.seconds_to_hold(self.trackers.values()) if self.counting else None

    # From one monitor to the next.

    @property
    def emptied(self) -> float:
        """When any of the windows last started afresh."""
        return max(tracker.emptied for tracker in self.trackers.values())

    def saved(self, io_is_read: bool = True) -> dict[str, Any]:
        """What the next monitor needs in order to `resume`, as JSON can hold it.

        `io_is_read` is false if the job may have used its files since they were last read.
        """
        rule = self.cpu.rule
        return {
            "sampled": self.last.now,
            "rule": [rule.timeout, rule.limit, rule.io_limit],
            "trackers": {name: tracker.saved() for name, tracker in self.trackers.items()},
            "io": self.cpu.io.saved() if io_is_read else None,
            "answer": self.answer.saved(),
            "notice": self.notice.seconds_left,
            "held": self.held,
        }

    def resume(self, saved: dict[str, Any], cpu: float) -> None:
        """Take up a saved ledger after the first sample. The job has used `cpu` since the saving.

        Nobody watched that time, so its work counts for the job and its length not against it.
        """
        timeout, limit, io_limit = saved["rule"]
        self._set_rules({CPU.name: Rule(timeout, limit, io_limit=io_limit)})  # Not enforced yet.
        for name, tracker in self.trackers.items():
            tracker.restore(saved["trackers"][name])
        if saved["io"] and not cpu:  # A job that has run may have moved data that nobody counted.
            self.cpu.io.restore(saved["io"])
        self.answer.restore(saved["answer"])
        self.notice.seconds_left, self.held = saved["notice"], saved["held"]
        self._resumed = saved["sampled"]
        self._count(Sample(self.last.now, cpu=cpu), self.last.now - saved["sampled"], 0.0)

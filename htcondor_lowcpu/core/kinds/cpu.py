"""The CPU rule: a job is stalled if both its CPU use and its I/O are low over a whole window."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from ... import quantities, text
from ..demand import Demand
from ..io import IoUse
from ..rule import Rule
from ..sample import Sample, Slot
from ..service import ServiceUse
from ..spell import QuietSpell
from ..states import IDLE, LOW, STALLED, STARVED, UNKNOWN, WORKING
from ..window import Window
from .kind import Kind, Published, Setting, Tracker, Words

TIMEOUT, LIMIT, IO_LIMIT = "LowCPUTimeout", "LowCPULimit", "LowCPUIOLimit"
CPU = Kind(
    name="cpu",
    cause=IDLE,  # A diagnosis replaces this with a cause that says more.
    timeout=Setting(TIMEOUT, quantities.seconds, "default_timeout", "max_timeout"),
    limit=Setting(LIMIT, quantities.percent, "default_limit", "min_limit"),
    default_for="true",
    published=Published(
        timeout="LowCPURuleTimeout",
        limit="LowCPURuleLimit",
        enforced="LowCPUEnforced",
        problem="LowCPURuleProblem",
        due="LowCPUStallTime",
    ),
    words=Words(
        condition="it uses under {limit:g}% of a core",
        fault="low CPU use",
        happened="stopped using the CPU",
        lasts="it stays quiet",
        lull="quiet",
    ),
)
_NEAR_SHARE = 0.75
_HTCONDOR_LAG_SECONDS = 180  # How long CpusUsage can go on showing work that has ended.


class Entry(NamedTuple):
    """What a sample added to the window."""

    seconds: float
    cpu: float
    credit: float
    io: float  # In seconds at the I/O limit.


class CpuTracker(Tracker):
    """Times are in seconds. Limits and rates are in percent of one core."""

    kind = CPU

    def __init__(self) -> None:
        self._window, self._recent = Window(1), Window(1)
        self.io, self.service = IoUse(), ServiceUse()
        self.spell, self.demand = QuietSpell(), Demand()
        self.entry: Entry | None = None  # Of the latest sample, if that added anything.
        self.source = ""
        self.recent_percent: float | None = None
        self._recent_credit = 0.0  # The same rate, with waiting for a CPU counted as use.
        self._cpu_seconds_left = 0.0  # By CPU use alone.
        self._cpu_since_quiet = math.inf
        self.doubted = -math.inf  # When the job last got credit for work that was not counted.
        self._waiting_unread = -math.inf  # When its waiting for a CPU last went unread.
        self._earlier_limit = math.inf  # Before the last change of the rule.
        self._htcondor_percent = 0.0
        self._is_quiet = False

    def configure(self, rule: Rule, recent_seconds: float) -> None:
        self._earlier_limit, self.rule = self.rule.limit, rule
        self._window.span, self._window.budget = rule.timeout, rule.timeout * rule.limit / 100
        self._recent.span = recent_seconds
        self._cpu_seconds_left = self._window.seconds_left()
        self.io.configure(rule.timeout, rule.io_limit, recent_seconds)
        self.service.configure(rule.limit, min(recent_seconds, rule.timeout))
        self.spell.configure(rule.timeout, recent_seconds)

    # Samples.

    def quiet_below(self, seconds: float) -> float:
        """A sample of this length needs a look, if it has fewer CPU seconds than this."""
        if self._cpu_seconds_left <= seconds or self.state() != WORKING:
            return math.inf
        return seconds * self.rule.limit / 100

    @property
    def watches_io(self) -> bool:
        """I/O is watched from a quiet sample on, until the job has done a whole window's work."""
        rule = self.rule
        return rule.io_limit > 0 and 100 * self._cpu_since_quiet < rule.limit * rule.timeout

    @property
    def is_near_stall(self) -> bool:
        """The job is quiet, and has used up a quarter of its window."""
        return self._is_quiet and self.seconds_left <= _NEAR_SHARE * self.rule.timeout

    def note(self, sample: Sample) -> None:
        """Of every sample. The first is only noted, as nobody watched the time that it covers."""
        self.source, self._is_quiet, self.entry = sample.source or self.source, sample.quiet, None
        # A new job gets a look however busy it is. That is no reason to go on watching its I/O.
        has_paused = sample.quiet and self.recent_percent is not None
        self._cpu_since_quiet = 0.0 if has_paused else self._cpu_since_quiet + sample.cpu
        if sample.waiting_unread:
            self._waiting_unread = sample.now

    def add(self, sample: Sample, seconds: float, surely_ran: float) -> None:
        limit, cpu = self.rule.limit, sample.cpu
        doubt = seconds if sample.blind else 0.0
        if self._htcondor_percent >= limit:
            cpu += sample.doubtful_cpu  # HTCondor agrees that those processes are the job's.
        else:
            doubt += sample.doubtful_cpu
        if doubt:
            self.doubted = sample.now
        io = self.io.add(surely_ran, sample.io) if sample.running else 0.0
        waited = sample.waited + sample.look.waited + doubt
        served = self.service.add(surely_ran, sample.service)

        # A rate needs a time. Where that is not known, the job is taken to have kept its pace.
        at_own_pace = 100 * cpu / max(self.recent_percent or 0.0, limit)
        seconds = max(surely_ran, min(seconds, at_own_pace))
        if not (seconds or cpu or waited or served):
            return
        # The kernel says for how long a job waited for a CPU, but not how many cores it lacked.
        # So a second of waiting is worth a core or the job's whole limit, whichever is more.
        own_credit = cpu + waited * max(1.0, limit / 100)
        credit = own_credit + served
        self._window.add(surely_ran, cpu, credit)
        self._recent.add(seconds, cpu, own_credit)
        self._update_rates()
        self.demand.add(seconds, cpu + waited)
        self.entry = Entry(seconds, cpu, credit, io)

        is_low = 100 * credit < limit * seconds
        self.spell.add(surely_ran, has_worked=not is_low or io >= seconds)
        # One busy sample, such as a heartbeat, does not end a quiet spell. The recent rate must.
        if (not is_low and self._recent_credit >= limit) or self._works_elsewhere:
            self.spell.end()
        elif is_low:
            self.spell.begin(sample.now - seconds)

    @property
    def _works_elsewhere(self) -> bool:
        return self.io.is_moving or bool(self.service.busy_name)

    def _update_rates(self) -> None:
        if rates := self._recent.rates():
            self.recent_percent, self._recent_credit = 100 * rates.used, 100 * rates.credit
        self._cpu_seconds_left = self._window.seconds_left()

    def take_back(self, seconds: float) -> None:
        self._window.take_back(seconds)
        self._cpu_seconds_left = self._window.seconds_left()
        self.io.take_back(seconds)
        self.service.take_back(seconds)

    def start_afresh(self, now: float) -> None:
        self._window.clear()
        self._cpu_seconds_left, self.emptied = self._window.span, now

    # The startd's answers.

    def learn(self, slot: Slot, now: float) -> None:
        self._htcondor_percent = slot.htcondor_percent
        # Under a higher limit, waiting that went unread while the job looked busy would matter.
        rule = self.rule
        if rule.limit > self._earlier_limit and now - self._waiting_unread < rule.timeout:
            self.start_afresh(now)

    def wants_answer(self, now: float, answered: float) -> bool:
        is_contradicted = self._is_quiet and self.unseen_percent(answered) > 0
        return is_contradicted and now - answered >= min(60, self.rule.timeout / 4)

    def unseen_percent(self, answered: float) -> float:
        """HTCondor's own rate for the job, if that contradicts ours, and otherwise 0.

        Without a cgroup, HTCondor may know a process of the job that we have not found.
        """
        contradicts = (
            self.source == "processes"
            and self._htcondor_percent >= self.rule.limit
            and self.spell.since is not None
            and answered - self.spell.since > _HTCONDOR_LAG_SECONDS
        )
        return self._htcondor_percent if contradicts else 0.0

    # How the job stands.

    def state(self, spared: bool = False) -> str:
        """By CPU use alone. `spared` says that something else rules out a stall."""
        if self.recent_percent is None:
            return UNKNOWN
        low = self.recent_percent < self.rule.limit
        starved = low and self._recent_credit >= self.rule.limit
        # A wait that lies outside the job's own window does not spare it.
        spared = spared or (starved and self._recent.span < self._window.span)
        if self._cpu_seconds_left == 0 and not spared:
            return STALLED
        return STARVED if starved else LOW if low else WORKING

    @property
    def seconds_left(self) -> float:
        return max(self._cpu_seconds_left, self.io.seconds_left)

    @property
    def is_under(self) -> bool:
        is_low = self._recent_credit < self.rule.limit and not self._works_elsewhere
        # With a short timeout, the recent rates would show a hang too late.
        return is_low or self.spell.has_stopped_working

    def is_on_course(self, state: str) -> bool:
        return state == LOW

    @property
    def window_percent(self) -> float | None:
        rates = self._window.rates() if self._window.full else None
        return 100 * rates.used if rates else None

    def stall_in_words(self) -> str:
        rule, used = self.rule, text.percent(self.window_percent or 0)
        return (
            f"Job used {used} of a core over the last {text.duration(rule.timeout)} "
            f"({rule.whose}: {rule.limit:g}%)"
        )

    # From one monitor to the next.

    def saved(self) -> list[Any]:
        """The I/O window is saved apart, as it can be taken up only if the job has not run."""
        windows = self._window.saved(), self._recent.saved()
        return [*windows, self.spell.saved(), self.doubted, self._waiting_unread]

    def restore(self, saved: list[Any]) -> None:
        window, recent, spell, self.doubted, self._waiting_unread = saved
        self._window.restore(window)
        self._recent.restore(recent)
        self.spell.restore(spell)
        self._update_rates()

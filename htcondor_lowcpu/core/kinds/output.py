"""The output rule: a job is stalled if it has provably written no output for its timeout."""

from __future__ import annotations

from ... import quantities, text
from ..rule import Rule
from ..sample import Output, Sample, Slot
from ..states import LOW, WORKING
from .cpu import CpuTracker
from .kind import Kind, Published, Setting, Tracker, Words

OUTPUT = Kind(
    name="output",
    cause="silent",
    timeout=Setting("LowCPUOutputTimeout", quantities.seconds),
    limit=None,
    published=Published(
        timeout="LowCPURuleOutputTimeout",
        problem="LowCPUOutputProblem",
        due="LowCPUOutputStallTime",
    ),
    words=Words(
        condition="it writes no output",
        fault="writing no output",
        happened="stopped writing output",
        lasts="it writes nothing",
        lull="silence",
        way_out="If it buffers its output, make it flush; or raise LowCPUOutputTimeout.",
    ),
    warns=False,  # Writes show minutes late, so a job that keeps writing can seem halfway there.
)
_MTIME_STEP = 1  # A write in the second of the one before leaves the file's time as it is.


class OutputTracker(Tracker):
    """The files' times come with the starter's updates, which are rare and can stop.

    So old times prove nothing until a later update has been seen, and then only that the job
    was silent up to the last answer without that update.
    """

    kind = OUTPUT

    def __init__(self, cpu: CpuTracker) -> None:
        self.seconds = 0.0  # Of running time, since the answer that showed the job's last write.
        self.proven = 0.0  # Seconds of silence that a later update has confirmed.
        self._answered = 0.0  # `seconds` at the last answer.
        self._output = Output()

    def configure(self, rule: Rule, recent_seconds: float) -> None:
        if rule.enforced and not self.rule.enforced:
            self.proven = 0.0  # That proof may be old.
        self.rule = rule

    def add(self, sample: Sample, seconds: float, surely_ran: float) -> None:
        self.seconds += surely_ran

    def take_back(self, seconds: float) -> None:
        self.seconds = max(0.0, self.seconds - seconds)

    def start_afresh(self, now: float) -> None:
        if self._answered:
            self.emptied = now
        self.seconds = self.proven = self._answered = 0.0

    def learn(self, slot: Slot, now: float) -> None:
        output = slot.job.output
        if output.problem or output.written != self._output.written:
            self.seconds = self.proven = 0.0
        elif self._output.update not in (None, output.update):  # None after a restart of ours.
            self.proven = self._answered - _MTIME_STEP
        self._answered, self._output = self.seconds, output

    def wants_answer(self, now: float, answered: float) -> bool:
        """Only the startd knows when the job last wrote."""
        return 0 < min(60, self.rule.timeout / 4) <= now - answered

    @property
    def seconds_left(self) -> float | None:
        return max(0.0, self.rule.timeout - self.seconds) if self.rule.timeout else None

    @property
    def is_stalled(self) -> bool:
        return 0 < self.rule.timeout <= self.proven

    def is_on_course(self, state: str) -> bool:
        """A busy job is taken to be writing, until an update has shown that it is not."""
        return state == LOW or (state == WORKING and self.proven > 0)

    @property
    def problem(self) -> str:
        if not self.rule.timeout:
            return self.rule.problem
        return self._output.problem or ("" if self.rule.enforced else self.rule.why_not_enforced)

    def stall_in_words(self) -> str:
        timeout = text.duration(self.rule.timeout)
        return f"Job wrote nothing to its output or error file for {timeout} ({self.rule.whose})"

    def saved(self) -> list[float]:
        return [self._answered, *self._output.written]

    def restore(self, saved: list[float]) -> None:
        """The silence must be proven again, as the job may have written meanwhile."""
        self._answered, *written = saved
        self.seconds, self._output = self._answered, Output(tuple(written))

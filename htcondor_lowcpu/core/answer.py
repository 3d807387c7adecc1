"""What the startd last said of a run, and when to ask it again."""

from __future__ import annotations

import math

from .sample import Sample, Slot

_FRESH_SECONDS = 30  # How long an answer supports a verdict that stands.


class Answer:
    def __init__(self) -> None:
        self.slot: Slot | None = None
        self.time = -math.inf
        self.is_outdated = True  # Something has happened that the startd may know more about.
        self.put_off = -math.inf  # The last round in which a question waited for others.
        self._suspended_seconds = 0.0  # The job's total, in the answer.
        self._unchecked_seconds = 0.0  # Counted as running time since the answer.

    def outdate(self) -> None:
        self.is_outdated = True

    @property
    def says_suspended(self) -> bool:
        return self.slot is not None and self.slot.suspended

    def compare(self, before: Sample, sample: Sample) -> None:
        """Only the startd can tell a suspended job from a job that has stopped itself."""
        may_have_resumed = self.says_suspended and (not sample.quiet or before.problem)
        if sample.look.stopped != before.look.stopped or may_have_resumed:
            self.outdate()

    def count(self, seconds: float) -> None:
        """These seconds have been counted as running time."""
        self._unchecked_seconds += seconds

    def replace(self, slot: Slot, now: float) -> float:
        """Gives the counted seconds in which the job turns out to have been suspended."""
        unseen = min(slot.suspended_seconds - self._suspended_seconds, self._unchecked_seconds)
        self.slot, self.time, self.is_outdated = slot, now, False
        self._suspended_seconds, self._unchecked_seconds = slot.suspended_seconds, 0.0
        return max(0.0, unseen)

    def is_fresh(self, now: float) -> bool:
        return now - self.time <= _FRESH_SECONDS

    def is_due(self, now: float, state_began: float, is_unsettled: bool) -> bool:
        """A suspension, or any other state that `is_unsettled`, may end unseen.

        The longer such a state has lasted, the less often the startd is asked.
        """
        if self.is_outdated:
            return True
        may_end_unseen = is_unsettled or self.says_suspended
        return may_end_unseen and now - self.time >= min(300, max(5, self.time - state_began))

    def saved(self) -> list[float]:
        return [self._suspended_seconds, self._unchecked_seconds]

    def restore(self, saved: list[float]) -> None:
        self._suspended_seconds, self._unchecked_seconds = saved

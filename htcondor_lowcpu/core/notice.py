"""Notice of a hold, during which the access point copies the job's output. A hold waits for it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from .rule import Rule

_LONGEST = 420  # A collector may hear of a notice only with the node's next update, 300 s later.
# Of the timeout. At three minutes that leaves two for the news to travel and the copy to be made.
_SHARE = 2 / 3


class Course(NamedTuple):
    """Where a job is heading under one of its rules."""

    name: str  # The attribute that has the rule's timeout.
    rule: Rule
    seconds_left: float  # Running time until the job is stalled, if it does nothing more.
    is_under: bool  # The job is under the rule's limit just now.


class Notice:
    """All times are running time, so a notice pauses while its job is suspended."""

    def __init__(self) -> None:
        self.seconds_left: dict[str, float] = {}  # By the name of each rule that has given notice.
        self.files = ""  # LowCPUOutputFiles.
        self._step = 0.0  # The time that the last sample covered.

    def add(self, seconds: float) -> None:
        self._step = seconds
        for name, left in self.seconds_left.items():
            self.seconds_left[name] = max(0.0, left - seconds)

    def review(self, courses: Iterable[Course], sample_interval: float) -> None:
        """Give notice for each enforced rule that is near a hold, and withdraw any other notice."""
        before, self.seconds_left = self.seconds_left, {}
        for name, rule, to_stall, is_under in courses:
            length = min(_LONGEST, _SHARE * rule.timeout)
            if not rule.enforced or to_stall >= length + sample_interval:
                continue
            if name in before:
                # A burst of work ends the notice only if the burst puts the stall off.
                if is_under or to_stall <= before[name] + 2 * sample_interval:
                    self.seconds_left[name] = before[name]
            elif is_under or not to_stall:
                # In the ordinary course the notice fell due during the last sample.
                self.seconds_left[name] = max(length - self._step, length / 2)

    def is_served(self, name: str) -> bool:
        return self.seconds_left.get(name) == 0

    def seconds_to_hold(self, courses: Iterable[Course]) -> float | None:
        """By the first of the rules that have given notice. None if none has."""
        holds = [
            max(course.seconds_left, self.seconds_left[course.name])
            for course in courses
            if course.rule.enforced and course.name in self.seconds_left
        ]
        return min(holds, default=None)

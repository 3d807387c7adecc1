"""Notice of a hold, during which the access point copies the job's output. A hold waits for it."""

from __future__ import annotations

from collections.abc import Iterable

from .kinds.kind import Tracker

_LONGEST = 420  # A collector may hear of a notice only with the node's next update, 300 s later.
# Of the timeout. At three minutes that leaves two for the news to travel and the copy to be made.
_SHARE = 2 / 3


class Notice:
    """All times are running time, so a notice pauses while its job is suspended."""

    def __init__(self) -> None:
        self.seconds_left: dict[str, float] = {}  # By the name of each rule that has given notice.
        self._step = 0.0  # The time that the last sample covered.
        self.is_paused = False

    def pause(self) -> None:
        """A notice that waits its turn to be published is of no use to the access point yet."""
        self.is_paused = True

    def resume(self) -> None:
        self.is_paused = False

    def add(self, seconds: float) -> None:
        self._step = seconds
        if not self.is_paused:
            for name, left in self.seconds_left.items():
                self.seconds_left[name] = max(0.0, left - seconds)

    def review(self, trackers: Iterable[Tracker], sample_interval: float) -> None:
        """Give notice for each enforced rule that is near a hold, and withdraw any other notice."""
        before, self.seconds_left = self.seconds_left, {}
        for tracker in trackers:
            if not tracker.rule.enforced or (to_stall := tracker.seconds_left) is None:
                continue
            name, length = tracker.kind.name, min(_LONGEST, _SHARE * tracker.rule.timeout)
            if to_stall >= length + sample_interval:
                continue
            if name in before:
                # A burst of work ends the notice only if the burst puts the stall off.
                if tracker.is_under or to_stall <= before[name] + 2 * sample_interval:
                    self.seconds_left[name] = min(before[name], length)
            elif tracker.is_under or not to_stall:
                # In the ordinary course the notice fell due during the last sample.
                self.seconds_left[name] = max(length - self._step, length / 2)

    def is_served(self, name: str) -> bool:
        return self.seconds_left.get(name) == 0

    def seconds_to_hold(self, trackers: Iterable[Tracker]) -> float | None:
        """By the first of the job's rules to hold it. None unless one of them has given notice."""
        holds = {
            tracker.kind.name: max(to_stall, self.seconds_left.get(tracker.kind.name, 0.0))
            for tracker in (trackers if self.seconds_left else ())
            if tracker.rule.enforced and (to_stall := tracker.seconds_left) is not None
        }
        return min(holds.values()) if holds.keys() & self.seconds_left.keys() else None

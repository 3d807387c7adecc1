"""Whether a job's GPUs are at work, from the startd's counter of their busy seconds."""

from __future__ import annotations

import math

_BUSY_FRACTION = 0.01
_REPORT_SECONDS = 15  # HTCondor's GPU monitor reports about every 10 s.


class GpuWatch:
    def __init__(self) -> None:
        self._last: tuple[float, float] | None = None
        self._advanced = -math.inf
        self.known = False
        self.busy = False

    def note(self, now: float, counter: float | None) -> None:
        if counter is None:
            self._last, self.known, self.busy = None, False, False
            return
        if self._last is not None:
            then, before = self._last
            # A counter that fell was reset, and says nothing of the time between.
            if counter < before or counter - before > _BUSY_FRACTION * min(now - then, 60):
                self._advanced = now
        self.known = self._last is not None
        self.busy = now - self._advanced <= _REPORT_SECONDS
        self._last = now, counter

"""The longest time over which a mean was under a limit. Pure."""

from __future__ import annotations

from array import array
from bisect import bisect_right


class Lull:
    def __init__(self, limit: float) -> None:
        self._limit, self._seconds, self.longest = limit, 0.0, 0.0
        self.start_afresh()

    def add(self, seconds: float, credit: float) -> None:
        """The mean since a moment is under the limit if the surplus over the limit has shrunk.

        So the longest lull that ends now began at the first record high above the present surplus.
        """
        self._seconds += seconds
        self._surplus += credit - seconds * self._limit / 100
        at = bisect_right(self._highs, self._surplus)
        if at < len(self._highs):
            self.longest = max(self.longest, self._seconds - self._high_times[at])
        else:
            self._highs.append(self._surplus)
            self._high_times.append(self._seconds)

    def start_afresh(self) -> None:
        self._surplus = 0.0
        self._highs, self._high_times = array("d", [0.0]), array("d", [self._seconds])

"""How many cores a run needs in its busy stretches."""

from __future__ import annotations

import math
from collections import defaultdict

_BRIEF_SHARE = 0.1  # Peaks that last for less of a run than this need no cores of their own.
_COUNTING_ERROR = 0.05  # Cores.


def whole_cores(cores: float) -> int:
    """The smallest request that covers this use."""
    return max(1, math.ceil(cores - _COUNTING_ERROR))


class Demand:
    def __init__(self) -> None:
        self._seconds: dict[int, float] = defaultdict(float)  # By the cores that were needed.

    def add(self, seconds: float, cpu: float) -> None:
        """`cpu` includes the time for which the job waited for a CPU."""
        if seconds > 0:
            self._seconds[whole_cores(cpu / seconds)] += seconds

    @property
    def busy_cores(self) -> int | None:
        """The fewest cores that were enough for over nine tenths of the running time."""
        brief, busier = _BRIEF_SHARE * sum(self._seconds.values()), 0.0
        for cores in sorted(self._seconds, reverse=True):
            busier += self._seconds[cores]
            if busier >= brief:
                return cores
        return None

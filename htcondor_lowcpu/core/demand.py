"""How many cores a run needs in its busy stretches, and how much memory to request."""

from __future__ import annotations

import math
from collections import defaultdict

SHORTEST_ADVISED = 300  # Seconds.
# HTCondor's peak is the highest of its samples, by default one in five minutes. It takes several
# to mean anything, and a wide margin to cover what happened between them.
_SHORTEST_WITH_MEMORY, _MEMORY_MARGIN, _MEMORY_STEP = 1800, 1.5, 256
_BRIEF_SHARE = 0.1  # Peaks that last for less of a run than this need no cores of their own.
_COUNTING_ERROR = 0.05  # Cores.


def whole_cores(cores: float) -> int:
    """The smallest request that covers this use."""
    return max(1, math.ceil(cores - _COUNTING_ERROR))


def trusted_peak(resident_kb: float, image_kb: float, slot_mb: float, seconds: float) -> int | None:
    """In MB, from HTCondor's ResidentSetSize and ImageSize.

    If the second is far larger, it is either a peak that the first missed or only address space.
    A figure over the slot's memory can be file cache, or shared pages that count many times.
    """
    peak, agree = math.ceil(max(resident_kb, image_kb) / 1024), image_kb <= 2 * resident_kb
    return peak if agree and 0 < peak <= slot_mb and seconds >= _SHORTEST_WITH_MEMORY else None


def less_memory(peak_mb: float, requested_mb: float) -> int | None:
    """A request_memory with a margin. None unless it saves a quarter or more."""
    enough = _MEMORY_STEP * math.ceil(_MEMORY_MARGIN * peak_mb / _MEMORY_STEP)
    return enough if 0 < enough <= 0.75 * requested_mb else None


def memory_in_words(peak_mb: float, requested_mb: float) -> list[str]:
    said = [
        f"The most memory that HTCondor saw in use was {peak_mb:,.0f} of {requested_mb:,.0f} MB."
    ]
    if enough := less_memory(peak_mb, requested_mb):
        said.append(
            f"Unless it has brief peaks, set request_memory = {enough}, which leaves a margin."
        )
    return said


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

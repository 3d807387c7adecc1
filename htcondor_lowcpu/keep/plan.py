"""When a copy is made, how large it may be, and when it is dropped. Pure."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from ..condor.hold import is_ours
from ..condor.job_status import COMPLETED, ON_A_SLOT
from .fetch import RUN_BYTES
from .store import DAYS, TOTAL_BYTES, Copy

LEAST_BYTES = 128_000  # Each run gets this much, however many there are.
_SHORTEST_GAP = 20
_OVERDUE_SECONDS = 600  # When many jobs are held at once, the schedd can hear of it minutes late.


def is_due(copy: Copy, now: float) -> bool:
    """Fetches come closer together as the hold nears, and further apart if it does not come."""
    left = copy.hold_time - now
    early = 3 * left if copy.files else 0  # With nothing in hand, it is tried again soon.
    return now - copy.fetched >= max(_SHORTEST_GAP, early, -left / 2)


def budget(used: int, free: int, runs: int) -> int:
    """The bytes for one of this many runs that are near a hold. 0 if the disk is too full."""
    if free < LEAST_BYTES:
        return 0
    share = min(TOTAL_BYTES - used, free) // runs
    return max(LEAST_BYTES, min(RUN_BYTES, share))


def is_running(copy: Copy, job: Mapping[str, Any]) -> bool:
    return job.get("JobStatus") in ON_A_SLOT and job.get("JobCurrentStartDate") == copy.started


def has_outlived_its_hold(copy: Copy, now: float) -> bool:
    """A slot's absence from the collector proves no recovery, so the hold must be overdue too."""
    return now > copy.hold_time + _OVERDUE_SECONDS


def may_have_been_held(copy: Copy, job: Mapping[str, Any], now: float) -> bool:
    """For a run that has ended. The job may since have been released, removed or forgotten.

    A hold that was due can also have ended the run without the schedd's hearing of it.
    """
    if not job:
        return True
    if job.get("JobStatus") == COMPLETED and job.get("JobCurrentStartDate") == copy.started:
        return False
    return is_ours(job) or is_ours(job, "Last") or now >= copy.hold_time


def surplus(copies: Collection[Copy], now: float) -> list[Copy]:
    """The final copies that are too old, and then the oldest of whoever has the most."""
    final = sorted((copy for copy in copies if copy.ended), key=lambda copy: copy.fetched)
    dropped = [copy for copy in final if now - copy.fetched > DAYS * 86400]
    excess = sum(copy.size for copy in copies) - sum(copy.size for copy in dropped) - TOTAL_BYTES
    if excess <= 0:
        return dropped
    by_reader: dict[str, list[Copy]] = {}
    sizes: Counter[str] = Counter()
    for copy in reversed(final[len(dropped) :]):
        by_reader.setdefault(copy.reader, []).append(copy)
        sizes[copy.reader] += copy.size
    while excess > 0 and +sizes:
        copy = by_reader[max(sizes, key=sizes.__getitem__)].pop()
        sizes[copy.reader] -= copy.size
        excess -= copy.size
        dropped.append(copy)
    return dropped

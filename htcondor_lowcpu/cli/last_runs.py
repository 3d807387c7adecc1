"""Whether the run that was held still lives. A job released meanwhile runs twice at once."""

from __future__ import annotations

import time
from collections import defaultdict

from ..condor import ads
from .errors import CommandError
from .jobs import JobId, collected_slots, startd_slots

ATTRIBUTES = (
    *("GlobalJobId", "EnteredCurrentStatus", "LastPublicClaimId"),
    *("JobMaxVacateTime", "KillSigTimeout", "LastRemotePool"),
)
# cron/policy.conf and hooks/schedd.conf have the first two as well.
_GRACE_SECONDS, _MARGIN_SECONDS = 30, 20
_LONGEST_SECONDS = 86400  # A node whose KILL ignores our holds allows its own vacate time.
_MOST_NODES = 4  # That are asked themselves. Each that does not answer takes seconds.


def alive(pool: str | None, held: list[ads.Ad]) -> set[JobId]:
    """Those of the held jobs whose last run is, or may be, still on its slot."""
    now, by_startd = time.time(), defaultdict(list)
    for job in held:
        claim = str(ads.literal(job, "LastPublicClaimId") or "")
        if claim and _age(job, now) < max(_LONGEST_SECONDS, _time_to_end(job)):
            by_startd[claim.partition("#")[0]].append(job)
    found: set[JobId] = set()
    unanswered = []
    for address, jobs in by_startd.items():
        slots = startd_slots(address, jobs) if len(by_startd) <= _MOST_NODES else None
        found.update(slots or ())
        unanswered += jobs if slots is None else []
    try:
        found.update(collected_slots(pool, unanswered))
        # A collector lags, and knows nothing of other pools.
        unknown = [
            job
            for job in unanswered
            if "LastRemotePool" in job or _age(job, now) <= _GRACE_SECONDS + _MARGIN_SECONDS
        ]
    except CommandError:
        unknown = unanswered
    return found | {JobId.of(job) for job in unknown if _age(job, now) <= _time_to_end(job)}


def _age(job: ads.Ad, now: float) -> float:
    held = ads.literal(job, "EnteredCurrentStatus")
    return now - held if isinstance(held, int) else 0


def _time_to_end(job: ads.Ad) -> float:
    asked = ads.literals(job, ("JobMaxVacateTime", "KillSigTimeout")).values()
    grace = next((seconds for seconds in asked if not isinstance(seconds, str)), _GRACE_SECONDS)
    return float(grace + _MARGIN_SECONDS)

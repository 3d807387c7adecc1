"""Telling a fault of the site's, which stops several owners' jobs at once, from hung jobs."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

MIN_OWNERS = 3
TOGETHER_SECONDS = 600
TOGETHER = ""  # The place of an outage that has none, as when the node's uplink has died.


class Member(NamedTuple):
    """A running job."""

    owner: str
    quiet_since: float | None = None  # None unless it has been quiet for a while.
    has_worked: bool = False  # One that was quiet from its start did not go quiet.
    blocked_on: str = ""  # A mount or a server.


class Outage(NamedTuple):
    place: str
    jobs: list[int]  # Those that it excuses, by their positions among the members.


class OutageWatch:
    def __init__(self) -> None:
        self._began: dict[str, float] = {}  # By place.
        self._last_seen: dict[str, float] = {}

    def outages(self, now: float, jobs: Sequence[Member], grace: float) -> list[Outage]:
        """Those that have lasted for less than the grace."""
        # After a short break, as when new jobs start, an outage resumes and its grace runs on.
        for place, seen in list(self._last_seen.items()):
            if now - seen > TOGETHER_SECONDS:
                del self._began[place], self._last_seen[place]
        found = [*_at_one_place(jobs), *self._together(now, jobs)]
        for outage in found:
            self._began.setdefault(outage.place, now)
            self._last_seen[outage.place] = now
        return [outage for outage in found if now - self._began[outage.place] < grace]

    def _together(self, now: float, jobs: Sequence[Member]) -> list[Outage]:
        """Most of the jobs of each of several owners have gone quiet within some minutes."""
        since = self._began.get(TOGETHER, now) - TOGETHER_SECONDS
        quiet = [
            position
            for position, job in enumerate(jobs)
            if job.quiet_since is not None and job.quiet_since >= since
        ]
        # Once it has begun, jobs that start into it count too.
        stopped = Counter(
            jobs[at].owner for at in quiet if jobs[at].has_worked or TOGETHER in self._began
        )
        running = Counter(job.owner for job in jobs)
        owners = [owner for owner, count in stopped.items() if 2 * count > running[owner]]
        return [Outage(TOGETHER, quiet)] if len(owners) >= MIN_OWNERS else []


def _at_one_place(jobs: Sequence[Member]) -> list[Outage]:
    places = defaultdict(list)
    for position, job in enumerate(jobs):
        if job.blocked_on:
            places[job.blocked_on].append(position)
    return [
        Outage(place, blocked)
        for place, blocked in places.items()
        if len({jobs[at].owner for at in blocked}) >= MIN_OWNERS
    ]

"""Telling a fault of the site's, which blocks everybody's jobs at once, from hung jobs."""

from __future__ import annotations

import math
from collections.abc import Collection

MIN_OWNERS = 3
TOGETHER_SECONDS = 600


class OutageWatch:
    def __init__(self) -> None:
        self._began: float | None = None
        self._last_seen = -math.inf

    def excuses(
        self, now: float, quiet: Collection[tuple[str, float]], running: int, grace: float
    ) -> bool:
        """`quiet` has the owner of each quiet job and when it went quiet, of `running` jobs."""
        if not _most(quiet, running):
            if now - self._last_seen > TOGETHER_SECONDS:
                self._began = None  # After a shorter break, as when new jobs start, it resumes.
            return False
        if self._began is None:
            together = [job for job in quiet if now - job[1] <= TOGETHER_SECONDS]
            if not _most(together, running - len(quiet) + len(together)):
                return False
            self._began = now
        self._last_seen = now
        return now - self._began < grace


def _most(quiet: Collection[tuple[str, float]], running: int) -> bool:
    return 2 * len(quiet) > running and len({owner for owner, _ in quiet}) >= MIN_OWNERS

"""Telling a fault of the site's, which blocks everybody's jobs at once, from hung jobs. Pure."""

from __future__ import annotations

from collections.abc import Collection

MIN_OWNERS = 3
TOGETHER_SECONDS = 600


class OutageWatch:
    def __init__(self) -> None:
        self._began: float | None = None

    def excuses(
        self, now: float, quiet: Collection[tuple[str, float]], running: int, grace: float
    ) -> bool:
        """`quiet` has the owner of each quiet job and when it went quiet, of `running` jobs."""
        if not _most(quiet, running):
            self._began = None
        elif self._began is None:
            together = [job for job in quiet if now - job[1] <= TOGETHER_SECONDS]
            if _most(together, running - len(quiet) + len(together)):
                self._began = now
        return self._began is not None and now - self._began < grace


def _most(quiet: Collection[tuple[str, float]], running: int) -> bool:
    return 2 * len(quiet) > running and len({owner for owner, _ in quiet}) >= MIN_OWNERS

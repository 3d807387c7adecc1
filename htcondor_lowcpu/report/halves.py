"""A released way to add up histories. It makes one pass, as `report` does."""

from __future__ import annotations

from collections.abc import Callable

from ..history.reader import HistoryError, read_records
from .runs import Runs
from .summary import Totals

WORTHWHILE_BYTES = 20 << 20


def add_up(
    paths: list[str],
    empty: Callable[[], Totals],
    warn: Callable[[str], None],
    progress: Callable[[int], None],
) -> Totals | None:
    """None if a file cannot be read."""
    totals = empty()
    try:
        totals.add(Runs(read_records(paths, warn, progress)))
    except HistoryError:
        return None
    return totals

"""Adding up large histories on two cores.

Passing records between processes costs as much as parsing them. So each process reads every line,
and parses only those of its own half of the runs.
"""

from __future__ import annotations

import contextlib
import multiprocessing
import re
from collections.abc import Callable

from ..history.reader import HistoryError, read_records
from .runs import Runs
from .summary import Totals

WORTHWHILE_BYTES = 20 << 20
# All records of a run have the same start. A line that may be torn stays in the first half.
_ODD_START = re.compile(r'"start"\s*:\s*\d*[13579][\s,.}]')


def _is_in_second_half(line: str) -> bool:
    return line.rstrip().endswith("}") and _ODD_START.search(line) is not None


def _add_up(
    paths: list[str], empty: Callable[[], Totals], second: bool, progress: Callable[[int], None]
) -> tuple[Totals, list[str]]:
    totals, warnings = empty(), list[str]()
    records = read_records(
        paths, warnings.append, progress, lambda line: _is_in_second_half(line) == second
    )
    totals.add(Runs(records))
    return totals, warnings


def add_up(
    paths: list[str],
    empty: Callable[[], Totals],
    warn: Callable[[str], None],
    progress: Callable[[int], None],
) -> Totals | None:
    """None if it takes a single pass to say exactly what is wrong with the files."""
    ours, theirs = multiprocessing.Pipe(duplex=False)

    def second_half() -> None:
        ours.close()
        with contextlib.suppress(BaseException):  # The single pass will meet it and report it.
            theirs.send(_add_up(paths, empty, True, lambda _: None))

    child = multiprocessing.get_context("fork").Process(target=second_half)
    with ours, theirs:
        child.start()
        theirs.close()
        try:
            totals, warnings = _add_up(paths, empty, False, progress)
            second, its_warnings = ours.recv()
        except (HistoryError, EOFError):
            return None
        finally:
            child.kill()
            child.join()
    if not set(its_warnings) <= set(warnings):
        return None
    for warning in warnings:
        warn(warning)
    totals.merge(second)
    return totals

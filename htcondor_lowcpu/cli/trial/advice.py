"""Values that would have left a command alone, with room to spare. Pure."""

from __future__ import annotations

import math
from statistics import median
from typing import NamedTuple

from ... import quantities
from ...core.states import LOW, STALLED
from ...history.ladder import LIMITS, WINDOWS
from .course import Course

MARGIN = 2
_STEPS, _RESTING_STEPS = 120, 3
_TIMEOUTS = (*WINDOWS, 57600, 86400)
_LIMITS = (*LIMITS, 100, 200, 400)


class Advice(NamedTuple):
    timeout: int
    limit: float


def levels(course: Course) -> tuple[float | None, float]:
    """Percent of a core at rest, which is None if it was never seen to rest, and at work.

    A framework that polls never falls to nothing, but its rest is far below its work.
    """
    rates = course.rates(max(1, min(_STEPS, int(course.seconds))))
    divide = min(max(rates), 100) / 2
    working = min(100.0, median(rate for rate in rates if rate >= divide))
    low = [rate for rate in rates if rate < divide]
    rests = len(low) >= _RESTING_STEPS and MARGIN**2 * median(low) <= working
    return median(low) if rests else None, working


def advise(course: Course, finished: bool) -> Advice | None:
    """None if the command failed or was ended in a lull, which may have been a real hang."""
    resting, working = levels(course)
    if resting and MARGIN * resting > course.rule.limit:  # The limit would not catch it at rest.
        between = float(f"{math.sqrt(resting * working):.1g}")
        return Advice(_rounded_up(MARGIN * course.longest_lull_under(between)), between)
    if not finished and course.state in (LOW, STALLED):
        return None
    lower = [limit for limit in _LIMITS if MARGIN * limit <= (course.lowest_percent or 0)]
    if course.held_for_cpu and lower and course.longest_lull > course.seconds / 2:
        # It never stopped, but works slowly. A longer timeout would only put the hold off.
        return Advice(_rounded_up(MARGIN * course.rule.timeout), lower[-1])
    return Advice(_rounded_up(MARGIN * course.longest_lull), course.rule.limit)


def output_timeout(course: Course) -> int | None:
    """None if its output was not watched, or it ended in a silence that may have been a hang."""
    if not course.output_timeout or (course.hold and not course.worked_again):
        return None
    return _rounded_up(MARGIN * course.longest_silence)


def io_limit(course: Course) -> int | None:
    """One that the traffic which it still had when it was held would have reached."""
    most = int(course.diagnosis.traffic / MARGIN) if course.held_for_cpu and course.diagnosis else 0
    return most - most % 10 ** (len(str(most)) - 1) or None


def _rounded_up(seconds: float) -> int:
    """0, which opts out, if no timeout is long enough."""
    days = 86400 * math.ceil(seconds / 86400)
    longer = days if days <= quantities.MAX_SECONDS else 0
    return next((timeout for timeout in _TIMEOUTS if timeout >= seconds), longer)

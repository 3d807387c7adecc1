"""Values that would have left a command alone, with room to spare. Pure."""

from __future__ import annotations

import math
from typing import NamedTuple

from .. import quantities
from ..history.ladder import LIMITS, WINDOWS
from ..verdict import LOW, STALLED
from .course import Course

MARGIN = 2
_TIMEOUTS = (*WINDOWS, 57600, 86400)
_LIMITS = (*LIMITS, 100, 200, 400)


class Advice(NamedTuple):
    timeout: int
    limit: float


def advise(course: Course, finished: bool) -> Advice | None:
    """None if the command failed or was ended in a lull, which may have been a real hang."""
    if not finished and course.state in (LOW, STALLED):
        return None
    lower = [limit for limit in _LIMITS if MARGIN * limit <= (course.lowest_percent or 0)]
    if course.hold and lower and course.longest_lull > course.seconds / 2:
        # It never stopped, but works slowly. A longer timeout would only put the hold off.
        return Advice(_rounded_up(MARGIN * course.rule.timeout), lower[-1])
    return Advice(_rounded_up(MARGIN * course.longest_lull), course.rule.limit)


def _rounded_up(seconds: float) -> int:
    """0, which opts out, if no timeout is long enough."""
    days = 86400 * math.ceil(seconds / 86400)
    longer = days if days <= quantities.MAX_SECONDS else 0
    return next((timeout for timeout in _TIMEOUTS if timeout >= seconds), longer)

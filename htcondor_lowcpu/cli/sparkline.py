"""Rates over time, as one line of text."""

from __future__ import annotations

import math
from collections.abc import Sequence

_BLOCKS, _ASCII = "▁▂▃▄▅▆▇█", "_.:-=+*#"
UNKNOWN_MARK = "?"


def sparkline(rates: Sequence[float | None], limit: float, encoding: str) -> str:
    """The lowest mark is for rates under the limit, and only for those."""
    marks = _BLOCKS if "utf" in encoding.lower() else _ASCII
    top = max([limit, *(rate for rate in rates if rate is not None)])

    def mark(rate: float | None) -> str:
        if rate is None:
            return UNKNOWN_MARK
        return marks[0 if rate < limit else math.ceil(rate / top * (len(marks) - 1))]

    return "".join(map(mark, rates))

"""A run's CPU use and I/O over time, in a bounded number of equal stretches. Pure."""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterator, Sequence
from typing import Any

from .ladder import STEP_SECONDS

MOST_STRETCHES = 40
_TOP_MARK, _UNKNOWN_MARK = 9, "-"
MARKS = "0123456789" + _UNKNOWN_MARK


class Timeline:
    """One rate over time. When it is full, its stretches are joined in pairs."""

    def __init__(self) -> None:
        self.step = STEP_SECONDS
        self._last_seconds = 0.0  # The length of the last stretch. All others are a whole step.
        # For each stretch, the seconds that were measured and the amount in them.
        self._measured, self._amounts = array("d", [0.0]), array("d", [0.0])

    def add(self, seconds: float, rate: float | None) -> None:
        while seconds > 0:
            if self._last_seconds >= self.step:
                self._begin_stretch()
            part = min(seconds, self.step - self._last_seconds)
            self._last_seconds += part
            seconds -= part
            if rate is not None:
                self._measured[-1] += part
                self._amounts[-1] += rate * part

    def _begin_stretch(self) -> None:
        if len(self._measured) == MOST_STRETCHES:
            self._measured, self._amounts = _in_pairs(self._measured), _in_pairs(self._amounts)
            self.step *= 2
        self._measured.append(0.0)
        self._amounts.append(0.0)
        self._last_seconds = 0.0

    def _rates(self) -> Iterator[float | None]:
        """Unknown for a stretch of which most was not measured."""
        lengths = [*[self.step] * (len(self._measured) - 1), self._last_seconds]
        for length, measured, amount in zip(lengths, self._measured, self._amounts):
            yield amount / measured if measured and measured >= length / 2 else None

    def recorded(self, limit: float) -> list[Any] | None:
        """Its peak, and a mark for each stretch. None if nothing was measured."""
        rates = list(self._rates())
        known = [rate for rate in rates if rate is not None]
        if not known:
            return None
        peak = max(known)
        return [round(peak, 2), "".join(_mark(rate, peak, limit) for rate in rates)]


def _in_pairs(figures: array[float]) -> array[float]:
    return array("d", map(sum, zip(figures[::2], figures[1::2])))


def _mark(rate: float | None, peak: float, limit: float) -> str:
    if rate is None:
        return _UNKNOWN_MARK
    return "0" if rate < limit or not rate else str(math.ceil(rate / peak * _TOP_MARK))


def rates_of(recorded: Sequence[Any], limit: float) -> list[float | None]:
    """What `recorded` has kept: 0 for a rate under the limit, and others to a ninth of the peak."""
    peak, marks = recorded
    rates: dict[str, float | None] = {_UNKNOWN_MARK: None, "0": 0.0}
    for mark in range(1, _TOP_MARK + 1):
        rates[str(mark)] = max(limit, peak * mark / _TOP_MARK)
    return [rates[mark] for mark in marks]

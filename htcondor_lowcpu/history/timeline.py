"""A run's CPU use and I/O over time, in a bounded number of equal stretches. Pure."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .ladder import STEP_SECONDS

MOST_STRETCHES = 40
_TOP_MARK, _UNKNOWN_MARK = 9, "-"
MARKS = "0123456789" + _UNKNOWN_MARK


@dataclass
class _Stretch:
    seconds: float = 0.0
    measured: float = 0.0  # The seconds that `amount` covers.
    amount: float = 0.0

    def rate(self) -> float | None:
        """Unknown if most of the stretch was not measured."""
        if not self.measured or self.measured < self.seconds / 2:
            return None
        return self.amount / self.measured

    def joined(self, other: _Stretch) -> _Stretch:
        return _Stretch(
            self.seconds + other.seconds, self.measured + other.measured, self.amount + other.amount
        )


class Timeline:
    """One rate over time. When it is full, its stretches are joined in pairs."""

    def __init__(self) -> None:
        self.step = STEP_SECONDS
        self._stretches = [_Stretch()]

    def add(self, seconds: float, rate: float | None) -> None:
        while seconds > 0:
            last = self._stretches[-1]
            if last.seconds >= self.step:
                self._begin_stretch()
                continue
            part = min(seconds, self.step - last.seconds)
            last.seconds += part
            seconds -= part
            if rate is not None:
                last.measured += part
                last.amount += rate * part

    def _begin_stretch(self) -> None:
        if len(self._stretches) == MOST_STRETCHES:
            pairs = zip(self._stretches[::2], self._stretches[1::2])
            self._stretches = [first.joined(second) for first, second in pairs]
            self.step *= 2
        self._stretches.append(_Stretch())

    def recorded(self, limit: float) -> list[Any] | None:
        """Its peak, and a mark for each stretch. None if nothing was measured."""
        rates = [stretch.rate() for stretch in self._stretches]
        known = [rate for rate in rates if rate is not None]
        if not known:
            return None
        peak = max(known)
        return [round(peak, 2), "".join(_mark(rate, peak, limit) for rate in rates)]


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

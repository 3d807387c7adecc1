"""Which runs each timeout and limit would have held, and what those runs did next. Pure."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from ..history.ladder import LIMITS, WINDOWS
from .runs import Run, sequel


@dataclass
class _Holds:
    false: int = 0
    unknown: int = 0
    stayed_low: int = 0
    cut_short: int = 0
    freed_core_seconds: float = 0.0
    example: str = ""

    def counts(self) -> dict[str, int]:
        return {
            "held": self.false + self.unknown + self.stayed_low,
            "false": self.false,
            "unknown": self.unknown,
            "stayed_low": self.stayed_low,
        }


class WhatIf:
    """For the rule of `timeout` and `limit` it also keeps whose runs they were."""

    def __init__(self, timeout: int, limit: float) -> None:
        self._timeout, self._limit = timeout, limit
        self._rules = {str(window): [_Holds() for _ in LIMITS] for window in WINDOWS}
        self._chosen = self._rules[str(timeout)][LIMITS.index(limit)]
        self._judged = dict.fromkeys(self._rules, 0)
        self._workloads: dict[tuple[str, str], _Holds] = defaultdict(_Holds)
        self.runs = self._cut_short = 0

    def add(self, run: Run) -> None:
        self.runs += 1
        self._cut_short += bool(run[-1]["cut_short"])
        # For each window, the number of limits that have not held the run yet: the lowest ones.
        sparing: dict[str, int] = {}
        for number, record in enumerate(run):
            for window, figures in record["windows"].items():
                if window not in sparing:
                    if window not in self._judged:  # A later release may add windows.
                        continue
                    self._judged[window] += 1
                    sparing[window] = len(LIMITS)
                for dip in figures["dips"]:
                    first = bisect_right(LIMITS, dip[0])
                    if first < sparing[window]:
                        self._hold(run, number, dip, window, range(first, sparing[window]))
                        sparing[window] = first

    def _hold(self, run: Run, number: int, dip: list[float], window: str, limits: range) -> None:
        later_seconds, least_peak, most_peak = sequel(run, number)
        last, peak = run[-1], max(dip[3], least_peak)
        freed = (dip[1] + later_seconds) * last["cores"]
        cut_short, rules = bool(last["cut_short"]), self._rules[window]
        for at in limits:
            holds = rules[at]
            if peak >= LIMITS[at]:
                holds.false += 1
                outcome = "false"
            elif most_peak >= LIMITS[at]:
                holds.unknown += 1
                outcome = "unknown"
            else:
                holds.stayed_low += 1
                holds.freed_core_seconds += freed
                outcome = "stayed_low"
            holds.cut_short += cut_short
            if holds is self._chosen:
                workload = self._workloads[last["owner"], last["command"]]
                vars(workload)[outcome] += 1
                if not workload.example or (outcome == "false" and workload.false == 1):
                    workload.example = last["job"]

    def rules(self) -> list[dict[str, Any]]:
        return [
            {
                "timeout": int(window),
                "limit": limit,
                "judged": self._judged[window],
                **holds.counts(),
                "undecided": self._cut_short - holds.cut_short,
                "freed_core_hours": round(holds.freed_core_seconds / 3600, 3),
            }
            for window, rules in self._rules.items()
            for limit, holds in zip(LIMITS, rules)
        ]

    def chosen(self, top: int) -> dict[str, Any]:
        """The chosen rule, with the workloads that it would have hit, the most wronged first."""
        at_limit = [rule for rule in self.rules() if rule["limit"] == self._limit]
        ranked = sorted(
            self._workloads.items(),
            key=lambda item: (-item[1].false, -item[1].unknown, -item[1].stayed_low, item[0]),
        )
        return {
            **next(rule for rule in at_limit if rule["timeout"] == self._timeout),
            "clean_timeout": _clean_timeout(at_limit),
            "workload_count": len(ranked),
            "workloads": [
                {"owner": owner, "command": command, **holds.counts(), "example": holds.example}
                for (owner, command), holds in ranked[:top]
            ],
        }


def _clean_timeout(at_limit: list[dict[str, Any]]) -> int | None:
    """The shortest timeout from which none has a false hold, if the records can vouch for it."""
    clean = None
    for rule in reversed(at_limit):
        if rule["false"]:
            break
        # A hold removes the evidence, so a lack of false holds among held runs proves nothing.
        if rule["stayed_low"] > rule["unknown"]:
            clean = rule["timeout"]
    return clean

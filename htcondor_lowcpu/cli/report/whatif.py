"""Which runs each timeout and limit would have held, and what those runs did next. Pure.

A dip is a moment when a window's mean first fell under one of LIMITS. The band of a rate is
the number of LIMITS that it reaches.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from typing import Any

from ...core.rule import JOB, NO_DEFAULT
from ...history.ladder import LIMITS, WINDOWS
from ...history.record import Record
from ...history.runs import Run, sequel

OUTCOMES = FALSE, UNKNOWN, STAYED_LOW = "false", "unknown", "stayed_low"
_ALL_LIMITS = len(LIMITS)
# By window, for one limit: what became of a run that it holds, and the core-seconds after that.
Held = dict[str, tuple[str, float]]


def _outcome(at: int, least_peak_band: int, most_peak_band: int) -> str:
    """What became of a run, as seen by the limit LIMITS[at]."""
    if at < least_peak_band:
        return FALSE
    return UNKNOWN if at < most_peak_band else STAYED_LOW


def judging_window(timeout: float) -> int:
    """Its place in WINDOWS. For other timeouts, the nearest shorter one holds no fewer runs."""
    return bisect_right(WINDOWS, timeout) - 1


class WhatIf:
    """Counts the holds of every rule. For `timeout` and `limit` it also keeps whose they were."""

    def __init__(self, timeout: float, limit: float) -> None:
        self.asked_timeout, self.limit = timeout, limit
        self.timeout = WINDOWS[judging_window(timeout)]
        self._window, self._at = str(self.timeout), LIMITS.index(limit)
        self._filled: dict[tuple[str, ...], int] = defaultdict(int)  # Runs, by their windows.
        # For each kind of dip that every rule counts in the same way: how many there were, and
        # the core-seconds after them.
        self._dips: dict[tuple[Any, ...], list[float]] = defaultdict(lambda: [0, 0])
        self._workloads: dict[tuple[str, str], dict[str, int]] = defaultdict(_no_holds)
        self._examples: dict[tuple[str, str], tuple[bool, float, str]] = {}
        self._cut_short = 0
        self.left_out: Counter[str] = Counter()  # Runs that were not added, by the reason.

    def add(self, run: Run) -> Held:
        last = run[-1]
        cut_short = bool(last["cut_short"])
        self._cut_short += cut_short
        filled = last["windows"] if len(run) == 1 else {w for part in run for w in part["windows"]}
        self._filled[tuple(filled)] += 1
        bands: dict[str, int] = {}  # The lowest so far, for each window.
        dips, cores, chosen = self._dips, last["cores"], self._at
        held: Held = {}
        for number, record in enumerate(run):
            after = None
            for window, figures in record["windows"].items():
                for mean, seconds, _, peak in figures["dips"]:
                    band, before = bisect_right(LIMITS, mean), bands.get(window, _ALL_LIMITS)
                    if band >= before:
                        continue
                    bands[window] = band
                    if not after:
                        later_seconds, least, most = after = sequel(run, number)
                        most_band = bisect_right(LIMITS, most)
                    least_band = bisect_right(LIMITS, peak if peak > least else least)
                    kind = window, band, before, least_band, most_band, cut_short
                    sums, core_seconds = dips[kind], (seconds + later_seconds) * cores
                    sums[0] += 1
                    sums[1] += core_seconds
                    if band <= chosen < before:
                        held[window] = _outcome(chosen, least_band, most_band), core_seconds
        if self._window in held:
            self._blame(last, held[self._window][0])
        return held

    def _blame(self, record: Record, outcome: str) -> None:
        workload = record["owner"], record["command"]
        rank = outcome != FALSE, record["end"], record["job"]  # The earliest false hold is best.
        self._examples[workload] = min(rank, self._examples.get(workload, rank))
        self._workloads[workload]["held"] += 1
        self._workloads[workload][outcome] += 1

    def _rules(self) -> list[dict[str, Any]]:
        rules: dict[tuple[str, int], dict[str, Any]] = {
            (str(window), at): {
                "timeout": window,
                "limit": limit,
                "judged": sum(n for filled, n in self._filled.items() if str(window) in filled),
                **_no_holds(),
                "undecided": self._cut_short,
                "freed_core_hours": 0.0,
            }
            for window in WINDOWS
            for at, limit in enumerate(LIMITS)
        }
        for kind, (count, core_seconds) in self._dips.items():
            window, band, before, least_band, most_band, cut_short = kind
            for at in range(band, before):  # The limits that hold the run at this dip.
                if rule := rules.get((window, at)):  # A later release may add windows.
                    outcome = _outcome(at, least_band, most_band)
                    rule["held"] += count
                    rule[outcome] += count
                    rule["undecided"] -= count * cut_short
                    if outcome == STAYED_LOW:
                        rule["freed_core_hours"] += core_seconds / 3600
        for rule in rules.values():
            rule["freed_core_hours"] = round(rule["freed_core_hours"], 3)
        return list(rules.values())

    def figures(self, top: int) -> dict[str, Any]:
        """The chosen rule has the workloads that it would have hit, most false holds first."""
        rules, workloads = self._rules(), self._workloads
        at_limit = [rule for rule in rules if rule["limit"] == self.limit]
        ranked = sorted(workloads, key=lambda key: ([-workloads[key][n] for n in OUTCOMES], key))
        chosen = {
            **at_limit[WINDOWS.index(self.timeout)],
            "asked_timeout": self.asked_timeout,
            "clean_timeout": _clean_timeout(at_limit),
            "workload_count": len(ranked),
            "workloads": [
                dict(owner=key[0], command=key[1], **workloads[key], example=self._examples[key][2])
                for key in ranked[:top]
            ],
        }
        runs, left_out = sum(self._filled.values()), dict(sorted(self.left_out.items()))
        return {"runs": runs, "left_out": left_out, "rules": rules, "chosen": chosen}


def why_no_default_binds(rule: dict[str, Any]) -> str:
    """Of a record's rule. Empty if a site's default would apply to the run."""
    if rule["waiver"] not in (None, NO_DEFAULT):
        return str(rule["waiver"])
    return "own rule" if rule["origin"] == JOB else ""


def _no_holds() -> dict[str, int]:
    return dict.fromkeys(("held", *OUTCOMES), 0)


def _clean_timeout(at_limit: list[dict[str, Any]]) -> int | None:
    """The shortest timeout from which none has a false hold, if the records can vouch for it."""
    clean = None
    for rule in reversed(at_limit):
        if rule["false"]:
            break
        # A lack of false holds proves nothing among runs whose outcome is unknown.
        if rule["stayed_low"] > rule["unknown"]:
            clean = rule["timeout"]
    return clean

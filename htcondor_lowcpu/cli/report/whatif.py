"""Which runs each timeout and limit would have held, and what those runs did next. Pure."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from typing import Any, NamedTuple

from ...core.rule import JOB, NO_DEFAULT
from ...history.ladder import LIMITS, WINDOWS
from ...history.record import Record
from ...history.runs import Run, sequel

OUTCOMES = FALSE, UNKNOWN, STAYED_LOW = "false", "unknown", "stayed_low"
_ALL_LIMITS = len(LIMITS)
# By window, for one limit: what became of a run that it holds, and the core-seconds after that.
Held = dict[str, tuple[str, float]]


class _Kind(NamedTuple):
    """Dips that every rule counts in the same way.

    A dip is a moment when a window's mean first fell under one of LIMITS. The band of a rate is
    the number of LIMITS that it reaches.
    """

    window: str
    band: int  # Of the dip's mean.
    band_before: int  # LIMITS[band:band_before] are those that hold the run at this dip.
    least_peak_band: int
    most_peak_band: int
    cut_short: bool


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
        # For each _Kind, as a plain tuple for speed: the dips, and the core-seconds after them.
        self._dips: dict[tuple[Any, ...], list[float]] = defaultdict(lambda: [0, 0])
        self._workloads: dict[tuple[str, str], dict[str, Any]] = {}
        self._examples: dict[tuple[str, str], tuple[bool, float, str]] = {}
        self.runs = self._cut_short = 0

    def add(self, run: Run) -> Held:
        last = run[-1]
        cut_short = bool(last["cut_short"])
        self.runs += 1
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
        owner, command = record["owner"], record["command"]
        if (owner, command) not in self._workloads:
            self._workloads[owner, command] = {"owner": owner, "command": command, **_no_holds()}
        workload = self._workloads[owner, command]
        rank = outcome != FALSE, record["end"], record["job"]  # The earliest false hold is best.
        if rank <= self._examples.setdefault((owner, command), rank):
            self._examples[owner, command], workload["example"] = rank, record["job"]
        workload["held"] += 1
        workload[outcome] += 1

    def rules(self) -> list[dict[str, Any]]:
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
        for key, (count, core_seconds) in self._dips.items():
            kind = _Kind(*key)
            for at in range(kind.band, kind.band_before):
                rule = rules.get((kind.window, at))  # A later release may add windows.
                if rule:
                    outcome = _outcome(at, kind.least_peak_band, kind.most_peak_band)
                    rule["held"] += count
                    rule[outcome] += count
                    rule["undecided"] -= count * kind.cut_short
                    if outcome == STAYED_LOW:
                        rule["freed_core_hours"] += core_seconds / 3600
        for rule in rules.values():
            rule["freed_core_hours"] = round(rule["freed_core_hours"], 3)
        return list(rules.values())

    def chosen(self, top: int) -> dict[str, Any]:
        """The chosen rule, with the workloads that it would have hit, most false holds first."""
        at_limit = [rule for rule in self.rules() if rule["limit"] == self.limit]
        ranked = sorted(
            self._workloads.values(),
            key=lambda each: ([-each[kind] for kind in OUTCOMES], each["owner"], each["command"]),
        )
        return {
            **next(rule for rule in at_limit if rule["timeout"] == self.timeout),
            "asked_timeout": self.asked_timeout,
            "clean_timeout": _clean_timeout(at_limit),
            "workload_count": len(ranked),
            "workloads": ranked[:top],
        }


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

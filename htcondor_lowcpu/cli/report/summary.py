"""Adding runs up into the report. Its form is that of `report --json`; see docs/report.md."""

from __future__ import annotations

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ...core.rule import JOB, NO_DEFAULT
from ...core.states import SILENT
from ...history.reader import Record
from ...history.runs import Run, Runs, cpu_seconds, stalled_seconds
from .groups import Groups, against_its_share
from .whatif import WhatIf

Report = dict[str, Any]
DAY = 86400
_BOUND = (None, NO_DEFAULT)  # The waivers of runs that a default would apply to.


@dataclass
class _Account:
    runs: int = 0
    stalled_runs: int = 0
    held_runs: int = 0
    would_hold_runs: int = 0
    core_seconds: float = 0.0
    stalled_core_seconds: float = 0.0
    held_idle_core_seconds: float = 0.0

    def figures(self) -> dict[str, Any]:
        return {
            name.replace("seconds", "hours"): _hours(amount) if "seconds" in name else amount
            for name, amount in vars(self).items()
        }


def _sum(accounts: Iterable[_Account]) -> _Account:
    return _Account(*map(sum, zip(*(vars(account).values() for account in accounts))))


class _Stalls:
    """Who stalled, each run under the rule that it really had."""

    def __init__(self, top: int) -> None:
        self._top = top
        self._owners: dict[str, _Account] = defaultdict(_Account)
        self._states: dict[str, float] = defaultdict(float)
        self._days: dict[int, float] = defaultdict(float)
        self._machines: dict[str, _Account] = defaultdict(_Account)
        self._causes, self._places = Groups("cause"), Groups("place")
        self._worst: list[tuple[tuple[Any, ...], int, dict[str, Any]]] = []
        self._stalls = self._unmeasured = 0
        self._cpu = 0.0
        self._first, self._last = math.inf, -math.inf

    def add(self, run: Run) -> None:
        last = run[-1]
        cores, wall, end = last["cores"], last["wall_seconds"], last["end"]
        accounts = self._owners[last["owner"]], self._machines[last["machine"]]
        for account in accounts:
            account.runs += 1
            account.core_seconds += cores * wall
        self._first, self._last = min(self._first, end), max(self._last, end)
        cpu = cpu_seconds(run)
        if cpu is None:
            self._unmeasured += 1
        else:
            self._cpu += cpu

        stalled, states = last["held"], self._states
        for record in run:
            stalled = stalled or record["stalled_seconds"]
            for state, seconds in record["state_seconds"].items():
                states[state] += cores * seconds
        if stalled:
            self._add_stall(run, accounts)

    def _add_stall(self, run: Run, accounts: Iterable[_Account]) -> None:
        last, seconds, idle, diagnosis = run[-1], 0.0, 0.0, {}
        for record, stalled in zip(run, stalled_seconds(run)):
            seconds += stalled
            if found := record.get("diagnosis"):
                diagnosis = {name: found[name] for name in ("cause", "place", "text")}
            if diagnosis.get("cause") != SILENT:  # A silent job may have been busy.
                idle += stalled
        core_seconds = idle * last["cores"]
        would_hold = any(record["would_hold"] and not _was_enforced(record) for record in run)
        for account in accounts:
            account.stalled_runs += 1
            account.held_runs += last["held"]
            account.would_hold_runs += would_hold and not last["held"]
            account.stalled_core_seconds += core_seconds
            account.held_idle_core_seconds += core_seconds * last["held"]
        self._causes.add(last, diagnosis, core_seconds)
        if diagnosis.get("place"):
            self._places.add(last, diagnosis, core_seconds)
        self._days[int(last["end"] // DAY)] += core_seconds

        self._stalls += 1
        rank = core_seconds, last["end"], last["job"], last["machine"], last["slot"]
        if len(self._worst) == self._top:
            if rank <= self._worst[0][0]:
                return
            heapq.heappop(self._worst)
        names = ("job", "global_job_id", "owner", "command", "machine", "slot", "cores", "start")
        described = {
            **{name: last[name] for name in (*names, "end", "held")},
            "would_hold": would_hold or last["held"],
            "waiver": last["rule"]["waiver"],
            "stalled_seconds": seconds,
            "stalled_core_hours": _hours(core_seconds),
            "processes": next((part["processes"] for part in run[::-1] if part["processes"]), []),
            "diagnosis": diagnosis or None,
        }
        heapq.heappush(self._worst, (rank, self._stalls, described))

    def figures(self) -> Report:
        total = _sum(self._owners.values())
        owners = sorted(
            self._owners.items(), key=lambda item: (-item[1].stalled_core_seconds, item[0])
        )
        return {
            "first_end": self._first if total.runs else None,
            "last_end": self._last if total.runs else None,
            "machines": len(self._machines),
            **total.figures(),
            "unmeasured_runs": self._unmeasured,
            "cpu_hours": _hours(self._cpu) if self._unmeasured < total.runs else None,
            "state_core_hours": {name: _hours(self._states[name]) for name in sorted(self._states)},
            "days": [
                {"start": day * DAY, "stalled_core_hours": _hours(core_seconds)}
                for day, core_seconds in sorted(self._days.items())
            ],
            "owners": [{"owner": owner, **account.figures()} for owner, account in owners],
            "stalls": [entry[-1] for entry in sorted(self._worst, reverse=True)],
            "by_machine": self._by_machine(total),
            "by_cause": self._causes.figures(),
            "by_place": self._places.figures(),
        }

    def _by_machine(self, total: _Account) -> list[dict[str, Any]]:
        pool = total.stalled_runs, total.runs, len(self._machines)
        rows = [
            {"machine": name, **own.figures()}
            | against_its_share(own.stalled_runs, own.runs, *pool)
            for name, own in sorted(self._machines.items())
        ]
        return sorted(rows, key=lambda row: (not row["stands_out"], -row["stalled_runs"]))


class Totals:
    """The what-if table is of the runs that a site's defaults bind, unless `all_runs` is set."""

    def __init__(
        self, timeout: int, limit: float, top: int, since: float, all_runs: bool, until: float
    ) -> None:
        self._top, self._since, self._until, self._all_runs = top, since, until, all_runs
        self._stalls, self._what_if = _Stalls(top), WhatIf(timeout, limit)
        self._left_out: Counter[str] = Counter()
        self._records = self._duplicates = 0

    def add(self, runs: Runs) -> None:
        for run in runs:
            last = run[-1]
            if not self._since <= last["end"] < self._until:
                continue
            self._stalls.add(run)
            waiver, origin = last["rule"]["waiver"], last["rule"]["origin"]
            if self._all_runs or (origin != JOB and waiver in _BOUND):
                self._what_if.add(run)
            else:
                self._left_out[waiver if waiver not in _BOUND else "own rule"] += 1
        self._records += runs.records
        self._duplicates += runs.duplicates

    def report(self) -> Report:
        return {
            "records": self._records,
            "duplicate_records": self._duplicates,
            **self._stalls.figures(),
            "what_if": {
                "runs": self._what_if.runs,
                "left_out": dict(sorted(self._left_out.items())),
                "rules": self._what_if.rules(),
                "chosen": self._what_if.chosen(self._top),
            },
        }


def _was_enforced(record: Record) -> bool:
    """A stall under an enforced rule that was not held was excused, or ended, just in time."""
    silent = (record.get("diagnosis") or {}).get("cause") == SILENT
    return bool(record["rule"].get("output_enforced" if silent else "enforced"))


def _hours(seconds: float) -> float:
    return round(seconds / 3600, 3)

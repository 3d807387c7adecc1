"""Adding runs up into the report. Its form is `report --json`; see docs/reference.md."""

from __future__ import annotations

import heapq
import math
import time
from collections import defaultdict
from typing import Any, NamedTuple

from ...core.kinds import kind_of
from ...core.kinds.cpu import CPU
from ...core.kinds.gpu import GPU
from ...history.record import Record
from ...history.runs import Run, Runs, last_diagnosis, stalled_seconds
from .accounts import Accounts, Stall, hours
from .commands import Command, by_command
from .gpus import GpuAccounts
from .groups import Groups, against_its_share
from .holds import Holds
from .suggest import Suggestion
from .whatif import WhatIf, why_no_default_binds

Report = dict[str, Any]
DAY = 86400
NAMING_FIELDS = ("job", "global_job_id", "owner", "command", "machine", "slot", "cores", "start")


class Selection(NamedTuple):
    """The runs to report on."""

    since: float = 0
    until: float = math.inf
    job: str | None = None
    owner: str | None = None

    def earliest(self) -> float:
        """The start of the equally long period before, if there is one to compare with."""
        if not self.since or self.job:
            return self.since
        return self.since - max(0, min(self.until, time.time()) - self.since)


class _Stalls:
    """Who stalled, each run under the rule that it really had."""

    def __init__(self, top: int) -> None:
        self._top = top
        self._states: dict[str, float] = defaultdict(float)
        self._days: dict[int, float] = defaultdict(float)
        self._causes, self._places = Groups("cause"), Groups("place")
        self._worst: list[tuple[tuple[Any, ...], int, dict[str, Any]]] = []
        self._stalls = 0

    def add(self, run: Run, stall: Stall | None) -> None:
        cores, states = run[-1]["cores"], self._states
        for record in run:
            for state, seconds in record["state_seconds"].items():
                states[state] += cores * seconds
        if not stall:
            return
        last, core_seconds, diagnosis = run[-1], stall.core_seconds, last_diagnosis(run)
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
        described = {
            **{name: last[name] for name in (*NAMING_FIELDS, "end", "held")},
            "would_hold": stall.would_hold or stall.held,
            "waiver": last["rule"]["waiver"],
            "stalled_seconds": sum(stalled_seconds(run), 0.0),
            "stalled_core_hours": hours(core_seconds),
            "processes": next((part["processes"] for part in run[::-1] if part["processes"]), []),
            "diagnosis": diagnosis or None,
        }
        heapq.heappush(self._worst, (rank, self._stalls, described))

    def figures(self) -> Report:
        return {
            "state_core_hours": {name: hours(self._states[name]) for name in sorted(self._states)},
            "days": [
                {"start": day * DAY, "stalled_core_hours": hours(core_seconds)}
                for day, core_seconds in sorted(self._days.items())
            ],
            "stalls": [entry[-1] for entry in sorted(self._worst, reverse=True)],
            "by_cause": self._causes.figures(),
            "by_place": self._places.figures(),
        }


class Totals:
    """The what-if table is of the runs that a site's defaults bind, unless `all_runs` is set."""

    def __init__(
        self, what_if: WhatIf, top: int, selection: Selection, all_runs: bool, suggests: bool
    ) -> None:
        self._top, self._selection, self._all_runs = top, selection, all_runs
        self.earliest = selection.earliest()  # No run that ended before then is needed.
        self._accounts, self._previous = Accounts(), Accounts()
        self._stalls, self._what_if = _Stalls(top), what_if
        self._gpus = GpuAccounts(what_if.timeout, what_if.limit, all_runs)
        self._holds, self._commands = Holds(), defaultdict[str, Command](Command)
        self._suggestion = Suggestion(what_if.limit) if suggests else None
        self._records = self._duplicates = 0
        self.runs_of_job: list[Run] = []

    def add(self, runs: Runs) -> None:
        since, until, job, owner = self._selection
        for run in runs:
            last = run[-1]
            is_others = (job and last["job"] != job) or (owner and last["owner"] != owner)
            if is_others or last["end"] < self.earliest:
                continue
            stall = _stall_of(run)
            if last["end"] < since:
                self._previous.add(run, stall)
                continue
            if not self._suggestion:
                self._holds.add(last, stall is not None, last["end"] < until)
            if last["end"] >= until:
                continue
            if job:
                self.runs_of_job.append(run)
            unused = self._accounts.add(run, stall)
            if owner:
                self._commands[last["command"]].add(run, stall is not None, unused)
            self._stalls.add(run, stall)
            self._gpus.add(run)
            if not self._all_runs and (why := why_no_default_binds(last["rule"])):
                self._what_if.left_out[why] += 1
            elif self._suggestion:
                self._suggestion.add(run, self._what_if.add(run))
            else:
                self._what_if.add(run)
        self._records += runs.records
        self._duplicates += runs.duplicates

    def report(self) -> Report:
        accounts, since, previous = self._accounts.figures(), self._selection.since, None
        if self.earliest < since:
            period = {"since": round(self.earliest), "until": round(since)}
            previous = {**period, **self._previous.figures()}
        return {
            "records": self._records,
            "duplicate_records": self._duplicates,
            **accounts,
            "by_machine": self._by_machine(accounts["stalled_runs"], accounts["runs"]),
            "previous": previous,
            **self._stalls.figures(),
            "holds": None if self._suggestion else self._holds.figures(self._top),
            "suggestion": self._suggestion and self._suggestion.figures(),
            "owner": self._selection.owner,
            "by_command": by_command(self._commands) if self._selection.owner else None,
            "gpus": self._gpus.figures(),
            "what_if": self._what_if.figures(self._top),
        }

    def _by_machine(self, stalled_runs: int, runs: int) -> list[dict[str, Any]]:
        machines = self._accounts.machines
        rows = [
            {"machine": name, **own.figures()}
            | against_its_share(own.stalled_runs, own.runs, stalled_runs, runs, len(machines))
            for name, own in sorted(machines.items())
        ]
        return sorted(rows, key=lambda row: (not row["stands_out"], -row["stalled_runs"]))


def _stall_of(run: Run) -> Stall | None:
    last = run[-1]
    has_stalled = last["held"]
    for record in run:
        has_stalled = has_stalled or record["stalled_seconds"]
    if not has_stalled:
        return None
    idle, cause = 0.0, None
    for record, stalled in zip(run, stalled_seconds(run)):
        if diagnosis := record.get("diagnosis"):
            cause = diagnosis["cause"]
        if kind_of(cause) is CPU:  # Under another rule, its cores may have been busy.
            idle += stalled
    would_hold = any(record["would_hold"] and not _was_enforced(record) for record in run)
    return Stall(idle * last["cores"], last["held"], would_hold)


def _was_enforced(record: Record) -> bool:
    """A stall under an enforced rule that was not held was excused, or ended, just in time."""
    kind = kind_of((record.get("diagnosis") or {}).get("cause"))
    if kind is GPU and record.get("gpu"):
        return bool(record["gpu"]["rule"]["enforced"])
    return bool(record["rule"].get("enforced" if kind is CPU else f"{kind.name}_enforced"))

"""What runs reserved, used and left unused, added up by owner, accounting group and machine. Pure.

A new measure is a field of Account, and a line in `Accounts.add` that adds to it.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...core.states import UNKNOWN
from ...history.runs import Run, cpu_seconds

_STARTING_SECONDS = 60  # Every run is Unknown until its first samples, which miss none of its CPU.


class Stall(NamedTuple):
    """What a run that stalled adds to its accounts."""

    core_seconds: float
    held: bool
    would_hold: bool


@dataclass
class Account:
    runs: int = 0
    stalled_runs: int = 0
    held_runs: int = 0
    would_hold_runs: int = 0
    unmeasured_runs: int = 0
    core_seconds: float = 0.0
    cpu_seconds: float = 0.0
    unused_core_seconds: float = 0.0
    unknown_core_seconds: float = 0.0
    stalled_core_seconds: float = 0.0
    stalled_unused_core_seconds: float = 0.0
    held_idle_core_seconds: float = 0.0
    # These are of the runs whose memory is known, and are given only as means.
    memory_runs: int = 0
    memory_mb: float = 0.0
    peak_memory_mb: float = 0.0

    @property
    def efficiency(self) -> float | None:
        """The CPU time, as a share of the reserved time whose use is known."""
        known = self.core_seconds - self.unknown_core_seconds
        return self.cpu_seconds / known if known >= 1 else None

    def figures(self) -> dict[str, Any]:
        figures: dict[str, Any] = {
            name.replace("seconds", "hours"): hours(amount) if "seconds" in name else amount
            for name, amount in vars(self).items()
        }
        known = figures.pop("memory_runs")
        for name in ("memory_mb", "peak_memory_mb"):
            figures[name] = round(figures[name] / known) if known else None
        if self.unmeasured_runs == self.runs:
            figures["cpu_hours"] = None
        if self.efficiency is None:
            unknown = ("unused_core_hours", "stalled_unused_core_hours", "efficiency_percent")
            return {**figures, **dict.fromkeys(unknown)}
        return {**figures, "efficiency_percent": round(100 * self.efficiency, 1)}


def _sum(accounts: Iterable[Account]) -> Account:
    return Account(*map(sum, zip(*(vars(account).values() for account in accounts))))


class Accounts:
    def __init__(self) -> None:
        self.machines: dict[str, Account] = defaultdict(Account)
        # By owner, accounting group and cores. Every other sum is made from these at the end.
        self._requests: dict[tuple[str, str | None, float], Account] = defaultdict(Account)
        self._first, self._last = math.inf, -math.inf

    def add(self, run: Run, stall: Stall | None) -> float | None:
        """Returns the run's unused core-seconds. None if it went unmeasured."""
        last = run[-1]
        cores, end, cpu = last["cores"], last["end"], cpu_seconds(run)
        reserved = cores * last["wall_seconds"]
        if cpu is None:
            unused, unknown = 0.0, reserved
        else:
            rest = reserved - cpu if reserved > cpu else 0.0
            is_whole = len(run) == 1 and not last["joined_late"]
            unseen = last["state_seconds"].get(UNKNOWN, 0) if is_whole else _unseen_seconds(run)
            unknown = min(rest, cores * unseen) if unseen > _STARTING_SECONDS else 0.0
            unused = rest - unknown
        if end < self._first:
            self._first = end
        if end > self._last:
            self._last = end

        request = last["owner"], last.get("accounting_group"), cores
        memory = last.get("memory")
        for account in self._requests[request], self.machines[last["machine"]]:
            account.runs += 1
            account.core_seconds += reserved
            account.unused_core_seconds += unused
            if unknown:
                account.unknown_core_seconds += unknown
            if cpu is None:
                account.unmeasured_runs += 1
            else:
                account.cpu_seconds += cpu
            if memory:
                account.memory_runs += 1
                account.memory_mb += memory["requested_mb"]
                account.peak_memory_mb += memory["peak_mb"]
            if stall:
                account.stalled_runs += 1
                account.held_runs += stall.held
                account.would_hold_runs += stall.would_hold and not stall.held
                account.stalled_core_seconds += stall.core_seconds
                account.stalled_unused_core_seconds += min(stall.core_seconds, unused)
                account.held_idle_core_seconds += stall.core_seconds * stall.held
        return None if cpu is None else unused

    def figures(self) -> dict[str, Any]:
        """Owners are in the order of their stalled core-hours, and groups of their unused ones."""
        total = _sum(self._requests.values())
        owners, groups = self._rows("owner", 0), self._rows("accounting_group", 1)
        return {
            "first_end": self._first if total.runs else None,
            "last_end": self._last if total.runs else None,
            "machines": len(self.machines),
            **total.figures(),
            "owners": sorted(owners, key=lambda row: -row["stalled_core_hours"]),
            "by_group": most_unused_first(groups),
        }

    def _rows(self, field: str, place_in_key: int) -> list[dict[str, Any]]:
        """The typical request is the size of slot that has most of the row's core-hours."""
        found: dict[Any, dict[float, list[Account]]] = defaultdict(lambda: defaultdict(list))
        for key, account in self._requests.items():
            found[key[place_in_key]][key[2]].append(account)
        rows = []
        for name in sorted(found, key=lambda name: (name is None, name)):
            by_cores = {cores: _sum(accounts) for cores, accounts in found[name].items()}
            _, typical = max((account.core_seconds, cores) for cores, account in by_cores.items())
            share = by_cores[typical].efficiency
            rows.append(
                {
                    field: name,
                    **_sum(by_cores.values()).figures(),
                    "typical_cores": typical,
                    "typical_used_cores": None if share is None else round(share * typical, 2),
                }
            )
        return rows


def _unseen_seconds(run: Run) -> float:
    """The time in which the run may have done work that its count lacks."""
    unknown = 0.0
    for record in run:
        unknown += record["state_seconds"].get(UNKNOWN, 0)
    last = run[-1]
    if last["joined_late"] and last["source"] == "processes":  # Only a cgroup counts unwatched.
        watched = sum(sum(record["state_seconds"].values()) for record in run)
        unknown += max(0, last["wall_seconds"] - watched)
    return unknown


def most_unused_first(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(rows, key=lambda row: -(row["unused_core_hours"] or 0))


def hours(seconds: float) -> float:
    return round(seconds / 3600, 3)

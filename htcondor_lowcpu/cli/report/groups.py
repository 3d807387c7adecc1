"""Where stalls gather: on which machines, from which causes, and at which peers or mounts. Pure."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from ...core.kinds import kind_of
from ...core.kinds.cpu import CPU
from ...history.record import Record
from .accounts import hours

_FEWEST_STALLS, _TIMES_ITS_SHARE = 3, 3
DOUBTFUL = "maybe-network"
_FALSE_ALARMS = 0.05  # The most that chance may mark some machine of a pool.


def against_its_share(
    stalled: int, runs: int, all_stalled: int, all_runs: int, machines: int
) -> dict[str, Any]:
    """A machine's share of stalls is what it would have at the rate of all the others."""
    others_stalled, others = all_stalled - stalled, all_runs - runs
    due = runs * (others_stalled + 1) / (others + 1)  # No number of runs proves a rate of 0.
    far_more = stalled >= max(_FEWEST_STALLS, _TIMES_ITS_SHARE * due)
    # Chernoff's bound on the chance that one healthy machine has so many stalls.
    chance = math.exp(stalled - due - stalled * math.log(stalled / due)) if far_more else 1
    return {
        "expected_stalled_runs": round(runs * others_stalled / others, 1) if others else None,
        "stands_out": chance * machines < _FALSE_ALARMS,
    }


@dataclass
class _Group:
    jobs: set[int] = field(default_factory=set)  # Hashes of their ids, which take less memory.
    owners: set[str] = field(default_factory=set)
    machines: set[str] = field(default_factory=set)
    causes: set[str] = field(default_factory=set)
    stalled_runs: int = 0
    held_runs: int = 0
    core_seconds: float = 0
    costliest: tuple[float, str, str] = (-1, "", "")  # Its core-seconds, job and diagnosis.


class Groups:
    """Stalled runs by one field of their diagnosis: `cause` or `place`.

    Runs that only may have stalled at a place are a group apart from those that surely did.
    """

    def __init__(self, by: str) -> None:
        self._by = by
        self._groups: dict[tuple[str, bool], _Group] = defaultdict(_Group)

    def add(self, last: Record, diagnosis: dict[str, Any], core_seconds: float) -> None:
        group = self._groups[diagnosis.get(self._by) or "", diagnosis.get("cause") == DOUBTFUL]
        group.jobs.add(hash(last["global_job_id"] or last["job"]))
        group.owners.add(last["owner"])
        group.machines.add(last["machine"])
        group.causes.add(diagnosis.get("cause", ""))
        group.stalled_runs += 1
        group.held_runs += last["held"]
        group.core_seconds += core_seconds
        stall = core_seconds, last["job"], diagnosis.get("text", "")
        group.costliest = max(group.costliest, stall)

    def figures(self) -> list[dict[str, Any]]:
        """The group with most jobs is first. Its example is its costliest stall."""
        rows = [self._row(key[0] or None, self._groups[key]) for key in sorted(self._groups)]
        return sorted(rows, key=lambda row: -row["jobs"])

    def _row(self, key: str | None, group: _Group) -> dict[str, Any]:
        _, job, words = group.costliest
        maybe_busy = self._by == "cause" and kind_of(key) is not CPU
        return {
            self._by: key,
            **({"causes": sorted(group.causes)} if self._by == "place" else {}),
            "jobs": len(group.jobs),
            "owners": len(group.owners),
            "machines": len(group.machines),
            "stalled_runs": group.stalled_runs,
            "held_runs": group.held_runs,
            "stalled_core_hours": None if maybe_busy else hours(group.core_seconds),
            "example": job,
            "text": words or None,
        }

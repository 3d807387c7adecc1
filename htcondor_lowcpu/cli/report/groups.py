"""Where stalls gather: on which machines, from which causes, and at which peers or mounts. Pure."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any

from ...core.states import SILENT
from ...history.reader import Record

_FEWEST_STALLS, _TIMES_ITS_SHARE = 3, 3
_FALSE_ALARMS = 0.05  # The most that chance may mark some machine of a pool.


def against_its_share(
    stalled: int, runs: int, all_stalled: int, all_runs: int, machines: int
) -> dict[str, Any]:
    """A machine's share of stalls is what it would have at the rate of all the others."""
    others_stalled, others = all_stalled - stalled, all_runs - runs
    due = runs * (others_stalled + 1) / (others + 1)  # No number of runs proves a rate of 0.
    far_more = stalled >= max(_FEWEST_STALLS, _TIMES_ITS_SHARE * due)
    # Chernoff's bound on the chance of so many, which each machine has.
    chance = math.exp(stalled - due - stalled * math.log(stalled / due)) if far_more else 1
    return {
        "expected_stalled_runs": round(runs * others_stalled / others, 1) if others else None,
        "stands_out": chance * machines < _FALSE_ALARMS,
    }


class Groups:
    """Stalled runs by one field of their diagnosis."""

    def __init__(self, field: str) -> None:
        self._field = field
        self._groups: dict[str | None, dict[str, Any]] = defaultdict(_no_stalls)

    def add(self, last: Record, diagnosis: dict[str, Any], core_seconds: float) -> None:
        key = diagnosis.get(self._field) or None
        stall = {
            "jobs": {hash(last["global_job_id"] or last["job"])},
            "owners": {last["owner"]},
            "machines": {last["machine"]},
            "causes": {diagnosis.get("cause")},
            "stalled_runs": 1,
            "held_runs": last["held"],
            "core_seconds": core_seconds,
            "example": (core_seconds, last["job"], diagnosis.get("text", "")),
        }
        self._join(key, stall)

    def merge(self, other: Groups) -> None:
        for key, group in other._groups.items():
            self._join(key, group)

    def _join(self, key: str | None, more: dict[str, Any]) -> None:
        group = self._groups[key]
        for name, value in more.items():
            if isinstance(value, set):
                group[name] |= value
            else:
                group[name] = max(group[name], value) if name == "example" else group[name] + value

    def figures(self) -> list[dict[str, Any]]:
        """The group with most jobs is first. Its example is its costliest stall."""
        rows = [
            {
                self._field: key,
                **({"causes": sorted(group["causes"])} if key and self._field == "place" else {}),
                **{name: len(group[name]) for name in ("jobs", "owners", "machines")},
                **{name: group[name] for name in ("stalled_runs", "held_runs")},
                "stalled_core_hours": None
                if (self._field, key) == ("cause", SILENT)
                else round(group["core_seconds"] / 3600, 3),
                "example": group["example"][1],
                "text": group["example"][2] or None,
            }
            for key, group in self._groups.items()
        ]
        return sorted(rows, key=lambda row: (-row["jobs"], row[self._field] or ""))


def _no_stalls() -> dict[str, Any]:
    sets: dict[str, Any] = {name: set() for name in ("jobs", "owners", "machines", "causes")}
    return {**sets, "stalled_runs": 0, "held_runs": 0, "core_seconds": 0, "example": ()}

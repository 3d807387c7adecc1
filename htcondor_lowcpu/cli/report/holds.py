"""What became of the jobs that were held: each is followed to its later runs, on any node."""

from __future__ import annotations

import struct
import tempfile
import weakref
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...history.record import SUCCESS, Record
from .accounts import hours

# A job counts as the last of these that fits one of its later runs.
_FATES = ("not_run_again", "ended_otherwise", "stalled_again", "later_succeeded")
_ENDED, _STALLED, _SUCCEEDED = 1, 2, 3
_RUN = struct.Struct("=qqB")  # Its job's hash, its start and its fate.
_BLOCK = 50_000 * _RUN.size


class _Hold(NamedTuple):
    start: int
    core_seconds: float
    owner: str
    command: str


class Holds:
    def __init__(self) -> None:
        # Histories come in any order, so any run may prove to follow a hold. Most wait on disk.
        self._runs = tempfile.SpooledTemporaryFile(_BLOCK)  # noqa: SIM115
        weakref.finalize(self, self._runs.close)
        self._held: dict[int, list[_Hold]] = defaultdict(list)

    def add(self, last: Record, has_stalled: bool, is_in_period: bool) -> None:
        """A run from outside the period can tell a job's fate, but its own hold does not count."""
        job, start = hash(last["global_job_id"] or last["job"]), int(last["start"])
        succeeded = last.get("ending") == SUCCESS
        fate = _SUCCEEDED if succeeded else _STALLED if has_stalled else _ENDED
        self._runs.write(_RUN.pack(job, start, fate))
        if last["held"] and is_in_period:
            core_seconds = last["cores"] * last["wall_seconds"]
            self._held[job].append(_Hold(start, core_seconds, last["owner"], last["command"]))

    def _all_runs(self) -> Iterator[tuple[int, ...]]:
        self._runs.seek(0)
        while block := self._runs.read(_BLOCK):
            yield from _RUN.iter_unpack(block)

    def figures(self, top: int) -> dict[str, Any]:
        first = {job: min(holds) for job, holds in self._held.items()}
        fates, latest = dict.fromkeys(first, 0), dict.fromkeys(first, 0)
        for job, start, fate in self._all_runs() if first else ():
            if job in first and start > first[job].start:
                fates[job], latest[job] = max(fates[job], fate), max(latest[job], start)
        workloads: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for job, holds in self._held.items():
            counts = workloads[first[job].owner, first[job].command]
            counts.update(["jobs", _FATES[fates[job]]])
            counts["rerun"] += round(sum(h.core_seconds for h in holds if h.start < latest[job]))
        ranked = sorted(workloads, key=lambda key: (-workloads[key]["jobs"], key))
        return {
            **_row(sum(workloads.values(), Counter())),
            "workload_count": len(ranked),
            "workloads": [
                {"owner": owner, "command": command, **_row(workloads[owner, command])}
                for owner, command in ranked[:top]
            ],
        }


def _row(counts: Counter[str]) -> dict[str, Any]:
    row = {name: counts[name] for name in ("jobs", *_FATES[::-1])}
    return {**row, "rerun_core_hours": hours(counts["rerun"])}

"""The monitor's own figures for a job, from its run histories."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

from .findings import Job, Measured


class _Run(NamedTuple):
    machine: str
    slot: str
    start: float
    cpu_seconds: float | None
    wall_seconds: float
    seen_to_end: bool


class Measurements:
    def __init__(self, records: Iterable[dict[str, Any]]) -> None:
        self._runs: dict[str, dict[str, list[_Run]]] = {}  # By job id, then by GlobalJobId.
        for record in records:
            run = _Run(
                sys.intern(record["machine"].lower()),
                sys.intern(record["slot"]),
                record["start"],
                record["cpu_seconds"],
                record["wall_seconds"],
                record["cut_short"] != "monitor",
            )
            jobs = self._runs.setdefault(record["job"], {})
            jobs.setdefault(record["global_job_id"], []).append(run)

    def of(self, job: Job) -> Measured | None:
        parts: dict[object, list[_Run]] = {}  # A monitor restart leaves several records of a run.
        for record in self._records(job):
            parts.setdefault(record[:3], []).append(record)
        if not parts:
            return None
        counts = [
            max((part.cpu_seconds for part in run if part.cpu_seconds is not None), default=None)
            for run in parts.values()
        ]
        known = [count for count in counts if count is not None]
        ended = all(any(part.seen_to_end for part in run) for run in parts.values())
        return Measured(
            sum(known) if known else None,
            sum(max(part.wall_seconds for part in run) for run in parts.values()),
            len(parts),
            ended and len(known) == len(parts) >= (job.starts or 1),
        )

    def _records(self, job: Job) -> list[_Run]:
        namesakes = self._runs.get(job.id or "", {})
        if job.global_id:
            return namesakes.get(job.global_id, [])
        # Every access point has a job 12.0. Without its GlobalJobId, go by where it ran.
        hosts = {host.lower() for host in (job.host, *(run.host for run in job.runs)) if host}
        fitting = [
            runs
            for runs in namesakes.values()
            if not hosts or any(run.machine in hosts for run in runs)
        ]
        return fitting[0] if len(fitting) == 1 else []

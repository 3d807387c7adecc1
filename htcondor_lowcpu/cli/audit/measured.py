"""The monitor's own figures for a job, from its run histories."""

from __future__ import annotations

import pickle
import sqlite3
from collections import namedtuple
from collections.abc import Iterable
from typing import Any

from .findings import Job, Measured

_Part = namedtuple("_Part", "global_job_id machine slot start cpu_seconds wall_seconds cut_short")


class Measurements:
    def __init__(self, records: Iterable[dict[str, Any]]) -> None:
        self._index = sqlite3.connect("")  # A temporary file: a million runs would fill memory.
        self._index.execute("CREATE TABLE runs (job, run)")
        rows = ((ascii(r["job"]), pickle.dumps([r[n] for n in _Part._fields])) for r in records)
        self._index.executemany("INSERT INTO runs VALUES (?, ?)", rows)
        self._index.execute("CREATE INDEX by_job ON runs (job)")

    def of(self, job: Job) -> Measured | None:
        parts: dict[object, list[_Part]] = {}  # A monitor restart leaves several records of a run.
        for record in self._records(job):
            parts.setdefault(record[:4], []).append(record)
        if not parts:
            return None
        counts = [
            max((part.cpu_seconds for part in run if part.cpu_seconds is not None), default=None)
            for run in parts.values()
        ]
        known = [count for count in counts if count is not None]
        ended = all(any(part.cut_short != "monitor" for part in run) for run in parts.values())
        wall = sum(max(part.wall_seconds for part in run) for run in parts.values())
        complete = ended and len(known) == len(parts) >= (job.starts or 1)
        return Measured(sum(known) if known else None, wall, len(parts), complete)

    def _records(self, job: Job) -> list[_Part]:
        namesakes: dict[str, list[_Part]] = {}  # By GlobalJobId.
        for (row,) in self._index.execute("SELECT run FROM runs WHERE job = ?", [ascii(job.id)]):
            part = _Part(*pickle.loads(row))
            namesakes.setdefault(part.global_job_id, []).append(part)
        if job.global_id:
            return namesakes.get(job.global_id, [])
        # Every access point has a job 12.0. Without its GlobalJobId, go by where it ran.
        hosts = {host.lower() for host in (job.host, *(run.host for run in job.runs)) if host}
        there = [job for job in namesakes.values() if hosts & {p.machine.lower() for p in job}]
        fitting = there if hosts else list(namesakes.values())
        return fitting[0] if len(fitting) == 1 else []

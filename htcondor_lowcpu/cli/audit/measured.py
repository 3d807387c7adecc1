"""The monitor's own figures for a job, from its run histories."""

from __future__ import annotations

import pickle
import sqlite3

from ...history import runs
from ...history.reader import HistoryError, read_records
from ...history.record import Record
from .. import terminal
from ..errors import CommandError
from .findings import Job, Measured

_FIELDS = (*runs.JOINING_FIELDS, "cpu_seconds", "wall_seconds", "cut_short")


class Measurements:
    def __init__(self, paths: list[str]) -> None:
        records = read_records(paths, terminal.warn)
        rows = ((ascii(r["job"]), pickle.dumps([r[n] for n in _FIELDS])) for r in records)
        try:
            self._index = sqlite3.connect("")  # A temporary file: a million runs would fill memory.
            self._index.execute("CREATE TABLE runs (job, run)")
            self._index.executemany("INSERT INTO runs VALUES (?, ?)", rows)
            self._index.execute("CREATE INDEX by_job ON runs (job)")
        except HistoryError as problem:
            raise CommandError(str(problem)) from None
        except sqlite3.Error as problem:
            raise CommandError(f"cannot index the run histories in TMPDIR: {problem}") from None

    def of(self, job: Job) -> Measured:
        seen = runs.join(self._records(job))
        known = [cpu for cpu in map(runs.cpu_seconds, seen) if cpu is not None]
        ended = all(any(part["cut_short"] != "monitor" for part in run) for run in seen)
        wall = sum(max(part["wall_seconds"] for part in run) for run in seen)
        complete = ended and len(known) == len(seen) >= (job.starts or 1)
        return Measured(sum(known) if known else None, wall if seen else None, len(seen), complete)

    def _records(self, job: Job) -> list[Record]:
        namesakes: dict[str, list[Record]] = {}  # By GlobalJobId.
        for (row,) in self._index.execute("SELECT run FROM runs WHERE job = ?", [ascii(job.id)]):
            record = dict(zip(_FIELDS, pickle.loads(row)))
            namesakes.setdefault(record["global_job_id"], []).append(record)
        if job.global_id:
            return namesakes.get(job.global_id, [])
        # Every access point has a job 12.0. Without its GlobalJobId, go by where it ran.
        hosts = {host.lower() for host in (job.host, *(run.host for run in job.runs)) if host}
        fitting = [
            records
            for records in namesakes.values()
            if not hosts or any(record["machine"].lower() in hosts for record in records)
        ]
        return fitting[0] if len(fitting) == 1 else []

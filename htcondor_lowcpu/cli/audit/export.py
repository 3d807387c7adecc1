"""Jobs as JSON lines and as CSV."""

from __future__ import annotations

import csv
import json
import math
import sys
from collections.abc import Callable
from typing import Any

from ... import text
from . import findings
from .findings import Job, Run

_JOB_COLUMNS = (
    *("job", "cluster", "proc", "owner", "host", "starts", "cpu_seconds", "reported_cpu_seconds"),
    *("wall_seconds", "mean_cores", "findings", "core_hours_at_stake", "advice", "basis", "source"),
)
_LATER_COLUMNS = ("last_wall_seconds", "earlier_wall_seconds", "requested_cores", "requested_share")
_MEASURED_COLUMNS = tuple(f"measured_{name}" for name in findings.Measured._fields)
_RUN_COLUMNS = (
    *("job", "cluster", "proc", "run", "host", "started", "wall_seconds", "cpu_seconds"),
    *("mean_cores", "checkpoints", "ended", "findings"),
)


def _figure(value: float | None, places: int = 2) -> float | None:
    if value is None or not math.isfinite(value):
        return None
    return int(value) if value % 1 == 0 and abs(value) < 1e15 else round(value, places)


def _run_fields(run: Run) -> dict[str, Any]:
    wall, cpu = run.wall_seconds, run.cpu_seconds
    fields = {**run._asdict(), "wall_seconds": _figure(wall), "cpu_seconds": _figure(cpu)}
    mean = _figure(findings.mean_cores(cpu, wall), 4)
    return {**fields, "mean_cores": mean, "findings": findings.names(run.findings)}


def _job_fields(job: Job) -> dict[str, Any]:
    wall, last = job.wall_seconds, job.last_wall_seconds
    fields = {
        "job": job.id,
        "global_job_id": job.global_id,
        "owner": job.owner,
        "host": job.host,
        "starts": job.starts,
        "cpu_seconds": _figure(job.cpu_seconds),
        "basis": job.basis,
        "reported_cpu_seconds": _figure(job.reported_cpu_seconds),
        "wall_seconds": _figure(job.wall_seconds),
        "mean_cores": _figure(job.mean_cores, 4),
        "findings": findings.names(job.findings),
        "details": [
            {
                "finding": name,
                "advice": advice,
                "core_hours_at_stake": _figure(stake and stake / 3600, 4),
            }
            for name, advice, stake in job.findings
        ],
        "source": job.place,
        "runs": [_run_fields(run) for run in job.runs],
        "last_wall_seconds": _figure(last),
        "earlier_wall_seconds": _figure(max(0, wall - last)) if wall and last is not None else None,
        "requested_cores": _figure(job.requested_cores),
        "requested_share": _figure(findings.mean_cores(job.mean_cores, job.requested_cores), 4),
    }
    if seen := job.measured:
        fields.update(zip(_MEASURED_COLUMNS, (_figure(seen[0]), _figure(seen[1]), *seen[2:])))
    return fields


def json_line(job: Job) -> None:
    sys.stdout.write(json.dumps(_job_fields(job)) + "\n")


def _cell(value: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe precedes it."""
    if not isinstance(value, str):
        return value
    words = text.printable(value, 4000)
    if ";" in words:  # Some spreadsheets split here, whatever the file's own delimiter is.
        return ";".join(str(_cell(part)) for part in words.split(";"))
    return "'" + words if words.lstrip(' "').startswith(("=", "+", "-", "@")) else words


def csv_rows(measuring: bool, by_run: bool) -> Callable[[Job], None]:
    of_jobs = _JOB_COLUMNS + _MEASURED_COLUMNS * measuring + _LATER_COLUMNS
    columns = _RUN_COLUMNS if by_run else of_jobs
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(columns)

    def write(job: Job) -> None:
        fields = _job_fields(job)
        # A spreadsheet shows job 12.10 as 12.1.
        fields["cluster"], _, fields["proc"] = (job.id or "").partition(".")
        stakes = {detail["core_hours_at_stake"] for detail in fields["details"]}
        fields["core_hours_at_stake"] = max(stakes - {None}, default=None)
        fields["advice"] = " ".join(dict.fromkeys(finding.advice for finding in job.findings))
        runs = ({**fields, **run, "run": n} for n, run in enumerate(fields["runs"], 1))
        for row in runs if by_run else [fields]:
            row["findings"] = " ".join(row["findings"])
            writer.writerow([_cell(row[column]) for column in columns])

    return write

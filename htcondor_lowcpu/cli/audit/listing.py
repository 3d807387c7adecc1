"""Jobs and their runs as tables for a terminal."""

from __future__ import annotations

from ... import text
from .. import terminal
from . import findings
from .advice import FAULTS, UNCHECKED
from .findings import Job

UNKNOWN = "?"
_RUNS = 50


def hours(seconds: float | None) -> str:
    """Under an hour it has three decimals, as one short job may be all that is audited."""
    if seconds is None:
        return UNKNOWN
    return f"{seconds / 3600:.3f}" if 0 < seconds < 3600 else text.hours(seconds / 3600)


def _number(value: float | None, places: int = 0) -> str:
    if value is None:
        return UNKNOWN
    return f"{value:,.{places}f}" if abs(value) < 1e12 else f"{value:.1e}"


def colour(names: list[str]) -> str:
    worst = names[0] if names else UNCHECKED
    return terminal.RED if worst in FAULTS else "" if worst == UNCHECKED else terminal.YELLOW


def job_table(jobs: list[Job], measuring: bool) -> str:
    header = ["JOB", "CPU s", "REPORTED s", *["MEASURED s"] * measuring, "WALL s", "CORES"]
    rows, colours = [], []
    for job in jobs:
        name, found = job.id or f"line {job.place.rpartition(':')[2]}", findings.names(job.findings)
        cpu = _number(job.cpu_seconds), _number(job.reported_cpu_seconds)
        rate = _number(job.wall_seconds), _number(job.mean_cores, 2)
        rows.append([name, *cpu, *[_measured(job)] * measuring, *rate, " ".join(found)])
        colours.append(colour(found))
    return terminal.table([*header, "FINDINGS"], rows, range(1, len(header)), colours)


def _measured(job: Job) -> str:
    if not job.measured or job.measured.cpu_seconds is None:
        return UNKNOWN
    return ("" if job.measured.complete else ">=") + _number(job.measured.cpu_seconds)


def run_table(jobs: list[Job]) -> str:
    runs = [(job, number, run) for job in jobs for number, run in enumerate(job.runs, 1)]
    if not runs:
        return ""
    shown = set(sorted(range(len(runs)), key=lambda index: not runs[index][2].findings)[:_RUNS])
    rows = []
    for job, number, run in (runs[index] for index in sorted(shown)):
        cores = findings.mean_cores(run.cpu_seconds, run.wall_seconds)
        figures = _number(run.wall_seconds), _number(run.cpu_seconds), _number(cores, 2)
        ending = str(run.checkpoints), run.ended, " ".join(findings.names(run.findings))
        rows.append([job.id or UNKNOWN, str(number), run.host or UNKNOWN, *figures, *ending])
    header = ("JOB", "RUN", "HOST", "WALL s", "CPU s", "CORES", "CHECKPOINTS", "ENDED", "FINDINGS")
    rest = len(runs) - len(rows)
    more = f"\n... and {text.count(rest, 'more run')}; --csv --runs lists them all" if rest else ""
    return terminal.table(header, rows, (1, 3, 4, 5, 6)) + more

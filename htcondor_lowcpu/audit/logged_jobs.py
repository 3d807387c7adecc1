"""From a job's runs in an event log to the CPU time to believe, and the findings. Pure."""

from __future__ import annotations

from . import findings as f
from .findings import Finding, Job, Run
from .runs import LoggedJob, LoggedRun

_ROUNDING = 2  # Seconds a run: user and system time are each cut to whole seconds.


def judge(job: LoggedJob, place: str) -> Job:
    runs = [_judge_run(run, job.parallel) for run in job.runs]
    # An eviction with no execute event and no usage is a start that failed, and no gap.
    real = [i for i, run in enumerate(job.runs) if run.start or run.cpu != 0]
    basis, total = "Run Remote Usage", job.total
    found: list[Finding] = []
    if total is not None and not job.parallel:
        wall = _sum([run.wall_seconds for run in runs])
        if not f.possible(total, wall if job.from_the_start else None):
            total = None
            found.append(f.BAD_TOTAL)
        elif len(real) == 1 and job.from_the_start and job.runs[real[0]].cpu == 0 and total > 0:
            reset = [f.COUNTER_RESET.worth(total)]
            runs[real[0]] = runs[real[0]]._replace(cpu_seconds=total, findings=reset)
            basis = "Total Remote Usage"
    started = [runs[i] for i in real]
    cpu = _sum([run.cpu_seconds for run in started or runs])
    found += [finding for run in runs for finding in run.findings]
    overall = _overall(job, started, cpu, total)
    if overall:
        found.append(overall.worth(cpu) if overall.name == f.UNCHECKED else overall)
    timed = [run for run in started if run.wall_seconds and run.cpu_seconds is not None]
    return Job(
        job.id,
        place,
        next((run.host for run in reversed(runs) if run.host), None),
        len(started),
        cpu,
        None if cpu is None else basis,
        job.total,
        _sum([run.wall_seconds for run in started]),
        f.mean_cores(
            _sum([run.cpu_seconds for run in timed]), _sum([run.wall_seconds for run in timed])
        ),
        found,
        runs=tuple(runs),
    )


def _sum(figures: list[float | None]) -> float | None:
    known = [figure for figure in figures if figure is not None]
    return sum(known) if known else None


def _judge_run(run: LoggedRun, parallel: bool) -> Run:
    cpu, wall, usage = run.cpu, run.wall, run.usage
    found = []
    if cpu is not None and not parallel:
        if usage is not None and not 0 <= usage <= f.MOST_CORES:
            usage = None
            found.append(f.BAD_USAGE)
        running = wall and wall - run.suspended
        finding = f.BAD_CPU if not f.possible(cpu, wall) else f.lost(cpu, running, usage)
        if finding:
            cpu = None
        else:
            finding = f.of_rate(cpu, running, usage)
        found += [finding] if finding else []
    started = run.start.stamp if run.start else None
    return Run(run.host, started, wall, cpu, run.checkpoints, run.ended, found)


def _overall(
    job: LoggedJob, started: list[Run], cpu: float | None, total: float | None
) -> Finding | None:
    if job.parallel:
        return f.PARALLEL
    if not started:
        return f.NEVER_STARTED if job.from_the_start and not total else f.PARTIAL_LOG
    if any(run.cpu is None for run in job.runs):
        return f.RUN_WITHOUT_USAGE
    if cpu is None or any(run.cpu_seconds is None for run in started):
        return None  # The run has its own finding, and leaves nothing to compare.
    excess = (total or 0) - cpu
    if excess > _ROUNDING * (len(started) - 1):
        if not job.from_the_start:
            return f.PARTIAL_LOG
        if any(run.reconnects for run in job.runs):
            return f.RECONNECTED_IN_LOG.worth(excess)
    return f.PARTIAL_LOG if any(run.wall_seconds is None for run in started) else None

"""From a job's runs in an event log to the CPU time to believe, and the findings. Pure."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from . import advice
from . import findings as f
from .advice import Finding
from .events import Event
from .findings import Job, Run
from .runs import LoggedJob, LoggedRun, follow
from .source import Source

_ROUNDING = 2  # Seconds a run: user and system time are each cut to whole seconds.


def jobs(source: Source, log: Iterable[Event]) -> Iterator[Job]:
    return (judge(job, source.place(job.line)) for job in follow(log))


def judge(job: LoggedJob, place: str) -> Job:
    runs = [_judge_run(run, job) for run in job.runs]
    # An eviction with no execute event and no usage is a start that failed, and no gap.
    real = [i for i, run in enumerate(job.runs) if run.start is not None or run.cpu != 0]
    basis, total, found = "Run Remote Usage", job.total, []
    if total is not None and not job.parallel:
        wall = _sum([run.wall_seconds for run in runs])
        only = job.runs[real[0]].cpu if len(real) == 1 and job.from_the_start else None
        if not f.possible(total, wall if job.from_the_start else None):
            total = None
            found.append(advice.BAD_TOTAL)
        elif only is not None and 0 <= only < total / 100:
            reset = [advice.COUNTER_RESET.worth(total)]
            runs[real[0]] = runs[real[0]]._replace(cpu_seconds=total, findings=reset)
            basis = "Total Remote Usage"
    started = [runs[i] for i in real]
    cpu = _sum([run.cpu_seconds for run in started or runs])
    found += [finding for run in runs for finding in run.findings]
    if overall := _overall(job, started, cpu, total):
        found.append(overall.worth(cpu) if overall.name == advice.UNCHECKED else overall)
    timed = [run for run in started if run.wall_seconds and run.cpu_seconds is not None]
    mean = f.mean_cores(_sum([r.cpu_seconds for r in timed]), _sum([r.wall_seconds for r in timed]))
    host = next((run.host for run in reversed(runs) if run.host), None)
    walls = [run.wall_seconds for run in started]
    asked = next((run.slot.requested for run in reversed(job.runs) if run.slot.requested), None)
    figures = cpu, None if cpu is None else basis, job.total, _sum(walls), mean
    whole = Job(job.id, place, host, len(started), *figures, found, runs=tuple(runs))
    return whole._replace(last_wall_seconds=_sum(walls[-1:]), requested_cores=asked)


def _sum(figures: list[float | None]) -> float | None:
    known = [figure for figure in figures if figure is not None]
    return sum(known) if known else None


def _judge_run(run: LoggedRun, job: LoggedJob) -> Run:
    cpu, wall, found = run.cpu, run.wall, list[Finding]()
    if cpu is not None and not job.parallel:
        usage = f.sample(run.usage, found)
        facts = run.slot._replace(cpu=cpu, wall=(wall or 0) - run.suspended, usage=usage)
        finding = f.of_run(facts, len(job.runs) > 1) if f.possible(cpu, wall) else advice.BAD_CPU
        cpu = None if finding and finding.name in advice.FAULTS else cpu
        found += [finding] if finding else []
    return Run(run.host, run.stamp, wall, cpu, run.checkpoints, run.ended, found)


def _overall(
    job: LoggedJob, started: list[Run], cpu: float | None, total: float | None
) -> Finding | None:
    if job.parallel:
        return advice.PARALLEL
    if not started:
        return advice.NEVER_STARTED if job.from_the_start and not total else advice.PARTIAL_LOG
    if any(run.cpu is None for run in job.runs):
        return advice.RUN_WITHOUT_USAGE
    if cpu is None or any(run.cpu_seconds is None for run in started):
        return None  # The run has its own finding, and leaves nothing to compare.
    excess = (total or 0) - cpu
    if excess > _ROUNDING * (len(started) - 1):
        if not job.from_the_start:
            return advice.PARTIAL_LOG
        if any(run.reconnects for run in job.runs):
            return advice.RECONNECTED_IN_LOG.worth(excess)
    return advice.PARTIAL_LOG if any(run.wall_seconds is None for run in started) else None

"""One sample of one job: a few counters if it is busy, and a closer look if it is quiet."""

from __future__ import annotations

from ..core.sample import UNWATCHED, Look, Plan, Sample
from .job import MeasuredJob, Reading, Unmeasurable
from .procfs import UNREADABLE

_NOT_RUNNING, _NO_LOOK = Reading(False), Look()


def sample(job: MeasuredJob, plan: Plan) -> Sample:
    """A failure to read is a sample too. The ledger decides what follows from it."""
    reading = _NOT_RUNNING
    try:
        reading = job.read(plan)
        if reading.running:
            return _of_running_job(job, plan, reading)
        return Sample(plan.now, cpu=reading.cpu, unidentified=job.has_doubtful_child)
    except Unmeasurable as problem:
        return Sample(plan.now, cpu=reading.cpu, problem=str(problem), distrust=True)
    except UNREADABLE as problem:
        return Sample(plan.now, cpu=reading.cpu, problem=f"reading its counters failed ({problem})")


def _of_running_job(job: MeasuredJob, plan: Plan, reading: Reading) -> Sample:
    meter, quiet = job.meter, reading.cpu < plan.quiet_below
    source = meter.source if meter else ""
    if quiet and job.has_ended():
        return Sample(plan.now, cpu=reading.cpu, source=source, quiet=True)
    looks = quiet or plan.looks_when_busy
    look = job.look(plan) if looks else _NO_LOOK
    processes = None
    if plan.thorough:
        processes = tuple(job.processes())
        # The look may just have found processes elsewhere, whose work must count before a verdict.
        reading = reading._replace(doubtful_cpu=reading.doubtful_cpu + job.outside_cpu())
    watches_io = plan.io_when_quiet if quiet else plan.io_when_busy
    return Sample(
        plan.now,
        *reading,
        source,
        waiting_unread=not (quiet or meter is None or meter.measures_waiting),
        quiet=quiet,
        look=look,
        has_login=looks and job.has_login,
        processes=processes,
        io=job.read_io(plan, reading.cpu) if watches_io else UNWATCHED,
    )

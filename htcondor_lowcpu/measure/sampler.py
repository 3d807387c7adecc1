"""One sample of one job: a few counters if it is busy, and a closer look if it is quiet."""

from __future__ import annotations

from ..core.sample import UNWATCHED, Look, Plan, Sample
from .job import MeasuredJob, Reading, Unmeasurable
from .procfs import UNREADABLE
from .reader import Answers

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
    looks = quiet or plan.looks_when_busy
    look = job.look(plan) if looks else _NO_LOOK
    if quiet and job.has_ended():
        return Sample(plan.now, cpu=reading.cpu, source=source, quiet=True)
    processes = None
    if plan.thorough:
        processes = tuple(job.processes())
        # The look may just have found processes elsewhere, whose work must count before a verdict.
        reading = reading._replace(doubtful_cpu=reading.doubtful_cpu + job.outside_cpu())
    # A new job counts as quiet, to get a look. Watching its I/O would start a reader as well.
    starts_busy = plan.busy_start and reading.cpu > plan.busy_start * (reading.age or plan.seconds)
    if plan.io_when_busy or (quiet and plan.io_limit and not starts_busy):
        io = job.read_io(plan, reading.cpu)
    else:
        io = UNWATCHED
        job.io.stop()
    if not quiet:
        job.service.stop()
    elif job.service.is_in_doubt:
        reading, job.service.is_in_doubt = reading._replace(blind=True), False
    return Sample(
        plan.now,
        *reading,
        source,
        waiting_unread=not (quiet or meter is None or meter.measures_waiting),
        quiet=quiet,
        look=look,
        has_login=looks and job.has_login,
        processes=processes,
        io=io,
        service=job.service.read(),
    )


def seeks_service(job: MeasuredJob, plan: Plan) -> bool:
    """Whether the job should be part of a `services.search` before this sample."""
    files = job.io.files
    # A job that has run since its files were read may have opened a socket.
    if files and not (files.may_have_socket or (plan.thorough and files.has_run(job.pids()))):
        job.service.stop()
        return False
    return job.service.is_due(plan)


def files_to_read(job: MeasuredJob, sample: Sample) -> list[int] | None:
    """Unless this is None, ask a reader about these pids, and complete the sample `with_files`.

    That is a step of its own so that one reader can serve many jobs.
    """
    if sample.io is None or job.io.files is None or not job.io.wants_files:
        return None
    return job.io.files.to_read(job.pids())


def with_files(
    job: MeasuredJob, plan: Plan, sample: Sample, pids: list[int], answers: Answers, rights: bool
) -> Sample:
    """`rights` says that the reader should have been able to read all of the pids."""
    assert sample.io and job.io.files
    files = job.io.files.take(plan, pids, answers, rights)
    return sample._replace(io=sample.io._replace(files=files))

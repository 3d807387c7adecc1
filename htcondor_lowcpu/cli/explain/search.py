"""Finding the jobs that `explain` is asked about, in the queue and in the history."""

from __future__ import annotations

from typing import Any

from ...condor import ads
from ...condor.job_status import HELD, QUEUED
from ...condor.selection import selecting
from .. import last_runs
from ..jobs import JobId, Queue, consumed, unmatched
from . import groups, use

Values = dict[str, Any]
_OF_ALL = (*groups.ATTRIBUTES, *last_runs.ATTRIBUTES, "QDate", "JobUniverse", "StartdIpAddr")
_WITH_USE = tuple(dict.fromkeys((*_OF_ALL, *use.ATTRIBUTES)))


def scope(ids: list[JobId]) -> str:
    """A constraint for these jobs. The cluster of a DAG stands for its nodes too."""
    dags = ",".join(str(job.cluster) for job in ids if job.process is None)
    return f"{selecting(ids)} || member(DAGManJobId, {{{dags}}})" if dags else selecting(ids)


def find(queue: Queue, ids: list[JobId]) -> list[Values]:
    """The plain values that a summary needs of each job."""
    found = queue.query(scope(ids), _OF_ALL, lambda job: ads.literals(job, _OF_ALL))
    # Only the other jobs have a use of their cores, which takes many more attributes.
    if have_run := [JobId.of(job) for job in found if job.get("JobStatus") not in (QUEUED, HELD)]:
        found = queue.query(selecting(have_run), _WITH_USE, _values) + found
    with queue.asking() as schedd:

        def history(where: str, *most: int, **stop: object) -> list[Values]:
            return consumed(schedd.history(where, list(_WITH_USE), *most, **stop), _values)

        missing = unmatched(ids, map(JobId.of, found))
        if single := [job for job in missing if job.process is not None]:
            found += history(selecting(single), len(single))
        for cluster in set(missing) - set(single):
            found += history(selecting([cluster]), 1)
        # A history is read backwards, and need not be read beyond the time of the submit.
        dates = [job.get("QDate") for job in found]
        submitted = min((date for date in dates if isinstance(date, int)), default=0)
        if submitted and any(job.process is None for job in ids):
            stop = ads.parse_expression(f"EnteredCurrentStatus < {submitted}")
            found += history(scope(ids), since=stop)
    by_id = {JobId.of(job): job for job in reversed(found)}
    return [by_id[job] for job in sorted(by_id)]


def whole(queue: Queue, job: JobId) -> ads.Ad | None:
    """One job's ad, with its expressions."""
    with queue.asking() as schedd:
        found = schedd.query(selecting([job])) or schedd.history(selecting([job]), [], 1)
        return next(iter(found), None)


def _values(job: ads.Ad) -> Values:
    return ads.literals(job, _WITH_USE)

"""Finding the jobs that `explain` is asked about, in the queue and in the history."""

from __future__ import annotations

from ...condor import ads
from ..jobs import JobId, Queue, selecting, unmatched
from . import groups, use


def scope(ids: list[JobId]) -> str:
    """A constraint for these jobs. The cluster of a DAG stands for its nodes too."""
    dags = ",".join(str(job.cluster) for job in ids if job.process is None)
    return f"{selecting(ids)} || member(DAGManJobId, {{{dags}}})" if dags else selecting(ids)


def find(queue: Queue, ids: list[JobId]) -> list[ads.Ad]:
    """If there is only one, its ad is whole."""
    found = queue.query(scope(ids))
    with queue.asking() as schedd:
        missing = unmatched(ids, found)
        if single := [job for job in missing if job.process is not None]:
            found += schedd.history(selecting(single), [], len(single))
        for cluster in set(missing) - set(single):
            found += schedd.history(selecting([cluster]), [], 1)
        # A history is read backwards, and need not be read beyond the time of the submit.
        dates = [ads.literal(job, "QDate") for job in found]
        submitted = min((date for date in dates if isinstance(date, int)), default=0)
        if submitted and any(job.process is None for job in ids):
            stop = ads.parse_expression(f"EnteredCurrentStatus < {submitted}")
            found += schedd.history(scope(ids), [*groups.ATTRIBUTES, *use.ATTRIBUTES], since=stop)
    by_id = {JobId.of(job): job for job in reversed(found)}
    return [by_id[job] for job in sorted(by_id)]

"""`explain` for several jobs: finding them in the queue and the history, and summing them up."""

from __future__ import annotations

import functools
import json
import shlex
import time
from typing import Any

from ... import text
from ...condor import ads
from ...condor.job_status import HELD, QUEUED
from ...condor.selection import selecting
from .. import last_runs, terminal
from ..jobs import JobId, Queue, collected_slots, consumed, fresh_slots, is_on_a_slot, unmatched
from . import groups, use

Values = dict[str, Any]
_OF_ALL = (*groups.ATTRIBUTES, *last_runs.ATTRIBUTES, "QDate", "JobUniverse", "StartdIpAddr")
_WITH_USE = tuple(dict.fromkeys((*_OF_ALL, *use.ATTRIBUTES)))
_MOST_ASKED = 20  # For more running jobs, the collector is asked instead of each node.
_DAG = "Some of the held jobs are nodes of a DAG, which waits until they are released or removed."
_STILL_ALIVE = (
    "These held runs have not ended yet: {}. Until they have, condor_release would run the jobs "
    "twice at once. condor_lowcpu allow waits by itself."
)


def _scope(ids: list[JobId]) -> str:
    """A constraint for these jobs. The cluster of a DAG stands for its nodes too."""
    dags = ",".join(str(job.cluster) for job in ids if job.process is None)
    return f"{selecting(ids)} || member(DAGManJobId, {{{dags}}})" if dags else selecting(ids)


def find(queue: Queue, ids: list[JobId]) -> list[Values]:
    """The plain values that a summary needs of each job."""
    read = functools.partial(ads.literals, names=_WITH_USE)
    found = queue.query(_scope(ids), _OF_ALL, lambda job: ads.literals(job, _OF_ALL))
    # Only the other jobs have a use of their cores, which takes many more attributes.
    if have_run := [JobId.of(job) for job in found if job.get("JobStatus") not in (QUEUED, HELD)]:
        found = queue.query(selecting(have_run), _WITH_USE, read) + found
    with queue.asking() as schedd:

        def history(where: str, *most: int, **stop: object) -> list[Values]:
            return consumed(schedd.history(where, list(_WITH_USE), *most, **stop), read)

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
            found += history(_scope(ids), since=stop)
    by_id = {JobId.of(job): job for job in reversed(found)}
    return [by_id[job] for job in sorted(by_id)]


def show(queue: Queue, ids: list[JobId], found: list[Values], as_json: bool) -> None:
    scope = f"({_scope(ids) if any('DAGManJobId' in job for job in found) else selecting(ids)})"
    running = [job for job in found if is_on_a_slot(job)]
    if len(running) <= _MOST_ASKED:
        slots = {job: slot for job, (slot, _) in fresh_slots(queue.pool, running).items()}
    else:
        slots = collected_slots(queue.pool, running)
    alike = groups.grouped(groups.Job(job, slots.get(JobId.of(job))) for job in found)

    missing = unmatched(ids, map(JobId.of, found))
    notes = [f"Not found: {text.some(list(map(str, missing)), 10)}."] if missing else []
    notes += use.spread(found, time.time())
    stalled = [job for group in alike if group.situation == "held-stalled" for job in group.jobs]
    if any("DAGManJobId" in job.values for job in stalled):
        notes.append(_DAG)
    if alive := sorted(last_runs.alive(queue.pool, [job.values for job in stalled])):
        notes.append(_STILL_ALIVE.format(text.some(list(map(str, alive)), 4)))
    if stalled:
        notes.append(
            "A new run can empty a job's output files. To see where a held job's output is: "
            f"condor_lowcpu explain {shlex.join([*queue.reach, stalled[0].name])}"
        )
    if as_json:
        listed = [_as_json(group, *group.command(scope, queue.reach)) for group in alike]
        print(json.dumps({"groups": listed, "explanation": notes}))
        return
    print(f"{text.count(len(found), 'job')}:")
    for group in alike:
        print(f"\n{terminal.paragraph(group.heading, '  ')}")
        for place, count in group.places if len(group.jobs) > 1 else ():
            print(terminal.paragraph(f"  {count:,} of {len(group.jobs):,} {place}", "  "))
        if group.example.reason:
            print(terminal.paragraph(f"  {group.example.name}: {group.example.reason}", "  "))
        purpose, command = group.command(scope, queue.reach)
        print(f"  {purpose}:  {text.printable(command, 4000)}")
    if notes:
        print("", *map(terminal.paragraph, notes), sep="\n")


def _as_json(group: groups.Group, purpose: str, command: str) -> dict[str, object]:
    return {
        "situation": group.situation,
        "cause": group.cause,
        "jobs": [job.name for job in group.jobs],
        "places": [{"place": place, "jobs": count} for place, count in group.places],
        "example": {"job": group.example.name, "reason": group.example.reason or None},
        "advice": {"purpose": purpose, "command": command},
    }

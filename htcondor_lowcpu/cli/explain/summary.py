"""`explain` for several jobs."""

from __future__ import annotations

import json
import time

from ... import text
from .. import last_runs, terminal
from ..jobs import JobId, Queue, collected_slots, fresh_slots, is_on_a_slot
from . import groups, use
from .search import Values

_MOST_ASKED = 20  # For more running jobs, the collector is asked instead of each node.
_DAG = "Some of the held jobs are nodes of a DAG, which waits until they are released or removed."
_STILL_ALIVE = (
    "These held runs have not ended yet: {}. Until they have, condor_release would run the jobs "
    "twice at once. condor_lowcpu allow waits by itself."
)


def show(
    queue: Queue, found: list[Values], scope: str, missing: list[JobId], as_json: bool
) -> None:
    """`scope` is the constraint that chose the jobs."""
    running = [job for job in found if is_on_a_slot(job)]
    if len(running) <= _MOST_ASKED:
        slots = {job: slot for job, (slot, _) in fresh_slots(queue.pool, running).items()}
    else:
        slots = collected_slots(queue.pool, running)
    alike = groups.grouped(groups.Job(job, slots.get(JobId.of(job))) for job in found)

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
            f"condor_lowcpu explain {stalled[0].name}"
        )
    if as_json:
        listed = [_as_json(group, scope, queue) for group in alike]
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


def _as_json(group: groups.Group, scope: str, queue: Queue) -> dict[str, object]:
    purpose, command = group.command(scope, queue.reach)
    return {
        "situation": group.situation,
        "cause": group.cause,
        "jobs": [job.name for job in group.jobs],
        "places": [{"place": place, "jobs": count} for place, count in group.places],
        "example": {"job": group.example.name, "reason": group.example.reason or None},
        "advice": {"purpose": purpose, "command": command},
    }

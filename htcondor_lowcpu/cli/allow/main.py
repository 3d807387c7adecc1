"""condor_lowcpu allow: edit the jobs, tell the nodes of those that run, and release our holds."""

from __future__ import annotations

import argparse
import functools
import json
import math
import time
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from ... import quantities, text
from ...condor import ads, job_status, settings
from ...condor.config import Config
from ...condor.hold import OUR_HOLD, is_ours, split_reason
from ...condor.selection import selecting
from .. import daemons, last_runs, terminal
from ..errors import FOUND, OK, CommandError
from ..jobs import JobId, Queue, is_on_a_slot, unmatched
from . import edits, results, running
from .results import FAILED, LEFT, QUEUED, RELEASED, Result

_KEPT = (
    *("ClusterId", "ProcId", "Owner", "JobStatus", "JobUniverse", "HoldReasonCode"),
    *("HoldReasonSubCode", *last_runs.ATTRIBUTES, *running.ATTRIBUTES),
)
_LAST_RUN_SECONDS, _POLL_SECONDS = 60, 2


class _Job(NamedTuple):
    name: JobId
    values: dict[str, Any]
    changes: tuple[str, ...]  # The attributes to set.
    is_held: bool  # For a stall.
    bound: float | None  # The site's longest timeout, if its hold says what that is.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("jobs", nargs="*", metavar="JOB", help="a job or a cluster: 12.3, 12")
    parser.add_argument(
        "--timeout", "-timeout", required=True, metavar="TIME", help="such as 6h, or seconds"
    )
    parser.add_argument("-constraint", "--constraint", metavar="EXPR", help="only such jobs")
    daemons.add_pool_argument(parser)
    parser.add_argument("-name", "--name", help="the schedd that has the jobs")


def run(options: argparse.Namespace) -> int:
    seconds, ids = _seconds(options.timeout), [JobId.parse(word) for word in options.jobs]
    clauses = [f"({selecting(ids)})"] if ids else []
    clauses += [daemons.constraint(options.constraint)] if options.constraint else []
    if not clauses:
        raise CommandError("name the jobs, as 12.3, as a cluster such as 12, or with -constraint")
    queue = Queue(options)
    jobs = _find(queue, " && ".join(clauses), seconds)
    if not jobs:
        raise CommandError(f"{queue.whom} has no such job in its queue", FOUND)

    found = _allow(queue, jobs, seconds)
    outcomes = {str(job): found[job] for job in sorted(found)}
    for job in [] if options.constraint else unmatched(ids, found):
        outcomes[str(job)] = Result(FAILED, "not in the queue.")
    if options.json:
        listed = [{"job": job, **result._asdict()} for job, result in outcomes.items()]
        print(json.dumps({"timeout": seconds, "jobs": listed}))
    else:
        print("\n".join(map(terminal.paragraph, results.lines(outcomes))))
    return FOUND if any(result.outcome == FAILED for result in outcomes.values()) else OK


def _seconds(given: str) -> int:
    try:
        seconds = quantities.seconds(given)
    except ValueError as problem:
        raise CommandError(f"--timeout {given!r:.60} {problem}") from None
    if not seconds:
        raise CommandError("--timeout must be over 0. To opt out: condor_qedit JOB LowCPUTimeout 0")
    return math.ceil(seconds)


def _find(queue: Queue, where: str, seconds: int) -> list[_Job]:
    def read(ad: ads.Ad) -> _Job:
        values = ads.literals(ad, _KEPT)
        is_held = values.get("JobStatus") == job_status.HELD and is_ours(values)
        tag = split_reason(str(ads.literal(ad, "HoldReason")))[1] if is_held else None
        changes = edits.to_set(ad, seconds)
        return _Job(JobId.of(values), values, changes, is_held, tag.longest if tag else None)

    return queue.query(where, (*_KEPT, "HoldReason", *edits.ATTRIBUTES), read)


def _allow(queue: Queue, jobs: list[_Job], seconds: int) -> dict[JobId, Result]:
    """A job may start or be held at any moment, so it is looked up again after each slow step."""
    done = {job.name: result for job in jobs if (result := _reason_to_leave(job))}
    done.update(_edit(queue, [job for job in jobs if job.name not in done], seconds))
    pending = {job.name: job for job in jobs if job.name not in done}

    def look_up_again(names: Iterable[JobId]) -> None:
        """A job that is not found counts as queued, which spares the schedd sending a sweep."""
        if not (names := list(names)):
            return
        where = f"({selecting(names)}) && JobStatus != {job_status.QUEUED}"
        moved = {job.name: job for job in _find(queue, where, seconds)}
        for name in names:
            job = moved.get(name) or pending[name]._replace(values={}, is_held=False)
            pending[name] = job._replace(changes=pending[name].changes)

    look_up_again(name for name, job in pending.items() if not job.is_held)
    on_slots = [job for job in pending.values() if not job.is_held and is_on_a_slot(job.values)]
    answers = running.extend(queue, [job.values for job in on_slots], seconds)
    look_up_again(name for name, answer in answers.items() if isinstance(answer, str))
    refusals = _release(queue, [job for job in pending.values() if job.is_held])

    not_running, local_bound = functools.cache(results.not_running), _local_bound()
    for name, job in pending.items():
        if job.is_held:
            bound = local_bound if job.bound is None else job.bound
            done[name] = refusals.get(name) or not_running(RELEASED, job.changes, seconds, bound)
        elif name in answers and is_on_a_slot(job.values):
            done[name] = results.running(answers[name], job.changes, seconds)
        else:
            done[name] = not_running(QUEUED, job.changes, seconds, local_bound)
    return done


def _reason_to_leave(job: _Job) -> Result | None:
    status = job.values.get("JobStatus")
    if status == job_status.HELD and not job.is_held:
        return Result(LEFT, "left alone, as the hold is not for a stall.")
    if status not in (job_status.QUEUED, job_status.HELD, *job_status.ON_A_SLOT):
        return Result(LEFT, "already completed or removed.")
    return None


def _edit(queue: Queue, jobs: list[_Job], seconds: int) -> dict[JobId, Result]:
    """Gives the refusals. The schedd decides who may edit a job, so each owner's go together."""
    batches = defaultdict(list)
    for job in jobs:
        for attribute in job.changes:
            batches[str(job.values.get("Owner")), attribute].append(job.name)
    refusals = {}
    for (owner, attribute), batch in batches.items():
        try:
            edited = int(queue.schedd.edit(selecting(batch), attribute, str(seconds)))
        except Exception:  # The bindings raise many types, and their text gives no reason.
            edited = 0
        if not edited:
            who = f"Only {owner} or a queue superuser may do this."
            refusal = Result(FAILED, f"the schedd refused to set {attribute}. {who}")
            refusals.update(dict.fromkeys(batch, refusal))
    return refusals


def _release(queue: Queue, jobs: list[_Job]) -> dict[JobId, Result]:
    """Gives the failures. The constraint spares a job that someone else has held meanwhile."""
    alive = _outlasting(queue, jobs)
    failures = dict.fromkeys(alive, results.STILL_ALIVE)
    held = {
        job.name: job.values.get("EnteredCurrentStatus") for job in jobs if job.name not in alive
    }
    if not held:
        return failures
    where = f"({selecting(held)}) && {OUR_HOLD}"
    with queue.asking() as schedd:
        schedd.act(ads.htcondor().JobAction.Release, where, "via condor_lowcpu allow")
    # A job that has been released and held again shows a later time.
    refusal = Result(FAILED, "the schedd refused the release. Only the owner or a superuser may.")
    for job in _find(queue, where, 0):
        if job.values.get("EnteredCurrentStatus") == held[job.name]:
            failures[job.name] = refusal
    return failures


def _outlasting(queue: Queue, jobs: list[_Job]) -> set[JobId]:
    """Wait for the held runs to end. Gives those that have not."""
    deadline = time.monotonic() + _LAST_RUN_SECONDS
    with terminal.Progress() as progress:
        while (alive := last_runs.alive(queue.pool, [job.values for job in jobs])) and (
            time.monotonic() < deadline
        ):
            jobs = [job for job in jobs if job.name in alive]
            progress.show(
                f"Waiting for {text.count(len(jobs), 'held run')} to end ...", at_once=True
            )
            time.sleep(_POLL_SECONDS)
    return alive


def _local_bound() -> float:
    """A queued job has no node yet. Most sites give their access points the same knobs."""
    site = settings.load(Config("SCHEDD", in_process=True).get)
    return site.max_timeout if site.enforce == "all" else 0

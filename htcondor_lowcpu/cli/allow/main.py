"""condor_lowcpu allow: edit the jobs, tell the nodes of those that run, and release our holds."""

from __future__ import annotations

import argparse
import json
import math
from collections import defaultdict

from ... import quantities
from ...condor import ads, job_status, settings
from ...condor.config import Config
from ...condor.figures import ABSENT, Figures
from ...condor.hold import OUR_HOLD, Tag, is_ours, split_reason
from .. import daemons, terminal
from ..errors import FOUND, OK, CommandError
from ..jobs import JobId, Queue, is_on_a_slot, selecting, unmatched
from . import edits, results, running
from .results import FAILED, LEFT, QUEUED, RELEASED, Result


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
    jobs = queue.query(" && ".join(clauses))
    if not jobs:
        raise CommandError(f"{queue.whom} has no such job in its queue", FOUND)

    found = _allow(queue, jobs, seconds)
    outcomes = {str(job): found[job] for job in sorted(found)}
    for job in [] if options.constraint else unmatched(ids, jobs):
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


def _allow(queue: Queue, jobs: list[ads.Ad], seconds: int) -> dict[JobId, Result]:
    """A job may start or be held at any moment, so the queue is read again after each step."""
    done = {JobId.of(job): result for job in jobs if (result := _reason_to_leave(job))}
    jobs = [job for job in jobs if JobId.of(job) not in done]
    slots = running.slots_of(queue, [job for job in jobs if is_on_a_slot(job)])
    changes = {
        JobId.of(job): edits.to_set(job, seconds, _tag(job), slots.get(JobId.of(job)))
        for job in jobs
    }
    done.update(_edit(queue, jobs, changes, seconds))

    jobs = queue.query(selecting(changes.keys() - done.keys()))
    at_risk = []
    for job in filter(is_on_a_slot, jobs):
        if _cannot_be_held(slots.get(JobId.of(job))):
            done[JobId.of(job)] = results.safe(changes[JobId.of(job)], seconds)
        else:
            at_risk.append(job)
    failures = {}
    for name, answer in running.extend(queue, at_risk, seconds).items():
        if isinstance(answer, str):
            failures[name] = answer
        else:
            done[name] = results.confirmed(answer, changes[name], seconds)

    rest = queue.query(selecting(changes.keys() - done.keys()))
    refusals, longest = (
        _release(queue, [job for job in rest if _is_held_by_us(job)]),
        _local_bound(),
    )
    for job in rest:
        name, tag = JobId.of(job), _tag(job)
        if is_on_a_slot(job) and name in failures:
            done[name] = results.unreached(failures[name], changes[name], seconds)
        elif _is_held_by_us(job):
            bound = tag.longest if tag else longest
            released = results.not_running(RELEASED, changes[name], seconds, bound)
            done[name] = refusals.get(name, released)
        else:
            done[name] = results.not_running(QUEUED, changes[name], seconds, longest)
    return {**dict.fromkeys(changes, Result(LEFT, "no longer in the queue.")), **done}


def _reason_to_leave(job: ads.Ad) -> Result | None:
    status = job.get("JobStatus")
    if status == job_status.HELD and not _is_held_by_us(job):
        return Result(LEFT, "left alone, as the hold is not for a stall.")
    if status not in (job_status.QUEUED, job_status.HELD, *job_status.ON_A_SLOT):
        return Result(LEFT, "already completed or removed.")
    return None


def _is_held_by_us(job: ads.Ad) -> bool:
    return job.get("JobStatus") == job_status.HELD and is_ours(job)


def _tag(job: ads.Ad) -> Tag | None:
    reason = ads.literal(job, "HoldReason")
    return split_reason(reason)[1] if _is_held_by_us(job) and isinstance(reason, str) else None


def _cannot_be_held(slot: Figures | None) -> bool:
    if slot is None:
        return False
    is_waived = slot.timeout is not None and not slot.timeouts
    return slot.monitor == ABSENT or is_waived


def _edit(
    queue: Queue, jobs: list[ads.Ad], changes: dict[JobId, list[str]], seconds: int
) -> dict[JobId, Result]:
    """Gives the refusals. The schedd decides who may edit a job, so each owner's go together."""
    batches = defaultdict(list)
    for job in jobs:
        for attribute in changes[JobId.of(job)]:
            batches[str(job.get("Owner")), attribute].append(JobId.of(job))
    refusals = {}
    for (owner, attribute), batch in batches.items():
        try:
            queue.schedd.edit([str(job) for job in batch], attribute, str(seconds))
        except Exception:  # The bindings raise many types, and their text gives no reason.
            who = f"Only {owner} or a queue superuser may do this."
            refusal = Result(FAILED, f"the schedd refused to set {attribute}. {who}")
            refusals.update(dict.fromkeys(batch, refusal))
    return refusals


def _release(queue: Queue, jobs: list[ads.Ad]) -> dict[JobId, Result]:
    """Gives the refusals. The constraint spares a job that someone else has held meanwhile."""
    if not jobs:
        return {}
    where = f"({selecting(map(JobId.of, jobs))}) && {OUR_HOLD}"
    with queue.asking() as schedd:
        schedd.act(ads.htcondor().JobAction.Release, where, "via condor_lowcpu allow")
    # A job that has been released and held again shows a later time.
    held = {JobId.of(job): job.get("EnteredCurrentStatus") for job in jobs}
    refusal = Result(FAILED, "the schedd refused the release. Only the owner or a superuser may.")
    return {
        JobId.of(job): refusal
        for job in queue.query(where)
        if job.get("EnteredCurrentStatus") == held[JobId.of(job)]
    }


def _local_bound() -> float:
    """A queued job has no node yet. Most sites give their access points the same knobs."""
    site = settings.load(Config("SCHEDD", in_process=True).get)
    return site.max_timeout if site.enforce == "all" else 0

"""condor_lowcpu explain: find the jobs, and tell one job's story or sum several up."""

from __future__ import annotations

import argparse
import json
import shlex
import time
from collections.abc import Callable

from ... import text
from ...condor import ads, isolation
from ...condor.config import Config
from ...condor.hold import is_ours
from ...condor.job_status import HELD
from ...condor.selection import selecting
from .. import daemons, last_runs, terminal
from ..errors import FOUND, OK, CommandError
from ..jobs import JobId, Queue, fresh_slots, is_on_a_slot, unmatched
from . import kept, story, summary, use

_CONFIG = Config("SCHEDD", in_process=True)
_COPY = ("cp", "--backup=numbered")
_STILL_ALIVE = (
    "The run that was held has not ended yet. Do not use condor_release until it has, or the job "
    "will run twice at once. condor_lowcpu allow waits for that by itself."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("jobs", nargs="+", metavar="JOB", help="a job or a cluster: 12.3, 12")
    daemons.add_pool_argument(parser)
    parser.add_argument("-name", "--name", help="the schedd that has the jobs")


def run(options: argparse.Namespace) -> int:
    ids = list(dict.fromkeys(map(JobId.parse, options.jobs)))
    queue = Queue(options)
    is_one = len(ids) == 1 and ids[0].process is not None
    found = [] if is_one else summary.find(queue, ids)
    only = ids[0] if is_one else JobId.of(found[0]) if len(ids) == len(found) == 1 else None
    if only and (job := _whole(queue, only)):
        _explain_one(queue, job, options.json)
        return OK
    if not found:
        raise CommandError(
            f"{queue.whom} has no job {text.some(list(map(str, ids)), 5)}, in its queue or its "
            "history. If it was submitted elsewhere, name that access point with -name.",
            FOUND,
        )
    summary.show(queue, ids, found, options.json)
    return FOUND if unmatched(ids, map(JobId.of, found)) else OK


def _whole(queue: Queue, job: JobId) -> ads.Ad | None:
    """One job's ad, with its expressions."""
    with queue.asking() as schedd:
        found = schedd.query(selecting([job])) or schedd.history(selecting([job]), [], 1)
        return next(iter(found), None)


def _explain_one(queue: Queue, job: ads.Ad, as_json: bool) -> None:
    plain, name, now = _without_expressions(job), str(JobId.of(job)), time.time()
    slots = fresh_slots(queue.pool, [plain]) if is_on_a_slot(plain) else {}
    slot, source = slots.get(JobId.of(job), (None, None))
    target = shlex.join([*queue.reach, name])
    told = _told(lambda ad: story.tell(ad, name, target, slot, now), job, plain)
    used = use.of_job(job, slot, now)
    told.sentences.extend(use.sentences(used) if used else [])
    if slot and slot.sample_time:
        age = text.duration(now - slot.sample_time)
        fallback = ", from the collector, as its node did not answer" * (source == "collector")
        told.sentences.append(f"These figures are {age} old{fallback}.")
    config = _CONFIG if not queue.name or queue.name == _CONFIG.get("FULL_HOSTNAME") else None
    output, stuck = kept.output_of(plain, config, now), kept.stack_of(plain, config, slot)
    if ads.number(plain, "JobStatus") == HELD and is_ours(plain):
        if last_runs.alive(queue.pool, [plain]):
            told.sentences.append(_STILL_ALIVE)
        told.advice[:0] = [
            ("First, to save its output", shlex.join([*_COPY, path, f"{path}.held"]))
            for path in output.in_place
        ]
    if as_json:
        result = {
            "job": name,
            "situation": told.situation,
            "cause": told.cause,
            "explanation": told.sentences,
            "advice": [{"purpose": why, "command": command} for why, command in told.advice],
            "figures": slot.as_json() if slot else None,
            "figures_from": source,
            "kept_output": output._asdict(),
            "stack": stuck._asdict() if stuck else None,
            "use": used._asdict() if used else None,
        }
        print(json.dumps(result))
        return
    print(*map(terminal.paragraph, told.sentences + output.explanation), sep="\n")
    for line in [*(stuck.printed_lines() if stuck else ()), *output.printed_lines()]:
        print(line)
    if told.advice:
        width = max(len(why) for why, _ in told.advice) + 1
        print()
        for why, command in told.advice:
            print(f"{why + ':':<{width}}  {text.printable(command)}")


def _without_expressions(job: ads.Ad) -> ads.Ad:
    """A copy in which each expression is `error`."""
    plain = ads.bindings().ClassAd(ads.literals(job, job.keys()))
    for name in set(job.keys()) - set(plain.keys()):
        if ads.source(job, name) != "undefined":
            plain[name] = ads.bindings().ExprTree("error")
    return plain


def _told(tell: Callable[[ads.Ad], story.Story], job: ads.Ad, plain: ads.Ad) -> story.Story:
    """In a child, as an owner's expression may never end, or may crash the bindings."""
    try:
        return isolation.evaluate(lambda: tell(job))
    except isolation.Failed as failure:
        told = tell(plain)
        told.sentences.append(
            f"Its expressions could not be evaluated ({failure}), so each counts as an error here."
        )
        return told

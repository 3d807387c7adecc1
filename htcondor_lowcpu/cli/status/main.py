"""condor_lowcpu status: every running job in the pool, worst first, and the jobs that we hold."""

from __future__ import annotations

import argparse
import gc
import json
import re
import time

from ...condor import ads, figures
from ...condor.figures import PROJECTION, Figures, figures_of
from ...core.states import LOW, STALLED
from .. import daemons
from ..errors import FOUND, OK, CommandError
from ..jobs import consumed
from . import held, metrics
from .table import cores, render, running


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("which", nargs="*", metavar="JOB|USER", help="only these: 12, 12.0, alice")
    daemons.add_pool_argument(parser)
    parser.add_argument("-name", "--name", help="only jobs on this node, or from this schedd")
    parser.add_argument("-constraint", "--constraint", metavar="EXPR", help="only such slots")
    parser.add_argument("--prometheus", "-prometheus", action="store_true", help="print metrics")


def run(options: argparse.Namespace) -> int:
    if options.prometheus and options.json:
        raise CommandError("give either --json or --prometheus")
    found = daemons.query_collector(options.pool, "Startd", _selection(options), PROJECTION)
    gc.disable()  # Nothing from here on forms a cycle, and a large pool makes millions of objects.
    slots = consumed(found, figures_of)
    if options.prometheus:
        print(metrics.render(slots, time.time()))
        return OK
    holds = held.find(options)
    if options.json:
        listed = None if holds is None else [job._asdict() for job in holds]
        print(json.dumps({**_as_json(slots), "held_jobs": listed}))
    else:
        print(render(slots, time.time()))
        if holds:
            print(f"\n{held.render(holds, time.time(), daemons.reach(options))}")
    asked_for_some = options.which or options.name or options.constraint
    return FOUND if asked_for_some and not any(slot.job for slot in slots) else OK


def _selection(options: argparse.Namespace) -> str:
    quote = ads.bindings().quote
    clauses = [daemons.constraint(options.constraint)] if options.constraint else []
    if options.name:
        names = ("Machine", "Name", 'split(Machine, ".")[0]', 'split(GlobalJobId, "#")[0]')
        clauses.append(f"member({quote(options.name)}, {{{', '.join(names)}}})")
    choices = []
    for word in options.which:
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", word):
            attribute = "JobId" if "." in word else 'split(JobId, ".")[0]'
        else:
            attribute = "RemoteUser" if "@" in word else "splitUserName(RemoteUser)[0]"
        choices.append(f"({attribute} == {quote(word)}) =?= true")
    if choices:
        clauses.append(f"({' || '.join(choices)})")
    return " && ".join(clauses) or "true"


def _as_json(slots: list[Figures]) -> dict[str, object]:
    jobs, nodes = running(slots), figures.nodes(slots)
    return {
        "time": int(time.time()),
        "jobs": [job.as_json() for job in jobs],
        "vacating_jobs": [slot.as_json() for slot in slots if slot.vacating],
        "cores": cores(jobs),
        "stalled_cores": cores(jobs, STALLED),
        "low_cores": cores(jobs, LOW),
        "idle_cores": cores([job for job in jobs if job.idle]),
        "outage_nodes": nodes[figures.OUTAGE],
        "starting_nodes": nodes[figures.STARTING],
        "silent_nodes": nodes[figures.SILENT],
        "unmonitored_nodes": nodes[figures.ABSENT],
        "unsupported_nodes": nodes[figures.UNSUPPORTED],
    }

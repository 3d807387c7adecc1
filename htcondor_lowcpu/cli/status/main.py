"""condor_lowcpu status: every running job in the pool, worst first."""

from __future__ import annotations

import argparse
import gc
import json
import re
import time
from collections import Counter

from ... import text
from ...condor import ads, figures
from ...condor.figures import (
    ABSENT,
    OUTAGE,
    PROJECTION,
    SILENT,
    STARTING,
    UNSUPPORTED,
    Figures,
    figures_of,
)
from ...core.states import EXCUSED, LOW, STAGING, STALLED, STARVED, SUSPENDED, UNKNOWN, WORKING
from .. import daemons, terminal
from ..errors import FOUND, OK, CommandError
from . import metrics

_WORST_FIRST = (STALLED, LOW, STARVED, UNKNOWN, EXCUSED, SUSPENDED, STAGING, WORKING)
_RANK = {state: rank for rank, state in enumerate(_WORST_FIRST)}
_COLOURS = {STALLED: terminal.RED, LOW: terminal.YELLOW}
_HEADER = ("SLOT", "JOB", "OWNER", "CORES", "RECENT", "WINDOW", "STATE", "FOR", "HELD IN", "I/O")
_MOST_NAMES = 10
_NODE_SENTENCES = {
    STARTING: "The monitor is starting on {}. Figures come with the node's next update.",
    SILENT: "The monitor is silent on {}. Run condor_lowcpu check there.",
    ABSENT: "There is no monitor on {}.",
    UNSUPPORTED: "Not supported, as the monitor needs Linux: {}.",
}
_OUTAGE = "Outage on {}: most jobs there went quiet together. Look at its mounts and its network."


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
    slots = read_slots(found)
    if options.prometheus:
        print(metrics.render(slots, time.time()))
        return OK
    if options.json:
        print(json.dumps(_as_json(slots)))
    else:
        print(render(slots, time.time()))
    asked_for_some = options.which or options.name or options.constraint
    return FOUND if asked_for_some and not any(slot.job for slot in slots) else OK


def read_slots(found: list[ads.Ad]) -> list[Figures]:
    gc.disable()  # Nothing from here on forms a cycle, and a large pool makes millions of objects.
    return [figures_of(ad) for ad in found]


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


def _running(slots: list[Figures]) -> list[Figures]:
    def badness(job: Figures) -> tuple[int, float, float, str]:
        return _RANK.get(job.state, 0), job.hold_time or 1e18, job.since or 1e18, job.slot

    return sorted((slot for slot in slots if slot.job), key=badness)


def _cores(jobs: list[Figures], *states: str) -> float:
    return sum(job.cores for job in jobs if not states or job.state in states)


def _as_json(slots: list[Figures]) -> dict[str, object]:
    jobs, nodes = _running(slots), figures.nodes(slots)
    return {
        "time": int(time.time()),
        "jobs": [job._asdict() for job in jobs],
        "cores": _cores(jobs),
        "stalled_cores": _cores(jobs, STALLED),
        "low_cores": _cores(jobs, LOW),
        "idle_cores": _cores([job for job in jobs if job.idle]),
        "outage_nodes": nodes[OUTAGE],
        "starting_nodes": nodes[STARTING],
        "silent_nodes": nodes[SILENT],
        "unmonitored_nodes": nodes[ABSENT],
        "unsupported_nodes": nodes[UNSUPPORTED],
    }


def render(slots: list[Figures], now: float) -> str:
    jobs, nodes = _running(slots), figures.nodes(slots)
    lines = []
    if nodes[OUTAGE]:
        outage = terminal.paragraph(_OUTAGE.format(text.some(nodes[OUTAGE], _MOST_NAMES)))
        lines += [terminal.paint(outage, terminal.RED), ""]
    if jobs:
        header = _HEADER if any(job.io_rate is not None for job in jobs) else _HEADER[:-1]
        rows = [_row(job, now)[: len(header)] for job in jobs]
        colours = [_COLOURS.get(job.state, "") for job in jobs]
        lines += [terminal.table(header, rows, {1, 3, 4, 5, 7, 8, 9}, colours), ""]
    sentences = _summary(jobs, now) if jobs else ["No running job matches."]
    for condition, sentence in _NODE_SENTENCES.items():
        if nodes[condition]:
            sentences.append(sentence.format(text.some(nodes[condition], _MOST_NAMES)))
    return "\n".join([*lines, *map(terminal.paragraph, sentences)])


def _row(job: Figures, now: float) -> tuple[str, ...]:
    if job.hold_time is not None:
        held = "now" if job.hold_time <= now else text.duration(job.hold_time - now)
    else:
        held = "never" if job.state in (LOW, STALLED) and not job.enforced else "-"
    state = "no monitor" if job.monitor in (SILENT, ABSENT) else job.state
    return (
        job.slot,
        job.job or "",
        job.owner or "",
        f"{job.cores:g}",
        "-" if job.recent_percent is None else text.percent(job.recent_percent),
        "-" if job.window_percent is None else text.percent(job.window_percent),
        state if job.supported else "unsupported",
        "-" if job.since is None else text.duration(now - job.since),
        held,
        "-" if job.io_rate is None else text.rate(job.io_rate),
    )


def _summary(jobs: list[Figures], now: float) -> list[str]:
    counts = Counter(job.state for job in jobs)
    states = ", ".join(f"{counts[s]:,} {s.lower()}" for s in _WORST_FIRST if s in counts)
    idle = [job for job in jobs if job.idle]
    sentences = [
        f"{text.count(len(jobs), 'running job')}: {states}. "
        f"{_cores(idle):,g} of their {_cores(jobs):,g} cores sit idle "
        f"({_cores(idle, STALLED):,g} stalled)."
    ]
    for state in (STALLED, UNKNOWN, EXCUSED):
        causes = Counter(job.cause for job in jobs if job.state == state and job.cause)
        if causes:
            listed = ", ".join(f"{count:,} {cause}" for cause, count in causes.most_common())
            sentences.append(f"{state}, by cause: {listed}.")
    ages = sorted(now - job.sample_time for job in jobs if job.sample_time)
    if ages:
        typical, oldest = text.duration(ages[len(ages) // 2]), text.duration(ages[-1])
        sentences.append(f"Figures are typically {typical} old, and at most {oldest}.")
    return sentences

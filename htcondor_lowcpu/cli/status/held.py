"""The jobs that are held for a stall. They have no slot, so only their schedd knows of them."""

from __future__ import annotations

import argparse
import shlex
from collections import Counter
from typing import NamedTuple

from ... import text
from ...condor import ads
from ...condor.hold import OUR_HOLD, split_reason
from .. import daemons, terminal
from ..errors import CommandError

_ATTRIBUTES = ["ClusterId", "ProcId", "Owner", "EnteredCurrentStatus", "HoldReason"]
_NAMES = ("Owner", "User", "string(ClusterId)", 'strcat(ClusterId, ".", ProcId)')
_MOST_ROWS = 20
_SCHEDD_SECONDS = 5


class HeldJob(NamedTuple):
    """These names are also the fields of the JSON output."""

    job: str
    owner: str
    since: int | None
    cause: str | None
    reason: str


def find(options: argparse.Namespace) -> list[HeldJob] | None:
    """Of the schedd that -name gives, or else of this machine's. None if there is none to ask."""
    if options.constraint or (options.pool and not options.name):
        return None
    try:
        with daemons.asking("the schedd", ""):
            ads.htcondor().param["Q_QUERY_TIMEOUT"] = str(_SCHEDD_SECONDS)
            where = f"{OUR_HOLD} && {_any_of(options.which)}"
            queue = daemons.schedd(options.pool, options.name).query(where, _ATTRIBUTES)
    except CommandError:  # This machine is no access point, or -name is a node's.
        return None
    held = []
    for job in (ads.literals(ad, _ATTRIBUTES) for ad in queue):
        name, since = f"{job['ClusterId']}.{job['ProcId']}", job.get("EnteredCurrentStatus")
        reason, tag = split_reason(str(job.get("HoldReason", "")))
        since = since if isinstance(since, int) else None
        held.append(HeldJob(name, str(job.get("Owner")), since, tag and tag.cause, reason))
    return sorted(held, key=lambda job: -(job.since or 0))


def _any_of(words: list[str]) -> str:
    """A constraint for the jobs, clusters and users that the words name, or for all."""
    listed = ", ".join(map(ads.bindings().quote, words))
    tests = (f"member({name}, {{{listed}}}) =?= true" for name in _NAMES)
    return f"({' || '.join(tests)})" if words else "true"


def render(held: list[HeldJob], now: float, reach: list[str]) -> str:
    """The latest holds."""
    rows = [
        (job.job, job.owner, text.duration(now - job.since) if job.since else "-", job.cause or "-")
        for job in held[:_MOST_ROWS]
    ]
    causes = Counter(job.cause or "unknown" for job in held).most_common()
    summary = (
        f"{text.count(len(held), 'job')} held for a stall: "
        f"{', '.join(f'{count:,} {cause}' for cause, count in causes)}. "
        f"{f'These are the latest {len(rows)}. ' if len(rows) < len(held) else ''}"
        f"To learn more: condor_lowcpu explain {shlex.join([*reach, held[0].job])}"
    )
    table = terminal.table(("JOB", "OWNER", "HELD FOR", "CAUSE"), rows, {0, 2})
    return f"{table}\n\n{terminal.paragraph(summary)}"

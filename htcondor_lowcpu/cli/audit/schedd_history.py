"""Asking a schedd for its history, for the audit."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterator
from datetime import datetime

from ...condor import ads
from .. import daemons, terminal
from ..errors import CommandError
from . import attributes, job_ads
from .attributes import Values
from .findings import Job

_USUAL_CAP = 50_000  # HISTORY_HELPER_MAX_HISTORY before 24.12. The schedd applies it silently.


def jobs(options: argparse.Namespace) -> Iterator[Job]:
    name, since, limit = options.name, options.since, options.limit
    where = daemons.constraint(options.constraint) if options.constraint else "true"
    stop = {"since": ads.parse_expression(stop_at(since))} if since else {}
    schedd = daemons.schedd(options.pool, name)
    whom = f"the schedd {name}" if name else "the schedd"
    count = 0
    with daemons.asking(whom, "Check that it runs, or give its history file."):
        for ad in schedd.history(where, list(attributes.NAMES), limit or -1, **stop):
            count += 1
            values: Values = {each: ads.number(ad, each) for each in attributes.NUMBERS}
            values.update((each, ads.string(ad, each) or None) for each in attributes.STRINGS)
            yield job_ads.judge(values, whom)
    if count == _USUAL_CAP != limit:
        terminal.warn(
            f"{whom} sent {count:,} jobs, which is its usual limit (HISTORY_HELPER_MAX_HISTORY). "
            "For older ones, give its history files"
        )


def stop_at(since: str) -> str:
    """An expression that is true for the first job, going back in time, to leave out."""
    job = re.fullmatch(r"(\d+)(?:\.(\d+))?", since)
    if job:
        return f"ClusterId == {int(job[1])}" + (f" && ProcId == {int(job[2])}" if job[2] else "")
    try:
        if re.match(r"\d+[-/.]\d+[-/.]\d", since):  # As an expression it would be a sum.
            # Not CompletionDate, which is 0 for a removed job.
            return f"EnteredCurrentStatus < {datetime.fromisoformat(since).timestamp():.0f}"
        ads.parse_expression(since)
    except ValueError:
        wrong = "is not a job id, a date such as 2025-01-31, or an expression"
        cause = ads.TOO_LARGE if ads.too_large(since) else wrong
        raise CommandError(f"-since {since!r:.200} {cause}") from None
    return since

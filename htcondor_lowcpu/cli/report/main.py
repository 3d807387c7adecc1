"""condor_lowcpu report: summarise run histories."""

from __future__ import annotations

import argparse
import contextlib
import datetime
import json
import math
import time
from typing import Any

from ... import quantities, text
from ...condor.settings import Settings
from ...history.ladder import LIMITS, WINDOWS
from .. import daemons, terminal
from ..errors import FOUND, OK, CommandError
from ..jobs import JobId
from . import configuration, job_runs, page, page_file, plain, sources
from .summary import Report, Selection, Totals
from .whatif import WhatIf


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def add(flag: str, **more: Any) -> None:
        parser.add_argument(flag, flag[1:], **more)  # HTCondor's tools have one dash.

    defaults = Settings()
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="run histories, plain or gzipped; - is standard input (default: this node's)",
    )
    add("--html", metavar="PAGE", help="also write one self-contained page with charts")
    add(
        "--since",
        type=_moment,
        default=0,
        metavar="WHEN",
        help="only runs that ended since then: 7d, 12h, or a date such as 2025-03-01",
    )
    add("--until", type=_moment, default=math.inf, metavar="WHEN", help="and before then")
    add("--job", type=_job, metavar="JOB", help="show each run of this job, such as 12.3")
    add("--owner", metavar="NAME", help="only this owner's runs, with advice for each command")
    add(
        "--suggest",
        action="store_true",
        help="print the configuration of a default rule that fits the runs",
    )
    daemons.add_pool_argument(parser)
    add(
        "--constraint",
        metavar="EXPR",
        help="fetch the histories of the nodes with a slot that matches; -pool alone takes all",
    )
    add(
        "--timeout",
        type=_timeout,
        default=defaults.default_timeout,
        metavar="T",
        help="the timeout of the rule to show in detail (default: 30m)",
    )
    add(
        "--limit",
        type=_limit,
        default=defaults.default_limit,
        metavar="L",
        help="its limit, in percent of one core or of a job's GPUs (default: 1)",
    )
    add(
        "--all-runs",
        action="store_true",
        help="try the rules also on runs that are exempt, opted out or have their own rule",
    )
    add("--top", type=_rows, default=10, metavar="N", help="rows in a list (default: 10)")


def run(options: argparse.Namespace) -> int:
    of_pool = options.pool is not None or options.constraint is not None
    if of_pool and options.files:
        raise CommandError("-pool and -constraint fetch histories from nodes, so give no FILE")
    if options.until <= options.since:
        raise CommandError("--until must be later than --since, as in --since 14d --until 7d")
    if options.suggest and (options.html or options.job or options.owner):
        raise CommandError(
            "--suggest is for all of a site's runs, so give no --html, --job or --owner"
        )
    if options.owner == "":
        raise CommandError("--owner needs a name")
    if options.html:
        page_file.check(options.html)
    selection = Selection(options.since, options.until, options.job, options.owner)
    what_if = WhatIf(options.timeout, options.limit)
    totals = Totals(what_if, options.top, selection, options.all_runs, options.suggest)
    nodes = None
    if of_pool:
        nodes = sources.add_pool(totals, options.pool, options.constraint)
    else:
        sources.add_files(totals, options.files)
    report = {**totals.report(), "nodes": nodes, "stalled_now": None}
    if not (options.files or options.suggest):
        report["stalled_now"] = sources.stalled_now(options.pool, nodes, selection)
    if options.job:
        runs = sorted(totals.runs_of_job, key=lambda run: (run[0]["start"], run[0]["machine"]))
        report.update(job=options.job, job_runs=[job_runs.described(run) for run in runs])
    if report["duplicate_records"]:
        terminal.warn(f"left out {text.count(report['duplicate_records'], 'repeated record')}")
    if options.html:
        try:
            page_file.write(options.html, page.render(report, _name(options, report), options.top))
        except OSError as problem:
            raise CommandError(f"cannot write {options.html}: {problem.strerror}") from None
    if options.json:
        print(json.dumps(report, indent=2))
    elif options.suggest:
        print(configuration.render(report))
    else:
        print(plain.render(report, options.top))
    is_missing = (options.job or options.owner) and not report["runs"]
    is_undecided = options.suggest and not report["suggestion"]["timeout"]
    return FOUND if is_missing or is_undecided or (nodes and nodes["failed"]) else OK


def _name(options: argparse.Namespace, report: Report) -> str:
    """What the page calls the pool. A history does not name it, but its machines give a hint."""
    machines = [row["machine"] for row in report["by_machine"]]
    if options.pool:
        return f"part of {options.pool}" if options.constraint else str(options.pool)
    if len(machines) == 1:
        return str(machines[0])
    domains = {machine.partition(".")[2] for machine in machines}
    counted = text.count(len(machines), "machine")
    return f"{counted} of {domains.pop()}" if len(domains) == 1 and all(domains) else counted


def _job(given: str) -> str:
    with contextlib.suppress(CommandError):
        if (job := JobId.parse(given)).process is not None:
            return str(job)
    raise argparse.ArgumentTypeError(f"{given!r} is not a job id such as 12.3")


def _timeout(given: str) -> float:
    with contextlib.suppress(ValueError):
        if (seconds := quantities.seconds(given)) >= WINDOWS[0]:
            return seconds
    shortest = text.duration(WINDOWS[0])
    raise argparse.ArgumentTypeError(f"{given!r} is not a time from {shortest} to 30d")


def _limit(given: str) -> float:
    with contextlib.suppress(ValueError):
        return LIMITS[LIMITS.index(quantities.percent(given))]
    known = ", ".join(map("{:g}".format, LIMITS))
    raise argparse.ArgumentTypeError(f"histories have only {known}, not {given!r}")


def _moment(given: str) -> float:
    with contextlib.suppress(ValueError):
        if not given.isdigit():  # That could be a Unix time, a date or a number of days.
            return time.time() - quantities.seconds(given, math.inf)
    with contextlib.suppress(ValueError):
        if "-" in given:
            moment = datetime.datetime.fromisoformat(given)
            return moment.replace(tzinfo=moment.tzinfo or datetime.timezone.utc).timestamp()
    raise argparse.ArgumentTypeError(
        f"{given!r} is neither a time such as 7d nor a date such as 2025-03-01"
    )


def _rows(given: str) -> int:
    if not given.isdecimal() or int(given) < 1:
        raise argparse.ArgumentTypeError(f"{given!r} is not a whole number from 1")
    return int(given)

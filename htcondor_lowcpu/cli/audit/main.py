"""condor_lowcpu audit: say which of HTCondor's CPU figures can be trusted."""

from __future__ import annotations

import argparse
import os
import sqlite3
import stat
import sys
from collections.abc import Callable, Iterator

from ...history.inputs import display_name
from ...history.reader import HistoryError, read_records
from .. import daemons, terminal
from ..errors import FOUND, OK, UNABLE, CommandError
from . import export, formats, schedd_history, source
from .advice import FAULTS
from .findings import Job
from .measured import Measurements
from .summary import Summary

_SCHEDD_OPTIONS = ("name", "pool", "constraint", "since", "limit")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exit status: 0 with no faults, 1 with faults (double-counted, lost-cpu, impossible), "
        "2 if an input could not be read."
    )
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="a job or epoch history, an event log, a CSV export, or output of condor_history or "
        "condor_q with -long, -json, -xml or -af:h; may be gzipped; - is standard input",
    )
    parser.add_argument("--csv", "-csv", action="store_true", help="print CSV, a row per job")
    parser.add_argument(
        "--runs",
        "-runs",
        action="store_true",
        help="with --csv: a row per run of a log or of epochs",
    )
    parser.add_argument(
        "--measured",
        "-measured",
        nargs="+",
        action="extend",
        metavar="FILE",
        help="the monitor's run histories, to set beside HTCondor's figures; give them last",
    )
    asking = parser.add_argument_group("with no FILE and no pipe, a schedd's history is read")
    asking.add_argument("-name", "--name", metavar="SCHEDD", help="default: this machine's")
    asking.add_argument("-constraint", "--constraint", metavar="EXPR", help="only these jobs")
    asking.add_argument(
        "-since", "--since", metavar="WHEN", help="go back to this job id, date or expression"
    )
    asking.add_argument("-limit", "--limit", type=int, metavar="N", help="only the newest N jobs")
    daemons.add_pool_argument(parser)


def run(options: argparse.Namespace) -> int:
    _check(options)
    measurements = _measurements(options.measured) if options.measured else None
    measuring = measurements is not None
    summary = None
    emit: Callable[[Job], object]
    if options.json:
        emit = export.json_lines(sys.stdout, measuring)
    elif options.csv:
        emit = export.csv_rows(sys.stdout, measuring, options.runs)
    else:
        summary = Summary(measuring)
        emit = summary.add
    count, faults, runs = 0, False, False
    with terminal.Progress() as progress:
        # Rows that scroll by on the terminal are progress enough, and would tear the line.
        inputs = _Inputs(progress.show if summary or not sys.stdout.isatty() else lambda _: None)
        for job in inputs.jobs(options):
            count += 1
            faults = faults or any(finding.name in FAULTS for finding in job.findings)
            runs = runs or bool(job.runs)
            emit(job._replace(measured=measurements.of(job)) if measurements else job)
    if options.runs and count and not runs:
        terminal.warn("the input has no runs to list: only event logs and epoch histories do")
    if summary and (count or not inputs.failed):
        print(summary.render(inputs.damaged))
    return UNABLE if inputs.failed else FOUND if faults else OK


def _schedd_options(options: argparse.Namespace) -> list[str]:
    return [f"-{name}" for name in _SCHEDD_OPTIONS if getattr(options, name) is not None]


def _check(options: argparse.Namespace) -> None:
    if options.json and options.csv:
        raise CommandError("choose one of --json and --csv")
    if options.runs and not options.csv:
        raise CommandError("--runs goes with --csv; the summary and --json show runs anyway")
    if options.limit is not None and not 0 < options.limit < 2**31:
        raise CommandError(f"-limit must be from 1 to {2**31 - 1}")
    if options.files and _schedd_options(options):
        raise CommandError(
            f"{_schedd_options(options)[0]} is for asking a schedd, not for files. To choose jobs "
            "from a file: condor_history -file FILE -constraint EXPR -long | condor_lowcpu audit"
        )


def _measurements(paths: list[str]) -> Measurements:
    try:
        return Measurements(read_records(paths, terminal.warn))
    except HistoryError as problem:
        raise CommandError(str(problem)) from None
    except sqlite3.Error as problem:
        raise CommandError(f"cannot index the run histories in TMPDIR: {problem}") from None


def _piped() -> bool:
    """A terminal and /dev/null are both character devices."""
    return sys.stdin is not None and not stat.S_ISCHR(os.fstat(sys.stdin.fileno()).st_mode)


class _Inputs:
    """One input that cannot be read does not stop the others."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self.failed, self.damaged = False, 0
        self._show = show

    def jobs(self, options: argparse.Namespace) -> Iterator[Job]:
        if options.files or (_piped() and not _schedd_options(options)):
            for path in options.files or ["-"]:
                yield from self._read(path)
        else:
            query = options.constraint, options.since, options.limit
            yield from schedd_history.jobs(options.pool, options.name, *query, terminal.warn)

    def _read(self, path: str) -> Iterator[Job]:
        try:
            with source.opened(path, terminal.warn, self._show) as text:
                try:
                    yield from formats.jobs(text)
                finally:
                    self.damaged += text.damage_count
        except source.Unreadable as problem:
            self.failed = True
            terminal.warn(f"{display_name(path)}: {problem}")

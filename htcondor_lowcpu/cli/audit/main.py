"""condor_lowcpu audit: say which of HTCondor's CPU figures can be trusted."""

from __future__ import annotations

import argparse
import os
import stat
import sys
from collections.abc import Callable, Iterator

from ...history.inputs import display_name
from .. import daemons, terminal
from ..errors import FOUND, OK, UNABLE, CommandError
from . import export, formats, schedd_history, source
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
    measurements = Measurements(options.measured) if options.measured else None
    summary = None if options.json or options.csv else Summary()
    emit: Callable[[Job], None] = summary.add if summary else export.json_line
    if options.csv:
        emit = export.csv_rows(bool(measurements), options.runs)
    inputs, count, faults, runs = _Inputs(), 0, False, False
    with terminal.Progress() as progress:
        # Rows that scroll by on the terminal are progress enough, and would tear the line.
        show = progress.show if summary or not sys.stdout.isatty() else lambda _: None
        for job in inputs.jobs(options, show):
            count += 1
            faults = faults or job.faulty
            runs = runs or bool(job.runs)
            emit(job._replace(measured=measurements.of(job)) if measurements else job)
    if options.runs and count and not runs:
        terminal.warn("the input has no runs to list: only event logs and epoch histories do")
    if summary and (count or not inputs.failed):
        print(*summary.sections(inputs.damaged), sep="\n\n")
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


def _piped() -> bool:
    """A terminal and /dev/null are both character devices."""
    return sys.stdin is not None and not stat.S_ISCHR(os.fstat(sys.stdin.fileno()).st_mode)


class _Inputs:
    """One input that cannot be read does not stop the others."""

    failed, damaged = False, 0

    def jobs(self, options: argparse.Namespace, show: Callable[[str], None]) -> Iterator[Job]:
        if not options.files and (not _piped() or _schedd_options(options)):
            yield from schedd_history.jobs(options)
            return
        for path in options.files or ["-"]:
            try:
                with source.opened(path, show) as text:
                    try:
                        yield from formats.jobs(text)
                    finally:
                        self.damaged += text.damage_count
            except source.Unreadable as problem:
                self.failed = True
                terminal.warn(f"{display_name(path)}: {problem}")

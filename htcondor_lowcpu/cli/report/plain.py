"""The report for a terminal."""

from __future__ import annotations

import sys
from collections.abc import Iterator

from ... import text
from ...history.ladder import LIMITS
from .. import terminal
from . import job_runs, tables, wording
from .summary import Report

_BOLD = "1"
_INDENT = " " * 13  # The room for a label.
_GRIDS = {
    "held": "Runs that each timeout and limit would have held",
    "false": "Of those, false holds: it worked again or succeeded (+N? is how many more may have)",
}


def render(report: Report, top: int) -> str:
    return "\n\n".join(filter(None, _blocks(report, top)))


def _blocks(report: Report, top: int) -> Iterator[str]:
    yield terminal.paragraph(wording.scope(report))
    yield from map(terminal.paragraph, [*wording.gaps(report["nodes"]), *wording.running(report)])
    if not report["runs"]:
        return
    if "job" in report:
        for heading, lines in job_runs.stories(report["job_runs"], sys.stdout.encoding or "ascii"):
            labelled = (f"{label:<{len(_INDENT)}}{words}" for label, words in lines)
            yield _heading(heading) + "\n".join(terminal.paragraph(n, _INDENT) for n in labelled)
        yield terminal.paragraph(job_runs.LEGEND)
        return
    yield from map(terminal.paragraph, [wording.use(report), *wording.comparison(report)])
    yield from map(terminal.paragraph, wording.holds(report))
    for command, advice in wording.advice(report, top):
        yield _heading(command) + terminal.paragraph(advice)
    yield from map(_table, tables.of_use(report, top))
    yield from map(terminal.paragraph, [wording.stalls(report), *wording.remarks(report)])
    yield from map(_table, tables.of_stalls(report, top))
    if report["owner"]:
        return

    yield _heading("What if") + terminal.paragraph(wording.population(report))
    by_timeout = wording.rules_by_timeout(report)
    if not by_timeout:
        return
    header = ["Timeout", *(f"{limit:g}%" for limit in LIMITS)]
    for figure, title in _GRIDS.items():
        rows = [
            [text.duration(timeout), *(_cell(rule, figure) for rule in rules)]
            for timeout, rules in by_timeout.items()
        ]
        yield _table(tables.Table(title, header, rows))
    yield _table(tables.of_workloads(report))
    yield from map(terminal.paragraph, wording.conclusions(report))


def _cell(rule: Report, figure: str) -> str:
    if not rule["judged"]:
        return "-"
    doubt = f"+{rule['unknown']:,}?" if figure == "false" and rule["unknown"] else ""
    return f"{rule[figure]:,}{doubt}"


def _heading(title: str) -> str:
    return terminal.paint(text.printable(title), _BOLD) + "\n"


def _table(table: tables.Table) -> str:
    header = [name.upper() for name in table.header]
    content = terminal.table(header, table.rows, table.right)
    return _heading(table.title) + content if table.rows else ""

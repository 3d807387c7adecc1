"""The report as one HTML page that loads nothing and runs nothing."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import Any

from ... import __version__, text
from ...core import states
from ...history.ladder import LIMITS
from . import charts, job_runs, tables, wording
from .accounts import most_unused_first
from .charts import Part, escape
from .style import STYLE
from .summary import DAY, Report

_MOST_COLUMNS = 60
_MOST_BARS = 5
_OUTCOMES = {
    "false": Part("Worked again or succeeded: a false hold", 0, "red"),
    "unknown": Part("Unknown", 0, "grey"),
    "stayed_low": Part("Stayed low, then failed or was killed", 0, "blue"),
}
_USES = Part("Unused", 0, "amber"), Part("Unused in a stall", 0, "red"), Part("Used", 0, "blue")
_STATE_COLOURS = {
    states.WORKING: "blue",
    states.LOW: "amber",
    states.STALLED: "red",
    states.STARVED: "plum",
    states.EXCUSED: "teal",
    states.STAGING: "sky",
    states.SUSPENDED: "slate",
    states.UNKNOWN: "grey",
}


def render(report: Report, pool: str, top: int) -> str:
    if "job" in report:
        title = f"The runs of job {report['job']}"
        sections = [_list(*each) for each in job_runs.stories(report["job_runs"], "utf-8")]
        sections += [_paragraph(job_runs.LEGEND, "note")] if sections else []
    else:
        whose = f"{report['owner']} on " if report["owner"] else ""
        title, sections = f"CPU use of {whose}{pool}", []
        if report["runs"]:
            sections = [*_overview(report, top), *_stalls(report, top)]
            sections += [] if report["owner"] else _what_if(report)
    opening = [
        " ".join([wording.scope(report), *wording.running(report)]),
        *wording.gaps(report["nodes"]),
    ]
    body = "\n".join(sections)
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{escape(title)}</title><style>{STYLE}</style></head>
<body><h1>{escape(title)}</h1>
{"".join(map(_paragraph, opening))}
{body}
<footer>Made by condor_lowcpu report, version {__version__}.</footer></body></html>
"""


def _overview(report: Report, top: int) -> Iterator[str]:
    """The first screen, for a reader who will go no further."""
    previous = report["previous"]
    before = ""
    if previous and previous["runs"]:
        before = f"; {wording.efficiency(previous)} in the period before"
    reserved, quiet = text.hours(report["core_hours"]), text.hours(report["held_idle_core_hours"])
    tiles = [
        (wording.efficiency(report), f"CPU efficiency{before}"),
        (wording.amount(report["unused_core_hours"]), f"core-hours unused, of {reserved} reserved"),
        (wording.amount(report["stalled_unused_core_hours"]), "of the unused were in stalls"),
        (text.count(report["held_runs"], "run"), f"held, after {quiet} core-hours in stalls"),
    ]
    cards = (f"<section><b>{escape(figure)}</b>{escape(name)}</section>" for figure, name in tiles)
    yield f'<div class="tiles">{"".join(cards)}</div>'
    yield from map(_paragraph, wording.holds(report))
    if report["owner"]:
        yield _list("What to request, by command", wording.advice(report, top))
    else:
        yield _most_unused(report)
    yield from map(_paragraph, [wording.use(report), *wording.comparison(report)])
    yield from map(_table, tables.of_use(report, top))


def _stalls(report: Report, top: int) -> Iterator[str]:
    yield "<h2>Stalls</h2>"
    yield from map(_paragraph, [wording.stalls(report), *wording.remarks(report)])
    if report["stalled_runs"]:
        yield _by_day(report)
    yield from map(_table, tables.of_stalls(report, top))
    yield _by_state(report)


def _what_if(report: Report) -> Iterator[str]:
    yield "<h2>What other rules would have held</h2>" + _paragraph(wording.population(report))
    if wording.rules_by_timeout(report):
        yield from map(_paragraph, wording.conclusions(report))
        yield _grid(report)
        yield _by_timeout(report)
        yield _table(tables.of_workloads(report))


def _most_unused(report: Report) -> str:
    rows = []
    for owner in most_unused_first(report["owners"])[:_MOST_BARS]:
        if unused := owner["unused_core_hours"]:
            stalled, used = owner["stalled_unused_core_hours"], wording.typical_use(owner)
            habit = f"typically uses {used} of {text.cores(owner['typical_cores'])}"
            amounts = [unused - stalled, stalled, owner["cpu_hours"]]
            rows.append((owner["owner"], amounts, f"{text.hours(unused)} unused; {habit}"))
    chart = charts.bars(_USES, rows, text.hours)
    return _card("Who left the most core-hours unused", chart) if rows else ""


def _by_day(report: Report) -> str:
    first, last = (int(report[name] // DAY) for name in ("first_end", "last_end"))
    step = math.ceil((last - first + 1) / _MOST_COLUMNS)
    sums = [0.0] * ((last - first) // step + 1)
    for day in report["days"]:
        sums[(day["start"] // DAY - first) // step] += day["stalled_core_hours"]
    form = "%b %d" if last - first < 365 else "%b %Y"
    parts = [
        Part(wording.date((first + at * step) * DAY, form), amount, "red", text.hours(amount))
        for at, amount in enumerate(sums)
    ]
    period = "the day" if step == 1 else f"the {step} days"
    return _details(f"Core-hours stalled, by {period} when the run ended", charts.columns(parts))


def _by_state(report: Report) -> str:
    spent = report["state_core_hours"]
    whole = sum(spent.values())
    parts = [
        Part(state, spent[state], colour, wording.share(spent[state], whole))
        for state, colour in _STATE_COLOURS.items()
        if spent.get(state)
    ]
    note = "A stall begins as Low, and is Stalled only once a whole timeout has passed. "
    note += "Working means only that a run was over its limit, not that it used all its cores."
    chart = charts.stack(parts, whole) + charts.legend(parts) + _paragraph(note, "note")
    return _details("Core-hours by state", chart) if parts else ""


def _grid(report: Report) -> str:
    chosen = report["what_if"]["chosen"]
    header = "".join(f"<th>under {limit:g}%</th>" for limit in LIMITS)
    rows = "".join(
        f'<tr><th scope="row">{text.duration(timeout)}</th>'
        f"{''.join(_cell(rule, chosen) for rule in rules)}</tr>"
        for timeout, rules in wording.rules_by_timeout(report).items()
    )
    note = (
        "Blue: no false hold is known. Orange: some runs worked again or succeeded; the deeper, "
        "the greater their share. Grey: most outcomes are unknown. +N? counts the held runs that "
        "may have been false holds too. A high limit also holds runs that work slowly. Those count "
        "as having stayed low if they then failed or were killed."
    )
    return _details(
        "Runs that each timeout and limit would have held",
        f'<div class="scroll"><table class="grid"><tr><th>Timeout</th>{header}</tr>{rows}</table>'
        f"</div>{_paragraph(note, 'note')}",
    )


def _cell(rule: dict[str, Any], chosen: dict[str, Any]) -> str:
    held, false, unknown = rule["held"], rule["false"], rule["unknown"]
    if not held:
        kind, content = "empty", "0" if rule["judged"] else "not judged"
    else:
        kind = "wrong" if false else "clean" if rule["stayed_low"] > unknown else "unsure"
        doubt = f"+{unknown:,}?" if unknown else ""
        content = f"<b>{held:,}</b><small>{false:,}{doubt} false</small>"
    if (rule["timeout"], rule["limit"]) == (chosen["timeout"], chosen["limit"]):
        kind += " chosen"
    return (
        f'<td class="{kind}" style="--depth:{0.12 + 0.55 * false / (held or 1):.2f}" '
        f'title="{escape(wording.outcome(rule))}">{content}</td>'
    )


def _by_timeout(report: Report) -> str:
    limit = report["what_if"]["chosen"]["limit"]
    rows = [
        (
            text.duration(rule["timeout"]),
            [rule[outcome] for outcome in _OUTCOMES],
            f"{rule['held']:,} held, {text.hours(rule['freed_core_hours'])} core-hours to gain",
        )
        for rule in report["what_if"]["rules"]
        if rule["limit"] == limit and rule["judged"]
    ]
    chart = charts.bars([*_OUTCOMES.values()], rows, "{:,}".format)
    return _details(f"What the held runs did next, at a limit of {limit:g}%", chart)


def _table(table: tables.Table) -> str:
    def row(cells: list[str], tag: str) -> str:
        kinds = (' class="figure"' if at in table.right else "" for at in range(len(cells)))
        marked = (f"<{tag}{kind}>{escape(cell, 60)}</{tag}>" for kind, cell in zip(kinds, cells))
        return f"<tr>{''.join(marked)}</tr>"

    rows = "\n".join([row(table.header, "th"), *(row(cells, "td") for cells in table.rows)])
    content = f'<div class="scroll"><table>{rows}</table></div>'
    return _details(table.title, content) if table.rows else ""


def _list(title: str, entries: Iterable[tuple[str, str]]) -> str:
    lines = (f"<dt>{escape(label, 60)}</dt><dd>{escape(words)}</dd>" for label, words in entries)
    return _card(title, f"<dl>{''.join(lines)}</dl>")


def _card(title: str, content: str) -> str:
    return f"<section><h3>{escape(title)}</h3>{content}</section>"


def _details(title: str, content: str) -> str:
    return f"<details><summary>{escape(title)}</summary>{content}</details>"


def _paragraph(words: str, kind: str = "") -> str:
    return f'<p class="{kind}">{escape(words)}</p>' if kind else f"<p>{escape(words)}</p>"

"""The sentences and tables that the terminal and the page share. Nothing here is escaped yet."""

from __future__ import annotations

import time
from collections import defaultdict
from typing import Any, NamedTuple

from ... import text
from .summary import Report

_LEFT_OUT = {"own rule": "with their own rule", "unusable": "with an unusable value"}
_NOT_READ = {"without_history": "No history yet", "without_monitor": "No monitor"}


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    right: range  # The columns of figures.


def share(part: float, whole: float) -> str:
    if not whole:
        return "-"
    return "<0.1%" if 0 < part < whole / 1000 else f"{100 * part / whole:.1f}%"


def date(moment: float, form: str = "%Y-%m-%d") -> str:
    return time.strftime(form, time.gmtime(moment))


def rule_name(rule: dict[str, Any]) -> str:
    return f"{rule['limit']:g}% over {text.duration(rule['timeout'])}"


def scope(report: Report) -> str:
    if not report["runs"]:
        return "No run ended in that time." if report["records"] else "No run has been recorded."
    first, last = date(report["first_end"]), date(report["last_end"])
    days = f"on {first}" if first == last else f"from {first} to {last}"
    sentence = (
        f"{text.count(report['runs'], 'run')} of {text.count(len(report['owners']), 'owner')} "
        f"on {text.count(report['machines'], 'machine')}, ending {days} (UTC)."
    )
    if report["unmeasured_runs"]:
        sentence += f" Nothing is known of {report['unmeasured_runs']:,} that went unmeasured."
    return sentence


def stalls(report: Report) -> str:
    if not report["stalled_runs"]:
        return "No run was seen to stall."
    idle, whole = report["stalled_core_hours"], report["core_hours"]
    return (
        f"{text.count(report['stalled_runs'], 'run')} stalled and sat on "
        f"{text.hours(idle)} of {text.hours(whole)} core-hours ({share(idle, whole)}). "
        f"The monitor held {report['held_runs']:,}; "
        f"LOWCPU_ENFORCE = all would have held {report['would_hold_runs']:,} more."
    )


def gaps(report: Report) -> list[str]:
    """Which nodes of a pool the report lacks: a sentence for each reason."""
    nodes, by_problem = report.get("nodes") or {}, defaultdict(list)
    for node in nodes.get("failed", ()):
        by_problem[node["problem"]].append(node["machine"])
    kinds = [(f"Missing or incomplete ({why})", names) for why, names in by_problem.items()]
    kinds += [(words, nodes[kind]) for kind, words in _NOT_READ.items() if nodes.get(kind)]
    return [
        f"{words}: {text.some(names, 50 if n < len(by_problem) else 5)}."
        for n, (words, names) in enumerate(kinds)
    ]


def remarks(report: Report) -> list[str]:
    said = []
    if report["held_runs"]:
        said.append(
            f"The holds ended {text.hours(report['held_idle_core_hours'])} idle core-hours."
        )
    if odd := [row["machine"] for row in report["by_machine"] if row["stands_out"]]:
        said.append(f"Far more runs stalled on {text.some(odd, 5)} than on other machines.")
    for row in report["by_place"][:1]:
        who = f"{text.count(row['jobs'], 'job')} of {text.count(row['owners'], 'owner')}"
        hung = "may have hung" if row["causes"] == ["maybe-network"] else "hung"
        said += [f"{who} {hung} on {row['place']}."] * (row["jobs"] > 1)
    return [" ".join(said)] if said else []


def tables(report: Report, top: int) -> list[Table]:
    """Those on who stalled, where and why. One without rows is not shown."""
    groups = (_group_table(report[f"by_{field}"], field, top) for field in ("cause", "place"))
    return [owner_table(report, top), _machine_table(report, top), *groups, stall_table(report)]


def _machine_table(report: Report, top: int) -> Table:
    machines = [row for row in report["by_machine"] if row["stalled_runs"]]
    rows = [
        [
            row["machine"],
            *(f"{row[name]:,}" for name in ("runs", "stalled_runs")),
            "-" if row["expected_stalled_runs"] is None else f"{row['expected_stalled_runs']:,.1f}",
            f"{row['held_runs']:,}",
            text.hours(row["stalled_core_hours"]),
            "far more than its share" * row["stands_out"],
        ]
        for row in machines[:top]
    ]
    header = ["Machine", "Runs", "Stalled", "Expected", "Held", "Core-hours", "Remark"]
    return Table(_titled("Stalls by machine", rows, len(machines)), header, rows, range(1, 6))


def _group_table(groups: list[dict[str, Any]], field: str, top: int) -> Table:
    rows = [
        [
            group[field] or "(not recorded)",
            *(f"{group[name]:,}" for name in ("jobs", "owners", "machines", "held_runs")),
            "-" if group["stalled_core_hours"] is None else text.hours(group["stalled_core_hours"]),
            ", ".join(group.get("causes", ())) or f"{group['example']} {group['text'] or ''}",
        ]
        for group in groups[:top]
        if groups[0][field] or groups[1:]  # Older histories have no diagnosis at all.
    ]
    name, last = ("Cause", "Example") if field == "cause" else ("Peer or mount", "Cause")
    header = [name, "Jobs", "Owners", "Machines", "Held", "Core-hours", last]
    return Table(_titled(f"Stalls by {name.lower()}", rows, len(groups)), header, rows, range(1, 6))


def owner_table(report: Report, top: int) -> Table:
    owners = [owner for owner in report["owners"] if owner["stalled_runs"]]
    rows = [
        [
            owner["owner"],
            *(f"{owner[f'{kind}runs']:,}" for kind in ("", "stalled_", "held_", "would_hold_")),
            text.hours(owner["stalled_core_hours"]),
            share(owner["stalled_core_hours"], owner["core_hours"]),
        ]
        for owner in owners[:top]
    ]
    header = ["Owner", "Runs", "Stalled", "Held", "Would hold", "Core-hours", "Of own"]
    return Table(_titled("Owners who stalled", rows, len(owners)), header, rows, range(1, 7))


def stall_table(report: Report) -> Table:
    rows = [
        [
            run["job"],
            run["owner"],
            run["command"],
            run["machine"].partition(".")[0],
            text.duration(run["stalled_seconds"]),
            text.hours(run["stalled_core_hours"]),
            "held" if run["held"] else "would hold" if run["would_hold"] else run["waiver"] or "-",
            "{name} {state}".format_map(run["processes"][0]) if run["processes"] else "-",
        ]
        for run in report["stalls"]
    ]
    header = ["Job", "Owner", "Command", "Machine", "Stalled", "Core-hours", "Verdict", "Process"]
    title = _titled("Costliest stalls", rows, report["stalled_runs"])
    return Table(title, header, rows, range(4, 6))


def workload_table(report: Report) -> Table:
    chosen = report["what_if"]["chosen"]
    rows = [
        [
            workload["owner"],
            workload["command"],
            *(f"{workload[kind]:,}" for kind in ("held", "false", "unknown")),
            workload["example"],
        ]
        for workload in chosen["workloads"]
    ]
    title = _titled(f"Whom {rule_name(chosen)} would hit", rows, chosen["workload_count"])
    header = ["Owner", "Command", "Held", "False", "Unknown", "Example"]
    return Table(title, header, rows, range(2, 5))


def _titled(title: str, rows: list[list[str]], total: int) -> str:
    return title if len(rows) == total else f"{title} ({len(rows):,} of {total:,})"


def rules_by_timeout(report: Report) -> dict[int, list[dict[str, Any]]]:
    """The rows of the what-if table. There are none if no run lasted the shortest timeout."""
    rules = report["what_if"]["rules"]
    rows: dict[int, list[dict[str, Any]]] = {}
    for rule in rules:
        rows.setdefault(rule["timeout"], []).append(rule)
    return rows if any(rule["judged"] for rule in rules) else {}


def population(report: Report) -> str:
    what_if = report["what_if"]
    sentence = f"Each rule is tried on {text.count(what_if['runs'], 'run')}."
    if what_if["left_out"]:
        kinds = (f"{n:,} {_LEFT_OUT.get(why, why)}" for why, n in what_if["left_out"].items())
        sentence += (
            f" The defaults do not bind the rest ({', '.join(kinds)}); --all-runs adds them."
        )
    if not rules_by_timeout(report):
        shortest = text.duration(what_if["rules"][0]["timeout"])
        sentence += f" None was measured for {shortest}, the shortest timeout, so none is judged."
    return sentence


def conclusions(report: Report) -> list[str]:
    chosen = report["what_if"]["chosen"]
    if not chosen["judged"]:
        said = [f"No run was measured for long enough to try {rule_name(chosen)}."]
    else:
        said = [outcome(chosen)]
    at_limit = {
        r["timeout"]: r for r in report["what_if"]["rules"] if r["limit"] == chosen["limit"]
    }
    clean = at_limit.get(chosen["clean_timeout"])
    if clean:
        said.append(
            f"At {clean['limit']:g}%, no false hold is known from a timeout of "
            f"{text.duration(clean['timeout'])} up."
            + ("" if clean["timeout"] == chosen["timeout"] else f" {outcome(clean)}")
        )
    elif any(rule["held"] for rule in at_limit.values()):
        said.append(
            f"At {chosen['limit']:g}%, these records do not show any timeout to be free of "
            "false holds."
        )
    if report["held_runs"]:
        said.append(
            "A hold ends a run, so nobody can know whether it would have worked again, or "
            "reached a longer timeout. Record with LOWCPU_ENFORCE = none to find out."
        )
    return said


def outcome(rule: dict[str, Any]) -> str:
    sentence = f"{rule_name(rule)} would have held {text.count(rule['held'], 'run')}"
    if rule["held"]:
        sentence += (
            f": {rule['false']:,} worked again, {rule['stayed_low']:,} stayed low to the end "
            f"({text.hours(rule['freed_core_hours'])} core-hours to gain)"
        )
    if rule["unknown"]:
        sentence += f", and of {rule['unknown']:,} nobody can know"
    if rule["undecided"]:
        sentence += f". It might also have held some of {rule['undecided']:,} that were cut short"
    return f"{sentence}."

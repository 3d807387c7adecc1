"""The tables that the terminal and the page share. Nothing here is escaped yet."""

from __future__ import annotations

from typing import Any, NamedTuple

from ... import text
from .accounts import most_unused_first
from .summary import Report
from .wording import amount, efficiency, rule_name, share, typical


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    right: range  # The columns of figures.


def of_use(report: Report, top: int) -> list[Table]:
    """Who left most unused. A pool without accounting groups gets no table of them."""
    tables = [_use_table(report, "owners", "owner", top)]
    if any(row["accounting_group"] for row in report["by_group"]):
        tables.append(_use_table(report, "by_group", "accounting_group", top))
    return tables


def _use_table(report: Report, listed: str, field: str, top: int) -> Table:
    name = field.replace("_", " ").capitalize()
    header = [name, "Runs", "Reserved", "Used", "Unused", "Efficiency"]
    header += ["Typical request", "Typical use"]
    has_memory = any(row["peak_memory_mb"] for row in report[listed])
    header += ["MB requested", "MB at peak"] * has_memory
    earlier = report["previous"][listed] if report["previous"] else []
    before = {row[field]: amount(row["unused_core_hours"]) for row in earlier}
    if before:
        header.append("Unused before")
    rows = [
        [
            "(unknown)" if row[field] is None else row[field] or "(none)",
            f"{row['runs']:,}",
            *(amount(row[name]) for name in ("core_hours", "cpu_hours", "unused_core_hours")),
            efficiency(row),
            *typical(row),
            *[f"{row[n]:,}" if row[n] else "unknown" for n in ("memory_mb", "peak_memory_mb")]
            * has_memory,
            *([before.get(row[field], "no runs")] if before else []),
        ]
        for row in most_unused_first(report[listed])[:top]
    ]
    title = _titled(f"{name}s with the most unused core-hours", rows, len(report[listed]))
    return Table(title, header, rows, range(1, len(header)))


def of_gpus(report: Report, top: int) -> list[Table]:
    gpus = report["gpus"]
    if not gpus:
        return []
    rows = [
        [
            owner["owner"],
            f"{owner['runs']:,}",
            *(amount(owner[f"{name}_hours"]) for name in ("gpu", "measured", "idle")),
            *(f"{owner[name]:,}" for name in ("would_hold", "used_later")),
        ]
        for owner in gpus["owners"][:top]
    ]
    header = ["Owner", "Runs", "Reserved", "Measured", "Idle"]
    header += [f"Held by {text.duration(gpus['timeout'])}", "Used GPU later"]
    title = _titled("Owners with the most idle GPU-hours", rows, len(gpus["owners"]))
    by_timeout = [
        [text.duration(rule["timeout"])]
        + [f"{rule[name]:,}" for name in ("judged", "would_hold", "used_later")]
        for rule in gpus["timeouts"]
        if rule["judged"]
    ]
    what_if = f"Runs that a GPU timeout would have held, with a limit of {gpus['limit']:g}%"
    return [
        Table(title, header, rows, range(1, len(header))),
        Table(what_if, ["Timeout", "Judged", "Held", "Used GPU later"], by_timeout, range(1, 4)),
    ]


def of_stalls(report: Report, top: int) -> list[Table]:
    """Who stalled, where and why. A table without rows is not shown."""
    groups = (_group_table(report[f"by_{field}"], field, top) for field in ("cause", "place"))
    return [
        _hold_table(report["holds"]),
        _owner_table(report, top),
        _machine_table(report, top),
        *groups,
        _stall_table(report),
    ]


def _hold_table(holds: dict[str, Any]) -> Table:
    counts = ("jobs", "later_succeeded", "stalled_again", "not_run_again")
    rows = [
        [
            row["owner"],
            row["command"],
            *(f"{row[name]:,}" for name in counts),
            text.hours(row["rerun_core_hours"]),
        ]
        for row in holds["workloads"]
    ]
    header = ["Owner", "Command", "Jobs", "Succeeded", "Stalled again", "No later run", "Run twice"]
    return Table(
        _titled("Held most often", rows, holds["workload_count"]), header, rows, range(2, 7)
    )


def _machine_table(report: Report, top: int) -> Table:
    machines = [row for row in report["by_machine"] if row["stalled_runs"]]
    if not any(row["stands_out"] for row in machines):
        machines = []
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
    header = ["Machine", "Runs", "Stalls", "Expected stalls", "Held", "Core-hours", "Remark"]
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


def _owner_table(report: Report, top: int) -> Table:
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
    header = ["Owner", "Runs", "Stalls", "Held", "Not enforced"]
    header += ["Core-hours stalled", "Share of reserved"]
    return Table(_titled("Owners who stalled", rows, len(owners)), header, rows, range(1, 7))


def _stall_table(report: Report) -> Table:
    rows = [
        [
            run["job"],
            run["owner"],
            run["command"],
            run["machine"].partition(".")[0],
            text.duration(run["stalled_seconds"]),
            text.hours(run["stalled_core_hours"]),
            "held" if run["held"] else "would hold" if run["would_hold"] else run["waiver"] or "-",
            run["diagnosis"]["cause"] if run["diagnosis"] else "unknown",
        ]
        for run in report["stalls"]
    ]
    header = ["Job", "Owner", "Command", "Machine", "Stalled for", "Core-hours"]
    header += ["Verdict", "Cause"]
    title = _titled("Costliest stalls", rows, report["stalled_runs"])
    return Table(title, header, rows, range(4, 6))


def of_workloads(report: Report) -> Table:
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
    header = ["Owner", "Command", "Held", "False holds", "Outcome unknown", "Example"]
    return Table(title, header, rows, range(2, 5))


def _titled(title: str, rows: list[list[str]], total: int) -> str:
    return title if len(rows) == total else f"{title} ({len(rows):,} of {total:,})"

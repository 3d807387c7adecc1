"""The tables that the terminal and the page share. Nothing here is escaped yet."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple, Union

from ... import text
from .accounts import most_unused_first
from .summary import Report
from .wording import amount, efficiency, rule_name, share, typical_use

# A column shows a field of each row in the JSON, or something that is made from the row.
_Column = Union[str, Callable[[Report], Union[str, float, None]]]

# Any other column shows the field that has its name.
_COLUMNS: dict[str, _Column] = {
    "Reserved": "core_hours",
    "Used": "cpu_hours",
    "Unused": "unused_core_hours",
    "Efficiency": efficiency,
    "Typical request": lambda row: f"{row['typical_cores']:g}",
    "Typical use": typical_use,
    "MB requested": lambda row: row["memory_mb"] or None,
    "MB at peak": lambda row: row["peak_memory_mb"] or None,
    "Measured": "measured_hours",
    "Idle": "idle_hours",
    "Used GPU later": "used_later",
    "Timeout": lambda row: text.duration(row["timeout"]),
    "Succeeded": "later_succeeded",
    "Stalled again": "stalled_again",
    "No later run": "not_run_again",
    "Run twice": "rerun_core_hours",
    "Stalls": "stalled_runs",
    "Held": "held_runs",
    "Not enforced": "would_hold_runs",
    "Core-hours stalled": "stalled_core_hours",
    "Core-hours": lambda row: "-" if (hours := row["stalled_core_hours"]) is None else hours,
    "Share of reserved": lambda row: share(row["stalled_core_hours"], row["core_hours"]),
    "Expected stalls": lambda row: (
        "-" if (due := row["expected_stalled_runs"]) is None else f"{due:,.1f}"
    ),
    "Remark": lambda row: "far more than its share" * row["stands_out"],
    "Cause": lambda row: row["cause"] or "(not recorded)",
    "Peer or mount": "place",
    "Example": lambda row: f"{row['example']} {row['text'] or ''}",
    "Stalled for": lambda row: text.duration(row["stalled_seconds"]),
    "Verdict": lambda row: (
        "held" if row["held"] else "would hold" if row["would_hold"] else row["waiver"] or "-"
    ),
    "False holds": "false",
    "Outcome unknown": "unknown",
}
_ON_THE_LEFT = ("Owner", "Command", "Machine", "Remark", "Verdict", "Cause", "Example")


class Table(NamedTuple):
    """One without rows is not shown."""

    title: str
    header: list[str]
    rows: list[list[str]]

    @property
    def right(self) -> list[int]:
        """The columns of figures. The first column names the rows."""
        return [at for at, name in enumerate(self.header) if at and name not in _ON_THE_LEFT]


def _table(title: str, header: list[str], rows: list[Report], of: int, **own: _Column) -> Table:
    """`of` is the length of the whole list. `own` has the columns that differ from _COLUMNS."""
    columns = [own.get(name) or _COLUMNS.get(name) or name.lower() for name in header]
    part = "" if len(rows) == of else f" ({len(rows):,} of {of:,})"
    return Table(title + part, header, [[_cell(row, each) for each in columns] for row in rows])


def _cell(row: Report, column: _Column) -> str:
    """An integer is a count, and any other number is in hours."""
    value = column(row) if callable(column) else row[column]
    if isinstance(value, str):
        return value
    return f"{value:,}" if isinstance(value, int) else amount(value)


def of_use(report: Report, top: int) -> Iterator[Table]:
    """Who left most unused. A pool without accounting groups or GPUs gets no tables of them."""
    yield _use_table(report, "owners", "owner", top)
    if any(row["accounting_group"] for row in report["by_group"]):
        yield _use_table(report, "by_group", "accounting_group", top)
    if gpus := report["gpus"]:
        held, owners = f"Held by {text.duration(gpus['timeout'])}", gpus["owners"]
        header = ["Owner", "Runs", "Reserved", "Measured", "Idle", held, "Used GPU later"]
        own = {"Reserved": "gpu_hours", held: "would_hold"}
        yield _table(
            "Owners with the most idle GPU-hours", header, owners[:top], len(owners), **own
        )

        title = f"Runs that a GPU timeout would have held, with a limit of {gpus['limit']:g}%"
        header = ["Timeout", "Judged", "Held", "Used GPU later"]
        rules = [rule for rule in gpus["timeouts"] if rule["judged"]]
        yield _table(title, header, rules, len(rules), Held="would_hold")


def _use_table(report: Report, listed: str, field: str, top: int) -> Table:
    name, rows = field.replace("_", " ").capitalize(), most_unused_first(report[listed])
    header = [name, "Runs", "Reserved", "Used", "Unused", "Efficiency"]
    header += ["Typical request", "Typical use"]
    if any(row["peak_memory_mb"] for row in rows):
        header += ["MB requested", "MB at peak"]
    earlier = report["previous"][listed] if report["previous"] else []
    if before := {row[field]: row["unused_core_hours"] for row in earlier}:
        header.append("Unused before")
    own: dict[str, _Column] = {
        name: lambda row: "(unknown)" if row[field] is None else row[field] or "(none)",
        "Unused before": lambda row: before.get(row[field], "no runs"),
    }
    return _table(f"{name}s with the most unused core-hours", header, rows[:top], len(rows), **own)


def of_stalls(report: Report, top: int) -> Iterator[Table]:
    """Who stalled, where and why."""
    holds = report["holds"]
    header = ["Owner", "Command", "Jobs", "Succeeded", "Stalled again", "No later run", "Run twice"]
    yield _table("Held most often", header, holds["workloads"], holds["workload_count"])

    rows = [owner for owner in report["owners"] if owner["stalled_runs"]]
    header = ["Owner", "Runs", "Stalls", "Held", "Not enforced"]
    header += ["Core-hours stalled", "Share of reserved"]
    yield _table("Owners who stalled", header, rows[:top], len(rows))

    rows = [machine for machine in report["by_machine"] if machine["stalled_runs"]]
    header = ["Machine", "Runs", "Stalls", "Expected stalls", "Held", "Core-hours", "Remark"]
    if any(machine["stands_out"] for machine in rows):
        yield _table("Stalls by machine", header, rows[:top], len(rows))

    rows, counts = report["by_cause"], ["Jobs", "Owners", "Machines", "Held", "Core-hours"]
    if rows[1:] or any(row["cause"] for row in rows):  # Older histories have no diagnosis at all.
        yield _table("Stalls by cause", ["Cause", *counts, "Example"], rows[:top], len(rows))

    title, rows = "Stalls by peer or mount", report["by_place"]
    header = ["Peer or mount", *counts, "Cause"]
    yield _table(title, header, rows[:top], len(rows), Cause=lambda row: ", ".join(row["causes"]))

    yield _table(
        "Costliest stalls",
        ["Job", "Owner", "Command", "Machine", "Stalled for", "Core-hours", "Verdict", "Cause"],
        report["stalls"],
        report["stalled_runs"],
        Machine=lambda run: run["machine"].partition(".")[0],
        Cause=lambda run: run["diagnosis"]["cause"] if run["diagnosis"] else "unknown",
    )


def of_workloads(report: Report) -> Table:
    chosen = report["what_if"]["chosen"]
    title, rows = f"Whom {rule_name(chosen)} would hit", chosen["workloads"]
    header = ["Owner", "Command", "Held", "False holds", "Outcome unknown", "Example"]
    return _table(title, header, rows, chosen["workload_count"], Held="held", Example="example")

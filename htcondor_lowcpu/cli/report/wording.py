"""The sentences that the terminal and the page share. Nothing here is escaped yet."""

from __future__ import annotations

import time
from collections import defaultdict
from typing import Any

from ... import text
from ...core import demand
from .groups import DOUBTFUL
from .summary import Report

_LEFT_OUT = {"own rule": "with their own rule", "unusable": "with an unusable value"}
_NOT_READ = {"without_history": "No history yet", "without_monitor": "No monitor"}


def share(part: float, whole: float) -> str:
    if not whole:
        return "-"
    return "<0.1%" if 0 < part < whole / 1000 else f"{100 * part / whole:.1f}%"


def date(moment: float, form: str = "%Y-%m-%d") -> str:
    return time.strftime(form, time.gmtime(moment))


def rule_name(rule: dict[str, Any]) -> str:
    return f"{rule['limit']:g}% over {text.duration(rule['timeout'])}"


def scope(report: Report) -> str:
    if not report["runs"] and "job" in report:
        return (
            f"No run of job {report['job']} is among the records that were chosen. "
            "A run is recorded when it ends, on the node where it ran."
        )
    if not report["runs"] and report["owner"]:
        return f"No run of {report['owner']} is among the records that were chosen."
    if not report["runs"]:
        return "No run ended in that time." if report["records"] else "No run has been recorded."
    sentence = (
        f"{text.count(report['runs'], 'run')} of {text.count(len(report['owners']), 'owner')} "
        f"on {text.count(report['machines'], 'machine')}, ending {_days(report)} (UTC)."
    )
    if report["unmeasured_runs"]:
        sentence += f" Nothing is known of {report['unmeasured_runs']:,} that went unmeasured."
    return sentence


def running(report: Report) -> list[str]:
    """Histories have only the runs that have ended, and the worst hangs never do."""
    now = report["stalled_now"]
    if "job" in report and not (now and now["jobs"]):
        return []
    if now is None:
        return ["Running jobs are missing, as no pool was asked; see condor_lowcpu status."]
    if not now["jobs"]:
        return ["No running job is stalled now."]
    return [
        f"Stalled now: {text.count(now['jobs'], 'running job')}, after "
        f"{text.hours(now['core_hours'])} core-hours so far. The figures below leave them out; "
        "see condor_lowcpu status."
    ]


def holds(report: Report) -> list[str]:
    held = report["holds"]
    if not held["jobs"]:
        return []
    others = held["ended_otherwise"]
    return [
        f"Of {text.count(held['jobs'], 'job')} held, {held['later_succeeded']:,} later succeeded, "
        f"{held['stalled_again']:,} stalled again, "
        + (f"{others:,} ran again and ended otherwise, " if others else "")
        + f"and {held['not_run_again']:,} had no later run. "
        f"{text.hours(held['rerun_core_hours'])} core-hours were run twice."
    ]


def _days(figures: Report) -> str:
    first, last = date(figures["first_end"]), date(figures["last_end"])
    return f"on {first}" if first == last else f"from {first} to {last}"


def amount(hours: float | None) -> str:
    return "unknown" if hours is None else text.hours(hours)


def efficiency(figures: Report) -> str:
    percent = figures["efficiency_percent"]
    return "unknown" if percent is None else f"{percent:.0f}%"


def use(report: Report) -> str:
    reserved, unused = report["core_hours"], report["unused_core_hours"]
    sentence = f"The runs reserved {text.hours(reserved)} core-hours"
    if unused is None:
        return f"{sentence}, and their use is unknown."
    used, unknown = report["cpu_hours"], report["unknown_core_hours"]
    sentence += (
        f", used {text.hours(used)} and left {text.hours(unused)} unused: a CPU efficiency of "
        f"{efficiency(report)}. Of the unused core-hours, "
        f"{text.hours(report['stalled_unused_core_hours'])} were in stalls."
    )
    if unknown:
        sentence += f" The use of {text.hours(unknown)} is unknown, and counts as neither."
    if (beyond := used + unused + unknown - reserved) > max(0.05, reserved / 1000):
        sentence += f" Some runs took more cores than they reserved: {text.hours(beyond)} in all."
    return sentence


def comparison(report: Report) -> list[str]:
    """It gives the earlier runs' dates, as the histories may not reach back through that period."""
    if not (previous := report["previous"]):
        return []
    period = f"the {text.duration(previous['until'] - previous['since'])} before"
    if not previous["runs"]:
        return [f"No run is recorded for {period}, so there is nothing to compare with."]
    sentence = (
        f"In {period}, {text.count(previous['runs'], 'run')} ending {_days(previous)} reserved "
        f"{text.hours(previous['core_hours'])} core-hours"
    )
    if previous["unused_core_hours"] is None:
        return [f"{sentence}, and their use is unknown."]
    unused = text.hours(previous["unused_core_hours"])
    return [f"{sentence} and left {unused} unused: an efficiency of {efficiency(previous)}."]


def typical_use(row: Report) -> str:
    """An owner's or a group's, in cores."""
    return "unknown" if (used := row["typical_used_cores"]) is None else text.cores_used(used)


def advice(report: Report, top: int) -> list[tuple[str, str]]:
    """For each command of the owner, if the report is of one."""
    return [(row["command"], _advice(row)) for row in (report["by_command"] or [])[:top]]


def _advice(row: Report) -> str:
    said = [f"{text.count(row['runs'], 'run')}, typically on {text.cores(row['typical_cores'])}."]
    if row["request_cpus"]:
        needed = text.cores(row["request_cpus"])
        said.append(
            f"No successful run needed over {needed}: set request_cpus = {row['request_cpus']}."
        )
    elif row["needed_cores"]:
        said.append("Its busiest run needed no fewer, so do not lower request_cpus.")
    else:
        said.append("None succeeded after five minutes or more, so they show no need.")
    if row["peak_memory_mb"]:
        said += demand.memory_in_words(row["peak_memory_mb"], row["memory_mb"])
    if row["request_gpus"]:
        said.append(f"Each run left a GPU unused: set request_gpus = {row['request_gpus']}.")
    if row["stalled_runs"]:
        said.append(
            f"{text.count(row['stalled_runs'], 'run')} stalled. "
            "If it waits on purpose, give it a longer LowCPUTimeout."
        )
    return " ".join(said)


def stalls(report: Report) -> str:
    if not report["stalled_runs"]:
        return "No run that has ended was seen to stall."
    stalled, whole = report["stalled_core_hours"], report["core_hours"]
    more = f", and {report['would_hold_runs']:,} more broke a rule that was not enforced"
    return (
        f"{text.count(report['stalled_runs'], 'run')} stalled and sat on "
        f"{text.hours(stalled)} of {text.hours(whole)} core-hours ({share(stalled, whole)}). "
        f"The monitor held {report['held_runs']:,}{more if report['would_hold_runs'] else ''}."
    )


def gaps(nodes: Report | None) -> list[str]:
    """Which nodes of a pool the report lacks: a sentence for each reason."""
    if not nodes:
        return []
    others = [
        f"{words}: {text.some(nodes[kind], 5)}." for kind, words in _NOT_READ.items() if nodes[kind]
    ]
    return [*failures(nodes), *others]


def failures(nodes: Report) -> list[str]:
    by_problem = defaultdict(list)
    for node in nodes["failed"]:
        by_problem[node["problem"]].append(node["machine"])
    return [
        f"Missing or incomplete ({why}): {text.some(names, 50)}."
        for why, names in by_problem.items()
    ]


def remarks(report: Report) -> list[str]:
    said = []
    if report["held_runs"]:
        quiet = text.hours(report["held_idle_core_hours"])
        said.append(f"The holds ended stalls that had taken {quiet} core-hours.")
    if odd := [row["machine"] for row in report["by_machine"] if row["stands_out"]]:
        said.append(f"Far more runs stalled on {text.some(odd, 5)} than on other machines.")
    places = report["by_place"]
    for row in (row for row in places if row["place"] == places[0]["place"]):
        who = f"{text.count(row['jobs'], 'job')} of {text.count(row['owners'], 'owner')}"
        stalled = "may have stalled" if row["causes"] == [DOUBTFUL] else "stalled"
        said += [f"{who} {stalled} on {row['place']}."] * (places[0]["jobs"] > 1)
    return [" ".join(said)] if said else []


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
    if chosen["asked_timeout"] != chosen["timeout"]:
        asked, used = (text.duration(chosen[name]) for name in ("asked_timeout", "timeout"))
        said.insert(
            0,
            f"A timeout of {asked} is judged by {used}, the nearest shorter one that is recorded. "
            "It would hold no more runs than that.",
        )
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
            "A hold ends a run, so here its outcome is unknown. A held job that later succeeded "
            "may have needed only more time."
        )
    return said


def outcome(rule: dict[str, Any]) -> str:
    sentence = f"{rule_name(rule)} would have held {text.count(rule['held'], 'run')}"
    if rule["held"]:
        sentence += (
            f": {rule['false']:,} worked again or succeeded, {rule['stayed_low']:,} stayed low "
            "and then failed or were killed "
            f"({text.hours(rule['freed_core_hours'])} core-hours to gain)"
        )
    if rule["unknown"]:
        sentence += f", and of {rule['unknown']:,} nobody can know"
    if rule["undecided"]:
        sentence += f". It might also have held some of {rule['undecided']:,} that were cut short"
    return f"{sentence}."

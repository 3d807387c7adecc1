"""report --job: each run of one job, as figures and as labelled lines. Nothing is escaped yet."""

from __future__ import annotations

from collections.abc import Iterator

from ... import text
from ...core.rule import JOB, SITE
from ...history.record import FAILURE, KILLED, SUCCESS, Record
from ...history.runs import Run, cpu_seconds, gpu_parts, last_diagnosis, stalled_seconds
from ...history.timeline import rates_of
from ..sparkline import UNKNOWN_MARK, sparkline
from .summary import NAMING_FIELDS, Report
from .wording import date, rule_name

LEGEND = (
    f"In a timeline the lowest mark means under the rule's limit, and {UNKNOWN_MARK} means not "
    "measured. I/O is measured only while a job is quiet. Times are UTC."
)
_RULE_FIELDS = ("timeout", "limit", "io_limit", "output_timeout", "origin", "enforced", "waiver")
_GPU_TOTALS = ("measured_seconds", "busy_seconds", "idle_seconds")
_GPU_RULE_FIELDS = ("timeout", "limit", "origin", "enforced", "waiver")
_ORIGINS = {JOB: "the job's own", SITE: "the site's default"}
_ENDINGS = {
    SUCCESS: "It exited with success.",
    FAILURE: "It exited with a failure.",
    KILLED: "A signal ended it, or HTCondor did, as after condor_rm or an eviction.",
}
_MOMENT = "%Y-%m-%d %H:%M:%S"


def described(run: Run) -> Report:
    """An entry of `job_runs` in the JSON."""
    last = run[-1]
    worked = [record["last_worked"] for record in run if record.get("last_worked") is not None]
    return {
        **{
            name: last[name]
            for name in (*NAMING_FIELDS, "end", "wall_seconds", "held", "cut_short")
        },
        "accounting_group": last.get("accounting_group"),
        "ending": last.get("ending"),
        "rule": {name: last["rule"].get(name) for name in _RULE_FIELDS},
        "gpu": _gpu(run),
        "cpu_seconds": cpu_seconds(run),
        "stalled_seconds": sum(stalled_seconds(run)),
        "last_worked": max(worked, default=None),
        "diagnosis": last_diagnosis(run) or None,
        "timelines": [_timeline(record) for record in run if record.get("timeline")],
    }


def _gpu(run: Run) -> Report | None:
    parts = gpu_parts(run)
    if not parts:
        return None
    totals = {name: sum(part[name] for part in parts) for name in _GPU_TOTALS}
    rule = {name: parts[-1]["rule"][name] for name in _GPU_RULE_FIELDS}
    return {"devices": parts[-1]["devices"], **totals, "rule": rule}


def _timeline(record: Record) -> Report:
    timeline = {name: record["timeline"][name] for name in ("step", "cpu", "io")}
    return {**timeline, "end": record["end"], "joined_late": record["joined_late"]}


def stories(runs: list[Report], encoding: str) -> Iterator[tuple[str, Iterator[tuple[str, str]]]]:
    """For each run, a heading and its lines. Each line has a label."""
    for number, run in enumerate(runs, 1):
        heading = f"Run {number} of {len(runs)}: {run['global_job_id'] or run['job']}"
        yield heading, _lines(run, encoding)


def _lines(run: Report, encoding: str) -> Iterator[tuple[str, str]]:
    group = f", in accounting group {run['accounting_group']}" if run["accounting_group"] else ""
    yield "Owner", run["owner"] + group
    yield "Command", run["command"] or "unknown"
    yield "Node", f"{run['machine']}, {run['slot']}"
    span = f"{date(run['start'], _MOMENT)} to {date(run['end'], _MOMENT)}"
    yield "Ran", f"{span} ({text.duration(run['wall_seconds'])})"
    yield "Used", _use(run)
    yield "Rule", _rule(run["rule"])
    if run["gpu"]:
        yield from _gpu_lines(run["gpu"])
    for timeline in run["timelines"]:
        yield from _sparklines(timeline, run["rule"], encoding)
    if not run["timelines"]:
        yield "Timeline", "unknown"
    yield "Last worked", _last_worked(run)
    if run["stalled_seconds"]:
        yield "Stalled", f"for {text.duration(run['stalled_seconds'])}"
    yield "Ended", _ending(run)
    if diagnosis := run["diagnosis"]:
        yield "Diagnosis", f"{diagnosis['cause']}: {diagnosis['text']}"
        for number, frame in enumerate(diagnosis["stack"]):
            yield "" if number else "Stack", frame
    elif run["stalled_seconds"] or run["held"]:
        yield "Diagnosis", "unknown"


def _use(run: Report) -> str:
    if run["cpu_seconds"] is None or not run["wall_seconds"]:
        return f"an unknown part of {text.cores(run['cores'])}"
    mean = run["cpu_seconds"] / run["wall_seconds"]
    return f"{text.cores_used(mean)} of {text.cores(run['cores'])}, on average"


def _rule(rule: Report) -> str:
    terms = f"under {rule_name(rule)}"
    if rule["output_timeout"]:
        terms += f", or no output for {text.duration(rule['output_timeout'])}"
    return f"{terms} {_standing(rule, 'the CPU limit')}"


def _gpu_lines(gpu: Report) -> Iterator[tuple[str, str]]:
    rule, measured, use = gpu["rule"], gpu["measured_seconds"], "not measured"
    if measured:
        mean = text.percent(100 * gpu["busy_seconds"] / measured)
        use = f"{mean} busy on average over {text.duration(measured)}"
    yield "GPUs", f"{gpu['devices']:g}, {use}"
    if rule["timeout"]:
        yield "GPU rule", f"under {rule_name(rule)} {_standing(rule, 'it')}"


def _standing(rule: Report, subject: str) -> str:
    origin = _ORIGINS.get(rule["origin"], f"from the {rule['origin']}")
    force = "enforced" if rule["enforced"] else "not enforced"
    waiver = f": {rule['waiver']}" if rule["waiver"] else ""
    return f"({origin}; {subject} was {force}{waiver})"


def _sparklines(timeline: Report, rule: Report, encoding: str) -> Iterator[tuple[str, str]]:
    late = ", from the start of a new monitor" if timeline["joined_late"] else ""
    step, end = text.duration(timeline["step"]), date(timeline["end"], _MOMENT)
    yield "Timeline", f"{step} for each mark{late}, until {end}"
    for label, recorded, limit, show in (
        ("CPU", timeline["cpu"], rule["limit"], text.percent),
        ("I/O", timeline["io"], rule["io_limit"] or 1, text.rate),
    ):
        if recorded:
            marks = sparkline(rates_of(recorded, limit), limit, encoding)
            yield label, f"{marks}  peak {show(recorded[0])}"
        else:
            yield label, "not measured"


def _last_worked(run: Report) -> str:
    if (moment := run["last_worked"]) is not None:
        return f"{date(moment, _MOMENT)}, {text.duration(run['end'] - moment)} before the end"
    watched = any(timeline["cpu"] for timeline in run["timelines"])
    return "It was not seen to work." if watched else "unknown"


def _ending(run: Report) -> str:
    if run["held"]:
        return "It was held, or ended just as it was to be held."
    if run["cut_short"]:
        return "unknown: the records stop while it was still running"
    return _ENDINGS.get(run["ending"], "unknown")

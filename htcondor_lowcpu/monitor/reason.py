"""LowCPUReason: a run's state in a sentence. For a stalled job it becomes the hold reason."""

from __future__ import annotations

from .. import text
from ..verdict import EXCUSED, LOW, STAGING, STALLED, STARVED, SUSPENDED, UNKNOWN
from .run import Run


def reason(run: Run) -> str:
    rule = run.rule
    if run.state == STALLED:
        remedy = (
            "If it waits on purpose, raise LowCPUTimeout or set it to 0."
            if rule.enforced
            else f"It is not held: {rule.why_not_enforced}."
        )
        return (
            f"Job used {text.percent(run.judge.window_percent or 0)} of a core over the last "
            f"{text.duration(rule.timeout)} ({rule.whose}: {rule.limit:g}%); {run.why}. {remedy}"
        )
    using = f"Job is using {text.percent(run.judge.recent_percent or 0)} of a core"
    sentence = {
        SUSPENDED: "Job is suspended by HTCondor; this time does not count.",
        STAGING: "Job has no process: it is transferring files, deferred or in a hook.",
        UNKNOWN: f"Job cannot be judged now: {run.why}.",
        EXCUSED: f"Job is quiet but excused: {run.why}.",
        STARVED: f"{using}, only because it has to wait for a CPU.",
        LOW: f"{using}, which is too little ({rule.whose}: {rule.limit:g}%).",
    }.get(run.state, f"{using}.")
    if rule.problem:
        return f"{sentence} It will not be held: {rule.problem}."
    return sentence

"""LowCPUReason: a run's state in a sentence. For a stalled job it becomes the hold reason."""

from __future__ import annotations

from .. import text
from ..core.rule import Rule
from ..core.states import EXCUSED, LOW, SILENT, STAGING, STALLED, STARVED, SUSPENDED, UNKNOWN
from ..diagnose.remedies import REMEDIES, SLOW
from ..monitor.run import Run


def reason(run: Run, private: bool = False) -> str:
    """The `private` form may name paths."""
    rule, verdict = run.rule, run.verdict
    if run.state == STALLED:
        why = verdict.diagnosis.private if private and verdict.diagnosis else run.why
        return f"{_opening(run)}; {why}. {_remedy(rule, verdict.cause)}"
    using = f"Job is using {text.percent(run.judge.recent_percent or 0)} of a core"
    sentence = {
        SUSPENDED: "Job is suspended by HTCondor; this time does not count.",
        STAGING: "Job has no process: it is transferring files, deferred or in a hook.",
        UNKNOWN: f"Job cannot be judged now: {run.why}.",
        EXCUSED: f"Job is {'quiet but ' * run.quiet}excused: {run.why}.",
        STARVED: f"{using}, only because it has to wait for a CPU.",
        LOW: f"{using}, which is too little ({rule.whose}: {rule.limit:g}%).",
    }.get(run.state, f"{using}.")
    if rule.problem:
        return f"{sentence} It will not be held: {rule.problem}."
    return sentence


def _opening(run: Run) -> str:
    rule = run.rule
    if run.verdict.cause == SILENT:
        silence = text.duration(rule.output_timeout)
        return f"Job wrote nothing to its output or error file for {silence} (job's own limit)"
    return (
        f"Job used {text.percent(run.judge.window_percent or 0)} of a core over the last "
        f"{text.duration(rule.timeout)} ({rule.whose}: {rule.limit:g}%)"
    )


def _remedy(rule: Rule, cause: str) -> str:
    if not rule.binds(cause):
        why = rule.why_output_is_not_enforced if cause == SILENT else rule.why_not_enforced
        return f"It is not held: {why}."
    patience = "raise LowCPUTimeout or set it to 0"
    if rule.longest > rule.timeout:
        patience = f"raise LowCPUTimeout; this site allows {text.duration(rule.longest)}"
    elif rule.longest:
        patience = "have it run a process named lowcpu-wait meanwhile"
    way_out = {
        SILENT: "If it buffers its output, make it flush; or raise LowCPUOutputTimeout.",
        SLOW: "If it is meant to use so little, lower LowCPULimit.",
    }.get(cause, f"If it waits on purpose, {patience}.")
    narrowed = f"{rule.narrowed}." if rule.narrowed and cause != SILENT else ""
    return " ".join(filter(None, (narrowed, REMEDIES[cause], way_out)))

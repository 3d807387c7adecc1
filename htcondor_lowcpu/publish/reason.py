"""LowCPUReason: a run's state in a sentence. For a stalled job it becomes the hold reason."""

from __future__ import annotations

from .. import text
from ..condor.hold import Tag
from ..core.ledger import Ledger
from ..core.remedies import remedy
from ..core.states import EXCUSED, LOW, SILENT, SLOW, STAGING, STALLED, STARVED, SUSPENDED, UNKNOWN


def reason(ledger: Ledger, exact: bool = True) -> str:
    """One that is not `exact` gives a bound for the rate, and so stays true while that moves."""
    rule, verdict = ledger.rule, ledger.verdict
    if verdict.state == STALLED:
        return _stall(ledger, verdict.why)
    rate = ledger.cpu.recent_percent or 0
    bound = f"{'under' if rate < rule.limit else 'at least'} {rule.limit:g}%"
    using = f"Job is using {text.percent(rate) if exact else bound} of a core"
    sentence = {
        SUSPENDED: "Job is suspended by HTCondor; this time does not count.",
        STAGING: "Job has no process: it is transferring files, deferred or in a hook.",
        UNKNOWN: f"Job cannot be judged now: {verdict.why}.",
        EXCUSED: f"Job is {'quiet but ' if ledger.last.quiet else ''}excused: {verdict.why}.",
        STARVED: f"{using}, only because it has to wait for a CPU.",
        LOW: f"{using}, which is too little ({rule.whose}: {rule.limit:g}%).",
    }.get(verdict.state, f"{using}.")
    if rule.problem:
        return f"{sentence} It will not be held: {rule.problem}."
    return sentence


def hold_reason(ledger: Ledger) -> str:
    """A stalled job's reason with paths, and with the tag for programs."""
    rule, verdict = ledger.rule, ledger.verdict
    why = verdict.diagnosis.private if verdict.diagnosis else verdict.why
    if verdict.cause == SILENT:
        return f"{_stall(ledger, why)} {Tag(SILENT, rule.output_timeout)}"
    return f"{_stall(ledger, why)} {Tag(verdict.cause, rule.timeout, rule.longest)}"


def _stall(ledger: Ledger, why: str) -> str:
    rule, cause = ledger.rule, ledger.verdict.cause
    if cause == SILENT:
        silence = text.duration(rule.output_timeout)
        opening = f"Job wrote nothing to its output or error file for {silence} (job's own limit)"
    else:
        opening = (
            f"Job used {text.percent(ledger.cpu.window_percent or 0)} of a core over the last "
            f"{text.duration(rule.timeout)} ({rule.whose}: {rule.limit:g}%)"
        )
    return f"{opening}; {why}. {_remedy(ledger)}"


def _remedy(ledger: Ledger) -> str:
    rule, cause, diagnosis = ledger.rule, ledger.verdict.cause, ledger.verdict.diagnosis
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
    advice = remedy(cause, diagnosis.traffic if diagnosis else 0, ledger.cpu.window_percent or 0)
    return " ".join(filter(None, (narrowed, advice, way_out)))

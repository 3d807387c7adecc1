"""LowCPUReason: a run's state in a sentence. A stalled job also gets a hold reason."""

from __future__ import annotations

from .. import text
from ..condor.hold import Tag, join_reason, place_code
from ..core.ledger import Ledger
from ..core.remedies import remedy
from ..core.rule import Rule
from ..core.states import EXCUSED, LOW, SILENT, SLOW, STAGING, STALLED, STARVED, SUSPENDED, UNKNOWN


def reason(ledger: Ledger, exact: bool = True) -> str:
    """One that is not `exact` gives a bound for the rate, and so stays true while that moves."""
    rule, verdict = ledger.rule, ledger.verdict
    if verdict.state == STALLED:
        return _stall(ledger, verdict.why, _patience(rule))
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
    """A stalled job's reason with paths and a tag. How to get more time is left to `explain`."""
    rule, verdict, diagnosis = ledger.rule, ledger.verdict, ledger.verdict.diagnosis
    why, place = (diagnosis.private, diagnosis.place) if diagnosis else (verdict.why, None)
    if verdict.cause == SILENT:
        tag = Tag(SILENT, rule.output_timeout, place=place_code(place))
    else:
        tag = Tag(verdict.cause, rule.timeout, rule.longest, place_code(place))
    return join_reason(_stall(ledger, why), tag, ledger.slot.job_id if ledger.slot else "")


def _stall(ledger: Ledger, why: str, patience: str = "") -> str:
    rule, cause = ledger.rule, ledger.verdict.cause
    if cause == SILENT:
        silence = text.duration(rule.output_timeout)
        opening = f"Job wrote nothing to its output or error file for {silence} (job's own limit)"
    else:
        opening = (
            f"Job used {text.percent(ledger.cpu.window_percent or 0)} of a core over the last "
            f"{text.duration(rule.timeout)} ({rule.whose}: {rule.limit:g}%)"
        )
    return f"{opening}; {why}. {_remedy(ledger, patience)}".rstrip()


def _remedy(ledger: Ledger, patience: str) -> str:
    rule, cause, diagnosis = ledger.rule, ledger.verdict.cause, ledger.verdict.diagnosis
    if not rule.binds(cause):
        why = rule.why_output_is_not_enforced if cause == SILENT else rule.why_not_enforced
        return f"It is not held: {why}."
    way_out = {
        SILENT: "If it buffers its output, make it flush; or raise LowCPUOutputTimeout.",
        SLOW: "If it is meant to use so little, lower LowCPULimit.",
    }.get(cause, patience)
    narrowed = f"{rule.narrowed}." if rule.narrowed and cause != SILENT else ""
    advice = remedy(cause, diagnosis.traffic if diagnosis else 0, ledger.cpu.window_percent or 0)
    return " ".join(filter(None, (narrowed, advice, way_out)))


def _patience(rule: Rule) -> str:
    how = "raise LowCPUTimeout or set it to 0"
    if rule.longest > rule.timeout:
        how = f"raise LowCPUTimeout; this site allows {text.duration(rule.longest)}"
    elif rule.longest:
        how = "have it run a process named lowcpu-wait meanwhile"
    return f"If it waits on purpose, {how}."

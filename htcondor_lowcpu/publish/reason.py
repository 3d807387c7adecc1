"""LowCPUReason: a run's state in a sentence. A stalled job also gets a hold reason."""

from __future__ import annotations

from .. import text
from ..condor.hold import Tag, join_reason, place_code
from ..core.job_attributes import timeout_behind
from ..core.ledger import Ledger
from ..core.remedies import remedy
from ..core.rule import Rule
from ..core.states import (
    EXCUSED,
    IDLE_GPU,
    LOW,
    SILENT,
    SLOW,
    STAGING,
    STALLED,
    STARVED,
    SUSPENDED,
    UNKNOWN,
)


def reason(ledger: Ledger, exact: bool = True) -> str:
    """One that is not `exact` gives a bound for the rate, and so stays true while that moves."""
    rule, verdict = ledger.rule, ledger.verdict
    if verdict.state == STALLED:
        return _stall(ledger, verdict.why, _patience(rule, verdict.cause))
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
    broken = rule.behind(verdict.cause)
    tag = Tag(verdict.cause, broken.timeout, broken.longest, place_code(place))
    return join_reason(_stall(ledger, why), tag, ledger.slot.job_id if ledger.slot else "")


def _stall(ledger: Ledger, why: str, patience: str = "") -> str:
    cause, gpus = ledger.verdict.cause, ledger.slot.gpus.devices if ledger.slot else 0
    rule, besides = ledger.rule.behind(cause), ""
    timeout = text.duration(rule.timeout)
    its_gpus = f"{gpus:g} GPUs were" if gpus > 1 else "GPU was"
    if cause == IDLE_GPU:
        busy, using = map(text.percent, ledger.gpu.window_percents)
        opening = (
            f"Job's {its_gpus} {busy} busy over the last {timeout}, "
            f"while it used {using} of a core ({rule.whose}: {rule.limit:g}% busy)"
        )
    elif cause == SILENT:
        opening = f"Job wrote nothing to its output or error file for {timeout} ({rule.whose})"
    else:
        opening = (
            f"Job used {text.percent(ledger.cpu.window_percent or 0)} of a core over the last "
            f"{timeout} ({rule.whose}: {rule.limit:g}%)"
        )
        besides = f" Its {its_gpus} idle too." if gpus else ""
    return f"{opening}; {why}.{besides} {_remedy(ledger, patience)}".rstrip()


def _remedy(ledger: Ledger, patience: str) -> str:
    cause, diagnosis = ledger.verdict.cause, ledger.verdict.diagnosis
    rule = ledger.rule.behind(cause)
    if not rule.enforced:
        return f"It is not held: {rule.why_not_enforced}."
    way_out = {
        SILENT: "If it buffers its output, make it flush; or raise LowCPUOutputTimeout.",
        SLOW: "If it is meant to use so little, lower LowCPULimit.",
    }.get(cause, patience)
    narrowed = f"{rule.narrowed}." if rule.narrowed else ""
    advice = remedy(cause, diagnosis.traffic if diagnosis else 0, ledger.cpu.window_percent or 0)
    return " ".join(filter(None, (narrowed, advice, way_out)))


def _patience(rule: Rule, cause: str) -> str:
    rule, attribute = rule.behind(cause), timeout_behind(cause)
    how = f"raise {attribute} or set it to 0"
    if rule.longest > rule.timeout:
        how = f"raise {attribute}; this site allows {text.duration(rule.longest)}"
    elif rule.longest:
        how = "have it run a process named lowcpu-wait meanwhile"
    return f"If it waits on purpose, {how}."

"""LowCPUReason: a run's state in a sentence. A stalled job also gets a hold reason."""

from __future__ import annotations

from .. import text
from ..core.kinds import kind_of
from ..core.kinds.cpu import CPU
from ..core.ledger import Ledger
from ..core.remedies import remedy
from ..core.states import EXCUSED, LOW, SLOW, STAGING, STALLED, STARVED, SUSPENDED, UNKNOWN
from .hold import Tag, join_reason, place_code

_LONGEST_DIAGNOSIS = 900


def reason(ledger: Ledger) -> str:
    return text.percent(ledger.cpu.recent_percent or 0).join(around_the_rate(ledger))


def around_the_rate(ledger: Ledger) -> list[str]:
    """The sentence, in two parts if the job's recent rate belongs between them."""
    rule, verdict = ledger.cpu.rule, ledger.verdict
    if verdict.state == STALLED:
        return [_stall(ledger, verdict.why, _patience(ledger))]
    using = "Job is using "
    *opening, ending = {
        SUSPENDED: ["Job is suspended by HTCondor; this time does not count."],
        STAGING: ["Job has no process: it is transferring files, deferred or in a hook."],
        UNKNOWN: [f"Job cannot be judged now: {verdict.why}."],
        EXCUSED: [f"Job is {'quiet but ' if ledger.last.quiet else ''}excused: {verdict.why}."],
        STARVED: [using, " of a core, only because it has to wait for a CPU."],
        LOW: [using, f" of a core, which is too little ({rule.whose}: {rule.limit:g}%)."],
    }.get(verdict.state, [using, " of a core."])
    return [*opening, f"{ending} It will not be held: {rule.problem}." if rule.problem else ending]


def hold_reason(ledger: Ledger) -> str:
    """A stalled job's reason with paths and a tag. How to get more time is left to `explain`."""
    verdict, diagnosis = ledger.verdict, ledger.verdict.diagnosis
    why, place = (diagnosis.for_owner, diagnosis.place) if diagnosis else (verdict.why, None)
    tag = Tag(verdict.cause, verdict.rule.timeout, verdict.rule.longest, place_code(place))
    return join_reason(_stall(ledger, why), tag, ledger.slot.job_id if ledger.slot else "")


def _stall(ledger: Ledger, why: str, patience: str = "") -> str:
    kind, gpus = kind_of(ledger.verdict.cause), ledger.gpu.subject
    opening = ledger.trackers[kind.name].stall_in_words()
    besides = f" Its {gpus} idle too." if gpus and kind is CPU else ""
    why = text.inert(why, _LONGEST_DIAGNOSIS)
    return f"{opening}; {why}.{besides} {_remedy(ledger, patience)}".rstrip()


def _remedy(ledger: Ledger, patience: str) -> str:
    cause, rule, diagnosis = ledger.verdict.cause, ledger.verdict.rule, ledger.verdict.diagnosis
    if not rule.enforced:
        return f"It is not held: {rule.why_not_enforced}."
    way_out = kind_of(cause).words.way_out or patience
    if cause == SLOW:
        way_out = "If it is meant to use so little, lower LowCPULimit."
    narrowed = f"{rule.narrowed}." if rule.narrowed else ""
    advice = remedy(cause, diagnosis, ledger.cpu.window_percent or 0)
    return " ".join(filter(None, (narrowed, advice, way_out)))


def _patience(ledger: Ledger) -> str:
    rule, attribute = ledger.verdict.rule, kind_of(ledger.verdict.cause).timeout.attribute
    how = f"raise {attribute} or set it to 0"
    if rule.longest > rule.timeout:
        how = f"raise {attribute}; this site allows {text.duration(rule.longest)}"
    elif rule.longest:
        how = "have it run a process named lowcpu-wait meanwhile"
    return f"If it waits on purpose, {how}."

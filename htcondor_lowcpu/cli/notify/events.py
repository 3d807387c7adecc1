"""Which of a schedd's jobs their owners should hear about. Pure."""

from __future__ import annotations

from ...condor import ads
from ...condor.figures import Figures
from ...condor.hold import OUR_HOLD
from ...core.kinds import KINDS
from ...core.kinds.cpu import CPU
from ...core.states import STALLED
from ..explain.groups import ATTRIBUTES, Job

# On course for a hold; held; stalled on a node that only records.
WARNED, HELD, RECORDED = "running", "held", "recorded"

# Jobs on a slot, and jobs that stalled and that LowCPURetries is not about to release.
JOBS = (
    f"member(JobStatus, {{2, 6, 7}}) || ({OUR_HOLD} && "
    "(NumHoldsByReason.StartdHeldJob <= int(LowCPURetries)) =!= true)"
)
PROJECTION = [
    *ATTRIBUTES,
    *("Owner", "NotifyUser", "UidDomain", "Cmd", "JobBatchName", "JobCurrentStartDate"),
]
_ON_COURSE = (
    f"({kind.published.enforced or 'true'} && {kind.published.due} > 0)" for kind in KINDS
)
_FURTHER_CAUSES = ", ".join(f'"{kind.cause}"' for kind in KINDS[1:])
# Slots with a job that is on course for a hold, or would have been held. A waiver is from the CPU
# rule alone.
SLOTS = (
    f'{" || ".join(_ON_COURSE)} || LowCPUState == "Stalled" && (LowCPUEnforced || '
    f'LowCPUMode == "none" && (LowCPURuleWaiver =?= undefined || '
    f"member(LowCPUCause, {{{_FURTHER_CAUSES}}})))"
)


def kind_of(job: Job) -> str:
    if job.held:
        return HELD
    only_recorded = job.slot and job.slot.state == STALLED and not job.slot.hold_time
    return RECORDED if only_recorded else WARNED


def event_of(job: Job) -> str:
    """Names this hold or this run, each of which is mentioned once."""
    began = job.values.get("EnteredCurrentStatus" if job.held else "JobCurrentStartDate")
    return f"{HELD if job.held else WARNED} {job.name} {began!a}"


def is_news(job: Job, now: float) -> bool:
    """A quiet job is news once it is halfway to its hold, so a short pause sends no mail."""
    if kind_of(job) != WARNED:
        return True
    slot = job.slot
    if not (slot and slot.hold_time and slot.next_hold and slot.next_hold.kind.warns):
        return False
    return (quiet_since(slot) + slot.hold_time) / 2 <= now < slot.hold_time


def quiet_since(slot: Figures) -> float:
    """Of a job that is on course for a hold. Only the state `Low` begins at that time."""
    rule = slot.next_hold
    if rule and (rule.kind is not CPU or slot.state == STALLED):
        return (rule.due or 0) - (rule.timeout or 0)
    return slot.since or 0


def jobs_of(queue: list[ads.Ad], slots: list[Figures]) -> list[Job]:
    by_job = {slot.global_job_id: slot for slot in slots}
    plain = (ads.literals(ad, PROJECTION) for ad in queue)
    jobs = [Job(values, by_job.get(values.get("GlobalJobId"))) for values in plain]
    return sorted(jobs, key=lambda job: (job.values["ClusterId"], job.values["ProcId"]))

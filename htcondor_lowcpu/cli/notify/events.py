"""Which of a schedd's jobs their owners should hear about. Pure."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...condor import ads
from ...condor.figures import Figures
from ...condor.hold import HOLD_CODE, HOLD_SUBCODE

# Jobs on a slot, and jobs that stalled and that LowCPURetries is not about to release.
JOBS = (
    "member(JobStatus, {2, 6, 7}) || (JobStatus == 5 && "
    f"HoldReasonCode == {HOLD_CODE} && HoldReasonSubCode == {HOLD_SUBCODE} && "
    "(NumHoldsByReason.StartdHeldJob <= int(LowCPURetries)) =!= true)"
)
PROJECTION = [
    *("ClusterId", "ProcId", "GlobalJobId", "Owner", "NotifyUser", "UidDomain", "Cmd"),
    *("JobBatchName", "RequestCpus", "RecentCPUPercentUsage"),
    *("JobStatus", "EnteredCurrentStatus", "JobCurrentStartDate"),
    *("HoldReason", "HoldReasonCode", "HoldReasonSubCode"),
    *("LowCPUTimeout", "LowCPULimit", "LowCPUOutputTimeout"),
]
SLOTS = 'LowCPUState == "Low" && LowCPUEnforced'


class Job(NamedTuple):
    values: dict[str, Any]
    slot: Figures | None

    @property
    def name(self) -> str:
        return f"{self.values['ClusterId']}.{self.values['ProcId']}"

    @property
    def held(self) -> bool:
        return self.values.get("JobStatus") == 5

    @property
    def event(self) -> str:
        """Names this hold or this run, each of which is mentioned once."""
        began = self.values.get("EnteredCurrentStatus" if self.held else "JobCurrentStartDate")
        return f"{'held' if self.held else 'running'} {self.name} {began!a}"

    def is_news(self, now: float) -> bool:
        """A running job is news once it is halfway to its hold, so a short pause sends no mail."""
        if self.held:
            return True
        if self.slot is None or self.slot.since is None or self.slot.hold_time is None:
            return False
        return (self.slot.since + self.slot.hold_time) / 2 <= now < self.slot.hold_time

    def string(self, name: str) -> str:
        value = self.values.get(name)
        return value if isinstance(value, str) else ""


def jobs_of(queue: list[ads.Ad], slots: list[Figures]) -> list[Job]:
    """Expressions are left out: one owner's could take long enough to stop everybody's mail."""
    by_job = {slot.global_job_id: slot for slot in slots}
    plain = (ads.literals(ad, PROJECTION) for ad in queue)
    jobs = [Job(values, by_job.get(values.get("GlobalJobId"))) for values in plain]
    return sorted(jobs, key=lambda job: (job.values["ClusterId"], job.values["ProcId"]))

"""What a snapshot of the startd says of each slot and its job."""

from __future__ import annotations

import contextlib
import re
import time
from typing import NamedTuple

from .. import ads, isolation, rule
from ..settings import Settings

_EVALUATION_SECONDS = 20
_CPU_SECONDS = 2  # A job is blamed by CPU time only: on a loaded node everything is slow.
_VM_UNIVERSE = 13
_GPU_SILENCE_SECONDS = 120
_JOB_ID = re.compile(r"\d+\.\d+")


class Job(NamedTuple):
    """What the job's own ad says."""

    rule: rule.Rule
    owner: str = ""
    command: str = ""
    pid: int | None = None
    is_vm: bool = False


class Slot(NamedTuple):
    """What the startd says of a slot that has a job."""

    machine: str
    job_id: str
    global_job_id: str
    job_start: int
    cores: float
    job: Job
    suspended: bool = False
    suspended_seconds: float = 0.0
    htcondor_percent: float = 0.0
    gpus: float = 0.0
    gpu_seconds: float | None = None

    @property
    def run(self) -> str:
        """LowCPURun. The policy builds the same string from the slot's own attributes."""
        return f"{self.job_id}@{self.job_start}"


def parse_snapshot(output: str, settings: Settings) -> dict[str, Slot]:
    """In a child: a user's expression may never end, or crash it, and the bindings leak memory."""
    deadline = time.monotonic() + _EVALUATION_SECONDS
    with contextlib.suppress(isolation.Failed):
        return isolation.call(
            lambda: {name: _slot(group, settings) for name, group in _group(output).items()},
            _EVALUATION_SECONDS,
            _CPU_SECONDS,
        )
    # Find the job at fault. Those that there is no time for are asked about again next round.
    slots = {}
    with contextlib.suppress(isolation.Unfinished):
        for name, group in _group(output).items() if time.monotonic() < deadline else ():
            slots[name] = _slot_alone(group, settings, deadline - time.monotonic())
    return slots


def parse_ads(output: str) -> list[ads.Ad]:
    """In the new syntax each ad is one line, whatever its strings hold."""
    parsed = []
    for line in output.split("\n"):
        with contextlib.suppress(Exception):  # Its slot goes unanswered, and the others do not.
            if line.startswith("["):
                parsed.append(ads.classad.ClassAd(line))
    return parsed


def _group(output: str) -> dict[str, dict[str, ads.Ad]]:
    """The ads of each slot that has a job, by type."""
    by_type: dict[str, list[ads.Ad]] = {}
    for ad in parse_ads(output):
        by_type.setdefault(ads.string(ad, "MyType"), []).append(ad)

    groups = {}
    for public in by_type.get("Machine", []):
        # A job can give itself any Name, but its GlobalJobId is the schedd's to set.
        jobs = _alike(by_type.get("Slot.Claim", []), public, "GlobalJobId")
        if len(jobs) > 1:  # The nodes of a parallel job.
            jobs = _alike(jobs, public, "PublicClaimId")
        states = _alike(by_type.get("Slot.State", []), public, "Name")
        running = ads.number(public, "JobStart") and _JOB_ID.fullmatch(ads.string(public, "JobId"))
        if running and len(jobs) == 1:
            group = {
                "Machine": public,
                "Slot.Claim": jobs[0],
                "Slot.State": (states or [public])[0],
            }
            groups[ads.string(public, "Name").partition("@")[0]] = group
    return groups


def _alike(candidates: list[ads.Ad], public: ads.Ad, name: str) -> list[ads.Ad]:
    wanted = ads.string(public, name)
    return [ad for ad in candidates if ads.string(ad, name) == wanted]


def _slot_alone(group: dict[str, ads.Ad], settings: Settings, seconds: float) -> Slot:
    try:
        return isolation.call(lambda: _slot(group, settings), seconds, _CPU_SECONDS / 2)
    except isolation.Unfinished:
        raise
    except isolation.Failed as failure:
        problem = f"its attributes could not be evaluated ({failure})"
        waived = rule.fallback(settings)._replace(waiver=rule.UNUSABLE, problem=problem)
        return _slot(group, settings, Job(waived))


def _job(ad: ads.Ad, settings: Settings) -> Job:
    pid = ads.number(ad, "JobPid")
    return Job(
        rule.rule_for(ad, settings),
        ads.string(ad, "Owner")[:100],
        ads.string(ad, "Cmd").rpartition("/")[2][:100],
        int(pid) if pid else None,
        ads.number(ad, "JobUniverse") == _VM_UNIVERSE,
    )


def _slot(group: dict[str, ads.Ad], settings: Settings, job: Job | None = None) -> Slot:
    public = group["Machine"]
    return Slot(
        machine=ads.string(public, "Machine"),
        job_id=ads.string(public, "JobId"),
        global_job_id=ads.string(public, "GlobalJobId")[:300],
        job_start=int(ads.number(public, "JobStart") or 0),
        cores=ads.number(public, "Cpus") or 1,
        job=job or _job(group["Slot.Claim"], settings),
        suspended=ads.string(public, "Activity") == "Suspended",
        suspended_seconds=ads.number(public, "TotalJobSuspendTime") or 0,
        htcondor_percent=100 * (ads.number(public, "CpusUsage") or 0),
        gpus=ads.number(public, "GPUs") or 0,
        gpu_seconds=_gpu_seconds(group["Slot.State"], ads.number(public, "MyCurrentTime")),
    )


def _gpu_seconds(internal: ads.Ad, now: float | None) -> float | None:
    """HTCondor's GPU monitor sleeps for ever when it fails, which leaves the counter standing."""
    updated = ads.number(internal, "LastUpdateUptimeGPUsSeconds")
    if now and updated and now - updated > _GPU_SILENCE_SECONDS:
        return None
    return ads.number(internal, "UptimeGPUsSeconds")

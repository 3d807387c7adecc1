"""What a snapshot of the startd says of each slot and its job."""

from __future__ import annotations

import contextlib
import functools
import re
import time

from ..core.rule import UNUSABLE
from ..core.sample import Job, Output, Slot
from . import ads, isolation, policy, rules
from .output import output_of
from .settings import Settings

_EVALUATION_SECONDS = 20
_CPU_SECONDS = 2  # A job is blamed by CPU time only: on a loaded node everything is slow.
_VM_UNIVERSE = 13
_GPU_SILENCE_SECONDS = 120
_JOB_ID = re.compile(r"\d+\.\d+")


def parse_snapshot(
    output: str, settings: Settings, hopeless: dict[str, Slot] | None = None
) -> dict[str, Slot]:
    """In a child: a user's expression may never end, or crash it, and the bindings leak memory.

    A slot whose job does that is put into `hopeless`, and that run is not evaluated again.
    """
    deadline, known = time.monotonic() + _EVALUATION_SECONDS, {} if hopeless is None else hopeless

    def slot_of(name: str, group: dict[str, ads.Ad]) -> Slot:
        if name in known and (slot := _slot(group, known[name].job)).run == known[name].run:
            return slot
        return _slot(group, _job(group, settings))

    with contextlib.suppress(isolation.Failed):
        return isolation.call(
            lambda: {name: slot_of(name, group) for name, group in _group(output).items()},
            _EVALUATION_SECONDS,
            _CPU_SECONDS,
        )
    # Find the job at fault. Those that there is no time for are asked about again next round.
    slots = {}
    for name, group in _group(output).items() if time.monotonic() < deadline else ():
        try:
            alone = functools.partial(slot_of, name, group)
            slots[name] = isolation.call(alone, deadline - time.monotonic(), _CPU_SECONDS / 2)
        except isolation.Unfinished:
            break
        except isolation.Failed as failure:
            problem = f"its attributes could not be evaluated ({failure})"
            waived = rules.fallback(settings)._replace(waiver=UNUSABLE, problem=problem)
            slots[name] = known[name] = _slot(group, Job(waived))
    return slots


def parse_ads(output: str) -> list[ads.Ad]:
    """In the new syntax each ad is one line, whatever its strings hold."""
    parsed = []
    for line in output.split("\n"):
        with contextlib.suppress(Exception):  # Its slot goes unanswered, and the others do not.
            if line.startswith("["):
                is_users = '"Slot.Claim"' in line
                parsed.append(ads.bindings().ClassAd(ads.within_limits(line) if is_users else line))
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
        running = ads.number(public, "JobStart") and _JOB_ID.fullmatch(ads.string(public, "JobId"))
        if running and len(jobs) == 1:
            group = {"Machine": public, "Slot.Claim": jobs[0]}
            for kind in ("Slot.State", "Slot.Config"):
                for ad in _alike(by_type.get(kind, []), public, "Name")[:1]:
                    group[kind] = ad
            groups[ads.string(public, "Name").partition("@")[0]] = group
    return groups


def _alike(candidates: list[ads.Ad], public: ads.Ad, name: str) -> list[ads.Ad]:
    wanted = ads.string(public, name)
    return [ad for ad in candidates if ads.string(ad, name) == wanted]


def _job(group: dict[str, ads.Ad], settings: Settings) -> Job:
    ad = group["Slot.Claim"]
    its_rule, pid = rules.rule_for(ad, settings), ads.number(ad, "JobPid")
    config = group.get("Slot.Config") if its_rule != its_rule.disarmed() else None
    if config is not None and (knob := policy.obstacle(config, ad)):
        problem = f"this node's configuration overrides {knob}"
        its_rule = its_rule.disarmed()._replace(problem=problem)
    return Job(
        its_rule,
        ads.string(ad, "Owner")[:100],
        ads.string(ad, "Cmd").rpartition("/")[2][:100],
        int(pid) if pid else None,
        ads.number(ad, "JobUniverse") == _VM_UNIVERSE,
        output_of(ad, group["Machine"]) if its_rule.output_timeout else Output(),
    )


def _slot(group: dict[str, ads.Ad], job: Job) -> Slot:
    public = group["Machine"]
    internal = group.get("Slot.State", public)
    return Slot(
        machine=ads.string(public, "Machine"),
        job_id=ads.string(public, "JobId"),
        global_job_id=ads.string(public, "GlobalJobId")[:300],
        job_start=int(ads.number(public, "JobStart") or 0),
        cores=ads.number(public, "Cpus") or 1,
        job=job,
        suspended=ads.string(public, "Activity") == "Suspended",
        suspended_seconds=ads.number(public, "TotalJobSuspendTime") or 0,
        htcondor_percent=100 * (ads.number(public, "CpusUsage") or 0),
        gpus=ads.number(public, "GPUs") or 0,
        gpu_seconds=_gpu_seconds(internal, ads.number(public, "MyCurrentTime")),
        vacating=ads.string(public, "State") == "Preempting",
        is_data=ads.value(public, "IsDataSlot") is True,
    )


def _gpu_seconds(internal: ads.Ad, now: float | None) -> float | None:
    """HTCondor's GPU monitor sleeps for ever when it fails, which leaves the counter standing."""
    updated = ads.number(internal, "LastUpdateUptimeGPUsSeconds")
    if now and updated and now - updated > _GPU_SILENCE_SECONDS:
        return None
    return ads.number(internal, "UptimeGPUsSeconds")

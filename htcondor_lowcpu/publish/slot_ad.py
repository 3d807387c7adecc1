"""The slot attributes, and their text as startd cron output."""

from __future__ import annotations

from typing import Optional, Union

from .. import __version__, text
from ..condor.figures import BUSY_CORES
from ..core.ledger import Ledger
from ..core.sample import Slot
from ..core.states import LOW, STAGING, STALLED, SUSPENDED, UNKNOWN, WORKING
from .reason import hold_reason, reason

Attributes = dict[str, Optional[Union[str, float, bool]]]

_LONGEST_TEXT = 1300
_MOST_UNSEEN_SECONDS = 120  # If a run was older when it was found, its busy stretches are unknown.
# Every ad sets all of these: the ad that policy sees never forgets an attribute.
BLANK: Attributes = dict.fromkeys(
    (
        "RecentCPUPercentUsage",
        "LowCPUWindowPercent",
        BUSY_CORES,
        "RecentIORate",
        "LowCPUIOSource",
        "LowCPUState",
        "LowCPUCause",
        "LowCPUSince",
        "LowCPUEnforced",
        "LowCPUSource",
        "LowCPUReason",
        "LowCPUSampleTime",
        "LowCPURun",
        "LowCPUVerdictExpires",
        "LowCPUStallTime",
        "LowCPUHoldTime",
        "LowCPUOutputFiles",
        "LowCPUHeld",
        "LowCPURuleTimeout",
        "LowCPURuleLimit",
        "LowCPURuleIOLimit",
        "LowCPURuleOrigin",
        "LowCPURuleWaiver",
        "LowCPURuleProblem",
        "LowCPURuleAllowed",
        "LowCPURuleNarrowed",
        "LowCPURuleOutputTimeout",
        "LowCPUOutputProblem",
        "RecentGPUPercentUsage",
        "LowGPURuleTimeout",
        "LowGPURuleLimit",
        "LowGPUEnforced",
        "LowGPUProblem",
        "LowGPUStallTime",
        "_condor_privLowCPUReason",
    )
)


def verdict_seconds(sample_interval: float) -> float:
    """How long a verdict stands: through the next sample and several of the startd's polls."""
    return sample_interval + 30


def recent_percent(run: Ledger) -> float | None:
    return None if run.verdict.state in (SUSPENDED, STAGING, UNKNOWN) else run.cpu.recent_percent


def _io_source(run: Ledger) -> str:
    return "counter" if run.io.traffic and run.io.traffic.exact else "sockets"


def of_run(run: Ledger, clock_offset: float) -> Attributes:
    """`clock_offset` turns the run's monotonic times into timestamps."""
    sampled, recent = run.last.now + clock_offset, recent_percent(run)
    window = None if recent is None else run.cpu.window_percent
    io_rate = None if recent is None or run.verdict.state == WORKING else run.io.rate(recent=True)
    attributes = {
        **BLANK,
        "RecentCPUPercentUsage": None if recent is None else round(recent, 2),
        "LowCPUWindowPercent": None if window is None else round(window, 2),
        "RecentIORate": None if io_rate is None else round(io_rate),
        "LowCPUIOSource": None if io_rate is None else _io_source(run),
        "LowCPUState": run.verdict.state,
        "LowCPUCause": run.verdict.cause or None,
        "LowCPUSince": int(run.verdict.since + clock_offset),
        "LowCPUEnforced": run.rule.binds(run.verdict.cause),
        "LowCPUHeld": run.held or None,
        "LowCPUSource": run.source or None,
        "LowCPUReason": reason(run),
        "LowCPUSampleTime": int(run.measured + clock_offset),
    }
    if run.slot:
        attributes.update(
            LowCPURun=run.slot.run,
            LowCPURuleTimeout=round(run.rule.timeout),
            LowCPURuleLimit=run.rule.limit,
            LowCPURuleIOLimit=run.rule.io_limit or None,
            LowCPURuleOrigin=run.rule.origin,
            LowCPURuleWaiver=run.rule.waiver or None,
            LowCPURuleNarrowed=run.rule.narrowed or None,
            LowCPURuleAllowed=run.rule.allowed or None,
            LowCPURuleProblem=run.rule.problem or None,
        )
    if run.slot and run.first_seen + clock_offset - run.slot.job_start <= _MOST_UNSEEN_SECONDS:
        attributes[BUSY_CORES] = run.demand.busy_cores
    if run.slot and (output := run.rule.output):
        not_enforced = None if output.enforced else output.why_not_enforced
        attributes["LowCPURuleOutputTimeout"] = round(output.timeout)
        attributes["LowCPUOutputProblem"] = run.slot.job.output.problem or not_enforced
    if run.slot and (run.slot.gpus.devices or run.rule.gpu):
        attributes.update(_of_gpus(run, run.slot, sampled))
    if run.verdict.state == STALLED:
        attributes["_condor_privLowCPUReason"] = hold_reason(run)
    # The policy holds no job without this attribute.
    if run.verdict.state == STALLED and run.verdict.holds == run.verdict.binds:
        attributes["LowCPUVerdictExpires"] = int(
            sampled + verdict_seconds(run.timing.sample_interval)
        )
    if run.verdict.state == LOW:
        attributes["LowCPUStallTime"] = int(sampled + run.seconds_left)
    if (left := run.seconds_to_hold) is not None:
        attributes["LowCPUHoldTime"] = int(sampled + left)
        attributes["LowCPUOutputFiles"] = run.notice.files or None
    return attributes


def _of_gpus(run: Ledger, slot: Slot, sampled: float) -> Attributes:
    rule, recent, left = run.rule.gpu, run.gpu.recent_percent, run.gpu.seconds_left
    problem = slot.gpus.problem if slot.gpus.devices else "its slot has no GPU"
    attributes: Attributes = {
        "RecentGPUPercentUsage": None if recent is None else round(recent, 2),
        "LowGPUProblem": (rule and rule.problem) or problem or None,
    }
    if rule and rule.timeout:
        on_course = run.counting and run.verdict.state in (WORKING, LOW)
        attributes.update(
            LowGPURuleTimeout=round(rule.timeout),
            LowGPURuleLimit=rule.limit,
            LowGPUEnforced=rule.enforced,
            LowGPUStallTime=int(sampled + left) if on_course and left is not None else None,
        )
    return attributes


def for_slot(slot: str, attributes: Attributes, update_collector: bool = False) -> str:
    """SlotName matches by prefix, hence the "@". Each ad replaces the last with the same tag."""
    return _render({"SlotName": f"{slot}@", **attributes}, f"slot_{slot}", update_collector)


def only_during(slot: str, job: Slot) -> str:
    """A line that takes the next ad's figures off the slot the moment that this run ends."""
    run = f'TARGET.JobStart == {job.job_start} && TARGET.JobId == "{job.job_id}"'
    return f'SlotMergeConstraint = {run} && splitSlotName(TARGET.Name)[0] == "{slot}"\n'


def heartbeat(
    timestamp: float,
    sample_interval: float,
    outage: bool = False,
    update_collector: bool = False,
    site_rule: str | None = None,
) -> str:
    """With no SlotName, this goes into every slot."""
    attributes: Attributes = {
        "LowCPUMonitorTime": int(timestamp),
        "LowCPUSampleInterval": sample_interval,
        "LowCPUOutage": outage,
        "LowCPUVersion": __version__,
        "LowCPUSiteRule": site_rule,
    }
    return _render(attributes, "monitor", update_collector)


def _render(attributes: Attributes, tag: str, update_collector: bool) -> str:
    lines = [f"{name} = {_literal(value)}\n" for name, value in attributes.items()]
    return f"{''.join(lines)}- {tag} update:{_literal(update_collector)}\n"


def _literal(value: str | float | bool | None) -> str:
    if isinstance(value, str):
        return f'"{text.inert(value, _LONGEST_TEXT)}"'
    return "undefined" if value is None else repr(value).lower()

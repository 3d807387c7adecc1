"""What a slot's ad says about its job, with figures that are stale or another run's left out."""

from __future__ import annotations

import json
import math
from typing import Any, NamedTuple

from ..core.job_attributes import GPU_TIMEOUT, OUTPUT_TIMEOUT, TIMEOUT
from ..core.states import IDLE_GPU, LOW, OTHER_RULES, STALLED, UNKNOWN
from . import ads
from .hold import split_reason

# The slot's monitor.
ALIVE, STARTING, SILENT, ABSENT = "alive", "starting", "silent", "absent"
UNSUPPORTED, OUTAGE = "unsupported", "outage"  # The other conditions of a node.
# In a slot's ad and in its job's. The starter copies only names that end in Usage.
BUSY_CORES = "BusyCPUsUsage"
_HEARTBEAT_SECONDS = 60
_STARTING_SECONDS = 30

_STRINGS = (
    *("Name", "Machine", "JobId", "GlobalJobId", "RemoteUser", "LowCPUMode", "LowCPURun"),
    *("LowCPUState", "LowCPUReason", "LowCPUSource", "LowCPURuleOrigin", "LowCPURuleWaiver"),
    *("LowCPUCause", "LowCPURuleProblem", "LowCPURuleNarrowed", "LowCPUOutputProblem", "OpSys"),
    *("State", "LowGPUProblem"),
)
_NUMBERS = (
    *("Cpus", "JobStart", "MyCurrentTime", "LowCPUMonitorTime", "LowCPUSampleInterval"),
    *("RecentCPUPercentUsage", "LowCPUWindowPercent", "LowCPUSince", "LowCPUSampleTime"),
    *("LowCPUStallTime", "LowCPURuleTimeout", "LowCPURuleLimit", "LowCPUEnforced"),
    *("DaemonLastReconfigTime", "LowCPUOutage", "RecentIORate", "LowCPURuleIOLimit"),
    *("LowCPURuleOutputTimeout", "LowCPURuleAllowed", "IsDataSlot", BUSY_CORES),
    *("GPUs", "RecentGPUPercentUsage", "LowGPURuleTimeout", "LowGPURuleLimit", "LowGPUEnforced"),
    *("LowGPUStallTime", "LowCPUHoldTime"),
)
PROJECTION = [*_STRINGS, *_NUMBERS]
_TYPES: dict[str, Any] = {**dict.fromkeys(_STRINGS, str), **dict.fromkeys(_NUMBERS, (int, float))}
_JSON = json.JSONDecoder(strict=False)


class Figures(NamedTuple):
    """These names are also the fields of the JSON output. None means unknown."""

    slot: str
    machine: str
    monitor: str
    job: str | None
    global_job_id: str | None
    owner: str | None
    cores: float
    state: str = UNKNOWN
    reason: str | None = None
    since: int | None = None
    sample_time: int | None = None
    recent_percent: float | None = None
    window_percent: float | None = None
    source: str | None = None
    timeout: float | None = None
    limit: float | None = None
    origin: str | None = None
    waiver: str | None = None
    enforced: bool = False
    hold_time: int | None = None  # When it will be held, if it stays quiet.
    cause: str | None = None
    problem: str | None = None  # What keeps its rule from being enforced.
    outage: bool = False  # On its node.
    io_rate: float | None = None  # Bytes a second.
    io_limit: float | None = None
    output_timeout: float | None = None
    output_problem: str | None = None
    narrowed: str | None = None  # What the site's bounds changed in its rule.
    supported: bool = True  # Whether its node's operating system can run the monitor.
    vacating: bool = False  # The startd is ending the job, as after a hold.
    allowed: float | None = None  # The timeout that `allow` has asked for in this run.
    gpus: float = 0
    gpu_percent: float | None = None  # The recent mean over them.
    gpu_timeout: float | None = None
    gpu_limit: float | None = None
    gpu_enforced: bool = False
    gpu_problem: str | None = None  # Why its GPU rule cannot judge it.
    hold_by_gpu: bool = False  # `hold_time` is that of its GPU rule.
    busy_cores: int | None = None  # Enough for nine tenths of its running time.

    @property
    def idle(self) -> bool:
        """Whether the job is quiet for no known purpose, which `idle_cores` counts."""
        if self.cause in OTHER_RULES:  # It is stalled however busy its cores are.
            return self.recent_percent is not None and self.recent_percent < (self.limit or 1)
        return self.state in (STALLED, LOW) or self.cause == "outage"

    @property
    def timeouts(self) -> dict[str, float]:
        """Those of the rules that can hold it, by job attribute.

        In a stall by another rule, `enforced` is about that one, so the CPU rule is left out.
        """
        found = {
            TIMEOUT: self.enforced and self.cause not in OTHER_RULES and self.timeout,
            OUTPUT_TIMEOUT: self.output_timeout,
            GPU_TIMEOUT: self.gpu_enforced and self.gpu_timeout,
        }
        return {name: timeout for name, timeout in found.items() if timeout}

    @property
    def has_idle_gpus(self) -> bool:
        return self.gpu_percent is not None and self.gpu_percent < (self.gpu_limit or 1)


def figures_of(ad: ads.Ad) -> Figures:
    values = _plain(ad)
    get, monitor = values.get, _monitor(values)
    supported = monitor == ALIVE or get("OpSys", "LINUX").upper() == "LINUX"
    monitor = monitor if supported else ABSENT
    outage = monitor == ALIVE and bool(get("LowCPUOutage"))
    job = None if get("IsDataSlot") else get("JobId")  # A data slot names a job, but runs none.
    owner = get("RemoteUser", "").rpartition("@")[0] or get("RemoteUser") if job else None
    slot = get("Name", ""), get("Machine", ""), monitor, job, get("GlobalJobId"), owner
    run = get("LowCPURun")
    # A monitor that cannot reach its startd publishes Unknown without naming the run.
    current = run == f"{job}@{get('JobStart')}" if run else get("LowCPUState") == UNKNOWN
    vacating = bool(job) and get("State") == "Preempting"
    if monitor != ALIVE or not current or vacating:
        unknown = Figures(*slot, get("Cpus", 1), gpus=get("GPUs", 0))
        return unknown._replace(outage=outage, supported=supported, vacating=vacating)
    state, reason = get("LowCPUState", UNKNOWN), get("LowCPUReason")
    holds = get("LowCPUMode", "").lower() != "none"
    enforced, gpu_enforced = (holds and bool(get(f"Low{of}Enforced")) for of in ("CPU", "GPU"))
    due = get("LowCPUSince") if state == STALLED else get("LowCPUStallTime")
    due = due if enforced and state in (LOW, STALLED) else None
    by_gpu = due is not None and get("LowCPUCause") == IDLE_GPU
    if gpu_enforced and get("LowGPUStallTime", math.inf) < (due or math.inf):
        due, by_gpu = get("LowGPUStallTime"), True
    due = due and max(due, get("LowCPUHoldTime", 0))  # A hold waits for its notice.
    return Figures(
        *slot,
        get("Cpus", 1),
        state,
        reason and split_reason(reason)[0],
        get("LowCPUSince"),
        get("LowCPUSampleTime"),
        get("RecentCPUPercentUsage"),
        get("LowCPUWindowPercent"),
        get("LowCPUSource"),
        get("LowCPURuleTimeout"),
        get("LowCPURuleLimit"),
        get("LowCPURuleOrigin"),
        get("LowCPURuleWaiver"),
        enforced,
        due,
        get("LowCPUCause"),
        get("LowCPURuleProblem"),
        outage,
        get("RecentIORate"),
        get("LowCPURuleIOLimit"),
        get("LowCPURuleOutputTimeout"),
        get("LowCPUOutputProblem"),
        get("LowCPURuleNarrowed"),
        allowed=get("LowCPURuleAllowed"),
        gpus=get("GPUs", 0),
        gpu_percent=get("RecentGPUPercentUsage"),
        gpu_timeout=get("LowGPURuleTimeout"),
        gpu_limit=get("LowGPURuleLimit"),
        gpu_enforced=gpu_enforced,
        gpu_problem=get("LowGPUProblem"),
        hold_by_gpu=by_gpu,
        busy_cores=get(BUSY_CORES),
    )


def nodes(slots: list[Figures]) -> dict[str, list[str]]:
    """The machines in each condition. One in an outage is also listed as alive."""
    found: dict[str, set[str]] = {
        condition: set() for condition in (ALIVE, STARTING, SILENT, ABSENT, UNSUPPORTED, OUTAGE)
    }
    for slot in slots:
        found[slot.monitor if slot.supported else UNSUPPORTED].add(slot.machine)
        if slot.outage:
            found[OUTAGE].add(slot.machine)
    found[STARTING] -= found[ALIVE]  # A node's slots reach the collector one by one.
    return {condition: sorted(machines) for condition, machines in found.items()}


def _monitor(values: dict[str, Any]) -> str:
    """The monitor's condition when the ad was made. A collector's ad can be minutes old."""
    beat, made = values.get("LowCPUMonitorTime"), values.get("MyCurrentTime", 0)
    if beat is not None:
        patience = 2 * (_HEARTBEAT_SECONDS + values.get("LowCPUSampleInterval", 0))
        return SILENT if made - beat > patience else ALIVE
    if not values.get("LowCPUMode"):
        return ABSENT
    # The startd advertises its slots after a start or a reconfig, before the monitor has run.
    configured = values.get("DaemonLastReconfigTime")
    return STARTING if configured and made - configured < _STARTING_SECONDS else SILENT


def _plain(ad: ads.Ad) -> dict[str, Any]:
    """The projected attributes that have values of the right type."""
    try:  # One call to the bindings costs a tenth as much as one for each attribute.
        found = _JSON.decode(ad.printJson())
    except ValueError:
        found = {name: ads.value(ad, name) for name in PROJECTION}
    return {name: value for name, value in found.items() if isinstance(value, _TYPES.get(name, ()))}

"""What a slot's ad says about its job, with figures that are stale or another run's left out."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from ..core.kinds import KINDS, kind_of
from ..core.kinds.cpu import CPU
from ..core.kinds.gpu import GPU
from ..core.kinds.kind import Kind
from ..core.sample import run_name
from ..core.states import LOW, STALLED, UNKNOWN
from . import ads
from .attributes import ATTRIBUTES, HOLD_TIME, IN_TABLE
from .hold import split_reason
from .table import PROOF

# The slot's monitor.
ALIVE, STARTING, SILENT, ABSENT = "alive", "starting", "silent", "absent"
UNSUPPORTED, OUTAGE = "unsupported", "outage"  # The other conditions of a node.
_HEARTBEAT_SECONDS = 60
_STARTING_SECONDS = 30

_NUMBER = int, float
_TYPES: dict[str, Any] = {
    # HTCondor's own attributes, and those that every slot has.
    **dict.fromkeys(("Name", "Machine", "JobId", "GlobalJobId", "RemoteUser"), str),
    **dict.fromkeys(("OpSys", "State", "LowCPUMode"), str),
    **dict.fromkeys(("Cpus", "GPUs", "JobStart", "IsDataSlot", "MyCurrentTime"), _NUMBER),
    **dict.fromkeys(("DaemonLastReconfigTime", "LowCPUMonitorTime"), _NUMBER),
    **dict.fromkeys(("LowCPUSampleInterval", "LowCPUOutage", PROOF), _NUMBER),
    **{attribute.name: str if attribute.type is str else _NUMBER for attribute in ATTRIBUTES},
}
PROJECTION = [name for name in _TYPES if not name.startswith("_")]
_FIELDS = {attribute.name: attribute.field for attribute in ATTRIBUTES if attribute.field}
_JSON = json.JSONDecoder(strict=False)


class Status(NamedTuple):
    """How a job stands under one of its rules, as its node says."""

    kind: Kind
    timeout: float | None = None  # None if the job has no such rule.
    limit: float | None = None
    enforced: bool = False
    problem: str | None = None  # What keeps the rule from holding the job.
    due: int | None = None  # When the job stalled by this rule, or will if it does nothing more.


class Figures(NamedTuple):
    """None means unknown."""

    slot: str
    machine: str
    monitor: str
    job: str | None
    global_job_id: str | None
    owner: str | None
    cores: float
    gpus: float = 0
    supported: bool = True  # Whether its node's operating system can run the monitor.
    outage: bool = False  # On its node.
    vacating: bool = False  # The startd is ending the job, as after a hold.
    state: str = UNKNOWN
    cause: str | None = None
    reason: str | None = None
    since: int | None = None
    sample_time: int | None = None
    recent_percent: float | None = None
    window_percent: float | None = None
    busy_cores: int | None = None  # Enough for nine tenths of its running time.
    io_rate: float | None = None  # Bytes a second.
    gpu_percent: float | None = None  # The recent mean over its GPUs.
    unused_gpus: int | None = None  # Those that have never worked, although another has.
    source: str | None = None
    stacks: str | None = None  # LowCPUStacks.
    rules: tuple[Status, ...] = ()  # The CPU rule first, and then any others that the job has.
    next_hold: Status | None = None  # The rule that is on course to hold the job first.
    hold_time: int | None = None  # When that will be.
    # The rest of its CPU rule.
    io_limit: float | None = None
    origin: str | None = None
    waiver: str | None = None
    narrowed: str | None = None  # What the site's bounds changed.
    allowed: float | None = None  # The timeout that `allow` has asked for in this run.

    def rule(self, kind: Kind) -> Status:
        return next((status for status in self.rules if status.kind is kind), Status(kind))

    @property
    def known_rules(self) -> tuple[Status, ...]:
        """In a stall by another rule, the slot does not say whether the CPU rule is enforced."""
        return self.rules if kind_of(self.cause) is CPU else self.rules[1:]

    @property
    def enforced_timeouts(self) -> list[float]:
        return [status.timeout for status in self.known_rules if status.enforced and status.timeout]

    @property
    def idle(self) -> bool:
        """Whether the job is quiet for no known purpose, which `idle_cores` counts."""
        if kind_of(self.cause) is not CPU:  # It is stalled however busy its cores are.
            limit = self.rule(CPU).limit or 1
            return self.recent_percent is not None and self.recent_percent < limit
        return self.state in (STALLED, LOW) or self.cause == "outage"

    @property
    def has_idle_gpus(self) -> bool:
        return self.gpu_percent is not None and self.gpu_percent < (self.rule(GPU).limit or 1)

    @property
    def hold_by_gpu(self) -> bool:
        return self.next_hold is not None and self.next_hold.kind is GPU

    def as_json(self) -> dict[str, object]:
        """A rule's fields begin with the name of its kind, except the CPU rule's."""
        fields = {**self._asdict(), "hold_by_gpu": self.hold_by_gpu}
        del fields["rules"], fields["stacks"], fields["next_hold"]
        for kind in KINDS:
            prefix, status = "" if kind is CPU else f"{kind.name}_", self.rule(kind)
            for part in ("timeout", "limit", "enforced", "problem"):
                if getattr(kind.published, part):
                    fields[prefix + part] = getattr(status, part)
        return fields


def figures_of(ad: ads.Ad) -> Figures:
    values = _plain(ad)
    get, monitor = values.get, _monitor(values)
    supported = monitor == ALIVE or get("OpSys", "LINUX").upper() == "LINUX"
    job = None if get("IsDataSlot") else get("JobId")  # A data slot names a job, but runs none.
    fields = {
        "slot": get("Name", ""),
        "machine": get("Machine", ""),
        "monitor": monitor if supported else ABSENT,
        "job": job,
        "global_job_id": get("GlobalJobId"),
        "owner": get("RemoteUser", "").rpartition("@")[0] or get("RemoteUser") if job else None,
        "cores": get("Cpus", 1),
        "gpus": get("GPUs", 0),
        "supported": supported,
        "outage": monitor == ALIVE and bool(get("LowCPUOutage")),
        "vacating": bool(job) and get("State") == "Preempting",
    }
    run = get("LowCPURun")
    # A monitor that cannot reach its startd publishes Unknown without naming the run.
    is_current = run == run_name(job, get("JobStart")) if run else get("LowCPUState") == UNKNOWN
    if monitor != ALIVE or fields["vacating"]:
        return Figures(**fields)
    if not is_current:  # The table can have the job's rate before the slot's own ad has come.
        if job and PROOF in values:
            fields.update({each.field: get(each.name) for each in IN_TABLE if each.field})
        return Figures(**fields)
    fields.update({field: values[name] for name, field in _FIELDS.items() if name in values})
    if "reason" in fields:
        fields["reason"] = split_reason(fields["reason"])[0]
    fields["rules"] = rules = _rules(values)
    if on_course := [status for status in rules if status.enforced and status.due]:
        first = fields["next_hold"] = min(on_course, key=lambda status: status.due or 0)
        fields["hold_time"] = get(HOLD_TIME.name, first.due)  # A hold waits for its notice.
    return Figures(**fields)


def _rules(values: dict[str, Any]) -> tuple[Status, ...]:
    get, found = values.get, []
    may_hold = get("LowCPUMode", "").lower() != "none"
    state = get("LowCPUState")
    for kind in KINDS:
        names = kind.published
        timeout, problem = get(names.timeout), get(names.problem)
        if timeout or problem or kind is CPU:
            enforced = may_hold and bool(get(names.enforced) if names.enforced else not problem)
            due = get(names.due) if kind is not CPU or state == LOW else None
            if state == STALLED and kind is kind_of(get("LowCPUCause")):
                due = get("LowCPUSince")
            found.append(Status(kind, timeout, get(names.limit), enforced, problem, due))
    return tuple(found)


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

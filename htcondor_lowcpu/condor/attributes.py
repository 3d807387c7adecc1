"""The attributes that the monitor gives a slot. Each is declared here, and nowhere else.

Most of them change a few times in a run, and go into an ad for the slot. Those that change with
every sample go into the table, which `table.py` describes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Optional, Union

from ..core.kinds import KINDS
from ..core.kinds.cpu import CPU
from ..core.kinds.kind import Kind
from ..core.ledger import Ledger
from ..core.states import NEW, STAGING, STALLED, SUSPENDED, UNKNOWN, WORKING
from . import reason

Value = Optional[Union[str, float, bool]]

# In a slot's ad and in its job's. The starter copies only names that end in Usage.
BUSY_CORES = "BusyCPUsUsage"
STACKS, LINE_BREAK = "LowCPUStacks", "|"  # An ad's value is one line.
_MOST_UNSEEN_SECONDS = 120  # If a run was older when it was found, its busy stretches are unknown.
_VERDICT_SECONDS = 30  # A verdict stands through the next sample and several of the startd's polls.


class View:
    """A run as it stands after a sample."""

    def __init__(
        self,
        ledger: Ledger,
        clock_offset: float,
        output_files: str = "",
        stacks: Sequence[str] = (),
    ) -> None:
        """`clock_offset` turns the ledger's monotonic times into timestamps."""
        self.ledger, self.clock_offset, self.output_files = ledger, clock_offset, output_files
        self.verdict, self.cpu, self.stacks = ledger.verdict, ledger.cpu, stacks
        self.sampled = ledger.last.now + clock_offset
        is_doubted = self.verdict.state == UNKNOWN and self.verdict.cause != NEW
        self.has_rates = not (is_doubted or self.verdict.state in (SUSPENDED, STAGING))

    def after(self, seconds: float | None) -> int | None:
        return None if seconds is None else int(self.sampled + seconds)


class Attribute(NamedTuple):
    name: str
    type: type
    value: Callable[[View], Value]
    field: str = ""  # Of Figures, if the commands show the attribute as it is.
    only_if: str = ""  # Other slots do not look it up in the table, which costs the startd.


def _rounded(percent: float | None, view: View) -> float | None:
    return round(percent, 2) if view.has_rates and percent is not None else None


def _io_rate(view: View) -> int | None:
    is_shown = view.has_rates and view.verdict.state not in (WORKING, UNKNOWN)
    rate = view.cpu.io.rate(recent=True) if is_shown else None
    return None if rate is None else round(rate)


def _io_source(view: View) -> str | None:
    if not view.cpu.io.traffic or _io_rate(view) is None:
        return None
    return "counter" if view.cpu.io.traffic.exact else "sockets"


def _gpu_percent(view: View) -> float | None:
    percent = view.ledger.gpu.recent_percent
    return None if percent is None else round(percent, 2)


def _busy_cores(view: View) -> int | None:
    slot, found = view.ledger.slot, view.ledger.first_seen + view.clock_offset
    saw_it_all = slot and found - slot.job_start <= _MOST_UNSEEN_SECONDS
    return view.cpu.demand.busy_cores if saw_it_all else None


def _hold_reason(view: View) -> str | None:
    return reason.hold_reason(view.ledger) if view.verdict.state == STALLED else None


def _expiry(view: View) -> int | None:
    """The policy holds no job without this attribute."""
    seconds = view.ledger.timing.sample_interval + _VERDICT_SECONDS
    return view.after(seconds) if view.verdict.holds else None


def _during_notice(value: Callable[[View], str]) -> Callable[[View], Value]:
    return lambda view: None if view.ledger.seconds_to_hold is None else value(view) or None


def _once_known(value: Callable[[View], Value]) -> Callable[[View], Value]:
    """For a part of the job's rules, which only the startd can give. 0 stands for none."""
    return lambda view: view.ledger.slot and (value(view) or None)


def _status(kind: Kind) -> Iterator[Attribute]:
    """The attributes that give one rule's status, except when it is due."""
    names, name = kind.published, kind.name

    def is_enforced(view: View) -> bool | None:
        if kind is CPU:  # The policy goes by this one, whichever rule the job has broken.
            return view.verdict.rule.enforced
        rule = view.ledger.trackers[name].rule
        return rule.enforced if rule.timeout else None

    def limit(view: View) -> float:
        rule = view.ledger.trackers[name].rule
        return rule.timeout and rule.limit

    timeout = _once_known(lambda view: round(view.ledger.trackers[name].rule.timeout))
    yield Attribute(names.timeout, float, timeout)
    yield Attribute(names.problem, str, _once_known(lambda v: v.ledger.trackers[name].problem))
    if names.limit:
        yield Attribute(names.limit, float, _once_known(limit))
    if names.enforced:
        yield Attribute(names.enforced, bool, is_enforced)


def _due(kind: Kind) -> Attribute:
    def stall_time(view: View) -> int | None:
        tracker = view.ledger.trackers[kind.name]
        is_on_course = view.ledger.counting and tracker.is_on_course(view.verdict.state)
        return view.after(tracker.seconds_left) if is_on_course else None

    return Attribute(kind.published.due, float, stall_time, only_if=f"{kind.published.timeout} > 0")


# fmt: off
SAMPLE_TIME = Attribute("LowCPUSampleTime", float, lambda v: v.after(0), "sample_time")
IN_TABLE = (
    SAMPLE_TIME,
    Attribute("RecentCPUPercentUsage", float, lambda v: _rounded(v.cpu.recent_percent, v),
              "recent_percent"),
    Attribute("LowCPUWindowPercent", float, lambda v: _rounded(v.cpu.window_percent, v),
              "window_percent"),
    Attribute("RecentIORate", float, _io_rate, "io_rate"),
    Attribute("RecentGPUPercentUsage", float, _gpu_percent, "gpu_percent", "GPUs > 0"),
    *map(_due, KINDS),
    # It seldom changes, but a slot's own ad can outlast its job, and the starter would copy that.
    Attribute(BUSY_CORES, float, _busy_cores, "busy_cores"),
)

HOLD_TIME = Attribute("LowCPUHoldTime", float, lambda v: v.after(v.ledger.seconds_to_hold))
EXPIRY = Attribute("LowCPUVerdictExpires", float, _expiry)
HELD = Attribute("LowCPUHeld", bool, lambda v: v.ledger.held or None)
IN_SLOT_AD = (
    Attribute("LowGPUUnused", float, lambda v: v.ledger.gpu.unused_devices or None, "unused_gpus"),
    Attribute("LowCPURun", str, lambda v: v.ledger.slot and v.ledger.slot.run),
    Attribute("LowCPUState", str, lambda v: v.verdict.state, "state"),
    Attribute("LowCPUCause", str, lambda v: v.verdict.cause or None, "cause"),
    Attribute("LowCPUSince", float, lambda v: int(v.verdict.since + v.clock_offset), "since"),
    Attribute("LowCPUSource", str, lambda v: v.cpu.source or None, "source"),
    Attribute("LowCPUIOSource", str, _io_source),
    *(attribute for kind in KINDS for attribute in _status(kind)),
    Attribute("LowCPURuleIOLimit", float, _once_known(lambda v: v.cpu.rule.io_limit), "io_limit"),
    Attribute("LowCPURuleOrigin", str, _once_known(lambda v: v.cpu.rule.origin), "origin"),
    Attribute("LowCPURuleWaiver", str, _once_known(lambda v: v.cpu.rule.waiver), "waiver"),
    Attribute("LowCPURuleNarrowed", str, _once_known(lambda v: v.cpu.rule.narrowed), "narrowed"),
    Attribute("LowCPURuleAllowed", float, _once_known(lambda v: v.cpu.rule.allowed), "allowed"),
    HOLD_TIME,
    Attribute("LowCPUOutputFiles", str, _during_notice(lambda v: v.output_files)),
    Attribute(STACKS, str, _during_notice(lambda v: LINE_BREAK.join(v.stacks)), "stacks"),
    EXPIRY,
    HELD,
    Attribute("_condor_privLowCPUReason", str, _hold_reason),
)
# fmt: on

# A sentence from the slot's ad, into which the startd puts the rate from the table.
REASON = Attribute("LowCPUReason", str, lambda view: reason.reason(view.ledger), "reason")
ATTRIBUTES = (*IN_TABLE, *IN_SLOT_AD, REASON)

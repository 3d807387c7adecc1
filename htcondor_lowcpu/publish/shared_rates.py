"""On a large node, one ad gives the CPU rate of all the slots whose rates are nearly equal.

The slots' own ads then leave the rate out. The startd merges ads in an order that we cannot choose,
and never drops one. So a shared ad's constraint makes it give way to anything newer, and to any
other job.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from typing import NamedTuple

from ..core.ledger import Ledger
from . import slot_ad
from .reason import reason

_SHARED = ("RecentCPUPercentUsage", "LowCPUSampleTime")
# The rates in one band differ by at most a fifth, plus a fifth of this many points.
_BAND_RATIO, _BAND_FLOOR = 1.2, 0.5
# These change with nearly every sample. A change of less than a tenth is not worth an ad.
_DRIFTING = (
    *("LowCPUWindowPercent", "RecentIORate", "LowCPUStallTime", "LowCPUHoldTime"),
    *("RecentGPUPercentUsage", "LowGPUStallTime"),
)

Band = tuple[int, bool]


class Shown(NamedTuple):
    run: Ledger
    band: Band
    sampled: float
    tag: int


def band_of(run: Ledger) -> Band | None:
    """None if it has no rate to share. A verdict to hold must be whole in one ad."""
    rate = slot_ad.recent_percent(run)
    if rate is None or run.verdict.holds:
        return None
    return math.ceil(math.log(1 + rate / _BAND_FLOOR, _BAND_RATIO)), rate < run.rule.limit


def without_rate(run: Ledger, attributes: slot_ad.Attributes) -> slot_ad.Attributes:
    """The rest of a slot's ad. Its sentence gives a bound, which holds while the rate moves."""
    rest = {name: value for name, value in attributes.items() if name not in _SHARED}
    return {**rest, "LowCPUReason": reason(run, exact=False)}


def much_the_same(old: slot_ad.Attributes, new: slot_ad.Attributes, timestamp: float) -> bool:
    def alike(name: str) -> bool:
        then, now = old.get(name), new.get(name)
        if name in _DRIFTING and isinstance(then, (int, float)) and isinstance(now, (int, float)):
            zero = timestamp if name.endswith("Time") else 0
            return math.isclose(then - zero, now - zero, rel_tol=0.1)
        return False

    return all(alike(name) for name, _ in old.items() ^ new.items())


class SharedRates:
    def __init__(self) -> None:
        self.shown: dict[str, Shown] = {}  # By slot, the newest shared ad that names it.

    def ad(self, band: Band, runs: Mapping[str, Ledger], clock_offset: float) -> str:
        """For all the runs in this band, with their mean. It replaces an ad that no slot needs."""
        members = {slot: run for slot, run in runs.items() if band_of(run) == band}
        self.shown = {s: shown for s, shown in self.shown.items() if runs.get(s) is shown.run}
        needed = {shown.tag for slot, shown in self.shown.items() if slot not in members}
        tag = next(number for number in itertools.count() if number not in needed)
        self.shown.update({s: Shown(run, band, run.measured, tag) for s, run in members.items()})

        rate = sum(run.cpu.recent_percent or 0.0 for run in members.values()) / len(members)
        sampled = int(min(run.measured for run in members.values()) + clock_offset)
        starts = ",".join({str(run.slot.job_start) for run in members.values() if run.slot})
        slots = ",".join(f'"{slot}"' for slot in members)
        conditions = (
            f"member(TARGET.JobStart, {{{starts}}})",
            f"member(splitSlotName(TARGET.Name)[0], {{{slots}}})",
            f"(TARGET.LowCPUSampleTime >= {sampled}) =!= true",
            f"time() >= {sampled}",  # After the clock has stepped back, it only looks newer.
        )
        return (
            f"SlotMergeConstraint = {' && '.join(conditions)}\n"
            f"RecentCPUPercentUsage = {round(rate, 2)}\nLowCPUSampleTime = {sampled}\n"
            f"- rate_{tag} update:false\n"
        )

"""A slot's GPU counter, from the ads that HTCondor's GPU monitor has given the startd.

The slot's own sum of them will not do. It has the time of only one device, so a device without
figures would look idle there.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from ..core.sample import Gpus
from . import ads

COUNTER = "UptimeGPUsSeconds"
# Together these slots list each of the node's GPUs, once for each job that can have it at a time.
OWNERS = '(AssignedGPUs =!= undefined && SlotType =!= "Dynamic" && BackfillSlot =!= true)'
UNMONITORED = "the startd has no figures for its GPU"
STALE = "HTCondor's GPU monitor has stopped reporting"
_STALE_SECONDS = 60  # It reports every 10 s or a little more.


class NodeGpus:
    def __init__(self, snapshot: Sequence[ads.Ad]) -> None:
        """The snapshot must have the slots that are OWNERS."""
        slots = [ad for ad in snapshot if ads.string(ad, "MyType") == "Machine"]
        owners = [slot for slot in slots if ads.evaluate(OWNERS, slot) is True]
        self.devices = Counter(device for slot in owners for device in _assigned(slot))
        self._now = max((ads.number(slot, "MyCurrentTime") or 0 for slot in owners), default=0)
        self._reports = [
            ad for ad in snapshot if COUNTER in ad and ads.string(ad, "MyType") == "Machine.Extra"
        ]

    def of_slot(self, slot: ads.Ad) -> Gpus:
        count = ads.number(slot, "GPUs")
        return self.of_devices(_assigned(slot), count) if count else Gpus()

    def of_devices(self, names: Sequence[str], count: float = 1) -> Gpus:
        if any(name.startswith("MIG-") for name in names):
            return Gpus(count, problem="HTCondor cannot measure a MIG instance")
        if any(self.devices[name] > 1 for name in names):
            return Gpus(count, problem="its GPU is shared with other slots")
        found = [report for name in names if (report := self._report(name))]
        if len(found) < max(count, len(names)):
            return Gpus(count, problem="one of its GPUs has no figures" if found else UNMONITORED)
        updated = min(time for time, _ in found)
        if self._now - updated > _STALE_SECONDS:
            return Gpus(count, problem=STALE)
        each = tuple(seconds for _, seconds in found)
        return Gpus(count, sum(each), updated, each=each)

    def _report(self, device: str) -> tuple[float, float] | None:
        """When it last reported, and its busy seconds. An ad's constraint names its device."""
        for ad in self._reports:
            seconds, updated = ads.number(ad, COUNTER), ads.number(ad, "LastUpdate")
            is_its = f'"{device}"' in ads.source(ad, "SlotMergeConstraint")
            if is_its and seconds is not None and updated:
                return updated, seconds
        return None


def _assigned(slot: ads.Ad) -> list[str]:
    return re.findall(r"[^\s,]+", ads.string(slot, "AssignedGPUs"))

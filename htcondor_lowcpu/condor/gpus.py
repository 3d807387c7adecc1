"""A slot's GPU counter, from the ads that HTCondor's GPU monitor has given the startd.

The slot's own sum of them will not do. It has the time of only one device, so a device without
figures would look idle there.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..core.sample import Gpus
from . import ads

COUNTER = "UptimeGPUsSeconds"
UNMONITORED = "the startd has no figures for its GPU"
STALE = "HTCondor's GPU monitor has stopped reporting"
_STALE_SECONDS = 60  # It reports every 10 s or a little more.


def gpus_of(slot: ads.Ad, cron_ads: Sequence[ads.Ad]) -> Gpus:
    count = ads.number(slot, "GPUs") or 0
    return of_devices(devices(slot, "AssignedGPUs"), slot, cron_ads, count) if count else Gpus()


def of_devices(
    names: Sequence[str], slot: ads.Ad, cron_ads: Sequence[ads.Ad], count: float = 1
) -> Gpus:
    """`slot` may be any slot of the node."""
    detected = devices(slot, "DetectedGPUs")
    if any(name.startswith("MIG-") for name in names):
        return Gpus(count, problem="HTCondor cannot measure a MIG instance")
    if any(detected.count(name) > 1 for name in names):
        return Gpus(count, problem="its GPU is shared with other slots")
    reports = [_report(name, cron_ads) for name in names]
    found = [report for report in reports if report]
    if len(found) < max(count, len(names)):
        return Gpus(count, problem="one of its GPUs has no figures" if found else UNMONITORED)
    updated = min(time for time, _ in found)
    if (ads.number(slot, "MyCurrentTime") or 0) - updated > _STALE_SECONDS:
        return Gpus(count, problem=STALE)
    return Gpus(count, sum(seconds for _, seconds in found), updated)


def devices(slot: ads.Ad, attribute: str) -> list[str]:
    return re.findall(r"[^\s,]+", ads.string(slot, attribute))


def _report(device: str, cron_ads: Sequence[ads.Ad]) -> tuple[float, float] | None:
    """When it last reported, and its busy seconds. An ad's constraint names its device."""
    for ad in cron_ads:
        seconds, updated = ads.number(ad, COUNTER), ads.number(ad, "LastUpdate")
        is_its = f'"{device}"' in ads.source(ad, "SlotMergeConstraint")
        if is_its and seconds is not None and updated:
            return updated, seconds
    return None

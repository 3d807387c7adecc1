"""Whether the node has an outage at this moment."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ... import text
from ...condor.config import Config, ToolError
from ...condor.figures import PROJECTION, figures_of
from ...condor.settings import Settings
from ...condor.startd import Startd
from .finding import ERROR, Finding

OUTAGE = "outage"


def outage(config: Config, site: Settings) -> Iterator[Finding]:
    slots = []
    with contextlib.suppress(ToolError):  # The monitor's own check reports that.
        slots = [figures_of(ad) for ad in Startd(config).public_ads(PROJECTION)]
    if any(slot.outage for slot in slots):
        caught = [slot for slot in slots if slot.cause == OUTAGE]
        taking = "takes no new job" if site.outage_closes else "goes on taking jobs"
        message = (
            f"Several owners' jobs here are stuck at once: {text.count(len(caught), 'job')} with "
            f"{sum(slot.cores for slot in caught):g} cores are excused. "
            f"The node {taking}."
        )
        yield Finding(
            ERROR,
            OUTAGE,
            message,
            "Look at its mounts and its network. LOWCPU_LOG names the place, if there is one.",
        )

"""What is going on at this moment, beside the monitor: an outage, and the inspector."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

import psutil

from ... import text
from ...condor.config import Config, ToolError
from ...condor.figures import PROJECTION, figures_of
from ...condor.settings import Settings
from ...condor.startd import Startd
from .finding import ERROR, FINE, WARNING, Finding

OUTAGE = "outage"


def outage(config: Config, site: Settings) -> Iterator[Finding]:
    slots = []
    with contextlib.suppress(ToolError):  # The monitor's own check reports that.
        slots = [figures_of(ad) for ad in Startd(config).public_ads(PROJECTION)]
    if any(slot.outage for slot in slots):
        idle = [slot for slot in slots if slot.cause == OUTAGE]
        taking = "takes no new job" if site.outage_closes else "goes on taking jobs"
        message = (
            f"Most jobs here went quiet together: {text.count(len(idle), 'job')} with "
            f"{sum(slot.cores for slot in idle):g} cores sit idle, and are excused. "
            f"The node {taking}."
        )
        yield Finding(ERROR, OUTAGE, message, "Look at its mounts and its network.")


def inspector(config: Config, site: Settings) -> Iterator[Finding]:
    if not site.inspect:
        return
    path = config.get("LOWCPU_INSPECTOR") or ""
    if any(path in (p.info["cmdline"] or []) for p in psutil.process_iter(["cmdline"])):
        yield Finding(FINE, "inspector", f"It is running{_py_spy(path)}.")
    else:
        fix = "Run condor_reconfig, and see that no later file sets DAEMON_LIST anew."
        yield Finding(WARNING, "inspector", "It is not running, so reasons are plainer.", fix)


def _py_spy(inspector: str) -> str:
    places = ("/usr/local/bin", "/usr/bin", os.path.dirname(inspector))
    found = any(os.access(f"{place}/py-spy", os.X_OK) for place in places)
    return "" if found else ". With py-spy installed, it would also give Python jobs' lines"

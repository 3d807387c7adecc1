"""The monitor: whether it runs and publishes, and can do its work as its own user."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Iterator

import psutil

from ... import text
from ...condor import ads, settings, table
from ...condor.config import Config, ToolError
from ...condor.figures import ALIVE, PROJECTION, figures_of
from ...condor.processes import find_startd
from ...condor.settings import Settings
from ...condor.startd import Startd, address_knob
from ...measure.mounts import mounts
from ...measure.procfs import Procfs
from .finding import ERROR, FINE, WARNING, Finding, untried

_SETTLING_SECONDS = 10  # The startd waits 5 s before it restarts the monitor.
_START_IT = "Start HTCondor. If it is running, run this as root."
_LET_IT_IN = "Put that user in ALLOW_READ, and let it authenticate for READ, as with FS."
# The monitor reads the file's last byte, appends to it, and renames it when it is full.
_WRITABLE = """
[ -c "$0" ] && exit
[ -w "$1" ] && [ -x "$1" ] || exit
[ ! -e "$0" ] || { [ -f "$0" ] && [ -r "$0" ] && [ -w "$0" ]; }
"""


def findings(config: Config, site: Settings) -> list[Finding]:
    """This is run straight after a reconfig or an upgrade, which take some seconds to settle."""
    if not config.get(knob := address_knob(config)):
        message = "This startd writes no address file, so its monitor cannot be checked."
        return [Finding(WARNING, "monitor", message, f"Set {knob}, and run condor_reconfig.")]
    deadline = time.monotonic() + _SETTLING_SECONDS
    while True:
        state, ids = _monitor_process(config)
        # Try what the monitor does: with its tools and, if we may, as its user.
        its = config._replace(bin_directory=config.get("BIN") or "")
        its = its._replace(ids=ids) if os.geteuid() == 0 else its
        is_monitor = bool(ids) and os.geteuid() in (0, ids[0])
        try:
            startd = Startd(its)
            slots = startd.public_ads(PROJECTION)
            startd.slots([], site)
        except ToolError as problem:
            whom = " the monitor's user, so no job can be judged" if is_monitor else ""
            message = f"The startd does not answer{whom}: {problem}."
            return [Finding(ERROR, "monitor", message, _LET_IT_IN if is_monitor else _START_IT)]
        found = list(_monitor_now(config, site, slots, state))
        if all(finding.level == FINE for finding in found) or time.monotonic() > deadline:
            break
        time.sleep(1)
    if found[0].level == FINE and not is_monitor:
        found.append(untried("Whether the startd answers the monitor's user"))
    # HTCondor's tools skip a file that they may not read, and say nothing.
    if its.ids and settings.load(its.get) != site:
        message = "The monitor's user reads other LOWCPU_* settings than the startd does."
        found.append(Finding(ERROR, "access", message, "Let it read every file that sets them."))
    if is_monitor:
        found += _files(its, site)
    return [*found, *_cgroups(config, slots)]


def _monitor_now(
    config: Config, site: Settings, slots: list[ads.Ad], process: str
) -> Iterator[Finding]:
    modes = {ads.string(slot, "LowCPUMode").lower() for slot in slots}
    if not site.problems and modes - {site.enforce}:
        message = "The startd has not taken up the present configuration."
        yield Finding(ERROR if "" in modes else WARNING, "monitor", message, "Run condor_reconfig.")
        if "" in modes:  # It has never heard of the monitor.
            return

    beat = max((ads.number(slot, "LowCPUMonitorTime") or 0 for slot in slots), default=0)
    age = time.time() - beat
    look = f"See {site.log}, or run {config.get('LOWCPU_MONITOR')} --once as user condor."
    if process in ("absent", "stopped"):
        yield Finding(ERROR, "monitor", f"The monitor is not running (it is {process}).", look)
    elif not any(figures_of(slot).monitor == ALIVE for slot in slots):
        last = f"for {text.duration(age)}" if beat else "yet"
        yield Finding(ERROR, "monitor", f"The monitor has published nothing {last}.", look)
    else:
        yield Finding(FINE, "monitor", f"It last published {text.duration(age)} ago.")
        yield _table(slots)


def _table(slots: list[ads.Ad]) -> Finding:
    """Every slot must show the table's time as a plain value, which only SlotEval can give it."""
    times = [ads.literal(slot, table.PROOF) for slot in slots]
    if all(isinstance(each, int) for each in times):
        age = text.duration(time.time() - min(times))
        return Finding(FINE, "rates", f"Every slot reads the table of rates, which is {age} old.")
    message = "The slots cannot read the table of rates, so they show none. Holds do not need it."
    fix = "Run condor_reconfig. If that does not help, this HTCondor's SlotEval does not work."
    return Finding(ERROR, "rates", message, fix)


def _files(its: Config, site: Settings) -> Iterator[Finding]:
    """`its` runs tools as the monitor's user."""
    files = ("LOWCPU_HISTORY", site.history, ERROR), ("LOWCPU_LOG", site.log, WARNING)
    for knob, path, level in files:
        if os.path.isdir(directory := os.path.dirname(path)):  # `knobs.values` names a missing one.
            try:
                its.run("/bin/sh", "-c", _WRITABLE, path, directory)
            except ToolError:
                message = f"The monitor's user cannot write {knob}, {path}."
                yield Finding(level, "files", message, f"Let it write that file and {directory}.")


def _cgroups(config: Config, slots: list[ads.Ad]) -> Iterator[Finding]:
    uncontained = sum(figures_of(slot).source == "processes" for slot in slots)
    is_mounted = any(mount.kind in ("cgroup", "cgroup2") for mount in mounts(Procfs()))
    if uncontained or not config.get("BASE_CGROUP") or not is_mounted:
        which = text.count(uncontained, "running job has", "running jobs have")
        yield Finding(
            WARNING,
            "cgroups",
            f"{which if uncontained else 'Jobs will have'} no cgroup. Processes are counted "
            "instead, which costs more and can miss short-lived daemons.",
            "Run HTCondor as root, with cgroups mounted and BASE_CGROUP set.",
        )


def _monitor_process(config: Config) -> tuple[str, tuple[int, ...]]:
    """running, stopped or absent, or hidden if the startd cannot be seen either; and its ids."""
    marks = {config.get("LOWCPU_MONITOR"), "--startd"}
    try:
        for process in psutil.Process(find_startd(config)).children():
            with contextlib.suppress(psutil.Error, OSError):
                if marks <= set(process.cmdline()):
                    groups = re.findall(rb"\nGroups:(.*)", Procfs().file(process.pid, "status"))
                    ids = process.uids().real, process.gids().real, *map(int, groups[-1].split())
                    stopped = process.status() == psutil.STATUS_STOPPED
                    return "stopped" if stopped else "running", ids
    except (ToolError, psutil.Error):
        return "hidden", ()
    return "absent", ()

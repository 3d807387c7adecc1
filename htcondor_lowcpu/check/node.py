"""The running node: HTCondor's release, the startd, the monitor and what it can see."""

from __future__ import annotations

import contextlib
import os
import pwd
import re
import time
from collections.abc import Iterator

import psutil

from .. import ads, text
from ..config import Config, ToolError
from ..figures import ALIVE, PROJECTION, figures_of
from ..measure.network import Network
from ..measure.procfs import Procfs
from ..measure.sockets import Sockets
from ..monitor.startd import Startd
from ..settings import Settings
from .finding import ERROR, FINE, WARNING, Finding

# HTCONDOR-3709: cron output reaches the ad that policy sees only minutes later.
_LATE_CRON = {
    *((24, series, patch) for series in (0, 12) for patch in (18, 19, 20)),
    *((25, 0, patch) for patch in (8, 9, 10)),
    *((25, 7, 2), (25, 8, 2), (25, 10, 1)),
}
_SETTLING_SECONDS = 10  # The startd waits 5 s before it restarts the monitor.


def release(version: tuple[int, ...]) -> Iterator[Finding]:
    name = f"HTCondor {'.'.join(map(str, version))}"
    if version < (23, 0):
        yield Finding(ERROR, "htcondor", f"{name} is too old.", "Upgrade to 23.0 or later.")
    elif version in _LATE_CRON:
        message = f"{name} has HTCONDOR-3709, so holds come minutes late."
        yield Finding(WARNING, "htcondor", message, "Upgrade to a later release of its series.")
    else:
        yield Finding(FINE, "htcondor", f"{name} is supported.")


def monitor(config: Config, site: Settings) -> list[Finding]:
    """This is run straight after a reconfig or an upgrade, which take some seconds to settle."""
    deadline = time.monotonic() + _SETTLING_SECONDS
    while True:
        try:
            slots = Startd(config).public_ads(PROJECTION)
        except ToolError as problem:
            message = f"The startd does not answer: {problem}."
            return [Finding(ERROR, "monitor", message, "Start HTCondor.")]
        found = list(_monitor_now(config, site, slots))
        if found[0].level == FINE or time.monotonic() > deadline:
            return [*found, *_cgroups(config, slots)]
        time.sleep(1)


def _monitor_now(config: Config, site: Settings, slots: list[ads.Ad]) -> Iterator[Finding]:
    modes = {ads.string(slot, "LowCPUMode").lower() for slot in slots}
    if not site.problems and modes - {site.enforce}:
        message = "The startd has not taken up the present configuration."
        yield Finding(ERROR if "" in modes else WARNING, "monitor", message, "Run condor_reconfig.")
        if "" in modes:  # It has never heard of the monitor.
            return

    beat = max((ads.number(slot, "LowCPUMonitorTime") or 0 for slot in slots), default=0)
    age = time.time() - beat
    process = _monitor_process(config)
    look = f"See {site.log}, or run {config.get('LOWCPU_MONITOR')} --once as user condor."
    if process in ("absent", "stopped"):
        yield Finding(ERROR, "monitor", f"The monitor is not running (it is {process}).", look)
    elif not any(figures_of(slot).monitor == ALIVE for slot in slots):
        last = f"for {text.duration(age)}" if beat else "yet"
        yield Finding(ERROR, "monitor", f"The monitor has published nothing {last}.", look)
    else:
        yield Finding(FINE, "monitor", f"It last published {text.duration(age)} ago.")


def _cgroups(config: Config, slots: list[ads.Ad]) -> Iterator[Finding]:
    uncontained = sum(figures_of(slot).source == "processes" for slot in slots)
    if uncontained or not config.get("BASE_CGROUP") or not _has_cgroups():
        which = text.count(uncontained, "running job has", "running jobs have")
        yield Finding(
            WARNING,
            "cgroups",
            f"{which if uncontained else 'Jobs will have'} no cgroup. Processes are counted "
            "instead, which costs more and can miss short-lived daemons.",
            "Run HTCondor as root, with cgroups mounted and BASE_CGROUP set.",
        )


def _monitor_process(config: Config) -> str:
    """running, stopped or absent; or hidden, if this user cannot see the startd either."""
    path, state = config.get("LOWCPU_MONITOR"), "hidden"
    for process in psutil.process_iter(["name", "cmdline", "status"]):
        arguments = process.info["cmdline"] or []
        if path in arguments and "--startd" in arguments:
            return "stopped" if process.info["status"] == psutil.STATUS_STOPPED else "running"
        if process.info["name"] == "condor_startd":
            state = "absent"
    return state


def _mounts() -> str:
    return os.fsdecode(Procfs().file("self", "mountinfo"))


def _has_cgroups() -> bool:
    return bool(re.search(r" - cgroup2? ", _mounts()))


def traffic() -> Iterator[Finding]:
    if problem := Network(Sockets()).problem:
        message = f"Downloads will not spare a job: {problem}."
        yield Finding(WARNING, "network", message, "Load the kernel module tcp_diag.")


def visibility() -> Iterator[Finding]:
    options = "".join(re.findall(r"(?m)^\S+ \S+ \S+ / /proc .* - proc \S+ (\S+)$", _mounts())[-1:])
    if not re.search(r"hidepid=(?!0|off)", options):
        return
    for process in psutil.process_iter(["name", "uids"]):
        if process.info["name"] == "condor_startd" and process.info["uids"].real != 0:
            return  # A pool of one user, who sees all of it.
    group = re.search(r"gid=(\d+)", options)
    with contextlib.suppress(KeyError):
        if group and int(group[1]) in os.getgrouplist("condor", pwd.getpwnam("condor").pw_gid):
            return
    yield Finding(
        ERROR,
        "hidepid",
        "/proc is mounted with hidepid, so every job is Unknown and none is held.",
        "Add gid=GROUP to its mount options, with user condor in that group.",
    )

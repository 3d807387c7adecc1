"""The node itself: HTCondor's release, what can be measured here, and whether it has an outage."""

from __future__ import annotations

import contextlib
import os
import pwd
import re
from collections import defaultdict
from collections.abc import Iterator

import psutil

from ... import text
from ...condor import gpus
from ...condor.config import Config, ToolError
from ...condor.figures import OUTAGE, PROJECTION, figures_of
from ...condor.settings import Settings
from ...condor.startd import Startd
from ...measure.mounts import mounts
from ...measure.network import Network
from ...measure.procfs import Procfs
from ...measure.sockets import Sockets
from .finding import ERROR, FINE, WARNING, Finding

# HTCONDOR-3709: cron output reaches the ad that policy sees only minutes later.
_LATE_CRON = {
    *((24, series, patch) for series in (0, 12) for patch in (18, 19, 20)),
    *((25, 0, patch) for patch in (8, 9, 10)),
    *((25, 7, 2), (25, 8, 2), (25, 10, 1)),
}
_GPU_FIXES = {
    gpus.UNMONITORED: "Add `use feature : GPUs`, and restart the startd. It measures NVIDIA only.",
    gpus.STALE: "Check the driver with nvidia-smi, and restart the startd.",
}
_NO_GPU_FIX = "Jobs on them are never held for an idle GPU, or for low CPU use."


def release(version: tuple[int, ...]) -> Iterator[Finding]:
    name = f"HTCondor {'.'.join(map(str, version))}"
    if version < (23, 0):
        yield Finding(ERROR, "htcondor", f"{name} is too old.", "Upgrade to 23.0 or later.")
    elif version in _LATE_CRON:
        message = f"{name} has HTCONDOR-3709, so holds and rates come minutes late."
        yield Finding(WARNING, "htcondor", message, "Upgrade to a later release of its series.")
    else:
        yield Finding(FINE, "htcondor", f"{name} is supported.")


def traffic() -> Iterator[Finding]:
    if problem := Network(Sockets(), Procfs()).problem:
        message = f"Downloads will not spare a job that has no counter: {problem}."
        yield Finding(WARNING, "network", message, "Load the kernel module tcp_diag.")


def visibility() -> Iterator[Finding]:
    procs = [mount for mount in mounts(Procfs()) if (mount.point, mount.kind) == ("/proc", "proc")]
    options = ",".join(procs[-1].options) if procs else ""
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


def gpu_figures(config: Config) -> Iterator[Finding]:
    by_problem = defaultdict(list)
    with contextlib.suppress(ToolError):  # The monitor's own check reports that.
        node = Startd(config).gpus()
        for device in sorted(node.devices):
            by_problem[node.of_devices([device]).problem].append(text.inert(device))
    for problem, devices in by_problem.items():
        named = text.some(devices, 8)
        if problem:
            message = f"A job on {named} cannot be judged: {problem}."
            yield Finding(WARNING, "gpus", message, _GPU_FIXES.get(problem, _NO_GPU_FIX))
        else:
            yield Finding(FINE, "gpus", f"HTCondor's GPU monitor reports on {named}.")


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

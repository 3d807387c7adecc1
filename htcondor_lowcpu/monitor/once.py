"""`monitor --once`: sample briefly, and print the ads that the monitor would publish."""

from __future__ import annotations

import os
import time

import psutil

from ..condor import settings
from ..condor.config import Config, ToolError
from ..condor.startd import Startd, address, address_knob, local_name
from ..history.log import Log
from ..measure.procfs import Procfs
from ..publish import slot_ad
from .node import Node

_SECONDS = 2


def find_startd(config: Config) -> int:
    """The pid of the startd that this configuration describes: the one that wrote its address."""
    try:
        own = address(config)
        written = os.stat(config.get(address_knob(config)) or "").st_mtime
    except (ToolError, OSError) as problem:
        raise ToolError(f"no startd is running here ({problem})") from None
    startds = [
        process
        for process in psutil.process_iter(["name", "create_time", "ppid"])
        if process.info["name"] == "condor_startd"
        and local_name(process.pid).lower() == config.local_name.lower()
    ]
    if not startds:
        raise ToolError("no condor_startd process can be seen; is /proc mounted with hidepid?")
    # Behind a shared port the address names the startd's master. Otherwise go by time.
    best = min(
        startds,
        key=lambda p: (f"_{p.info['ppid']}_" not in own, abs(written - p.info["create_time"])),
    )
    return best.pid


def sample(config: Config) -> Node:
    site = settings.load(config.get)
    log = Log()
    for problem in site.problems:
        log.problem(problem)
    node = Node(Procfs(), find_startd(config), Startd(config), site, log, lambda run: None)
    node.round(time.monotonic())
    time.sleep(_SECONDS)
    node.round(time.monotonic())
    return node


def show(config: Config) -> None:
    node = sample(config)
    offset, interval = time.time() - time.monotonic(), node.settings.sample_interval
    print(slot_ad.heartbeat(time.time(), interval), end="")
    for slot, run in sorted(node.by_slot().items()):
        print(slot_ad.for_slot(slot, slot_ad.of_run(run, offset, interval)), end="")

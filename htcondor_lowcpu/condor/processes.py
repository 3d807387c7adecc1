"""Finding a startd among this machine's processes, for programs that it did not start."""

from __future__ import annotations

import os

import psutil

from .config import Config, ToolError
from .startd import address, address_knob, local_name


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

"""The one HTCondor config file that wires an installation in."""

from __future__ import annotations

from pathlib import Path

_PARTS = ("defaults", "monitor", "policy")


def wiring(monitor: str) -> str:
    """The config text, given the paths of the executables."""
    header = (
        "# htcondor-lowcpu. Do not edit: set LOWCPU_* knobs in a file of your own.\n"
        "# This extends the site's policy, so it must be read once, after all of that.\n\n"
        f"LOWCPU_MONITOR = {monitor}\n"
    )
    parts = (Path(__file__).with_name("conf") / f"{part}.conf" for part in _PARTS)
    return "\n".join([header, *(part.read_text(encoding="ascii") for part in parts)])

"""The one HTCondor config file that wires an installation in."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

_PARTS = ("defaults", "monitor", "policy", "hooks", "schedd")
# Each executable's macro in the config, and its place in a checkout or a package.
EXECUTABLES = {
    "LOWCPU_MONITOR": "cron/monitor",
    "LOWCPU_PREPARE_JOB": "hooks/prepare-job",
    "LOWCPU_CHAINING_PREPARE_JOB": "hooks/chain-prepare-job",
    "LOWCPU_TRANSLATE_JOB": "hooks/translate-job",
}


def wiring(locate: Callable[[str], str]) -> str:
    """The config text. `locate` gives the installed path of each of EXECUTABLES."""
    header = (
        "# htcondor-lowcpu. Do not edit: set LOWCPU_* knobs in a file of your own.\n"
        "# This extends the site's policy, so it must be read once, after all of that.\n\n"
    ) + "".join(f"{macro} = {locate(name)}\n" for macro, name in EXECUTABLES.items())
    parts = (Path(__file__).with_name("conf") / f"{part}.conf" for part in _PARTS)
    return "\n".join([header, *(part.read_text(encoding="ascii") for part in parts)])

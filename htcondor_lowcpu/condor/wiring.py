"""The one HTCondor config file that wires an installation in."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from . import table

_PARTS = (
    "defaults",
    "switch",
    "monitor",
    "policy",
    "outage",
    "hooks",
    "schedd",
    "keep",
    "helper",
)


class Executable(NamedTuple):
    macro: str  # What the config calls it.
    path: str  # Its place in a checkout, an RPM or a deb.
    script: str  # Its name when pip has installed it.


EXECUTABLES = (
    Executable("LOWCPU_MONITOR", "cron/monitor", "condor_lowcpu_monitor"),
    Executable("LOWCPU_PREPARE_JOB", "hooks/prepare-job", "condor_lowcpu_prepare_job"),
    Executable(
        "LOWCPU_CHAINING_PREPARE_JOB", "hooks/chain-prepare-job", "condor_lowcpu_chain_prepare_job"
    ),
    Executable("LOWCPU_TRANSLATE_JOB", "hooks/translate-job", "condor_lowcpu_translate_job"),
    Executable("LOWCPU_NOTIFIER", "cron/notify", "condor_lowcpu_notifier"),
    Executable("LOWCPU_KEEPER", "cron/keep", "condor_lowcpu_keeper"),
    Executable("LOWCPU_INSPECTOR", "cron/inspector", "condor_lowcpu_inspector"),
)


def wiring(locate: Callable[[Executable], str]) -> str:
    """The config text. `locate` gives the installed path of each of EXECUTABLES."""
    header = (
        "# htcondor-lowcpu. Do not edit: set LOWCPU_* knobs in a file of your own.\n"
        "# This extends the site's policy, so it must be read once, after all of that.\n\n"
    ) + "".join(f"{executable.macro} = {locate(executable)}\n" for executable in EXECUTABLES)
    parts = (Path(__file__).with_name("conf") / f"{part}.conf" for part in _PARTS)
    return "\n".join(
        [header, *(part.read_text(encoding="ascii") for part in parts), table.config()]
    )

"""The job attributes that the audit reads, and their values."""

from __future__ import annotations

import functools
import re
from typing import Any

from ...condor import ads
from .source import Damaged, quoted

COUNTERS = ("RemoteUserCpu", "RemoteSysCpu", "CumulativeRemoteUserCpu", "CumulativeRemoteSysCpu")
DURATIONS = (
    *("RemoteWallClockTime", "LastRemoteWallClockTime", "ActivationDuration", "CommittedTime"),
    "CumulativeSuspensionTime",
)
_MACHINE = ("MachineAttrCpus0", "MachineAttrTotalCpus0", "MachineAttrDetectedCpus0")
CORES = ("RequestCpus", "CpusProvisioned", *_MACHINE)
# These only refine a verdict, so a bad value is unknown and does not spoil its record.
_OF_EPOCHS = ("EpochWriteDate", "RunInstanceID", "ExitCode")
_HINTS = (*CORES, *_OF_EPOCHS, "GPUsAverageUsage", "GPUsUsage", "JobCurrentStartDate")
NUMBERS = (
    *("ClusterId", "ProcId", *COUNTERS, *DURATIONS, "CpusUsage", "ServerTime", "ShadowBday"),
    *("NumJobStarts", "NumShadowStarts", "NumJobReconnects", "JobUniverse", "JobStatus", *_HINTS),
)
STRINGS = ("Owner", "GlobalJobId", "LastRemoteHost", "RemoteHost", "Cmd", "EpochAdType", "ID")
NAMES = NUMBERS + STRINGS

# By the names above: a float for each of NUMBERS, a str for each of STRINGS. None is unknown.
Values = dict[str, Any]

_BY_LETTERS = {name.lower(): name for name in NAMES} | {"job": "ID", "jobid": "ID"}
_NOT_LETTERS = re.compile(r"[\s_\"'`*-]|\b(?:interval|int|real)\s*\(|\(s(?:econds)?\)$|\)")
_NUMBER = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?", re.A)
_STRING = re.compile(r'"([^"\\]*)"|([^"(]*)')  # -af:l prints them bare.


@functools.lru_cache(maxsize=4096)
def known(spelling: str) -> str | None:
    """The attribute that a key or heading means, such as RemoteUserCpu for `remote_user_cpu`."""
    return _BY_LETTERS.get(_NOT_LETTERS.sub("", spelling.lower()))


def is_job(values: Values) -> bool:
    return "ClusterId" in values or "RemoteUserCpu" in values or "CumulativeRemoteUserCpu" in values


def unusable(name: str, given: object, why: str = "which is not a number") -> Any:
    """Raise Damaged. For an attribute that a verdict can do without, return None instead."""
    if name not in _HINTS and name != "Cmd":
        raise Damaged(f"{name} is {quoted(given)}, {why}")


def parse(name: str, source: str) -> Any:
    """The value of an attribute as a history file has it. Only expressions need the bindings."""
    source, textual = source.strip(), name in STRINGS
    if not textual and _NUMBER.fullmatch(source):
        return float(source)
    if source.lower() == "undefined":
        return None
    if plain := textual and _STRING.fullmatch(source):
        return plain[1] or plain[2]
    try:
        result = ads.evaluate_long_form(source)
    except ValueError as problem:
        return unusable(name, source, f"which {problem}")
    if textual or result is None:
        return result if isinstance(result, str) else None
    return float(result) if type(result) in (int, float) else unusable(name, source)

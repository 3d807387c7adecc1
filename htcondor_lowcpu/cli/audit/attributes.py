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

SPACES = " "  # The delimiter of a table whose columns are parted by any white space.
_BLANKS = ("", "undefined", "null", "none", "nan", "n/a", "na", "#n/a", "-", "?", "[?]")
_PLAIN = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?", re.I | re.A)
_ONE_GROUP = re.compile(r"-?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"(-?\d{1,3}([.,' \xa0\u202f\u2019])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
_DURATION = re.compile(r"(?:(\d+)(?:[-+ ]| days?,? ))?(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")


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


def from_cell(name: str, words: str, delimiter: str = "") -> Any:
    """A value as people and spreadsheets write it. The `delimiter` shows what a comma means."""
    words = words.strip()
    if name in STRINGS:
        return None if words in ("", "undefined") else words
    if words.lower() in _BLANKS:
        return None
    number, two_ways = words.replace("\u2212", "-"), "which could be {}; export plain numbers"
    lone = _ONE_GROUP.fullmatch(number)
    if lone and not name.endswith("Usage") and (delimiter == ";" or lone[1] == ","):
        if delimiter != ",":
            return unusable(name, words, two_ways.format("thousands or decimals"))
        return float(number.replace(",", ""))
    if _PLAIN.fullmatch(number.replace(",", ".")):
        return float(number.replace(",", "."))
    if grouped := _GROUPED.fullmatch(number):
        return float(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}")
    time = _DURATION.fullmatch(number)
    if not time or name not in COUNTERS + DURATIONS:
        return unusable(name, words)
    seconds = sum(float(n or 0) * unit for n, unit in zip(time.groups(), (86400, 3600, 60, 1)))
    if time[1] or time[4]:
        return seconds
    if delimiter == SPACES:  # HTCondor's interval() gives m:ss, but a spreadsheet h:mm.
        return seconds / 60
    return unusable(name, words, two_ways.format("hours or minutes"))

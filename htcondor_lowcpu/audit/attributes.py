"""The job attributes that the audit reads, and their values."""

from __future__ import annotations

import functools
import re
from typing import Any

from .. import ads
from .source import Damaged, quoted

COUNTERS = ("RemoteUserCpu", "RemoteSysCpu", "CumulativeRemoteUserCpu", "CumulativeRemoteSysCpu")
DURATIONS = (
    "RemoteWallClockTime",
    "LastRemoteWallClockTime",
    "ActivationDuration",
    "CumulativeSuspensionTime",
)
NUMBERS = (
    *("ClusterId", "ProcId", *COUNTERS, *DURATIONS, "CpusUsage"),
    *("NumJobStarts", "NumShadowStarts", "NumJobReconnects", "JobUniverse", "JobStatus"),
    *("ServerTime", "ShadowBday"),
)
STRINGS = ("Owner", "GlobalJobId", "LastRemoteHost", "RemoteHost")
NAMES = NUMBERS + STRINGS

# By the names above: a float for each of NUMBERS, a str for each of STRINGS. None is unknown.
Values = dict[str, Any]

_BY_LETTERS = {name.lower(): name for name in NAMES}
_LONG_INTEGER = re.compile(r"\s*-?\d{19,}\s*")


@functools.lru_cache(maxsize=4096)
def known(spelling: str) -> str | None:
    """The attribute that a key or heading means, such as RemoteUserCpu for `remote_user_cpu`."""
    return _BY_LETTERS.get(re.sub(r"[\s_\"'-]", "", spelling).lower())


def is_job(values: Values) -> bool:
    return "ClusterId" in values or "RemoteUserCpu" in values or "CumulativeRemoteUserCpu" in values


def parse(name: str, source: str) -> float | str | None:
    """The value of an attribute that is written as in a history file."""
    try:
        if name in STRINGS:
            return _string(source)
        # The bindings turn an integer that overflows into 0.
        result = float(source) if _LONG_INTEGER.fullmatch(source) else _evaluate(source)
    except Exception:  # The bindings raise many types.
        raise Damaged(f"{name} has the unreadable value {quoted(source)}") from None
    if type(result) in (int, float):
        return float(result)
    if isinstance(result, ads.classad.Value) and result.name == "Undefined":
        return None
    raise Damaged(f"{name} is {quoted(source)}, which is not a number")


def _evaluate(source: str) -> Any:
    return ads.parse_expression(source).eval()


def _string(source: str) -> str | None:
    if "\\" in source:  # A backslash is no escape in a history file, as it is in an expression.
        result = ads.classad.parseOne(f"A = {source}\n", ads.classad.Parser.Old).eval("A")
    else:
        result = _evaluate(source)
    return result if isinstance(result, str) else None

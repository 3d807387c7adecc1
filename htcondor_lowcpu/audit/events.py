"""Job event logs. The bindings parse each event.

They read only whole files of clean UTF-8, and cannot say where damage is. So the log is cut into
events here, and each is handed over as a file of its own, in memory.
"""

from __future__ import annotations

import calendar
import functools
import os
import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from .. import ads
from . import json_format
from .source import Damaged, Source, passage, quoted

SUBMIT, EXECUTE, CHECKPOINTED, EVICTED, TERMINATED, SHADOW_EXCEPTION = 0, 1, 3, 4, 5, 7
ABORTED, SUSPENDED, UNSUSPENDED, HELD, NODE_EXECUTE = 9, 10, 11, 12, 14
RECONNECTED, RECONNECT_FAILED, FILE_TRANSFER = 23, 24, 40
_NEEDED = {
    *(SUBMIT, EXECUTE, CHECKPOINTED, EVICTED, TERMINATED, SHADOW_EXCEPTION, ABORTED, SUSPENDED),
    *(UNSUSPENDED, HELD, NODE_EXECUTE, RECONNECTED, RECONNECT_FAILED, FILE_TRANSFER),
}
# Only these have a body that matters. For the rest, the first line says it all.
_ENDING = ("RunRemoteUsage", "TerminatedNormally", "ReturnValue", "TerminatedBySignal")
_DETAILS = {
    EXECUTE: ("SlotName", "ExecuteHost"),
    EVICTED: (*_ENDING, "TerminatedAndRequeued"),
    TERMINATED: (*_ENDING, "TotalRemoteUsage"),
    FILE_TRANSFER: ("Type",),
}
_USAGE_LINES = {EVICTED: 2, TERMINATED: 4}

_FIRST_LINE = r"(\d{3}) \((\d+)\.(-?\d+)\.-?\d+\) "
START = re.compile(rf"^[ \t]*{_FIRST_LINE}", re.M)
_HEADER = re.compile(rf"{_FIRST_LINE}(\S+[ T]\d\d:\d\d:\d\d\S*) ")
_END = re.compile(
    r"(\n[ \t]*\.\.\.[ \t]*(?=\n)|(?=\n[ \t]*\d{3} \(\d+\.-?\d+\.-?\d+\) )(?<=.))", re.S
)
_TIME = re.compile(r"(?:(\d{4})-|)(\d\d)[-/](\d\d)[ T](\d\d):(\d\d):(\d\d)(?:\.\d+)?(Z?)")
_USAGE = re.compile(r"Usr (-?\d+) (-?\d+):(-?\d+):(-?\d+), Sys (-?\d+) (-?\d+):(-?\d+):(-?\d+)")
# The bindings leave this table out of an eviction, so it is picked out here.
# A blank Usage cell leaves two numbers.
_CPUS_ROW = re.compile(r"^\s*Cpus\s*: +(-?\d+(?:\.\d+)?) +[\d.]+ +[\d.]+ *$", re.M)


class Event(NamedTuple):
    line: int
    kind: int
    job: str
    time: float  # Good for differences only: a log need not give its year or time zone.
    stamp: str
    details: Mapping[str, Any]


def cpu_seconds(event: Event, name: str) -> float | None:
    """User plus system time, from a usage such as RunRemoteUsage."""
    usage = _USAGE.search(str(event.details.get(name, "")))
    if not usage:
        return None
    return float(sum(int(n) * unit for n, unit in zip(usage.groups(), (86400, 3600, 60, 1) * 2)))


class _Calendar:
    """Old logs give no year. A new one starts when the month falls, and a leap year shows."""

    def __init__(self) -> None:
        self._days, self._month, self._leap = 0, 1, False

    def seconds(self, stamp: str) -> float:
        parts = _TIME.fullmatch(stamp)
        try:
            if not parts:
                raise ValueError
            month, day, hour, minute, second = map(int, parts.groups()[1:6])
            if parts[1]:
                when = datetime(int(parts[1]), month, day, hour, minute, second)
                return calendar.timegm(when.timetuple()) if parts[7] else when.timestamp()
            when = datetime(2000, month, day, hour, minute, second)  # Any leap year.
        except (ValueError, OverflowError):
            raise Damaged(f"{quoted(stamp)} is not a time") from None
        if month < self._month - 6:
            self._days, self._leap = self._days + 365 + self._leap, False
        self._month = month
        self._leap |= (month, day) == (2, 29)
        days = self._days - (month > 2 and not self._leap)
        return days * 86400 + (when - datetime(2000, 1, 1)).total_seconds()


def read(source: Source) -> Iterator[Event]:
    dates = _Calendar()
    with open(os.memfd_create("event"), "wb", buffering=0) as scratch:
        parser = _Parser(scratch.fileno())
        for line, record, end in source.records(_END):
            body = record.lstrip()
            if not body:
                continue
            line += record.count("\n", 1, len(record) - len(body))
            header = _HEADER.match(body)
            if not header:
                source.damaged(line, f"skipped text that is no event: {passage(body)}")
                continue
            kind, job = int(header[1]), f"{int(header[2])}.{int(header[3])}"
            try:
                if not end:
                    raise Damaged("it is cut off before its closing ...")
                if kind in _NEEDED:
                    time = dates.seconds(header[4])
                    details = parser.details(kind, body[header.end() :])
                    yield Event(line, kind, job, time, header[4], details)
            except Damaged as cause:
                source.damaged(line, f"skipped event {header[1]} of job {job}: {cause}")


class _Parser:
    def __init__(self, scratch: int) -> None:
        self._scratch, self._open = scratch, ads.htcondor().JobEventLog
        self._transfer = functools.lru_cache(maxsize=32)(self._parse)

    def details(self, kind: int, body: str) -> dict[str, Any]:
        """`body` is what follows the event's time."""
        if kind == FILE_TRANSFER:  # Most events are these, and their first lines recur.
            return self._transfer(kind, body.partition("\n")[0])
        # The bindings sleep for a second at an event that they cannot parse.
        if len(_USAGE.findall(body)) < _USAGE_LINES.get(kind, 0):
            raise Damaged("a usage line is missing or unreadable")
        return self._parse(kind, body) if kind in _DETAILS else {}

    def _parse(self, kind: int, body: str) -> dict[str, Any]:
        # Pasting turns tabs into spaces, and the bindings insist on tabs.
        lines = body.partition("Partitionable Resources")[0].split("\n")
        tidy = "\n\t".join(filter(None, map(str.strip, lines)))
        data = f"{kind:03} (1.0.0) 2000-01-01 00:00:00 {tidy}\n...\n".encode(errors="replace")
        os.pwrite(self._scratch, data, 0)
        os.ftruncate(self._scratch, len(data))
        try:
            with self._open(f"/proc/self/fd/{self._scratch}") as log:
                event = next(log.events(0))
                details = {name: event[name] for name in _DETAILS[kind] if name in event}
        except Exception:  # The bindings raise many types, and say only ULOG_RD_ERROR.
            raise Damaged("HTCondor cannot parse it") from None
        cpus = _CPUS_ROW.search(body)
        if cpus:
            details["CpusUsage"] = float(cpus[1])
        return details


def read_json(source: Source) -> Iterator[Event]:
    """A log written with the JSON format option has the names that the bindings give."""
    dates = _Calendar()
    for line, found in json_format.objects(source):
        try:
            kind, stamp = int(found["EventTypeNumber"]), str(found["EventTime"])
            if kind in _NEEDED:
                job = f"{int(found['Cluster'])}.{int(found['Proc'])}"
                yield Event(line, kind, job, dates.seconds(stamp), stamp, found)
        except (KeyError, TypeError, ValueError, OverflowError, Damaged):
            source.damaged(line, "skipped an object that lacks an event's type, job or time")

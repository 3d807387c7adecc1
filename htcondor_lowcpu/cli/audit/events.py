"""Job event logs. HTCondor's own reader takes only whole, clean files, and cannot place damage."""

from __future__ import annotations

import calendar
import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from .objects import Objects
from .source import Damaged, Source, passage, quoted

SUBMIT, EXECUTE, CHECKPOINTED, EVICTED, TERMINATED, SHADOW_EXCEPTION = 0, 1, 3, 4, 5, 7
ABORTED, SUSPENDED, UNSUSPENDED, HELD, NODE_EXECUTE = 9, 10, 11, 12, 14
RECONNECTED, RECONNECT_FAILED, FILE_TRANSFER = 23, 24, 40
_NEEDED = {0, 1, 3, 4, 5, 7, 9, 10, 11, 12, 14, 23, 24, 40}  # The kinds of event named above.
# Each group has the name that its value has in a log in JSON or XML.
_DETAILS = re.compile(
    r"from host: (?P<SubmitHost>\S+)|on host: (?P<ExecuteHost>\S+)|SlotName: (?P<SlotName>\S+)"
    r"|(?P<TerminatedNormally>Normal) termination \(return value (?P<ReturnValue>-?\d+)"
    r"|termination \(signal (?P<TerminatedBySignal>\d+)|and was (?P<TerminatedAndRequeued>requeued)"
)
_CODES = ("ReturnValue", "TerminatedBySignal")
INPUT_STARTED, OUTPUT_STARTED, OUTPUT_FINISHED = _TYPES = 2, 5, 6  # Of a file transfer.
_TRANSFERS = dict(zip(("Started input", "Started output", "Finished output"), _TYPES))
_USAGE_LINES = {EVICTED: 2, TERMINATED: 4}

_FIRST_LINE = r"(\d{3}) \((\d{1,20})\.(-?\d{1,20})\.-?\d+\) "
START = re.compile(rf"^[ \t]*{_FIRST_LINE}", re.M)
_HEADER = re.compile(rf"{_FIRST_LINE}(\S+[ T]\d\d:\d\d:\d\d\S*) ")
_END = re.compile(rf"\n[ \t]*\.\.\.[ \t]*(?=\n)|(?=\n[ \t]*{_FIRST_LINE})(?<=.)", re.S)
_TIME = re.compile(r"(?:(\d{4})-|)(\d\d)[-/](\d\d)[ T](\d\d):(\d\d):(\d\d)(?:\.\d+)?(Z?)")
_USAGE = re.compile(r"Usr (-?\d+) (-?\d+):(-?\d+):(-?\d+), Sys (-?\d+) (-?\d+):(-?\d+):(-?\d+)")
_CELL = r"[ \t]+(-?\d+(?:\.\d+)?)"  # Usage, which can be blank, Request and Allocated.
_RESOURCE = re.compile(rf"\s(Cpus|GPUs)(?: \(\w+\))?\s*:(?:{_CELL})?{_CELL}{_CELL}", re.I)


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
    units = (86400, 3600, 60, 1) * 2
    return sum(float(n) * unit for n, unit in zip(usage.groups(), units)) if usage else None


class _Calendar:
    """Old logs give no year. One starts when the month falls, and has 366 days if Feb 29 shows."""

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
    for line, record, end in source.records(_END):
        body = record.lstrip()
        line += record.count("\n", 1, len(record) - len(body))
        header = _HEADER.match(body)
        if not header:
            if body:
                source.damaged(line, f"skipped text that is no event: {passage(body)}")
            continue
        kind, job = int(header[1]), f"{int(header[2])}.{int(header[3])}"
        try:
            if not end:
                raise Damaged("it is cut off before its closing ...")
            if kind in _NEEDED:
                details = _details(kind, body[header.end() :])
                yield Event(line, kind, job, dates.seconds(header[4]), header[4], details)
        except Damaged as cause:
            source.damaged(line, f"skipped event {header[1]} of job {job}: {cause}")


def _details(kind: int, body: str) -> dict[str, Any]:
    if kind == FILE_TRANSFER:
        return {"Type": _TRANSFERS.get(" ".join(body.split()[:3:2]))}
    usages = [usage[0] for usage in _USAGE.finditer(body)]
    if len(usages) < _USAGE_LINES.get(kind, 0):
        raise Damaged("a usage line is missing or unreadable")
    details: dict[str, Any] = dict(zip(("RunRemoteUsage", "TotalRemoteUsage"), usages[::2]))
    for match in _DETAILS.finditer(body):
        found = {name: words for name, words in match.groupdict().items() if words}
        details.update((n, float(w) if n in _CODES else w) for n, w in found.items())
    for name, *cells in _RESOURCE.findall(body):
        names = f"{name}Usage", f"Request{name}", name
        details.update((column, float(cell)) for column, cell in zip(names, cells) if cell)
    return details


def of_objects(source: Source, objects: Objects) -> Iterator[Event]:
    dates = _Calendar()
    for line, found in objects:
        try:
            kind, stamp = int(found["EventTypeNumber"]), str(found["EventTime"])
            if kind in _NEEDED:
                job = f"{int(found['Cluster'])}.{int(found['Proc'])}"
                yield Event(line, kind, job, dates.seconds(stamp), stamp, found)
        except (KeyError, TypeError, ValueError, OverflowError, Damaged):
            source.damaged(line, "skipped an object that lacks an event's type, job or time")

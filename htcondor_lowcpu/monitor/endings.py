"""How each run ended, from the ad that the startd adds to STARTD_HISTORY once the starter exits."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator

from ..condor import ads
from ..core import demand
from ..history import rotating
from ..history.record import FAILURE, KILLED, SUCCESS, Record

_PATIENCE_SECONDS, _PAUSE_SECONDS = 20, 0.5
_TAIL_BYTES = 4 << 20  # Hundreds of ads. A run whose ad is further back has an unknown ending.
_START_ERROR = 5  # Seconds between a starter's birth and its slot's JobStart.
_BANNER = b"\n*** "  # It follows each ad.
# Only plain numbers are picked out, so that none of the owner's expressions is evaluated.
_NUMBER = re.compile(rb"^(\w+) = (\d{1,10})(?:\.0)?$", re.M)
# Up to this version, the starter adds the attribute ToE if the job ends without being asked to.
_LAST_WITH_TOE = (24, 6)


class Endings:
    """Keeps the record of a run back until its ad is there, which is a moment after its end."""

    def __init__(self) -> None:
        self._path, self._has_toe = "", False
        self._waiting: list[tuple[Record, float]] = []  # Each with its deadline.

    def configure(self, knob: Callable[[str], str | None]) -> None:
        self._path = knob("STARTD_HISTORY") or ""
        version = ads.version(knob("CONDOR_VERSION") or "")[:2]
        self._has_toe = (23, 0) <= version <= _LAST_WITH_TOE

    def add(self, record: Record, now: float) -> None:
        patience = _PATIENCE_SECONDS if self._path and not record["cut_short"] else 0
        self._waiting.append((record, now + patience))

    def next_look(self, now: float) -> float:
        return now + _PAUSE_SECONDS if self._waiting else math.inf

    def settled(self, now: float) -> Iterator[Record]:
        """The records that have their `ending`, or have waited long enough."""
        waiting, self._waiting = self._waiting, []
        tail = _tail(self._path) if waiting else b""
        for record, deadline in waiting:
            ad = None if record["cut_short"] else _ad_of(record, tail)
            if ad or now >= deadline:
                ending = _ending(ad, self._has_toe) if ad else None
                memory = _memory(ad, record["wall_seconds"]) if ad and ending == SUCCESS else None
                yield {**record, "ending": ending, "memory": memory}
            else:
                self._waiting.append((record, deadline))


def _tail(path: str) -> bytes:
    """The first ad of a whole file has no banner before it."""
    tail = rotating.tail(path, _TAIL_BYTES)
    return tail if len(tail) == _TAIL_BYTES else _BANNER + b"\n" + tail


def _numbers(ad: bytes) -> dict[str, int]:
    return {name.decode(): int(digits) for name, digits in _NUMBER.findall(ad)}


def _ad_of(record: Record, tail: bytes) -> bytes | None:
    """A job can have run here before, so the times must fit too."""
    line = f'\nGlobalJobId = "{record["global_job_id"]}"\n'.encode(errors="replace")
    at = len(tail)
    while (at := tail.rfind(line, 0, at)) >= 0:
        first, last = tail.rfind(_BANNER, 0, at), tail.find(_BANNER, at)
        if first >= 0 and last >= 0:
            ad = tail[first : last + 1]
            numbers = _numbers(ad)
            end, seconds = numbers.get("CompletionDate", 0), numbers.get("RemoteWallClockTime", 0)
            if end > record["start"] and abs(end - seconds - record["start"]) <= _START_ERROR:
                return ad
    return None


def _memory(ad: bytes, seconds: float) -> dict[str, int] | None:
    names = "ResidentSetSize", "ImageSize", "MemoryProvisioned"
    numbers = _numbers(ad)
    resident, image, requested = (numbers.get(name, 0) for name in names)
    peak = demand.trusted_peak(resident, image, requested, seconds)
    return {"requested_mb": requested, "peak_mb": peak} if peak else None


def _ending(ad: bytes, has_toe: bool) -> str | None:
    numbers = _numbers(ad)
    # Without the starter's last update, ExitCode is that of a checkpoint or of an earlier run.
    if numbers.get("StarterExitStatus") != 0 or b'\nJobState = "Exited"\n' not in ad:
        return None
    if b"\nExitBySignal = true\n" in ad or "VacateReasonCode" in numbers:
        return KILLED
    if "ExitCode" not in numbers:
        return None
    if has_toe:  # It too can be left from a checkpoint or an earlier run.
        toe = re.search(rb"^ToE = .*\bWhen = (\d{1,10})\b.*", ad, re.M)
        is_fresh = toe and int(toe[1]) >= numbers.get("JobStartDate", 0)
        if not (toe and is_fresh and re.search(rb"ExitCode = %d\b" % numbers["ExitCode"], toe[0])):
            return KILLED
    return SUCCESS if numbers["ExitCode"] in (0, numbers.get("JobSuccessExitCode")) else FAILURE

"""From records to runs: each once, with the parts that monitor restarts split put together."""

from __future__ import annotations

import itertools
import math
import pickle
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Any

from .ladder import STEP_SECONDS
from .record import ENDINGS, SUCCESS, Record

_PARTS_IN_MEMORY = 8 << 20  # Bytes. The rest wait in a temporary file.
_OFFSET_BITS = 40
_COUNTING_ERROR = 0.25  # Seconds. A new monitor takes up a run's count from whole clock ticks.
_RUN_FIELDS = ("global_job_id", "machine", "slot", "start")
JOINING_FIELDS = (*_RUN_FIELDS, "end", "joined_late")  # Together they identify a record.
_WHICH_RUN, _WHICH_RECORD = itemgetter(*_RUN_FIELDS), itemgetter(*JOINING_FIELDS)

# A run's records, oldest first. Nearly always there is one.
Run = list[Record]


def join(records: Iterable[Record]) -> list[Run]:
    """Put a few records together by run. Only their JOINING_FIELDS are needed."""
    in_order = sorted(records, key=_WHICH_RECORD)
    return [list(run) for _, run in itertools.groupby(in_order, _WHICH_RUN)]


class Runs:
    """The runs of whole histories. Records may come in any order, and from copies of a file."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._records = records
        self.records = self.duplicates = 0

    def __iter__(self) -> Iterator[Run]:
        # Only integers are kept for each record, so that a million of them fit in memory.
        seen: set[int] = set()
        places: list[int] = []  # For each part of a split run: its run's hash, then its offset.
        with tempfile.SpooledTemporaryFile(_PARTS_IN_MEMORY) as parts:
            for record in self._records:
                self.records += 1
                identity = hash(_WHICH_RECORD(record))
                if identity in seen:
                    self.duplicates += 1
                    continue
                seen.add(identity)
                if record["joined_late"] or record["cut_short"] == "monitor":
                    # Not `hash`, which would give the runs another order in each process.
                    which = zlib.crc32(ascii(_WHICH_RUN(record)).encode())
                    places.append(which << _OFFSET_BITS | parts.tell())
                    parts.write(pickle.dumps(record))
                else:
                    yield [record]

            seen.clear()
            places.sort()
            for _, group in itertools.groupby(places, lambda place: place >> _OFFSET_BITS):
                whole = []
                for place in group:
                    parts.seek(place % (1 << _OFFSET_BITS))
                    whole.append(pickle.load(parts))
                yield from join(whole)


def sequel(run: Run, number: int) -> tuple[float, float, float]:
    """The seconds after the record `run[number]`, and two bounds of the busiest minute in them.

    The bounds are what the later records' CPU time shows. Ending with success proves work,
    however little CPU it took, so both are infinite then.
    """
    record, last, later = run[number], run[-1], run[number + 1 :]
    seconds, ending = last["end"] - record["end"], None if last["cut_short"] else last.get("ending")
    if ending == SUCCESS:
        return seconds, math.inf, math.inf
    if not later:
        return 0.0, 0.0, 0.0 if ending in ENDINGS else math.inf
    peaks = [dip[3] for part in later for each in part["windows"].values() for dip in each["dips"]]
    before, after = record["cpu_seconds"], cpu_seconds(later)
    if before is None or after is None or after < before - _COUNTING_ERROR:  # A count was lost.
        return seconds, max(peaks, default=0.0), math.inf
    cpu = max(0.0, after - before)
    least = max([100 * cpu / max(seconds, STEP_SECONDS), *peaks])
    most = 100 * cpu / STEP_SECONDS if ending in ENDINGS else math.inf
    return seconds, least, most


def stalled_seconds(run: Run) -> Iterator[float]:
    """The stalled time that each record adds to the run.

    A stall includes the window before it. If a new monitor takes up the saved window of a job
    that had stalled, two records include the same time, and it counts once.
    """
    counted = 0.0  # The run's age at the end of the last record with a stall.
    for record in run:
        yield max(0, min(record["stalled_seconds"], record["wall_seconds"] - counted))
        counted = record["wall_seconds"] if record["stalled_seconds"] else counted


def last_diagnosis(run: Run) -> dict[str, Any]:
    """Empty if the run has none."""
    for record in reversed(run):
        if found := record.get("diagnosis"):
            known = {name: found[name] for name in ("cause", "place", "text")}
            return {**known, "stack": found.get("stack") or []}
    return {}


def gpu_parts(run: Run) -> list[dict[str, Any]]:
    """The field `gpu` of each record that has one."""
    return [record["gpu"] for record in run if record.get("gpu")]


def cpu_seconds(run: Run) -> float | None:
    """The largest figure, because each record counts from the start of the run."""
    most: float | None = None
    for record in run:
        seconds = record["cpu_seconds"]
        if seconds is not None and (most is None or seconds > most):
            most = seconds
    return most

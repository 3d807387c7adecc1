"""Streaming the records of run histories. docs/history.md defines the format."""

from __future__ import annotations

import gzip
import io
import json
import math
import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from typing import Any

from . import inputs
from .record import Record
from .tally import FORMAT_VERSION
from .timeline import MARKS

_OPENING = '{"version":'  # How the monitor begins every line.
_LONGEST_LINE = 1 << 20
_LONGEST_DAMAGE = 64  # Times _LONGEST_LINE. A file with a longer line may never end.
_MOST_WARNINGS = 5  # For one file. The rest are only counted.
_MOST_FOREIGN_LINES = 100  # A file with no record among its first lines is something else.
_PROGRESS_LINES = 2000
_HUGE = 1e11  # Over any real figure, and under the last time that has a date.
_HUGE_RATE = 1e15

_TEXTS = itemgetter("job", "global_job_id", "owner", "command", "machine", "slot")
_FIGURES = itemgetter("cores", "start", "end", "wall_seconds", "stalled_seconds")
_GPU_FIGURES = itemgetter("devices", "measured_seconds", "busy_seconds", "idle_seconds")
_PROCESS_FIGURES = ("pid", "parent", "cpu_seconds", "memory_mb")
_FLAGS = itemgetter("held", "would_hold", "joined_late")
_AS_JSON = json.JSONEncoder(allow_nan=False).encode
_TORN = "it is torn or damaged"
_UNUSABLE = "one of its fields has an impossible value"


class HistoryError(Exception):
    """A file cannot be read, or is no run history. The message names it and says which."""


def read_records(
    paths: Iterable[str],
    warn: Callable[[str], None],
    progress: Callable[[int], None] = lambda _: None,
) -> Iterator[Record]:
    """Each sound record, with every field of the format present and of the right type.

    "-" is standard input, and any file may be gzipped. A file that is named twice is read once.
    `progress` is told now and then how many bytes of the files have been read.
    """
    seen: set[tuple[int, int]] = set()
    done = 0
    for path in paths:
        name = inputs.display_name(path)
        try:
            with inputs.open_bytes(path) as file:
                status = os.fstat(file.fileno())
                if (status.st_dev, status.st_ino) in seen:
                    warn(f"{name} is a file that was read already; it counts once")
                    continue
                seen.add((status.st_dev, status.st_ino))
                for number, record in enumerate(records_in(file, name, warn)):
                    if not number % _PROGRESS_LINES:
                        progress(done + (file.tell() if file.seekable() else 0))
                    yield record
                done += status.st_size
        except OSError as problem:
            raise HistoryError(f"cannot read {name}: {problem.strerror or problem}") from None


def _lines(file: io.BufferedReader, name: str, warn: Callable[[str], None]) -> Iterator[str]:
    """Of a line that is longer than _LONGEST_LINE, only the first piece is given."""
    with io.TextIOWrapper(inputs.unpacked(file), encoding="utf-8-sig", errors="replace") as lines:
        try:
            pieces = 0
            while line := lines.readline(_LONGEST_LINE):
                if not pieces:
                    yield line
                elif pieces > _LONGEST_DAMAGE:
                    raise HistoryError(f"{name} is not a run history: it has a line of over 64 MB")
                pieces = 0 if line[-1] == "\n" else pieces + 1
        except EOFError:
            warn(f"{name}: the compressed data ends early, so records may be missing")
        except (gzip.BadGzipFile, zlib.error) as problem:
            raise HistoryError(f"cannot read {name}: {problem}") from None


def records_in(file: io.BufferedReader, name: str, warn: Callable[[str], None]) -> Iterator[Record]:
    """Each sound record of one open file."""
    decode = json.JSONDecoder().raw_decode  # Faster than json.loads.
    recognised, skipped = False, 0
    warnings: list[str] = []  # Kept back until the file is known to be a history.
    for number, line in enumerate(_lines(file, name, warn), 1):
        if not (stripped := line.strip()):
            continue
        try:
            record, end = decode(stripped)
            problem = _problem(record) if end == len(stripped) else _TORN
        except (ValueError, RecursionError):
            record, problem = None, _TORN
        if problem:
            skipped += 1
            if skipped <= _MOST_WARNINGS:
                warnings.append(f"{name}, line {number}: skipped, as {problem}")
        recognised = recognised or not problem or _resembles_a_record(line, record)
        if recognised:
            while warnings:
                warn(warnings.pop(0))
        elif skipped >= _MOST_FOREIGN_LINES:
            break
        if not problem:
            yield record
    if skipped and not recognised:
        raise HistoryError(
            f"{name} is not a run history: that has one JSON record on each line, in UTF-8, "
            "as the monitor writes them to LOWCPU_HISTORY"
        )
    if skipped > _MOST_WARNINGS:
        warn(f"{name}: {skipped:,} lines were skipped in all")


def _resembles_a_record(line: str, parsed: object) -> bool:
    if isinstance(parsed, dict):
        return isinstance(parsed.get("version"), int) and (
            "global_job_id" in parsed or line.startswith(_OPENING)
        )
    # After a power cut a file system may fill what was never written with zeros.
    return line.startswith((_OPENING, "\0" * 8)) or _OPENING.startswith(line)


def _problem(record: Any) -> str:
    """Why this cannot be used as a record; empty if it can.

    It runs a million times, so it leaves the loops over fields to built-in functions.
    """
    try:
        version = record["version"]
        if version != FORMAT_VERSION or version is True:
            newer = type(version) is int and version > FORMAT_VERSION
            return f"its format version, {version}, needs a newer release" if newer else _UNUSABLE
        rule, cpu, processes = record["rule"], record["cpu_seconds"], record["processes"]
        figures = [*_FIGURES(record), *record["state_seconds"].values(), 0 if cpu is None else cpu]
        sound = min(figures) >= 0 and rule["timeout"] > 0 and rule["limit"] > 0
        figures += rule["timeout"], rule["limit"]
        windows, texts = record["windows"].values(), [*_TEXTS(record), rule["origin"]]
        if (gpu := record.get("gpu")) is not None:
            windows, amounts = [*windows, *gpu["windows"].values()], _GPU_FIGURES(gpu)
            sound = sound and min(amounts) >= 0 and type(gpu["rule"]["enforced"]) is bool
            timeout = gpu["rule"]["timeout"]
            figures += *amounts, 0 if timeout is None else timeout, gpu["rule"]["limit"]
            texts += gpu["rule"]["origin"], gpu["rule"]["waiver"] or ""
        for window in windows:
            figures += window["lowest"], window["cpu_after"]
            sound = sound and type(window["dips"]) is list
            for mean, seconds, cpu_after, peak in window["dips"]:
                figures += mean, seconds, cpu_after, peak
        added = record.get("ending"), record.get("accounting_group")
        for words in rule["waiver"], record["source"], record["cut_short"], *added:
            if words is not None:
                texts.append(words)
        if (diagnosis := record.get("diagnosis")) is not None:
            place = diagnosis["place"]
            texts += diagnosis["cause"], diagnosis["text"], "" if place is None else place
        for figure in rule.get("output_timeout"), record.get("last_worked"):
            if figure is not None:
                figures.append(figure)
        sound = sound and 0 <= (rule.get("io_limit") or 0) < _HUGE_RATE
        if (timeline := record.get("timeline")) is not None:
            figures.append(timeline["step"])
            for series in timeline["cpu"], timeline["io"]:
                if series is not None:
                    peak, marks = series
                    sound = sound and 0 <= peak < _HUGE_RATE and not marks.strip(MARKS)
        for process in processes:
            texts += process["name"], process["state"]
            figures += [process.get(name, 0) for name in _PROCESS_FIGURES]
            _AS_JSON(process)  # It is printed whole, with any later fields.
        # hypot raises TypeError for anything but numbers, and join for anything but text.
        sound = sound and math.hypot(*figures) < _HUGE
        "".join(texts)
        held, would_hold, joined_late = _FLAGS(record)
        sound = sound and type(held) is type(would_hold) is type(joined_late) is bool
        sound = sound and type(rule["enforced"]) is bool and type(processes) is list
    except KeyError as missing:
        return f"it has no field {missing}"
    except (TypeError, ValueError, AttributeError, OverflowError, RecursionError):
        sound = False
    return "" if sound else _UNUSABLE

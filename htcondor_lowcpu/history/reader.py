"""Streaming the records of run histories. docs/history.md defines the format."""

from __future__ import annotations

import gzip
import io
import json
import os
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

from .tally import FORMAT_VERSION

Record = dict[str, Any]

_GZIP = b"\x1f"  # Its first byte, which is all that a pipe may offer at first.
_OPENING = '{"version":'  # How the monitor begins every line.
_LONGEST_LINE = 1 << 20
_MOST_WARNINGS = 5  # For one file. The rest are only counted.
_MOST_FOREIGN_LINES = 100  # A file with no record among its first lines is something else.
_PROGRESS_LINES = 2000
_HUGE = 1e11  # Over any real figure, and under any that a sum or a date would choke on.

_TEXTS = ("job", "global_job_id", "owner", "command", "machine", "slot")
_FIGURES = ("cores", "start", "end", "wall_seconds", "stalled_seconds")
_FLAGS = ("held", "would_hold", "joined_late")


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
        name = "standard input" if path == "-" else path
        try:
            with _open(path) as file:
                status = os.fstat(file.fileno())
                if (status.st_dev, status.st_ino) in seen:
                    warn(f"{name} is a file that was read already; it counts once")
                    continue
                seen.add((status.st_dev, status.st_ino))
                for number, record in enumerate(_records(_lines(file, name, warn), name, warn)):
                    if not number % _PROGRESS_LINES:
                        progress(done + (file.tell() if file.seekable() else 0))
                    yield record
                done += status.st_size
        except (OSError, zlib.error) as problem:
            cause = getattr(problem, "strerror", None) or problem
            raise HistoryError(f"cannot read {name}: {cause}") from None


def _open(path: str) -> io.BufferedReader:
    if path != "-":
        return open(path, "rb")
    if sys.stdin is None:
        raise HistoryError("cannot read standard input: it is closed")
    return open(sys.stdin.fileno(), "rb", closefd=False)


def _lines(file: io.BufferedReader, name: str, warn: Callable[[str], None]) -> Iterator[str]:
    data: IO[bytes] | gzip.GzipFile = file
    if file.peek(1).startswith(_GZIP):
        data = gzip.GzipFile(fileobj=file)
    with io.TextIOWrapper(data, encoding="utf-8-sig", errors="replace") as lines:
        try:
            while line := lines.readline(_LONGEST_LINE):
                yield line
                while len(line) == _LONGEST_LINE and line[-1] != "\n":
                    line = lines.readline(_LONGEST_LINE)
        except EOFError:
            warn(f"{name}: the compressed data ends early, so records may be missing")


def _records(lines: Iterator[str], name: str, warn: Callable[[str], None]) -> Iterator[Record]:
    decode = json.JSONDecoder().decode
    recognised, skipped = False, 0
    warnings: list[str] = []  # They wait until the file is known to be a history.
    for number, line in enumerate(lines, 1):
        try:
            record = decode(line)
            problem = _problem(record)
        except (ValueError, RecursionError):
            if line.isspace():
                continue
            record, problem = None, "it is torn or damaged"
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
    return line.startswith(_OPENING) or _OPENING.startswith(line.rstrip("\0\n"))


def _problem(record: Any) -> str:
    """Why this cannot be used as a record; empty if it can. It runs a million times."""
    field = "version"
    try:
        version = record[field]
        if version != FORMAT_VERSION:
            if type(version) is int and version > FORMAT_VERSION:
                return f"its format version, {version}, needs a newer htcondor-lowcpu"
            raise ValueError
        for field in _TEXTS:
            if type(record[field]) is not str:
                raise ValueError
        for field in _FIGURES:
            if not 0 <= record[field] < _HUGE:
                raise ValueError
        for field in _FLAGS:
            if type(record[field]) is not bool:
                raise ValueError
        for field, is_sound in _OTHERS:
            if not is_sound(record[field]):
                raise ValueError
    except (KeyError, TypeError, ValueError, AttributeError):
        return f'its "{field}" is missing or unusable'
    return ""


def _are_sound_states(states: Any) -> bool:
    for seconds in states.values():  # noqa: SIM110 (a generator takes twice as long)
        if not 0 <= seconds < _HUGE:
            return False
    return True


def _is_sound_rule(rule: Any) -> bool:
    return (
        0 < rule["timeout"] < _HUGE
        and 0 < rule["limit"] < _HUGE
        and type(rule["origin"]) is str
        and type(rule["enforced"]) is bool
        and (rule["waiver"] is None or type(rule["waiver"]) is str)
    )


def _are_sound_windows(windows: Any) -> bool:
    for window in windows.values():
        if not (0 <= window["lowest"] < _HUGE and 0 <= window["cpu_after"] < _HUGE):
            return False
        for mean, seconds, cpu, peak in window["dips"]:
            if not (
                0 <= mean < _HUGE
                and 0 <= seconds < _HUGE
                and 0 <= cpu < _HUGE
                and 0 <= peak < _HUGE
            ):
                return False
    return True


def _are_sound_processes(processes: Any) -> bool:
    return processes == [] or (
        type(processes) is list
        and all(type(row["name"]) is type(row["state"]) is str for row in processes)
    )


_OTHERS: tuple[tuple[str, Callable[[Any], bool]], ...] = (
    ("cpu_seconds", lambda seconds: seconds is None or 0 <= seconds < _HUGE),
    ("source", lambda source: source is None or type(source) is str),
    ("cut_short", lambda cause: cause is None or type(cause) is str),
    ("state_seconds", _are_sound_states),
    ("rule", _is_sound_rule),
    ("windows", _are_sound_windows),
    ("processes", _are_sound_processes),
)

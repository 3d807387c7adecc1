"""Streaming the records of run histories. docs/history.md defines the format."""

from __future__ import annotations

import gzip
import io
import json
import os
import zlib
from collections.abc import Callable, Iterable, Iterator

from . import fields, inputs
from .record import Record

_OPENING = '{"version":'  # How the monitor begins every line.
_LONGEST_LINE = 1 << 20
_LONGEST_DAMAGE = 64  # Times _LONGEST_LINE. A file with a longer line may never end.
_MOST_WARNINGS = 5  # For one file. The rest are only counted.
_MOST_FOREIGN_LINES = 100  # A file with no record among its first lines is something else.
_PROGRESS_LINES = 2000
_TORN = "it is torn or damaged"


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
            problem = fields.problem(record) if end == len(stripped) else _TORN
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

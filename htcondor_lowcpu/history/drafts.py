"""The records of runs so far, on disk, for the next monitor to add to the history.

A monitor gets no chance to write its records at a fast shutdown of the startd, or in a crash.
"""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

from .record import Record

DIRECTORY = ".lowcpu_runs"


class Drafts:
    """Its methods raise OSError."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def save(self, record: Record) -> None:
        self._directory.mkdir(mode=0o700, exist_ok=True)  # A record can name private paths.
        partial = self._directory / "partial"
        partial.write_text(json.dumps(record))
        partial.replace(self._path(record))

    def discard(self, record: Record) -> None:
        self._path(record).unlink(missing_ok=True)

    def left_over(self) -> Iterator[Record]:
        for path in sorted(self._directory.glob("*.json")):
            try:
                record = json.loads(path.read_bytes())
            except ValueError:  # The machine went down before the draft had reached the disk.
                with contextlib.suppress(OSError):
                    path.unlink()
            else:
                yield record

    def _path(self, record: Record) -> Path:
        return self._directory / f"{record['slot']}-{record['start']}.json"

"""Appending records to LOWCPU_HISTORY."""

from __future__ import annotations

import contextlib
import json
import os
import stat
from collections import deque
from collections.abc import Callable
from typing import Any

from . import rotating

MAX_BYTES = 32 << 20
OLD_FILES = 4
_MOST_WAITING = 2000
_MODE = 0o600  # A record can name paths that are private to a job's owner.


class HistoryWriter:
    """Records wait in memory while the disk is full, and until the file's name is known."""

    def __init__(self) -> None:
        self._waiting: deque[dict[str, Any]] = deque(maxlen=_MOST_WAITING)
        self._path: str | None = None

    def write_to(self, path: str) -> None:
        """With an empty path, records are dropped. Files that everybody may read become private."""
        self._path = path
        for name in rotating.names(path, OLD_FILES) if path else ():
            with contextlib.suppress(FileNotFoundError):
                mode = os.stat(name).st_mode
                if stat.S_ISREG(mode) and mode & stat.S_IROTH:
                    os.chmod(name, _MODE)

    def add(self, record: dict[str, Any]) -> None:
        self._waiting.append(record)

    def flush(self, written: Callable[[dict[str, Any]], None] | None = None) -> None:
        """`written` is told of each record once that is in the file."""
        while self._waiting and self._path is not None:
            if self._path:
                line = json.dumps(self._waiting[0], separators=(",", ":")).encode()
                rotating.append_line(self._path, line, MAX_BYTES, OLD_FILES, _MODE)
            record = self._waiting.popleft()
            if written:
                written(record)

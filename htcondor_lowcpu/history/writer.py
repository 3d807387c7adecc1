"""Appending records to LOWCPU_HISTORY."""

from __future__ import annotations

import json
from collections import deque
from typing import Any

from . import rotating

MAX_BYTES = 32 << 20
OLD_FILES = 4
_MOST_WAITING = 2000


class HistoryWriter:
    """Records that cannot be written, as on a full disk, wait in memory for a later `flush`."""

    def __init__(self) -> None:
        self._waiting: deque[bytes] = deque(maxlen=_MOST_WAITING)

    def add(self, record: dict[str, Any]) -> None:
        self._waiting.append(json.dumps(record, separators=(",", ":")).encode())

    def flush(self, path: str) -> None:
        while self._waiting:
            if path:
                rotating.append_line(path, self._waiting[0], MAX_BYTES, OLD_FILES)
            self._waiting.popleft()

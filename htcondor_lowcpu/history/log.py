"""LOWCPU_LOG. The startd keeps a cron job's stderr in memory and shows none of it."""

from __future__ import annotations

import contextlib
import sys
import time

from .. import text
from . import rotating

MAX_BYTES = 4 << 20
_REPEAT_SECONDS = 600


class Log:
    """Without a path it writes to stderr. A log that cannot be written never stops the monitor."""

    def __init__(self, path: str = "") -> None:
        self.path = path
        self._said: dict[str, float] = {}

    def say(self, message: str) -> None:
        line = f"{time.strftime('%m/%d/%y %H:%M:%S')} {text.inert(message, 1000)}"
        with contextlib.suppress(OSError):
            if self.path:
                rotating.append_line(self.path, line.encode(), MAX_BYTES, 1)
            else:
                print(line, file=sys.stderr)

    def problem(self, message: str) -> None:
        """Say it, unless it was said in the last few minutes."""
        now = time.monotonic()
        self._said = {said: at for said, at in self._said.items() if now - at < _REPEAT_SECONDS}
        if message not in self._said:
            self._said[message] = now
            self.say(f"PROBLEM: {message}")

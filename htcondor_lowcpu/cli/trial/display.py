"""The live line that shows a sparkline under the command's own output."""

from __future__ import annotations

import contextlib
import math
import os
import shutil
import signal
import sys
import textwrap
from types import FrameType

from ... import text
from ...core.states import LOW, STALLED, WORKING
from .. import terminal
from ..sparkline import sparkline
from ..terminal import say
from .command import in_foreground
from .course import Course

_COLOURS = {WORKING: terminal.GREEN, LOW: terminal.YELLOW, STALLED: terminal.RED}
_SAVE, _RESTORE = "\x1b7", "\x1b8"
_WORDS_WIDTH = 44
_WIDEST_SPARKLINE = 60


def status_line(course: Course, columns: int) -> str:
    rates = course.rates(min(_WIDEST_SPARKLINE, max(1, columns - _WORDS_WIDTH)), course.interval)
    if course.hold:
        fate = f"held at {text.duration(course.hold.seconds)}"
    elif course.state == LOW:
        fate = f"hold in {text.duration(math.ceil(course.ledger.cpu.seconds_left))}"
    else:
        fate = ""
    marks = sparkline(rates, course.rule.limit, sys.stderr.encoding)
    elapsed, rate = text.duration(course.seconds), text.percent(rates[-1])
    line = f"{elapsed:>7} {marks} {rate:>6} {course.state}  {fate}"
    return line[: columns - 1]


def wrapped(line: str) -> str:
    """With its newline. One that begins with a space is left whole."""
    if sys.stderr.isatty() and not line.startswith(" "):
        line = textwrap.fill(line, min(100, shutil.get_terminal_size().columns))
    return f"{line}\n"


class LiveLine:
    """The terminal's last row, kept out of the region in which the command's output scrolls."""

    def __init__(self) -> None:
        self._on = sys.stderr.isatty() and os.environ.get("TERM", "dumb") != "dumb"
        self._size: os.terminal_size | None = None
        if self._on:
            signal.signal(signal.SIGTSTP, self._suspend)

    def show(self, course: Course) -> None:
        try:
            size = os.get_terminal_size(2) if self._on and in_foreground() else None
        except OSError:  # The terminal has hung up.
            size = None
        if size is None or size.lines < 3:
            return
        if size != self._size:
            self.close()
            self._size = size
            # Down and up again, so that the cursor is not on the last row.
            say(f"\x1bD\x1b[A{_SAVE}\x1b[1;{size.lines - 1}r{_RESTORE}")
        colour = "" if os.environ.get("NO_COLOR") else _COLOURS.get(course.state, "")
        line = status_line(course, size.columns)
        say(f"{_SAVE}\x1b[{size.lines};1H\x1b[0;{colour or 0}m{line}\x1b[0m\x1b[K{_RESTORE}")

    def close(self) -> None:
        """Give the row back, until the next `show`."""
        if self._size:
            self._size = None
            # Not through sys.stderr, which a signal may have interrupted.
            with contextlib.suppress(OSError):
                os.write(2, f"{_SAVE}\x1b[r{_RESTORE}\x1b[J".encode())

    def _suspend(self, number: int, frame: FrameType | None) -> None:
        """On Ctrl-Z, give the shell its whole screen back."""
        self.close()
        signal.signal(number, signal.SIG_DFL)
        os.kill(os.getpid(), number)
        signal.signal(number, self._suspend)

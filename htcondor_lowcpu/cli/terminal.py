"""Tables, colour, warnings and progress. All text passes through `printable` on its way out."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
import textwrap
import time
import unicodedata
from collections.abc import Collection, Sequence

from .. import text

RED, GREEN, YELLOW = "31", "32", "33"
_CLEAR_LINE = "\r\x1b[K"


def colourful() -> bool:
    return (
        sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    )


def paint(words: str, colour: str) -> str:
    return f"\x1b[{colour}m{words}\x1b[0m" if colour and colourful() else words


def paragraph(words: str, indent: str = "") -> str:
    width = min(100, shutil.get_terminal_size().columns) if sys.stdout.isatty() else 1 << 30
    return textwrap.fill(
        text.printable(words, 4000),
        width,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def table(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    right: Collection[int] = (),
    colours: Sequence[str] = (),
) -> str:
    """`right` has the numbers of the right-aligned columns, and `colours` one for each row."""
    columns = []
    for number, column in enumerate(zip(header, *rows)):
        cells = {cell: text.printable(cell, 60) for cell in set(column)}
        widths = {cell: _width(shown) for cell, shown in cells.items()}
        widest = max(widths.values())
        for cell, shown in cells.items():
            padding = " " * (widest - widths[cell])
            cells[cell] = padding + shown if number in right else shown + padding
        columns.append([cells[cell] for cell in column])
    lines = ["  ".join(row).rstrip() for row in zip(*columns)]
    if colours and colourful():
        lines[1:] = map(paint, lines[1:], colours)
    return "\n".join(lines)


def _width(cell: str) -> int:
    if cell.isascii():
        return len(cell)
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in cell)
    return len(cell) + wide - sum(bool(unicodedata.combining(character)) for character in cell)


def warn(message: str) -> None:
    clear = _CLEAR_LINE if sys.stderr.isatty() else ""
    say(f"{clear}condor_lowcpu: {text.printable(message, 2000)}\n")


def say(words: str) -> None:
    """A standard error that is full must not cost the results."""
    with contextlib.suppress(OSError):
        sys.stderr.write(words)
        sys.stderr.flush()


class Progress:
    """A line on stderr, if that is a terminal, that is gone when the `with` block ends."""

    def __init__(self) -> None:
        self._on = sys.stderr.isatty()
        self._next = time.monotonic() + 0.3

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        if self._on:
            say(_CLEAR_LINE)

    def show(self, words: str, at_once: bool = False) -> None:
        if self._on and (at_once or time.monotonic() >= self._next):
            self._next = time.monotonic() + 0.2
            line = text.printable(words, shutil.get_terminal_size().columns - 1)
            say(_CLEAR_LINE + line)

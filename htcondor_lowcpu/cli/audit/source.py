"""One input as a stream of text, with line numbers, in bounded memory."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Iterator

from ... import text
from ...history import inputs
from .. import terminal
from .decoding import PlainText

MAX_RECORD = 2_000_000  # Characters. A job ad is about 4,000.
LINE = re.compile(r"(?=\n)(?:\n\s*(?=\n)|(?<=.))", re.S)  # A separator for one record a line.
_BLOCK = 1 << 18
_SHOWN_DAMAGE, _LISTED_DAMAGE = 10, 100


class Unreadable(Exception):
    """The input, or the rest of it, cannot be read. The text names the cause."""


class Damaged(Exception):
    """One record cannot be read. The text names the cause."""


class Source:
    """`buffer` is the text read and not yet consumed, and `line` the line that it starts in."""

    def __init__(self, name: str, plain: PlainText, progress: Callable[[], None]) -> None:
        self.name, self.buffer, self.line, self.damage_count = name, "", 1, 0
        self._plain, self._progress = plain, progress
        self._unshown: list[int] = []  # The lines of damaged records that got no warning.

    @property
    def failure(self) -> str:
        return self._plain.failure

    def fill(self, size: int) -> bool:
        """Read until `buffer` has `size` characters. False if the input ends first."""
        while len(self.buffer) < size and (block := self._plain.block(_BLOCK)) is not None:
            self._progress()
            self.buffer += block
        return len(self.buffer) >= size

    def consume(self, size: int) -> None:
        self.line += self.buffer.count("\n", 0, size)
        self.buffer = self.buffer[size:]

    def records(self, separator: re.Pattern[str]) -> Iterator[tuple[int, str, str]]:
        """Each record's first line number, its text, and the separator that ended it, if any.

        Every line of a record comes with a newline before it. So does a separator.
        """
        self.buffer, more = "\n" + self.buffer, True
        while more:
            more, start = self.fill(len(self.buffer) + _BLOCK), 0
            if not more and not self.failure:
                self.buffer = self.buffer.removesuffix("\n") + "\n"
            for end in separator.finditer(self.buffer):
                if len((record := self.buffer[start : end.start()]).lstrip()) > MAX_RECORD:
                    break
                yield self.line, record, end[0]
                self.line += self.buffer.count("\n", start, end.end())
                start = end.end()
            self.buffer = self.buffer[start:]
            self.consume(max(0, self.buffer.rfind("\n")) if self.buffer.isspace() else 0)
            if len(self.buffer.lstrip()) > MAX_RECORD:
                self._plain.failure, self.buffer, more = too_large(self.line), "", False
        if self.failure and self.buffer.strip():
            self.damaged(self.line, "skipped the last record, which is cut off")
        else:
            yield self.line, self.buffer[:-1], ""

    def place(self, line: int) -> str:
        return f"{self.name}:{line}"

    def note(self, message: str) -> None:
        terminal.warn(f"{self.name}: {message}")

    def damaged(self, line: int, cause: object) -> None:
        self.damage_count += 1
        if self.damage_count <= _SHOWN_DAMAGE:
            terminal.warn(f"{self.name}, line {line}: {cause}")
        elif len(self._unshown) < _LISTED_DAMAGE:
            self._unshown.append(line)

    def report_the_rest(self) -> None:
        if self._unshown:
            rest = self.damage_count - _SHOWN_DAMAGE
            lines = ", ".join(map(str, self._unshown)) + (", ..." * (rest > len(self._unshown)))
            self.note(f"skipped {text.count(rest, 'more damaged record')}, at lines {lines}")


def too_large(line: int) -> str:
    limit = f"the record at line {line} is over the limit of {MAX_RECORD // 10**6} MB"
    return f"{limit}, so reading stopped there. Remove it, or export fewer attributes"


def quoted(words: object) -> str:
    return f"'{text.printable(str(words).strip(), 60)}'"


def passage(lines: str) -> str:
    """The first line, and how many follow."""
    first, *rest = lines.strip().split("\n")
    return quoted(first) + (f" and {text.count(len(rest), 'more line')}" if rest else "")


@contextlib.contextmanager
def opened(path: str, show: Callable[[str], None]) -> Iterator[Source]:
    """`-` is standard input. `show` is told how far reading has come."""
    name = inputs.display_name(path)
    with contextlib.ExitStack() as stack:
        try:
            file = stack.enter_context(inputs.open_bytes(path))
            size = os.fstat(file.fileno()).st_size if file.seekable() else 0
            plain = PlainText(inputs.unpacked(file))
        except OSError as problem:
            raise Unreadable(problem.strerror or str(problem)) from None

        def progress() -> None:
            share = f", {min(1, file.tell() / size):.0%}" if size else ""
            show(f"Reading {name}: line {source.line:,}{share}")

        source = Source(name, plain, progress)
        stack.callback(source.report_the_rest)
        yield source
        if source.failure:
            raise Unreadable(source.failure)

"""One input as a stream of text, with line numbers, in bounded memory."""

from __future__ import annotations

import codecs
import contextlib
import gzip
import io
import itertools
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from .. import text

MAX_RECORD = 2_000_000  # Characters. A job ad is about 4,000.
_BLOCK = 1 << 18
_SHOWN_DAMAGE = 10
_LISTED_DAMAGE = 100
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")  # Text that was saved from a terminal.
_LATIN_1 = "lowcpu-latin-1"


def _as_latin_1(problem: Any) -> tuple[str, int]:
    """HTCondor stores users' bytes as they are, so one file can have names in both encodings."""
    return problem.object[problem.start : problem.end].decode("latin-1"), problem.end


codecs.register_error(_LATIN_1, _as_latin_1)


class Unreadable(Exception):
    """The input, or the rest of it, cannot be read. The text names the cause."""


class Damaged(Exception):
    """One record cannot be read. The text names the cause."""


class Source:
    """`buffer` is the text read and not yet consumed, and `line` the line that it starts in."""

    def __init__(
        self, name: str, stream: Any, warn: Callable[[str], None], progress: Callable[[], None]
    ) -> None:
        self.name, self.buffer, self.line = name, "", 1
        self.damage_count = 0
        self.failure = ""  # Why the text ended early. What came before is still worth reading.
        self._stream, self._warn, self._progress = stream, warn, progress
        self._decoder: io.IncrementalNewlineDecoder | None = None
        self._ended = False
        self._unshown: list[int] = []

    def fill(self, size: int) -> bool:
        """Read until `buffer` has `size` characters. False if the input ends first."""
        blocks, length = [self.buffer], len(self.buffer)
        while length < size and not self._ended:
            blocks.append(self._read())
            length += len(blocks[-1])
        self.buffer = "".join(blocks)
        return length >= size

    def _read(self) -> str:
        self._progress()
        try:
            data = self._stream.read1(_BLOCK)
        except (OSError, EOFError, zlib.error) as problem:
            data, self.failure = b"", f"the rest cannot be read: {problem}"
        if self._decoder is None:
            wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            decoder = codecs.getincrementaldecoder("utf-16" if wide else "utf-8")(_LATIN_1)
            self._decoder = io.IncrementalNewlineDecoder(decoder, translate=True)
        self._ended = not data
        block = self._decoder.decode(data, self._ended).replace("\ufeff", "")
        return _COLOUR.sub("", block) if "\x1b" in block else block

    def consume(self, size: int) -> None:
        self.line += self.buffer.count("\n", 0, size)
        self.buffer = self.buffer[size:]

    def records(self, separator: re.Pattern[str]) -> Iterator[tuple[int, str, str]]:
        return itertools.chain.from_iterable(self.batches(separator))

    def batches(self, separator: re.Pattern[str]) -> Iterator[list[tuple[int, str, str]]]:
        """Each record's first line number, its text, and the separator that ended it, if any.

        Every line of a record comes with a newline before it. `separator` is one group, which
        starts at such a newline too.
        """
        self.buffer, more = "\n" + self.buffer, True
        while more:
            more = self.fill(len(self.buffer) + _BLOCK)
            parts = separator.split(self.buffer if more else self.buffer.removesuffix("\n") + "\n")
            if more:
                self.buffer = parts.pop()
            else:
                parts[-1:] = parts[-1][:-1], ""
            batch: list[tuple[int, str, str]] = []
            for record, ending in zip(parts[::2], parts[1::2]):
                if len(record) > MAX_RECORD:
                    self.failure, more = too_large(self.line), False
                    break
                if self.failure and not ending and record.strip():
                    self.damaged(self.line, "skipped the last record, which is cut off")
                    break
                batch.append((self.line, record, ending))
                self.line += record.count("\n") + ending.count("\n")
            yield batch
            if more and len(self.buffer) > MAX_RECORD:
                self.failure, more = too_large(self.line), False

    def place(self, line: int) -> str:
        return f"{self.name}:{line}"

    def note(self, message: str) -> None:
        self._warn(f"{self.name}: {message}")

    def damaged(self, line: int, cause: object) -> None:
        self.damage_count += 1
        if self.damage_count <= _SHOWN_DAMAGE:
            self._warn(f"{self.name}, line {line}: {cause}")
        elif len(self._unshown) < _LISTED_DAMAGE:
            self._unshown.append(line)

    def report_the_rest(self) -> None:
        if self._unshown:
            rest = self.damage_count - _SHOWN_DAMAGE
            lines = ", ".join(map(str, self._unshown)) + (", ..." * (rest > len(self._unshown)))
            self.note(f"skipped {text.count(rest, 'more damaged record')}, at lines {lines}")


def too_large(line: int) -> str:
    return (
        f"the record at line {line} is over the limit of {MAX_RECORD // 10**6} MB, so reading "
        "stopped there. Remove it, or export fewer attributes"
    )


def quoted(words: object) -> str:
    return f"'{text.printable(str(words).strip(), 60)}'"


def passage(lines: str) -> str:
    """The first line, and how many follow."""
    first, *rest = lines.strip().split("\n")
    return quoted(first) + (f" and {text.count(len(rest), 'more line')}" if rest else "")


def display_name(path: str) -> str:
    return "standard input" if path == "-" else text.printable(path)


@contextlib.contextmanager
def opened(path: str, warn: Callable[[str], None], show: Callable[[str], None]) -> Iterator[Source]:
    """`-` is standard input. `show` is told how far reading has come."""
    name = display_name(path)
    if path == "-" and sys.stdin is None:
        raise Unreadable("it is closed")
    with contextlib.ExitStack() as stack:
        try:
            file: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
            size = os.fstat(file.fileno()).st_size if file.seekable() else 0
            packed = file.peek(2).startswith(b"\x1f\x8b")
        except OSError as problem:
            raise Unreadable(problem.strerror or str(problem)) from None

        def progress() -> None:
            share = f", {min(1, file.tell() / size):.0%}" if size else ""
            show(f"Reading {name}: line {source.line:,}{share}")

        source = Source(name, gzip.GzipFile(fileobj=file) if packed else file, warn, progress)
        stack.callback(source.report_the_rest)
        yield source
        if source.failure:
            raise Unreadable(source.failure)

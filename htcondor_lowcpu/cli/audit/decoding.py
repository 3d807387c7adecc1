"""From an input's bytes to plain text, without what a terminal or a mailer has added to it."""

from __future__ import annotations

import codecs
import io
import re
import zlib
from typing import Any

_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")  # In text that was saved from a terminal.
# A mail's quoting, and code fences.
_MARKUP = re.compile(r"\n(?=[ >`~])(?= {0,3}[>`~])(?: {0,3}>)* ?(?: *(?:```|~~~)[\w -]*(?=\n))?")


def _as_latin_1(problem: Any) -> tuple[str, int]:
    """HTCondor stores users' bytes as they are, so one file can mix UTF-8 and Latin-1 names."""
    return problem.object[problem.start : problem.end].decode("latin-1"), problem.end


codecs.register_error("lowcpu-latin-1", _as_latin_1)


class PlainText(io.RawIOBase):
    """`block` gives the text. `readable` and `readinto` feed the decoder that is behind it."""

    def __init__(self, stream: io.BufferedIOBase) -> None:
        self.failure = ""  # Why the text ended early. What came before is still worth reading.
        self._stream, self._last = stream, "\n"
        data = io.BufferedReader(self, 1 << 18)
        # Windows PowerShell saves output as UTF-16. No one codec reads both that and UTF-8.
        wide = data.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        self._text = io.TextIOWrapper(data, "utf-16" if wide else "utf-8", "lowcpu-latin-1")

    def readable(self) -> bool:
        return True

    def readinto(self, space: Any) -> int:
        """A failure counts as the end. An exception would make the decoder drop what it holds."""
        try:
            return 0 if self.failure else self._stream.readinto1(space)
        except (OSError, EOFError, zlib.error) as problem:
            self.failure = f"the rest cannot be read: {problem}"
            return 0

    def block(self, size: int) -> str | None:
        """About `size` more characters, to the end of a line. None when there are no more."""
        if not (block := self._text.read(size)):
            return None
        block = _COLOUR.sub("", block + self._text.readline(size)).replace("\ufeff", "")
        # The character before the block shows whether the block starts a line.
        plain = _MARKUP.sub("\n", self._last + block.replace("\xa0", " "))
        self._last = block[-1:] or self._last
        return plain[1:].replace("```", "")

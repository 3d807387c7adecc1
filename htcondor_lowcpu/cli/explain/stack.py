"""The stack of a job that has notice of a hold, or that was held."""

from __future__ import annotations

import contextlib
import itertools
from pathlib import Path
from typing import NamedTuple

from ... import text
from ...condor.attributes import LINE_BREAK

_MOST_FRAMES = 12


class Stack(NamedTuple):
    """These names are also the fields of the JSON output."""

    lines: list[str]  # A heading, and the top frames of the thread that the diagnosis blames.
    file: str | None  # Where the access point keeps the stacks of all of the job's threads.

    def printed_lines(self) -> list[str]:
        rest = [f"All of its stacks are in {self.file}"] if self.file else []
        return ["", "Where it was stuck:", *(f"  | {line}" for line in self.lines), *rest]


def of_run(kept: Path | None, published: str | None) -> Stack | None:
    """`kept` is where its file would be, and `published` is its slot's LowCPUStacks."""
    lines, file = (published or "").split(LINE_BREAK), None
    with contextlib.suppress(OSError):
        if kept:
            stored, file = kept.read_text(errors="replace").splitlines(), str(kept)
            lines = lines if published else stored
    first = [text.printable(line) for line in itertools.takewhile(bool, lines)]
    return Stack(first[: 1 + _MOST_FRAMES], file) if first else None

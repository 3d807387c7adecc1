"""The files in a job's transfer_output_files, and what its node has found under those names.

A starter that is asked for a FIFO waits for ever. So the keeper asks only for what the node has
seen to be a plain file. The slot attribute LowCPUOutputFiles says so, with a code for each name.
"""

from __future__ import annotations

import zlib
from collections.abc import Mapping

PLAIN, DIRECTORY, SPECIAL = "f", "d", "s"
MOST_LISTED = 100
_END = "."  # Tells a list with no files from no list.


def names(listed: object) -> list[str]:
    """Of the job attribute TransferOutput."""
    words = listed.split(",") if isinstance(listed, str) else []
    return list(dict.fromkeys(filter(None, map(str.strip, words))))


def code(name: str) -> str:
    return f"{zlib.crc32(name.encode(errors='replace')):08x}"


def listing(kinds: Mapping[str, str]) -> str:
    """`kinds` is by name, and has the names that exist. Plain files come first."""
    in_order = sorted(kinds, key=lambda name: kinds[name] != PLAIN)[:MOST_LISTED]
    return " ".join([*(kinds[name] + code(name) for name in in_order), _END])


def kinds_in(listed: str) -> dict[str, str]:
    """From a `listing`, by the code of each name."""
    return {word[1:]: word[0] for word in listed.split() if word != _END}

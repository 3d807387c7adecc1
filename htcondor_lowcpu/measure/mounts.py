"""The mounts that a process sees, from its /proc/PID/mountinfo."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from .procfs import Procfs, read_list


class Mount(NamedTuple):
    id: str
    root: str  # The directory of its file system that is mounted. A bind mount has one below "/".
    point: str
    kind: str
    source: str
    options: list[str]  # Those of the file system.


def mounts(proc: Procfs, pid: int | str = "self") -> list[Mount]:
    """In a name the kernel escapes only spaces, tabs, newlines and backslashes."""
    found = []
    listing = os.fsdecode(read_list(f"{proc.root}/{pid}/mountinfo"))
    for line in filter(None, listing.split("\n")):
        mount, _, file_system = line.partition(" - ")
        number, _, _, root, point = map(_unescaped, mount.split(" ")[:5])
        kind, source, options = map(_unescaped, file_system.split(" ")[:3])
        found.append(Mount(number, root, point, kind, source, options.split(",")))
    return found


def _unescaped(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), field)

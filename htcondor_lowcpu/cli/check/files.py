"""Whether the monitor can write its log and its history."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ...condor.config import Config, ToolError
from ...condor.settings import Settings
from .finding import ERROR, WARNING, Finding

# The monitor reads the file's last byte, appends to it, and renames it when it is full.
_WRITABLE = """
[ -c "$0" ] && exit
[ -w "$1" ] && [ -x "$1" ] || exit
[ ! -e "$0" ] || { [ -f "$0" ] && [ -r "$0" ] && [ -w "$0" ]; }
"""


def findings(its: Config, site: Settings) -> Iterator[Finding]:
    """`its` runs tools as the monitor's user."""
    files = ("LOWCPU_HISTORY", site.history, ERROR), ("LOWCPU_LOG", site.log, WARNING)
    for knob, path, level in files:
        if os.path.isdir(directory := os.path.dirname(path)):  # `policy.knobs` names a missing one.
            try:
                its.run("/bin/sh", "-c", _WRITABLE, path, directory)
            except ToolError:
                message = f"The monitor's user cannot write {knob}, {path}."
                yield Finding(level, "files", message, f"Let it write that file and {directory}.")

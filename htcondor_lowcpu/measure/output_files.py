"""Whether a job's output and error files are still in its sandbox. This is part of the reader."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

from . import procfs
from .procfs import UNREADABLE, Procfs

_NAMES = ("_condor_stdout", "_condor_stderr")


def read(proc: Procfs, pids: Iterable[int]) -> Iterator[dict[str, Any]]:
    """For each process, the names that it has `in_place`, and those that it writes to `deleted`."""
    for pid in pids:
        with contextlib.suppress(*UNREADABLE):
            directory = proc.directory(pid)
            environment = b"\0" + procfs.read(f"{directory}/environ")
            named = re.search(rb"\0_CONDOR_SCRATCH_DIR=([^\0]*)", environment)
            sandbox = f"{directory}/root{os.fsdecode(named[1])}" if named else f"{directory}/cwd"
            targets = [os.path.basename(target) for _, target in procfs.open_files(directory)]
            yield {
                "pid": pid,
                "in_place": [name for name in _NAMES if os.path.lexists(f"{sandbox}/{name}")],
                "deleted": [name for name in _NAMES if f"{name} (deleted)" in targets],
            }

"""Which of a job's output files are in its sandbox. This is part of the reader."""

from __future__ import annotations

import contextlib
import os
import re
import stat
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any

from ..core import named_files
from . import procfs
from .procfs import UNREADABLE, Procfs

_NAMES = ("_condor_stdout", "_condor_stderr")
_KINDS = {stat.S_IFREG: named_files.PLAIN, stat.S_IFDIR: named_files.DIRECTORY}
_LONGEST_AD = 4 << 20
_MOST_STEPS = 100


def read(proc: Procfs, pids: Iterable[int]) -> Iterator[dict[str, Any]]:
    """For each process, the names that it has `in_place`, and those that it writes to `deleted`."""
    for pid in pids:
        with contextlib.suppress(*UNREADABLE):
            directory = proc.directory(pid)
            sandbox = _sandbox(directory)
            targets = [os.path.basename(target) for _, target in procfs.open_files(directory)]
            yield {
                "pid": pid,
                "in_place": [name for name in _NAMES if os.path.lexists(f"{sandbox}/{name}")],
                "deleted": [name for name in _NAMES if f"{name} (deleted)" in targets],
            }


def named(proc: Procfs, pids: Iterable[int]) -> Iterator[dict[str, Any]]:
    """What the names in transfer_output_files are, by the first process that shows the sandbox."""
    for pid in pids:
        with contextlib.suppress(*UNREADABLE):
            sandbox = _sandbox(proc.directory(pid))
            with open(f"{sandbox}/.job.ad", encoding="utf-8", errors="replace") as ad:
                (listed,) = re.findall(r'(?mi)^TransferOutput = "(.*)"$', ad.read(_LONGEST_AD))
            kinds = {}
            for name in named_files.names(listed):
                with contextlib.suppress(OSError):
                    kinds[name] = _kind(sandbox, name)
            yield {"pid": pid, "listing": named_files.listing(kinds)}
            return


def _kind(directory: str, name: str) -> str:
    """A path that may leave the sandbox is not followed, as it may lead to a dead mount."""
    parts = list(PurePath(name).parts)
    for _ in range(_MOST_STEPS):
        if not parts:
            return _KINDS.get(stat.S_IFMT(os.stat(directory).st_mode), named_files.SPECIAL)
        if parts[0] == ".." or parts[0].startswith("/"):
            break
        path = f"{directory}/{parts.pop(0)}"
        if os.path.islink(path):
            parts[:0] = PurePath(os.readlink(path)).parts
        else:
            directory = path
    return named_files.SPECIAL


def _sandbox(directory: str) -> str:
    environment = b"\0" + procfs.read(f"{directory}/environ")
    named = re.search(rb"\0_CONDOR_SCRATCH_DIR=([^\0]*)", environment)
    return f"{directory}/root{os.fsdecode(named[1])}" if named else f"{directory}/cwd"

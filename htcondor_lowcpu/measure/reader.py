"""All that is read of a job with its user's rights. Nothing here changes, signals or traces it.

The helper runs this as that user. A pilot and `try` are that user already, and call it themselves.
"""

from __future__ import annotations

import importlib
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from . import file_use, output_files, waits
from .procfs import Procfs

Answer = dict[str, Any]  # About one process or thread. Each has the field "pid".
Answers = dict[int, list[Answer]]  # By that pid.
# What using an answer may raise. It comes from a process that the job's user can tamper with.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)


class Question(NamedTuple):
    """Some processes of one job."""

    starter: int
    pids: Sequence[int]


class Reader(Protocol):
    has_rights: bool  # False if it can read only what any user can.

    def read(self, what: str, questions: Sequence[Question]) -> Answers:
        """`what` is a key of _READERS. A process that cannot be read has no answer."""


def _imported_late(module: str) -> Callable[[Procfs, Sequence[int]], Iterable[Answer]]:
    """The function `read` of a module that would slow the start of every reader."""
    return lambda proc, pids: importlib.import_module(f"{__package__}.{module}").read(proc, pids)


# What can be read, each of the processes of one job.
_READERS: dict[str, Callable[[Procfs, Sequence[int]], Iterable[Answer]]] = {
    "files": file_use.read,
    "waits": waits.read,
    "peers": _imported_late("peers"),
    "stacks": _imported_late("stacks"),  # Only for a process of its own: see slow_reading.py.
    "output": output_files.read,
    "named": output_files.named,
}


def answers(proc: Procfs, what: str, jobs: Sequence[Sequence[int]]) -> Iterator[Answer]:
    if what in ("files", "peers"):  # These pause or search once, however many the processes.
        jobs = [[pid for pids in jobs for pid in pids]]
    for pids in jobs:
        yield from _READERS[what](proc, pids)


class OwnReader:
    """It reads in this process, with this process's rights."""

    def __init__(self, proc: Procfs, has_rights: bool = True) -> None:
        self._proc, self.has_rights = proc, has_rights

    def read(self, what: str, questions: Sequence[Question]) -> Answers:
        found: Answers = {}
        for answer in answers(self._proc, what, [question.pids for question in questions]):
            found.setdefault(answer["pid"], []).append(answer)
        return found


class _OwnProcesses(Procfs):
    """Under Yama the reader has a right that would reach others' processes, and pids are reused."""

    def directory(self, pid: int) -> str:
        if os.stat(f"{self.root}/{pid}/stat").st_uid != os.geteuid():
            raise PermissionError(f"process {pid} is another user's")
        return super().directory(pid)


def main() -> None:
    """The arguments are what to read, and then each job's pids with commas between them."""
    what, *jobs = sys.argv[1:]
    for answer in answers(_OwnProcesses(), what, [list(map(int, job.split(","))) for job in jobs]):
        print(json.dumps(answer), flush=what == "stacks")
    sys.stdout.flush()
    os._exit(0)  # Tidying up would take a tenth of its time.

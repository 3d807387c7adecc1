"""How much file I/O some processes have done, and which of their threads wait for a file system.

This is part of the reader. It gives only numbers, and no path.
"""

from __future__ import annotations

import contextlib
import os
import re
import time
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

from ..core.process import PAGE_BYTES
from . import procfs, waits
from .procfs import Procfs

Use = dict[str, Any]

# A smaller mapping holds only a program's status. Java's has 32 kB, and is rewritten all the time.
LEAST_MAPPED_BYTES = 256 << 10
_MOST_THREADS = 2000  # Of one process.
_CONFIRMATION_SECONDS = 0.02
_NEVER_ON_FILES = ("poll", "select", "epoll", "child", "futex", "sleep", "signal", "lock")
_SHARED_MAPPING = re.compile(rb"(?m)^(\w+)-(\w+) r(.).s \S+ \S+ \d+ +/(?!dev/|memfd:|SYSV)")
_FUSE = re.compile("request_wait_answer|fuse_simple")  # Where its callers wait, in state S.


def read(proc: Procfs, pids: Iterable[int]) -> Iterator[Use]:
    """For each process: `waits` and, if this user may read them, the fields of `_figures`."""
    waiting = []
    for pid in pids:
        with contextlib.suppress(*waits.UNREADABLE):
            directory = proc.directory(pid)
            use: Use = {"pid": pid, "waits": _waits(directory)}
            with contextlib.suppress(PermissionError, FileNotFoundError):
                use.update(_figures(directory))
            if use["waits"]:
                waiting.append(use)
            else:
                yield use
    # A healthy file system makes its callers wait too, but not at two moments in a row.
    if waiting:
        time.sleep(_CONFIRMATION_SECONDS)
    for use in waiting:
        use["waits"] = {}
        with contextlib.suppress(*waits.UNREADABLE):
            use["waits"] = _waits(proc.directory(use["pid"]))
        yield use


def _figures(directory: str) -> Use:
    io = [int(figure) for figure in procfs.read(f"{directory}/io").split()[1::2]]
    files = list(procfs.open_files(directory))
    mappings = [
        (int(end, 16) - int(start, 16), mode)
        for start, end, mode in _SHARED_MAPPING.findall(procfs.read_list(f"{directory}/maps"))
    ]
    has_mapped_data = sum(size for size, _ in mappings) >= LEAST_MAPPED_BYTES
    return {
        # Bytes read and written by calls of any kind, bytes read from and sent to storage, and
        # the number of calls that wrote.
        "totals": [io[line] for line in (0, 1, 4, 5, 3)],
        "positions": dict(_positions(directory, files)),
        "has_socket": any(target.startswith("socket:") for _, target in files),
        "mapped": sum(size for size, mode in mappings if mode == b"w"),
        # Bytes of files that are in its memory. Without a mapping of data, those are only code.
        "touched": has_mapped_data * int(procfs.read(f"{directory}/statm").split()[2]) * PAGE_BYTES,
    }


def _positions(directory: str, files: list[tuple[str, str]]) -> Iterator[tuple[str, int]]:
    """How far the process has come in each of its open files."""
    for number, path in files:
        if waits.is_file(path):
            with contextlib.suppress(FileNotFoundError):
                yield _digest(path), int(procfs.read(f"{directory}/fdinfo/{number}").split()[1])


def _waits(directory: str) -> dict[str, list[Any]]:
    """For each thread that waits for a file system: its call, its wake-ups and its answers."""
    found = {}
    for thread in os.listdir(f"{directory}/task")[:_MOST_THREADS]:
        with contextlib.suppress(*waits.UNREADABLE):
            if wait := _wait(f"{directory}/task/{thread}"):
                found[thread] = wait
    return found


def _wait(task: str) -> list[Any] | None:
    call = _text(task, "syscall")
    if call.startswith("running") or waits.kind_of_call(call) in _NEVER_ON_FILES:
        return None
    file: waits.Wait = {}
    with contextlib.suppress(*waits.UNREADABLE):
        file = waits.of_thread(task)["files"][0]
    status = procfs.read(f"{task}/stat").rpartition(b") ")[2].split()
    on_fuse = _FUSE.search(_text(task, "wchan")) or file.get("type", "").startswith("fuse")
    if not (file.get("kind") == "file" or on_fuse or status[0] in (b"D", b"I")):
        return None
    wakes = int(re.findall(r"\nvoluntary_ctxt_switches:\s*(\d+)", _text(task, "status"))[-1])
    # A wake-up alone is no answer, as a dead NFS mount wakes its callers to try again. FUSE wakes
    # them only with an answer. And if the call cannot be seen, wake-ups are all that there is.
    answers = wakes if on_fuse or not call else _nfs_answers(task, file.get("mount", ""))
    # One long call shows its progress in the thread's I/O totals, or in its page faults.
    progress = call, file.get("path"), _text(task, "io"), status[7], status[9]
    return [_digest(repr(progress)), wakes, answers]


def _nfs_answers(task: str, mount: str) -> int:
    """The bytes that the server of this mount has sent. 0 for another kind of file system."""
    listing = procfs.read_list(f"{task}/../../mountstats") if mount else b""
    for device in os.fsdecode(listing).split("\ndevice "):
        if f" mounted on {mount} with fstype nfs" in device.replace(r"\040", " "):
            return sum(map(int, re.findall(r"(?m)^\s+[A-Z_]+:(?: \d+){4} (\d+)", device)))
    return 0


def _text(task: str, name: str) -> str:
    """Empty if this user may not read it, or this kernel has no such file."""
    try:
        return os.fsdecode(procfs.read(f"{task}/{name}"))
    except (PermissionError, FileNotFoundError):
        return ""


def _digest(text: str) -> str:
    return str(zlib.crc32(os.fsencode(text)))

"""The few files of /proc that any user may read about any process."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator

from ..core.process import Process

# What a read raises once its process has exited. Other errors mean that we may not look.
GONE = (FileNotFoundError, ProcessLookupError)
UNREADABLE = (OSError, ValueError, IndexError)  # Either of those, or a file that makes no sense.
_MOST_DESCRIPTORS = 1024


def read(path: str) -> bytes:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return reread(descriptor)
    finally:
        os.close(descriptor)


def read_list(path: str) -> bytes:
    """For a file with entries of any length. The kernel ends a read early before a long one."""
    with open(path, "rb") as file:
        return file.read()


def reread(descriptor: int) -> bytes:
    """The present content of an open kernel file, which comes about a page at a time."""
    data = chunk = os.pread(descriptor, 4096, 0)
    while len(chunk) > 2048:
        chunk = os.pread(descriptor, 4096, len(data))
        data += chunk
    return data


def open_files(directory: str, most: int = _MOST_DESCRIPTORS) -> Iterator[tuple[str, str]]:
    """A process's first descriptors, with what each is. This needs its user's rights."""
    for number in os.listdir(f"{directory}/fd")[:most]:
        with contextlib.suppress(FileNotFoundError):
            yield number, os.readlink(f"{directory}/fd/{number}")


def socket_inodes(directory: str, most: int = _MOST_DESCRIPTORS) -> set[int]:
    targets = (target for _, target in open_files(directory, most))
    return {int(target[8:-1]) for target in targets if target.startswith("socket:[")}


class Procfs:
    """Methods raise one of GONE for a process that has exited, unless they say otherwise."""

    def __init__(self, root: str = "/proc") -> None:
        self.root = root

    def directory(self, pid: int) -> str:
        return f"{self.root}/{pid}"

    def file(self, pid: int | str, name: str) -> bytes:
        return read(f"{self.root}/{pid}/{name}")

    def uptime(self) -> float:
        return float(read(f"{self.root}/uptime").split()[0])

    def has_yama(self) -> bool:
        """If so, a user needs CAP_SYS_PTRACE to read their own processes' calls and memory."""
        try:
            return self.file("sys", "kernel/yama/ptrace_scope").strip() in (b"1", b"2")
        except FileNotFoundError:
            return False

    def pids(self) -> list[int]:
        return [int(name) for name in os.listdir(self.root) if name.isdigit()]

    def process(self, pid: int, within: str = "") -> Process | None:
        """None if it has exited."""
        try:
            line = read(f"{self.root}/{within}{pid}/stat")
        except GONE:
            return None
        # The name is the job's to choose: it may hold spaces, brackets and newlines.
        head, _, tail = line.rpartition(b") ")
        field = tail.split(None, 31)
        return Process(
            pid,
            head.partition(b"(")[2],
            field[0],
            int(field[1]),
            int(field[3]),
            int(field[7]),
            int(field[8]),
            int(field[11]) + int(field[12]),
            int(field[13]) + int(field[14]),
            int(field[17]),
            int(field[19]),
            int(field[21]),
            int(field[30]),
            int(field[6]),
        )

    def ancestors(self, pid: int) -> list[Process]:
        """Its parent first."""
        found: list[Process] = []
        process = self.process(pid)
        while process and (process := self.process(process.parent)) and process not in found:
            found.append(process)
        return found

    def threads(self, process: Process) -> list[int]:
        if process.threads == 1:
            return [process.pid]
        try:
            return [int(name) for name in os.listdir(f"{self.root}/{process.pid}/task")]
        except GONE:
            return []

    def tasks(self, process: Process) -> list[Process]:
        """Its threads, each with its own id, name and state."""
        if process.threads == 1:
            return [process]
        found = (self.process(thread, f"{process.pid}/task/") for thread in self.threads(process))
        return [thread for thread in found if thread]

    def cpu_clock(self, pid: int) -> float:
        """Its threads' CPU seconds, exactly, as clock_getcpuclockid(3) gives them. 0 if gone."""
        try:
            return time.clock_gettime(~pid << 3 | 2)
        except OSError:
            return 0.0

    def children(self, process: Process) -> list[int]:
        """The kernel may leave one out while another exits, so absence here proves nothing."""
        found: list[int] = []
        for thread in self.threads(process):
            try:
                found += map(int, self.file(process.pid, f"task/{thread}/children").split())
            except GONE:
                continue
        return found

    def arguments(self, pid: int) -> list[bytes]:
        return self.file(pid, "cmdline").rstrip(b"\0").split(b"\0")

    def real_user(self, pid: int) -> int:
        return int(self.file(pid, "status").rpartition(b"\nUid:")[2].split(None, 1)[0])

    def oom_score_adjustment(self, pid: int) -> int:
        return int(self.file(pid, "oom_score_adj"))

"""What each thread of some processes waits for. This is part of the reader.

It never attaches to a process, and never opens a file that a job has open: that may be on a dead
mount. Of a process's memory it reads only the path or the descriptors that a system call was given.
"""

from __future__ import annotations

import contextlib
import os
import re
import struct
import time
from collections.abc import Iterator, Sequence
from typing import Any

from .mounts import mounts
from .procfs import Procfs

Wait = dict[str, Any]

_MOST_THREADS, _MOST_DESCRIPTORS = 2000, 64
UNREADABLE = (OSError, ValueError, IndexError, OverflowError, struct.error)
_AT_FDCWD = -100
_MACHINE = os.uname().machine
_MOST_SELECTED = 1024
_PAUSES = (0.01, 0.02, 0.04, 0.08)  # Before each further look at a thread that was awake.
_REMOTE = re.compile("nfs|fuse|ceph|lustre|gpfs|beegfs|cifs|smb|afs|9p|autofs|panfs")
# fmt: off
_CALLS = {  # Their numbers on x86_64, and on aarch64.
    "read": ("0 17 19 45 47 295 299", "63 65 67 69 207 212 243"),
    "write": ("1 18 20 44 46 296 307", "64 66 68 70 206 211 269"),
    "use": ("3 5 42 43 74 75 77 138 217 288", "44 46 57 61 80 82 83 202 203 242"),
    "lock": ("72 73", "25 32"),
    "path": ("2 4 6 21 59 80 82 83 85 87 89 137", "43 49 221"),
    "path at": ("257 258 262 263 264 267 269 316 332 437 439", "34 35 38 48 56 78 79 276 291 437 439"),  # noqa: E501
    "poll": ("7 271", "73"),
    "select": ("23 270", "72"),
    "epoll": ("232 281 441", "22 441"),
    "child": ("56 58 61 247 435", "95 220 260 435"),
    "futex": ("202", "98"),
    "sleep": ("35 230", "101 115"),
    "signal": ("34 128 130", "133 137"),
    "restart": ("219", "128"),
}
# fmt: on
_CALL_BY_NUMBER = {
    (machine, number): call
    for call, numbers in _CALLS.items()
    for machine, its_numbers in zip(("x86_64", "aarch64"), numbers)
    for number in its_numbers.split()
}


_TIMEOUT_ARGUMENT = {"poll": 2, "epoll": 3, "select": 4}
# ppoll, select, pselect6 and epoll_pwait2 point to their timeout. The others give milliseconds.
_POINT_TO_TIMEOUT = ("271", "73", "23", "270", "72", "441")
_PRIVATE_FUTEX_WAITS = (128, 137, 393)


class _Awake(ValueError):
    """The thread was in no system call, or left its call while that was being read."""


def read(proc: Procfs, pids: Sequence[int]) -> list[Wait]:
    """One for each thread of this job that is blocked in a known way, and that may be read."""
    threads: list[tuple[int, str]] = []
    for pid in pids:
        with contextlib.suppress(*UNREADABLE):
            listed = os.listdir(f"{proc.directory(pid)}/task")[: _MOST_THREADS - len(threads)]
            threads += [(pid, thread) for thread in listed]
    waits: list[Wait] = []
    for pause in (*_PAUSES, 0):
        awake = []
        for pid, thread in threads:
            try:
                wait = of_thread(f"{proc.directory(pid)}/task/{thread}")
                waits.append({"pid": pid, "thread": int(thread), **wait})
            except _Awake:
                awake.append((pid, thread))
            except UNREADABLE:
                continue
        if not (threads := awake):
            break
        time.sleep(pause)
    waits += _dead_children(proc, pids)
    _find_other_ends(proc, pids, [file for wait in waits for file in wait.get("files", ())])
    return waits


def _dead_children(proc: Procfs, pids: Sequence[int]) -> Iterator[Wait]:
    """Those that have ended badly and have not been waited for, with their statuses."""
    for pid in pids:
        with contextlib.suppress(*UNREADABLE):
            parent = proc.process(pid)
            for child in set(proc.children(parent) if parent else ()).difference(pids):
                fields = proc.file(child, "stat").rpartition(b") ")[2].split()
                if fields[0] == b"Z" and int(fields[49]):
                    yield {"pid": pid, "dead_child": int(fields[49])}


def _find_other_ends(proc: Procfs, pids: Sequence[int], files: list[Wait]) -> None:
    """Give each pipe and Unix socket the processes of the job that have its other end."""
    inodes = {file["inode"] for file in files if file["kind"] == "socket"}
    if inodes:
        from .sockets import unix_peer  # Only here, as it slows the start of the reader.

        peers = {inode: unix_peer(inode) for inode in inodes}
        for file in files:
            if file["kind"] == "socket" and (peer := peers[file["inode"]]):
                file.update(kind="unix", link=f"socket:[{peer[0]}]", path=peer[1])
    joined = [file for file in files if "link" in file]
    holders = _holders(proc, pids) if joined else {}
    for file in joined:
        file["other_end"] = holders.get((file.pop("link"), not file["writing"]), [])


def kind_of_call(line: str) -> str | None:
    """From a thread's file `syscall`. None for a call that is not in the table."""
    words = line.split()
    is_64_bit = len(words) == 9 and int(words[7], 16) >= 1 << 32  # Others have other numbers.
    call = _CALL_BY_NUMBER.get((_MACHINE, words[0])) if is_64_bit else None
    return _restarted(*(int(word, 16) for word in words[1:4])) if call == "restart" else call


def _restarted(first: int, second: int, third: int) -> str | None:
    """A sleep, a poll or a timed futex wait goes on as restart_syscall after a job is suspended.

    Only the arguments, which it keeps, tell the three apart.
    """
    if first < 4096:  # No address, but a clock to sleep by. A poll of nothing has -1 for no timer.
        return "poll" if third & 0xFFFFFFFF == 0xFFFFFFFF else "sleep"
    if second >= 1 << 16:  # Where nanosleep puts the time that is left.
        return "sleep"
    if second == 0 or second in _PRIVATE_FUTEX_WAITS:  # 0 may also be a sleep, which is as timed.
        return "futex"
    return None if second in (9, 265) else "poll"  # Those are futex waits, or so many descriptors.


def is_file(path: str) -> bool:
    """Of what a descriptor's link says. It may also be a FIFO or a directory."""
    return bool(re.match(r"/(?!dev/(?!shm/)|proc/|sys/)", path))


def _text(path: str) -> str:
    with open(path, encoding="utf-8", errors="replace") as file:
        return file.read()


def _memory(task: str, address: int, length: int) -> bytes:
    with open(f"{task}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), length, address)


def of_thread(task: str) -> Wait:
    """`task` is its directory in /proc. The field "at" has its stack and program counters."""
    line = _text(f"{task}/syscall")
    call = kind_of_call(line)
    if call is None:
        raise _Awake if line.startswith("running") else ValueError
    number, *words = line.split()
    arguments = [int(word, 16) for word in words[:6]]
    if call == "futex":
        timed = arguments[3] != 0 or _CALL_BY_NUMBER[_MACHINE, number] == "restart"
        return {"call": call, "at": words[6:], "shared": not arguments[1] & 128, "timed": timed}
    first, kernel = struct.unpack_from("i", struct.pack("Q", arguments[0]))[0], _kernel_place(task)
    if call.startswith("path"):
        base, address = (first, arguments[1]) if call == "path at" else (_AT_FDCWD, arguments[0])
        call, files = "open", [_path(task, base, address, "partner" in kernel or "fifo" in kernel)]
    else:
        waited = list(_descriptors(task, call, first, arguments))[:_MOST_DESCRIPTORS]
        polled = call in ("poll", "select", "epoll")  # No ordinary file makes these wait.
        files = [_open_file(task, *each, polled or "pipe" in kernel) for each in waited]
        if polled:
            call = "poll" if files else _empty_poll(number, call, first, arguments)
    if _text(f"{task}/syscall") != line:  # It has moved on, so the memory may have held anything.
        raise _Awake
    return {"call": call, "at": words[6:], "files": files}


def _empty_poll(number: str, call: str, first: int, arguments: list[int]) -> str:
    """With no descriptors, only its timeout or a signal can end it."""
    given = {"select": first > _MOST_SELECTED, "poll": arguments[1] > _MOST_DESCRIPTORS}
    if given.get(call):
        raise ValueError  # It has more descriptors than were read.
    timeout = arguments[_TIMEOUT_ARGUMENT[call]]
    endless = timeout == 0 if number in _POINT_TO_TIMEOUT else timeout & 1 << 31
    return "signal" if endless else "sleep"


def _kernel_place(task: str) -> str:
    return _text(f"{task}/wchan") if os.path.exists(f"{task}/wchan") else ""


def _descriptors(
    task: str, call: str, first: int, arguments: list[int]
) -> Iterator[tuple[int, bool]]:
    """Those that a call waits on, each with whether it wants to write."""
    if call in ("read", "write", "use", "lock"):
        yield first, call == "write"
    elif call == "poll" and arguments[1]:
        entries = _memory(task, arguments[0], 8 * min(arguments[1], _MOST_DESCRIPTORS))
        wanted = struct.iter_unpack("ihh", entries)
        yield from ((number, bool(events & 4)) for number, events, _ in wanted if number >= 0)
    elif call == "select":
        count = min(first, _MOST_SELECTED)
        for address, writing in ((arguments[1], False), (arguments[2], True)):
            bits = _memory(task, address, count // 8 + 1) if address else b""
            chosen = int.from_bytes(bits, "little")
            yield from ((n, writing) for n in range(count) if chosen >> n & 1)
    elif call == "epoll":
        listed = re.findall(r"tfd:\s*(\d+) events:\s*(\w+)", _text(f"{task}/fdinfo/{first}"))
        yield from ((int(number), int(events, 16) & 5 == 4) for number, events in listed)


def _open_file(task: str, number: int, writing: bool, is_fifo: bool) -> Wait:
    target = os.readlink(f"{task}/fd/{number}")
    if target.startswith("socket:["):
        return {"kind": "socket", "inode": int(target[8:-1]), "writing": writing}
    if target.startswith("pipe:["):
        return {"kind": "pipe", "link": target, "writing": writing}
    if re.fullmatch(r"/dev/(tty\w*|pts/\d+)", target):
        return {"kind": "terminal"}
    if not is_file(target):
        return {"kind": "other"}
    if is_fifo:
        return {"kind": "fifo", "path": target, "writing": writing}
    mount = re.findall(r"mnt_id:\s*(\d+)", _text(f"{task}/fdinfo/{number}"))
    return {"kind": "file", "path": target, **_mount(task, mount[0], target)}


def _path(task: str, base: int, address: int, is_fifo: bool) -> Wait:
    given = os.fsdecode(_memory(task, address, 4096).partition(b"\0")[0])
    directory = os.readlink(f"{task}/cwd" if base == _AT_FDCWD else f"{task}/fd/{base}")
    path = os.path.normpath(os.path.join(directory, given))
    if is_fifo:
        return {"kind": "fifo", "path": path}
    return {"kind": "file", "path": path, **_mount(task, "", path)}


def _mount(task: str, mount_id: str, path: str) -> Wait:
    """Without an id, the deepest remote one above the path. Links often lead out of local ones."""
    found: Wait = {}
    for mount in mounts(Procfs(task), "."):
        longer = len(mount.point) >= len(found.get("mount", ""))
        above = f"{path}/".startswith(f"{mount.point}/") and longer
        if mount.id == mount_id or (not mount_id and above and _REMOTE.match(mount.kind)):
            server = f" {mount.source}" if ":/" in mount.source else ""
            found = {"mount": mount.point, "type": mount.kind + server}
    return found


def _holders(proc: Procfs, pids: Sequence[int]) -> dict[tuple[str, bool], list[int]]:
    """By pipe or socket, and by whether it is an end for writing. The link's own mode says that."""
    holders: dict[tuple[str, bool], set[int]] = {}
    for pid in pids:
        with contextlib.suppress(OSError):
            for link in list(os.scandir(f"{proc.directory(pid)}/fd")):
                mode, target = link.stat(follow_symlinks=False).st_mode, os.readlink(link)
                for writing, bit in ((True, 0o200), (False, 0o400)):
                    if mode & bit and target.startswith(("pipe:", "socket:")):
                        holders.setdefault((target, writing), set()).add(pid)
    return {end: sorted(pids) for end, pids in holders.items()}

"""The stacks of a job's threads. This is part of the reader.

Each answer is about some threads of one process that have the same stack. A frame is a function,
a file without its directories, a line or 0, and whether the frame is the program's own.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import re
import signal
import subprocess
from collections.abc import Iterator, Sequence
from typing import Any

from . import procfs, waits
from .core_file import Registers
from .helper_socket import SLOW_SECONDS
from .native_stacks import Frame, Memory
from .procfs import Procfs

Shown = tuple[str, str, int, bool]
Threads = dict[int, tuple[Registers, bytes]]

_SPY_SECONDS = 3
_MOST_PROCESSES, _MOST_THREADS, _MOST_FRAMES = 256, 512, 40  # The threads are of the whole job.
_CAPABILITY_VERSION = 0x20080522
_FAILURES = (*waits.UNREADABLE, KeyError, subprocess.SubprocessError)
# The distribution's binaries, and the runtimes that a job may bring along.
_SYSTEM_BINARY = re.compile(
    r"(/usr)?/(lib|lib64|bin|sbin)/"
    r"|.*/((libc|libpthread|libstdc\+\+|libgomp|libomp|libR|libjvm|libjli)[-.]|libjulia|node$|perl$)"
)
_INTERPRETER = re.compile(r".*/((lib)?python[^/]*$|lib-dynload/)")
_SYSTEM_FUNCTION = re.compile(r"std::|_|0x")
_SYSTEM_SOURCE = re.compile(r"/python3|-packages/|^<fro")
_DECORATION = re.compile(r"^__GI_|@.*|\(anonymous namespace\)::")
_BRACKETS = re.compile(r"<[^<>]*>|\([^()]*\)( const)?|\[[^][]*\]")


def read(proc: Procfs, pids: Sequence[int]) -> Iterator[dict[str, Any]]:
    """The threads' waits come first, so that the stacks can be told apart by them."""
    room, copied = _MOST_THREADS, {}
    signal.alarm(SLOW_SECONDS)  # Nobody waits for it any longer.
    yield from waits.read(proc, pids)
    for pid in pids[:_MOST_PROCESSES]:
        with contextlib.suppress(*_FAILURES):
            memory = Memory(proc.directory(pid))
            copied[pid] = memory, _copy_stacks(proc.directory(pid), memory, max(1, room))
            room -= len(copied[pid][1])
    _give_up_capabilities()
    for pid in pids[:_MOST_PROCESSES]:
        native: dict[int, list[Frame]] = {}
        with contextlib.suppress(*_FAILURES):
            memory, threads = copied[pid]
            native = memory.frames(threads) if threads else {}
        python: dict[int, list[Shown]] = {}
        with contextlib.suppress(*_FAILURES):
            python = dict(_python_frames(proc.directory(pid), pid))
        alike: dict[tuple[Shown, ...], list[int]] = {}
        for thread in {**native, **python}:
            alike.setdefault(_joined(native.get(thread, []), python.get(thread)), []).append(thread)
        for frames, numbers in alike.items():
            yield {"pid": pid, "threads": numbers, "frames": frames}


def _copy_stacks(directory: str, memory: Memory, most: int) -> Threads:
    """Of the threads that are blocked. A thread that moves on meanwhile is left out."""
    found = {}
    for thread in os.listdir(f"{directory}/task")[:most] if os.uname().machine == "x86_64" else ():
        with contextlib.suppress(*waits.UNREADABLE):
            call = procfs.read(f"{directory}/task/{thread}/syscall")
            registers = Registers(*(int(word, 16) for word in call.split()[-2:]))
            stack = memory.stack(registers)
            is_64_bit = registers.stack >= 1 << 32
            if is_64_bit and procfs.read(f"{directory}/task/{thread}/syscall") == call:
                found[int(thread)] = registers, stack
    return found


def _give_up_capabilities() -> None:
    """Under Yama the reader has CAP_SYS_PTRACE. No program that parses a job's data may have it.

    py-spy can then no longer read the job.
    """
    header, none = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    # Only `try` can be root, and root's children get every capability back.
    if os.getuid() and ctypes.CDLL(None, use_errno=True).capset(header, none):
        raise OSError(ctypes.get_errno(), "cannot give up capabilities")


def _joined(native: list[Frame], python: list[Shown] | None) -> tuple[Shown, ...]:
    """A Python thread's own frames stand in for those of its interpreter."""
    frames = []
    # In a binary that has lines, a frame without one is of a library that was linked in.
    with_lines = {frame.binary for frame in native if frame.line}
    for function, file, line, binary in native:
        is_interpreter = _INTERPRETER.match(binary)
        if python and is_interpreter:
            break
        function = _plain_name(function)
        is_system = (
            is_interpreter or _SYSTEM_BINARY.match(binary) or _SYSTEM_FUNCTION.match(function)
        )
        is_linked_in = binary in with_lines and not line
        frames.append((function, file, line, not (is_system or is_linked_in or python)))
    # The C library's private functions have no names, and would crowd the program's frames out.
    telling = [each for each in frames if not (each[0][:2] == "0x" and each[1][:5] == "libc.")]
    return (*(telling or frames), *(python or ()))[:_MOST_FRAMES]


def _plain_name(function: str) -> str:
    """Without a symbol's version, and without the types of a C++ function."""
    shorter, changes = _DECORATION.sub("", function), 1
    while changes:
        shorter, changes = _BRACKETS.subn("", shorter)
    return (shorter.split() or [function])[-1][-100:]


def _python_frames(directory: str, pid: int) -> Iterator[tuple[int, list[Shown]]]:
    """By thread, if py-spy is installed."""
    if not os.path.basename(os.readlink(f"{directory}/exe")).startswith("python"):
        return
    command = ["py-spy", "dump", "--nonblocking", "--json", "--pid", str(pid)]
    dump = subprocess.run(command, capture_output=True, timeout=_SPY_SECONDS, check=True)
    threads, ids = json.loads(dump.stdout), _thread_ids(directory)
    for thread in threads:
        # Before Python 3.11, and after a fork, py-spy has no right id. The oldest comes last.
        if number := ids.get(thread["os_thread_id"], pid if thread is threads[-1] else None):
            frames = thread["frames"]
            # multiprocessing starts its workers with `python -c`.
            is_worker = any(frame["name"] == "spawn_main" for frame in frames)
            yield number, [_python_frame(frame, is_worker) for frame in frames]


def _python_frame(frame: dict[str, Any], is_worker: bool) -> Shown:
    name, path = frame["name"], frame["filename"]
    is_system = _SYSTEM_SOURCE.search(path) or (is_worker and path == "<string>")
    return (
        name if name[0] == "<" else f"{name}()",
        os.path.basename(path),
        frame["line"],
        not is_system,
    )


def _thread_ids(directory: str) -> dict[int, int]:
    """Our id of each thread, by the id that it has in its own pid namespace."""
    ids = {}
    for thread in os.listdir(f"{directory}/task")[:_MOST_THREADS]:
        with contextlib.suppress(*waits.UNREADABLE):
            status = procfs.read(f"{directory}/task/{thread}/status")
            ids[int(re.findall(rb"(?m)^NSpid:.*\b(\d+)$", status)[-1])] = int(thread)
    return ids

"""The native stacks of a process's blocked threads, unwound by elfutils. Nothing is stopped.

The kernel shows a blocked thread's stack pointer and program counter. Those and a copy of the top
of the stack go into a core file, which holds the job's data and so exists only in memory.
"""

from __future__ import annotations

import contextlib
import os
import re
import struct
import subprocess
from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from . import core_file, procfs
from .core_file import Mapping, Registers

_STACK_BYTES, _PAGE, _MOST_FRAMES = 256 << 10, 4096, 64
_SECONDS, _GUESSES = 10, 8
_LONGEST_FUNCTION = 64 << 10
_MAPPING = re.compile(rb"(?m)^(\w+)-(\w+) ..(.). (\w+) \S+ \d+ *(/.*)?")
_THREAD = re.compile(r"(?m)^TID (\d+):\n((?:[# ].*\n)*)")
_FRAME = re.compile(r"(?m)^#\d+ +0x(\w+) ?(.*)\n(?: +(.*?):(\d+)(?::\d+)?\n)?")
_C_LIBRARY = re.compile(r".*/lib(c|pthread)[-.]")
_ENTRY, _ENTRY_BYTES = 9, 64  # The key of the program's start in its auxv, and that code's size.
# Machine code: a direct call, the stub that leads to another library, and the start of a frame.
_CALL, _STUB, _NEW_FRAME = 0xE8, re.compile(rb"(\xf3\x0f\x1e\xfa)?\xf2?\xff\x25"), b"\x48\x89\xe5"
_INDIRECT_CALL = re.compile(rb"(?s)\xff([\xd0-\xd7\x10-\x13\x16\x17]|[\x14\x50-\x57].|\x15....)\Z")


class Frame(NamedTuple):
    function: str  # An offset in its binary, if it has no name.
    file: str  # Of its source if there is a line, and otherwise its binary. Without directories.
    line: int
    binary: str  # Its path.


class _Unwound(NamedTuple):
    frames: list[Frame]
    last_address: int
    is_whole: bool


class Memory:
    """Opening a process's memory may need a right that reading it does not."""

    def __init__(self, directory: str) -> None:
        self._root = os.fsencode(f"{directory}/root")  # A container has files of its own.
        self._auxv = procfs.read(f"{directory}/auxv")
        self._mappings = [
            Mapping(int(start, 16), int(end, 16), int(offset, 16), path, mode == b"x")
            for start, end, mode, offset, path in _MAPPING.findall(
                procfs.read_list(f"{directory}/maps")
            )
        ]
        self._starts = [mapping.start for mapping in self._mappings]
        self._file = os.open(f"{directory}/mem", os.O_RDONLY)

    def _read(self, address: int, size: int) -> bytes:
        with contextlib.suppress(OSError, OverflowError):
            return os.pread(self._file, size, address)
        return b""

    def _mapping(self, address: int) -> Mapping:
        found = self._mappings[bisect_right(self._starts, address) - 1]
        return found if found.start <= address < found.end else Mapping(0, 0, 0, b"", False)

    def stack(self, registers: Registers) -> bytes:
        """From the start of the page that the stack pointer is in."""
        end = min(registers.stack + _STACK_BYTES, self._mapping(registers.stack).end)
        return self._read(registers.stack & -_PAGE, max(0, end - (registers.stack & -_PAGE)))

    def frames(self, threads: dict[int, tuple[Registers, bytes]]) -> dict[int, list[Frame]]:
        """By thread, the innermost first. Each thread is given with its `stack`."""
        stacks = {registers.stack & -_PAGE: stack for registers, stack in threads.values()}
        found = self._unwind({number: thread[0] for number, thread in threads.items()}, stacks)
        guesses: list[tuple[int, Registers]] = []
        for number, (_, last_address, is_whole) in found.items():
            registers, stack = threads[number]
            likely = () if is_whole else self._frame_pointers(registers, stack, last_address)
            guesses += [
                (number, registers._replace(frame=each)) for each in islice(likely, _GUESSES)
            ]
        tries = {index: registers for index, (_, registers) in enumerate(guesses, 1)}
        # A wrong guess would have to lead all the way back by chance. The first that does is taken.
        for index, again in sorted(self._unwind(tries, stacks).items()) if tries else ():
            number = guesses[index - 1][0]
            if again.is_whole and not found[number].is_whole:
                found[number] = again
        return {number: unwound.frames for number, unwound in found.items()}

    def _unwind(
        self, threads: dict[int, Registers], stacks: dict[int, bytes]
    ) -> dict[int, _Unwound]:
        binaries = {mapping.path for mapping in self._mappings if mapping.is_code} - {b""}
        files = [
            each._replace(path=self._root + each.path)
            for each in self._mappings
            if each.path in binaries
        ]
        headers = {file.start: self._read(file.start, _PAGE) for file in files if not file.offset}
        with open(os.memfd_create("core"), "wb") as core:
            core.write(core_file.build(threads, {**headers, **stacks}, files, self._auxv))
            core.flush()
            done = subprocess.run(
                [
                    "eu-stack",
                    "--source",
                    "--inlines",
                    f"-n{_MOST_FRAMES}",
                    "--core=/proc/self/fd/0",
                ],
                stdin=core,
                capture_output=True,
                timeout=_SECONDS,
                env={"PATH": os.environ["PATH"], "DEBUGINFOD_URLS": ""},
                encoding="utf-8",
                errors="replace",
            )
        found = {}
        for number, listing in _THREAD.findall(done.stdout):
            rows = [(int(row[0], 16), row[1], row[2], row[3]) for row in _FRAME.findall(listing)]
            # Beyond code that is no file's, as Java compiles it, elfutils can only guess.
            known = [self._mapping(row[0]).path in binaries for row in rows] + [False]
            if rows := rows[: known.index(False)]:
                frames = [self._frame(*row) for row in rows]
                found[int(number)] = _Unwound(
                    frames, rows[-1][0], self._is_whole(rows[-1][0], frames)
                )
        return found

    def _is_whole(self, address: int, frames: list[Frame]) -> bool:
        """A stack goes back to the program's start, or to where the C library starts threads."""
        entry = dict(struct.iter_unpack("2Q", self._auxv)).get(_ENTRY, 0)
        in_library = [bool(_C_LIBRARY.match(frame.binary)) for frame in frames]
        is_thread = in_library[-1] and not all(in_library)
        return is_thread or 0 <= address - entry < _ENTRY_BYTES or len(frames) >= _MOST_FRAMES

    def _frame(self, address: int, function: str, source: str, line: str) -> Frame:
        mapping = self._mapping(address)
        binary = mapping.path.decode(errors="replace")
        function = function or f"{address - mapping.start + mapping.offset:#x}"
        return Frame(function, os.path.basename(source or binary), int(line or 0), binary)

    def _frame_pointers(self, registers: Registers, stack: bytes, address: int) -> Iterator[int]:
        """What the function at `address` may have had. Code that is not optimised needs it.

        A frame pointer points to the one before, and next to that is where the function returns
        to. Calls that have ended leave such pairs too, so the call must fit the function.
        """
        page = registers.stack & -_PAGE
        words = struct.unpack_from(f"{len(stack) // 8}Q", stack)
        for at in range((registers.stack - page) // 8, len(words) - 1):
            if self._mapping(words[at + 1]).is_code and self._may_have_called(
                words[at + 1], address
            ):
                earlier, here = words[at], page + 8 * at
                is_from_library = self._mapping(words[at + 1]).path != self._mapping(address).path
                if is_from_library or here < earlier < page + len(stack):
                    yield here

    def _may_have_called(self, returns_to: int, address: int) -> bool:
        code = self._read(returns_to - 6, 6)
        if len(code) < 6 or code[1] != _CALL:
            return bool(_INDIRECT_CALL.search(code))
        target = returns_to + struct.unpack("=2xi", code)[0]
        if _STUB.match(self._read(target, 8)):
            return self._mapping(returns_to).path != self._mapping(address).path
        is_near = 0 <= address - target < _LONGEST_FUNCTION
        return is_near and self._read(target, address - target).count(_NEW_FRAME) == 1

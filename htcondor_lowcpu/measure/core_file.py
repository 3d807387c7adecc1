"""A small core file of a process that has not been stopped, for elfutils to unwind. x86_64 only.

It has the top of each thread's stack, the first page of each mapped file, and the files' names.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_PAGE = 4096
# From elf.h and sys/user.h.
_CORE, _X86_64, _LOAD, _NOTE = 4, 62, 1, 4
_THREAD, _PROCESS, _AUXV, _FILES = 1, 3, 6, 0x46494C45
_REGISTERS, _FRAME_POINTER, _PROGRAM_COUNTER, _STACK_POINTER = 27, 4, 16, 19
_HEADER, _SEGMENT = struct.Struct("=16s2HI3QI6H"), struct.Struct("=2I6Q")


class Mapping(NamedTuple):
    start: int
    end: int
    offset: int
    path: bytes  # Empty for memory that is no file's.
    is_code: bool


class Registers(NamedTuple):
    stack: int
    program: int
    frame: int = 0  # The kernel does not show this one.


def build(
    threads: dict[int, Registers], memory: dict[int, bytes], files: Sequence[Mapping], auxv: bytes
) -> bytes:
    """`threads` is by id, and `memory` by address. Each piece of memory must begin on a page."""
    places = (struct.pack("3Q", file.start, file.end, file.offset // _PAGE) for file in files)
    names = (file.path + b"\0" for file in files)
    notes = b"".join(
        [
            *(_note(_THREAD, _thread(*each)) for each in threads.items()),
            _note(_PROCESS, struct.pack("24xi108x", 1)),
            _note(_AUXV, auxv),
            _note(_FILES, b"".join([struct.pack("2Q", len(files), _PAGE), *places, *names])),
        ]
    )
    pieces = sorted(memory.items())
    identity, segments = b"\x7fELF\2\1\1", 1 + len(pieces)
    sizes = _HEADER.size, _SEGMENT.size, segments, 0, 0, 0
    header = _HEADER.pack(identity, _CORE, _X86_64, 1, 0, _HEADER.size, 0, 0, *sizes)
    table = _segments(_HEADER.size + segments * _SEGMENT.size, notes, pieces)
    return b"".join([header, *table, notes, *(data for _, data in pieces)])


def _segments(offset: int, notes: bytes, pieces: list[tuple[int, bytes]]) -> Iterable[bytes]:
    yield _SEGMENT.pack(_NOTE, 0, offset, 0, 0, len(notes), 0, 4)
    offset += len(notes)
    for address, data in pieces:
        yield _SEGMENT.pack(_LOAD, 6, offset, address, 0, len(data), len(data), 1)
        offset += len(data)


def _note(kind: int, body: bytes) -> bytes:
    return struct.pack("3I8s", 5, len(body), kind, b"CORE") + body + bytes(-len(body) % 4)


def _thread(number: int, known: Registers) -> bytes:
    registers = [0] * _REGISTERS
    registers[_STACK_POINTER], registers[_PROGRAM_COUNTER], registers[_FRAME_POINTER] = known
    return struct.pack(f"=32xi76x{_REGISTERS}Q8x", number, *registers)

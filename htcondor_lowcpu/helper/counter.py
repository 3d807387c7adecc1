"""A kernel counter of the network traffic of one cgroup, and of the cgroups within it.

Two small BPF programs see each IP packet that the cgroup's sockets send or receive. They add its
payload to a total, and always let it pass unchanged. They need no compiler and no library, and
stay attached only while some process has their descriptors.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
import struct
from collections.abc import Iterator
from typing import Union

from ..measure.helper_socket import COUNTER_BYTES, LOOPED, RECEIVED, SENT

# From linux/bpf.h.
_SYSTEM_CALL = {"x86_64": 321, "aarch64": 280, "ppc64le": 361}
_MAP_CREATE, _PROG_LOAD, _LINK_CREATE = 0, 5, 28
_ARRAY, _MMAPABLE, _MAP_VALUE, _CGROUP_SKB = 2, 1 << 10, 2, 8
_INGRESS, _EGRESS = 0, 1
_LENGTH, _INTERFACE = 0, 36  # Of a packet: places in struct __sk_buff.
_LOAD_BYTES = 26  # The kernel's function that copies part of a packet.
R0, R1, R2, R3, R4, PACKET, SIZE, HEADER, PROTOCOL, STACK = 0, 1, 2, 3, 4, 6, 7, 8, 9, 10
# Operations that take a constant. With `| REG` they take a register instead.
SET, ADD, SUB, AND, LEFT, RIGHT, MUL32, REG = 0xB7, 0x07, 0x17, 0x57, 0x67, 0x77, 0x24, 0x08
GOTO, IF_NOT_EQUAL, IF_AT_LEAST, IF_AT_MOST, CALL, EXIT = 0x05, 0x55, 0x35, 0xD5, 0x85, 0x95
GET8, GET32, GET64, PUT32, PUT64, ATOMIC_ADD, SET64 = 0x71, 0x61, 0x79, 0x63, 0x7B, 0xDB, 0x18

_TCP, _LOOPBACK = 6, 1
_IP, _SENDER, _PORTS = -24, -32, -28  # Places on the stack. The last two together name a flow.
_FLOWS = 64  # In the counter, after the totals: a table of 256 flows that the job has sent on.

# An operation, its target, its source, an offset or a label to go to, and a constant.
_Step = tuple[int, int, int, Union[int, str], int]
_Line = Union[_Step, str]  # A step or a label.


def _copy(to: int, length: int) -> list[_Line]:
    """Copy bytes to the stack, from the place in the packet that R2 gives."""
    return [
        (SET | REG, R1, PACKET, 0, 0),
        (SET | REG, R3, STACK, 0, 0),
        (ADD, R3, 0, 0, to),
        (SET, R4, 0, 0, length),
        (CALL, 0, 0, 0, _LOAD_BYTES),
    ]


def _program(direction: int, counter: int) -> list[_Line]:
    # fmt: off
    measure: list[_Line] = [
        (SET | REG, PACKET, R1, 0, 0),
        (GET32, SIZE, PACKET, _LENGTH, 0),
        # From the IP header, take its length, the protocol and the end of the sender's address.
        (SET, R2, 0, 0, 0),
        *_copy(_IP, 24),
        (GET8, HEADER, STACK, _IP, 0),
        (IF_AT_LEAST, HEADER, 0, "version 6", 0x60),
        (AND, HEADER, 0, 0, 0xF),
        (LEFT, HEADER, 0, 0, 2),
        (GET8, PROTOCOL, STACK, _IP + 9, 0),
        (GET32, R0, STACK, _IP + 12, 0),
        (GOTO, 0, 0, "ports", 0),
        "version 6",
        (SET, HEADER, 0, 0, 40),
        (GET8, PROTOCOL, STACK, _IP + 6, 0),
        (GET32, R0, STACK, _IP + 20, 0),
        "ports",
        (PUT32, STACK, R0, _SENDER, 0),
        (SET | REG, R2, HEADER, 0, 0),
        *_copy(_PORTS, 4),
        # Take both headers off the size. Only TCP's has another length than 8.
        (SUB | REG, SIZE, HEADER, 0, 0),
        (SET, R0, 0, 0, 8),
        (IF_NOT_EQUAL, PROTOCOL, 0, "payload", _TCP),
        (SET | REG, R2, HEADER, 0, 0),
        (ADD, R2, 0, 0, 12),
        *_copy(_IP, 1),
        (GET8, R0, STACK, _IP, 0),
        (RIGHT, R0, 0, 0, 4),
        (LEFT, R0, 0, 0, 2),
        "payload",
        (SUB | REG, SIZE, R0, 0, 0),
        (IF_AT_MOST, SIZE, 0, "pass", 0),
        # Let R1 point to the counter, and R3 to the place in its table for the flow in R2.
        (SET64, R1, _MAP_VALUE, 0, counter),
        (0, 0, 0, 0, 0),
        (GET64, R2, STACK, _SENDER, 0),
        (GET32, R3, STACK, _PORTS, 0),
        (MUL32, R3, 0, 0, 0x61C88647),
        (RIGHT, R3, 0, 0, 24),
        (AND, R3, 0, 0, 0xFF),
        (LEFT, R3, 0, 0, 3),
        (ADD | REG, R3, R1, 0, 0),
    ]
    send: list[_Line] = [
        (PUT64, R3, R2, _FLOWS, 0),
        (ATOMIC_ADD, R1, SIZE, SENT, 0),
    ]
    # A packet that comes over loopback, on a flow that the job sends on, is from the job itself.
    receive: list[_Line] = [
        (GET32, R0, PACKET, _INTERFACE, 0),
        (IF_NOT_EQUAL, R0, 0, "from others", _LOOPBACK),
        (GET64, R0, R3, _FLOWS, 0),
        (IF_NOT_EQUAL | REG, R0, R2, "from others", 0),
        (ATOMIC_ADD, R1, SIZE, LOOPED, 0),
        (GOTO, 0, 0, "pass", 0),
        "from others",
        (ATOMIC_ADD, R1, SIZE, RECEIVED, 0),
    ]
    # fmt: on
    count = send if direction == _EGRESS else receive
    return [*measure, *count, "pass", (SET, R0, 0, 0, 1), (EXIT, 0, 0, 0, 0)]


def _assembled(lines: list[_Line]) -> bytes:
    labels: dict[str, int] = {}
    steps: list[_Step] = []
    for line in lines:
        if isinstance(line, str):
            labels[line] = len(steps)
        else:
            steps.append(line)
    code = b""
    for following, (operation, target, source, offset, constant) in enumerate(steps, 1):
        offset = labels[offset] - following if isinstance(offset, str) else offset
        code += struct.pack("<BBhi", operation, target | source << 4, offset, constant)
    return code


_SYSCALL = ctypes.CDLL(None, use_errno=True).syscall


@contextlib.contextmanager
def _bpf(command: int, attributes: bytes) -> Iterator[int]:
    """The descriptor that the call gives."""
    if os.uname().machine not in _SYSTEM_CALL:
        raise OSError(errno.ENOSYS, "this kind of processor is not supported")
    number, size = ctypes.c_long(_SYSTEM_CALL[os.uname().machine]), len(attributes)
    descriptor = _SYSCALL(number, command, ctypes.create_string_buffer(attributes), size)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), f"bpf() failed: {os.strerror(ctypes.get_errno())}")
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def attached(cgroup: str | None) -> Iterator[list[int]]:
    """The descriptors of a new counter and of its two links to the cgroup with this directory.

    With None the programs are only loaded, which shows whether the kernel accepts them.
    """
    with contextlib.ExitStack() as stack:
        array = struct.pack("<5I", _ARRAY, 4, COUNTER_BYTES, 1, _MMAPABLE)
        descriptors = [stack.enter_context(_bpf(_MAP_CREATE, array))]
        licence = ctypes.create_string_buffer(b"Apache-2.0")
        for direction in (_INGRESS, _EGRESS):
            code = ctypes.create_string_buffer(_assembled(_program(direction, descriptors[0])))
            texts = ctypes.addressof(code), ctypes.addressof(licence)
            load = struct.pack(
                "<2I2Q24x16s4xI", _CGROUP_SKB, len(code) // 8, *texts, b"lowcpu", direction
            )
            program = stack.enter_context(_bpf(_PROG_LOAD, load))
            if cgroup is not None:
                directory = os.open(cgroup, os.O_RDONLY | os.O_DIRECTORY)
                stack.callback(os.close, directory)
                link = struct.pack("<3I", program, directory, direction)
                descriptors.append(stack.enter_context(_bpf(_LINK_CREATE, link)))
        yield descriptors

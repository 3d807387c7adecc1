"""The kernel's lists of sockets, and its reports of TCP sockets that close. Any user may ask."""

from __future__ import annotations

import errno
import functools
import ipaddress
import os
import socket
import struct
from collections.abc import Iterator
from typing import NamedTuple

# From linux/sock_diag.h, linux/inet_diag.h and linux/tcp.h.
_SOCK_DIAG, _BY_FAMILY, _DUMP, _ERROR, _DONE = 4, 20, 0x301, 2, 3
_INFO, _CGROUP_ID = 2, 21
_REQUEST, _SHOW_NAME_PEER_PENDING = 1, 0b1101  # These and the next are from linux/unix_diag.h too.
_UNIX_NAME, _UNIX_PEER, _UNIX_PENDING = 0, 2, 3
_TCP_CLOSINGS = 0b101  # The multicast groups for IPv4 and IPv6.
_ESTABLISHED, CONNECTING, LISTENING = 1, 2, 10
_STATES = 0xFFF & ~(1 << 3 | 1 << 6 | 1 << 7)  # Not SYN_RECV, TIME_WAIT or CLOSE.
_HEADER, _ATTRIBUTE = struct.Struct("=IH10xB"), struct.Struct("=HH")
_FIXED, _FIXED_BYTES = "=16xBB2x2s2s16s16s4xQ4xIIII", 88
_TCP_INFO, _TCP_INFO_BYTES = "44xI4xI64xQQ", 136


class Socket(NamedTuple):
    family: int
    state: int
    port: bytes  # This and the next three are in network order.
    peer_port: bytes
    address: bytes
    peer_address: bytes
    cookie: int  # Unique within a boot.
    unread: int
    unsent: int
    uid: int
    inode: int
    cgroup: int  # The inode of its cgroup2 directory. 0 before Linux 5.8, and once it has closed.
    ms_since_sent: int
    ms_since_received: int
    sent: int
    received: int

    @property
    def peer(self) -> str:
        host, port = self._ip(self.peer_address), int.from_bytes(self.peer_port, "big")
        return f"{host}:{port}" if host.version == 4 else f"[{host}]:{port}"

    @property
    def is_established(self) -> bool:
        return self.state == _ESTABLISHED

    @property
    def has_spoken(self) -> bool:
        return self.sent > 1  # Its SYN counts as a byte.

    @property
    def is_local(self) -> bool:
        """Whether its peer is on this host."""
        return self.address == self.peer_address or self._ip(self.peer_address).is_loopback

    def _ip(self, packed: bytes) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
        if self.family == socket.AF_INET:
            return ipaddress.IPv4Address(packed[:4])
        return ipaddress.IPv6Address(packed).ipv4_mapped or ipaddress.IPv6Address(packed)


_SOCKET = functools.partial(tuple.__new__, Socket)  # A third of the cost of Socket._make.


class Sockets:
    """Those of this process's network namespace. Methods raise OSError if the kernel refuses."""

    def __init__(self) -> None:
        self._closings: socket.socket | None = None
        self._layouts: dict[tuple[int, int], struct.Struct | None] = {}

    def dump(self) -> list[Socket]:
        found: list[Socket] = []
        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _SOCK_DIAG) as link:
            for family in (socket.AF_INET, socket.AF_INET6):
                wanted = family, socket.IPPROTO_TCP, 1 << _INFO - 1, _STATES
                link.send(struct.pack("=IHH8xBBBxI48x", 72, _BY_FAMILY, _DUMP, *wanted))
                while self._parse(link.recv(1 << 16), found):
                    pass
        return found

    def closed(self) -> Iterator[Socket | None]:
        """Those that have closed since the last call. None stands for reports that were lost."""
        if self._closings is None:
            link = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _SOCK_DIAG)
            link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
            link.bind((0, _TCP_CLOSINGS))
            self._closings = link
        while True:
            found: list[Socket] = []
            try:
                self._parse(self._closings.recv(4096, socket.MSG_DONTWAIT), found)
            except BlockingIOError:
                return
            except OSError as problem:
                if problem.errno != errno.ENOBUFS:
                    raise
                yield None
            yield from found

    def close(self) -> None:
        if self._closings:
            self._closings.close()
        self._closings = None

    def _parse(self, data: bytes, found: list[Socket]) -> bool:
        """Add the sockets in a batch of messages, and say whether more batches follow."""
        at = 0
        while at < len(data):
            length, kind, family = _HEADER.unpack_from(data, at)
            if kind in (_ERROR, _DONE):
                if code := -struct.unpack_from("=i", data, at + 16)[0]:
                    raise OSError(code, os.strerror(code))
                return False
            if (family, length) not in self._layouts:
                self._layouts[family, length] = _layout(data[at : at + length])
            # Mostly the rest of a batch has one length and kind, and can be unpacked in one call.
            size = (length + 3) & ~3
            alike = not any(
                data[at + n :: size].strip(data[at + n : at + n + 1]) for n in (0, 1, 4)
            )
            end = len(data) if alike else at + size
            if layout := self._layouts[family, length]:
                rows = layout.iter_unpack(data[at:end].ljust(size, b"\0"))
                if len(layout.unpack(bytes(size))) < len(Socket._fields):  # It has no cgroup.
                    rows = ((*row[:11], 0, *row[11:]) for row in rows)
                found += map(_SOCKET, rows)
            at = end
        return True


def unix_peer(inode: int) -> tuple[int, str] | None:
    """The inode and the name of a Unix socket's other end. Only a server's end has a name.

    None if this is no connected Unix socket in our network namespace.
    """
    try:
        ((_, own),) = _unix_sockets(_REQUEST, inode)
        (peer,) = struct.unpack("=I", own[_UNIX_PEER])
        # A connection that has not been accepted has no other end yet, but its listener lists it.
        for number, other in _unix_sockets(_REQUEST if peer else _DUMP, peer):
            if peer or (inode,) in struct.iter_unpack("=I", other.get(_UNIX_PENDING, b"")):
                name = other.get(_UNIX_NAME, b"").rstrip(b"\0").replace(b"\0", b"@")
                return number, os.fsdecode(name)
    except (OSError, KeyError, ValueError):
        pass
    return None


def _unix_sockets(flags: int, inode: int) -> Iterator[tuple[int, dict[int, bytes]]]:
    """The inode and attributes of one socket or, in a dump, of every listener."""
    wanted = socket.AF_UNIX, 1 << LISTENING, inode, _SHOW_NAME_PEER_PENDING, -1
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _SOCK_DIAG) as link:
        link.send(struct.pack("=IHH8xB3xIIIq", 40, _BY_FAMILY, flags, *wanted))
        data = b""
        while data := data or link.recv(1 << 16):
            length, kind, _ = _HEADER.unpack_from(data)
            if kind in (_ERROR, _DONE):
                return
            attributes, at = {}, 32
            while at < length:
                size, kind = _ATTRIBUTE.unpack_from(data, at)
                attributes[kind] = data[at + 4 : at + size]
                at += (size + 3) & ~3
            yield struct.unpack_from("=I", data, 20)[0], attributes
            if flags != _DUMP:
                return
            data = data[(length + 3) & ~3 :]


def _layout(message: bytes) -> struct.Struct | None:
    """How to unpack all messages like this one in one call. None if they have no counters."""
    form, covered, at = _FIXED, _FIXED_BYTES, _FIXED_BYTES
    while at < len(message):
        length, kind = _ATTRIBUTE.unpack_from(message, at)
        if kind == _CGROUP_ID:
            form, covered = f"{form}{at + 4 - covered}xQ", at + 12
        elif kind == _INFO and length >= 4 + _TCP_INFO_BYTES:
            rest = ((len(message) + 3) & ~3) - (at + 4 + _TCP_INFO_BYTES)
            return struct.Struct(f"{form}{at + 4 - covered}x{_TCP_INFO}{rest}x")
        at += (length + 3) & ~3
    return None

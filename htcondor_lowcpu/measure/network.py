"""The fallback for jobs without a counter: traffic from the node's list of sockets.

The kernel says whose an open TCP socket is. It does not say so for a connection that opened and
closed between two readings, nor for UDP. Such traffic counts for every job that may have made it.
That can shelter a hung job, but it holds none for traffic that could not be seen.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Collection

from ..core.sample import Traffic
from .owner import Owner
from .procfs import GONE, Procfs
from .sockets import LISTENING, Socket, Sockets

_UNKNOWN_BYTES = 16 << 20  # What is assumed of connections whose sizes were not reported.
_DATAGRAM_BYTES = 1500  # The kernel counts a node's datagrams, but not their bytes.
_HEADER_BYTES = 80  # Of each packet. Interfaces count them, and sockets do not.
_MOST_CLOSINGS = 50_000  # Between two readings.
_MULTIPATH = rb"MPTcpExt:MPCapable(ACKRX|SYNACKRX|FallbackACK|FallbackSYNACK)"


class Network:
    """It costs nothing while no job has a Share."""

    def __init__(self, sockets: Sockets, proc: Procfs, own_ports: Collection[int] = ()) -> None:
        self._sockets, self.proc = sockets, proc
        self._own_ports = own_ports  # HTCondor's, whose traffic is not taken for a job's.
        self.own_user: int | None = None  # HTCondor's, if jobs run as others.
        self._daemon_ports: set[bytes] = set()  # On which that user listens, as a schedd does.
        self.shares: set[Share] = set()
        self._rest()
        self.problem = ""  # Why this kernel offers no figures.
        try:
            self.collect()
            self._sockets.dump()
        except OSError as problem:
            self.problem = f"the kernel does not list TCP sockets ({problem.strerror})"
        self._sockets.close()

    def _rest(self) -> None:
        self._sockets.close()
        self._read_at: float | None = None
        self._open: dict[int, Socket] = {}
        self._gone: dict[int, Socket] = {}  # Their reports can come one reading late.
        self._closed: list[Socket | None] = []
        self._unlisted = 0, 0

    def leave(self, share: Share) -> None:
        self.shares.discard(share)
        if not self.shares:
            self._rest()

    def sockets(self) -> list[Socket]:
        """Those that are open now."""
        found = [] if self.problem else self._sockets.dump()
        listeners = (socket for socket in found if socket.state == LISTENING)
        self._daemon_ports = {socket.port for socket in listeners if socket.uid == self.own_user}
        return found

    def collect(self) -> None:
        """While there are shares, call this between rounds too: the kernel keeps few reports."""
        for socket in self._sockets.closed():
            if socket is None or socket.sent + socket.received > 2:  # SYN and FIN count as bytes.
                self._closed.append(socket)
        if len(self._closed) > _MOST_CLOSINGS:
            self._closed = [None]

    def read(self, now: float) -> None:
        """Add what has moved since the last reading to the shares. The first sets the marks."""
        if now == self._read_at:
            return
        self.collect()
        before, current = self._open, {socket.cookie: socket for socket in self.sockets()}
        unlisted, known = self._unlisted_traffic(), {**self._gone, **before}
        if self._read_at is not None:
            self._share_out(known, current, unlisted)
        self._gone = {cookie: before[cookie] for cookie in before.keys() - current.keys()}
        self._read_at, self._open, self._closed, self._unlisted = now, current, [], unlisted

    def _share_out(
        self, known: dict[int, Socket], current: dict[int, Socket], unlisted: tuple[int, int]
    ) -> None:
        datagrams, multipath = (new - old for new, old in zip(unlisted, self._unlisted))
        untraced = _UNKNOWN_BYTES if multipath or None in self._closed else 0
        moves = []
        for socket in (*current.values(), *filter(None, self._closed)):
            old = known.get(socket.cookie)
            amount = socket.sent + socket.received - (old.sent + old.received if old else 0)
            if amount <= 0 or self.is_htcondors(socket):
                continue
            if owned := old if old and old.inode else current.get(socket.cookie):
                moves.append((amount, owned))
            else:
                untraced += amount
        ends = (
            {(s.port, s.peer_port): s for s in (*known.values(), *current.values())}
            if moves
            else {}
        )
        udp_users = self._udp_sockets() if datagrams else []
        for share in self.shares:
            for amount, socket in moves:
                if share.owner.has(socket):
                    partner = ends.get((socket.peer_port, socket.port)) if socket.is_local else None
                    share.traced += 0 if share.owner.has_both(socket, partner) else amount
            uses_udp = any(share.owner.may_have(*socket) for socket in udp_users)
            share.untraced += untraced + (datagrams * _DATAGRAM_BYTES if uses_udp else 0)

    def is_htcondors(self, socket: Socket) -> bool:
        ports = socket.port, socket.peer_port
        if not self._daemon_ports.isdisjoint(ports) and socket.is_local:
            return True
        return any(int.from_bytes(port, "big") in self._own_ports for port in ports)

    def _unlisted_traffic(self) -> tuple[int, int]:
        """The node's totals of datagrams, and of MPTCP connections, which report no bytes."""
        totals = {}
        for name in ("snmp", "netstat"):
            lines = [line.split() for line in self._table(name)]
            for names, figures in zip(lines[::2], lines[1::2]):
                totals.update({names[0] + n: figure for n, figure in zip(names[1:], figures[1:])})
        totals.update({row[0]: row[1] for row in map(bytes.split, self._table("snmp6"))})
        datagrams = (v for n, v in totals.items() if re.fullmatch(rb"Udp[6:](In|Out)Datagrams", n))
        multipath = (v for n, v in totals.items() if re.fullmatch(_MULTIPATH, n))
        return sum(map(int, datagrams)), sum(map(int, multipath))

    def _udp_sockets(self) -> list[tuple[int, int]]:
        """The user and the inode of each."""
        rows = (line.split() for name in ("udp", "udp6") for line in self._table(name)[1:])
        return [(int(row[7]), int(row[9])) for row in rows]

    def _table(self, name: str) -> list[bytes]:
        try:
            return self.proc.file("self", f"net/{name}").splitlines()
        except FileNotFoundError:  # As on a kernel without IPv6.
            return []


class Share:
    """One job's part of the node's traffic."""

    def __init__(self, network: Network, owner: Owner, now: float) -> None:
        self._network, self.owner = network, owner
        self.traced = self.untraced = 0
        self._interfaces: dict[int, int] = {}  # The bytes that have left or entered each namespace.
        self._through_interfaces()
        if not network.problem:
            network.read(now)
            network.shares.add(self)

    def take(self, now: float, ran: bool) -> Traffic | None:
        """Since the last call. None if the kernel has no figures."""
        if self._network.problem:
            return None
        self._network.read(now)
        traced, shared = self.traced, self.untraced if ran else 0
        self.traced = self.untraced = 0
        if not self.owner.is_exact:
            traced, shared = 0, traced + shared
        return Traffic(traced + self._through_interfaces(), shared)

    def close(self) -> None:
        self._network.leave(self)

    def _through_interfaces(self) -> int:
        """The node's list of sockets lacks those of a container with a network of its own."""
        moved = 0
        for namespace, pid in self.owner.namespaces.items():
            with contextlib.suppress(*GONE):
                total = 0
                for line in self._network.proc.file(pid, "net/dev").splitlines()[2:]:
                    name, _, figures = line.rpartition(b":")
                    if name.strip() != b"lo":
                        count = [int(figure) for figure in figures.split()]
                        total += count[0] + count[8] - _HEADER_BYTES * (count[1] + count[9])
                moved += max(0, total - self._interfaces.get(namespace, 0))
                self._interfaces[namespace] = total
        return moved

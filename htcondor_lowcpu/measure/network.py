"""The node's TCP traffic from one reading at its sockets to the next, and whose it is."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import NamedTuple

from .sockets import LISTENING, Socket, Sockets

_SECONDS_PER_CONNECTION = 50e-6  # The least CPU time that making one takes.
_LOST_BYTES = 16 << 20  # What is assumed of closings whose reports were lost.
_MOST_CLOSINGS = 50_000  # Between two readings.
_SECONDS_PER_SOCKET = 0.005  # A long list is read less often, so that it costs no more.


class Owner(NamedTuple):
    """A job's sockets are those that have one of these values in this field."""

    field: str
    values: Collection[int]

    def has(self, socket: Socket | None) -> bool:
        return socket is not None and getattr(socket, self.field) in self.values


class _Move(NamedTuple):
    amount: int
    socket: Socket
    partner: Socket | None  # The other end or its listener, if that is on this node.


class Moves:
    """What one reading has found to have moved since the one before."""

    def __init__(self, now: float, is_htcondors: Callable[[Socket], bool]) -> None:
        self.time, self._is_htcondors = now, is_htcondors
        self.owned: list[_Move] = []
        self.strays: list[tuple[int, Socket | None]] = []  # Bytes, and the local listener.
        self._by: dict[str, dict[int, list[_Move]]] = {}

    def of(self, owner: Owner) -> int:
        """Bytes on the owner's sockets, except those with both ends its own."""
        if owner.field not in self._by:
            index = self._by[owner.field] = {}
            for move in self.owned:
                if owner.field != "uid" or not self._is_htcondors(move.socket):
                    index.setdefault(getattr(move.socket, owner.field), []).append(move)
        return sum(
            amount
            for value in owner.values
            for amount, socket, partner in self._by[owner.field].get(value, ())
            if not (partner and owner.has(partner))
            or (owner.field == "uid" and partner.cgroup != socket.cgroup)
        )

    def maybe_of(self, owner: Owner, cpu: float) -> int:
        """The kernel does not say whose a connection was that opened and closed between readings.

        So a job gets the largest of them, as many as it can have made in `cpu` seconds.
        """
        total, most = 0, int(cpu / _SECONDS_PER_CONNECTION)
        for amount, listener in self.strays:
            if most <= 0:
                break
            if not owner.has(listener):
                total, most = total + amount, most - 1
        return total


class Network:
    """It costs nothing until someone calls `read`, and again once they `rest` it."""

    def __init__(self, sockets: Sockets, own_ports: Collection[int] = ()) -> None:
        self._sockets = sockets
        self._own_ports = own_ports  # HTCondor's, whose traffic is not taken for a job's.
        self.own_user: int | None = None  # HTCondor's, if jobs run as others.
        self._daemon_ports: set[bytes] = set()  # On which that user listens, as a schedd does.
        self.open: dict[int, Socket] = {}
        self._gone: dict[int, Socket] = {}  # Their reports can come a reading late.
        self._closed: list[Socket | None] = []
        self._asked: float | None = None
        self.readings: list[Moves] = []  # The last one, and any that a job may not have heard of.
        self.knows_cgroups = False
        self.problem = ""  # Why this kernel offers no figures.
        try:
            self.collect()
            self._sockets.dump()
        except OSError as problem:
            self.problem = f"the kernel does not list TCP sockets ({problem.strerror})"
        self._sockets.close()

    @property
    def is_watching(self) -> bool:
        return self._asked is not None

    def collect(self) -> None:
        """While it is watching, call this between rounds too: the kernel keeps few reports."""
        for socket in self._sockets.closed():
            if socket is None or socket.sent + socket.received > 2:  # SYN and FIN count as bytes.
                self._closed.append(socket)
        if len(self._closed) > _MOST_CLOSINGS:
            self._closed = [None]

    def rest(self, since: float) -> None:
        """Every job that is watched has been sampled `since` then. Stop listening if none asked."""
        self.readings = [moves for moves in self.readings if moves.time >= since] or self.readings[
            -1:
        ]
        if self._asked is None or self._asked < since:
            self._sockets.close()
            self._asked, self.open, self._gone, self._closed, self.readings = None, {}, {}, [], []

    def read(self, now: float, seconds: float, patience: float = 0.0) -> None:
        """Work out what has moved since the last reading, or else in the last `seconds`.

        On a node with many sockets, a reading that is under `patience` seconds old may do.
        """
        self._asked = now
        if self.readings:
            seconds = now - self.readings[-1].time
            if not seconds or seconds < min(patience, len(self.open) * _SECONDS_PER_SOCKET):
                return
        self.collect()
        before, current = self.open, {socket.cookie: socket for socket in self._sockets.dump()}
        known = {**self._gone, **before}
        ended = [known[cookie] for cookie in known.keys() - current.keys()]
        ends = {(s.port, s.peer_port): s for s in (*ended, *current.values())}
        listeners = {s.port: s for s in ends.values() if s.state == LISTENING}
        self._daemon_ports = {port for port, s in listeners.items() if s.uid == self.own_user}
        moves = Moves(now, self.is_htcondors)

        def add(socket: Socket, owned: Socket, earlier: int) -> None:
            if socket.sent + socket.received > earlier:
                other = ends.get((socket.peer_port, socket.port)) or listeners.get(socket.peer_port)
                partner = other if other and socket.is_local else None
                moves.owned.append(_Move(socket.sent + socket.received - earlier, owned, partner))

        for cookie, socket in current.items():
            if old := known.get(cookie):
                if socket.sent != old.sent or socket.received != old.received:
                    add(socket, old if old.inode else socket, old.sent + old.received)
            elif min(socket.ms_since_sent, socket.ms_since_received) <= 1000 * (seconds + 1):
                add(socket, socket, 0)
        for closed in self._closed:
            if closed is None:
                moves.strays.append((_LOST_BYTES, None))
            elif old := known.get(closed.cookie):
                add(closed, old, old.sent + old.received)
            elif closed.port in listeners:
                if not closed.is_local:  # A local client has a report of its own.
                    add(closed, listeners[closed.port], 0)
            elif not self.is_htcondors(closed):
                listener = listeners.get(closed.peer_port)
                local = listener if listener and closed.is_local else None
                moves.strays.append((closed.sent + closed.received, local))
        self.knows_cgroups = self.knows_cgroups or any(s.cgroup for s in current.values())
        moves.strays.sort(key=lambda stray: -stray[0])
        self._gone = {s.cookie: s for s in ended if s.cookie in before}
        self.open, self._closed, self.readings = current, [], [*self.readings, moves]

    def is_htcondors(self, socket: Socket) -> bool:
        ports = socket.port, socket.peer_port
        if not self._daemon_ports.isdisjoint(ports) and socket.is_local:
            return True
        return any(int.from_bytes(port, "big") in self._own_ports for port in ports)

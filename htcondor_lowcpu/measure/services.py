"""A process on this node that a quiet job waits for, and that may be computing for the job."""

from __future__ import annotations

import contextlib
import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from .. import text
from ..core.process import TICK, Process
from ..core.sample import Plan, Service
from .procfs import UNREADABLE, Procfs
from .reader import MALFORMED, Answer, Answers, Question, Reader
from .sockets import Socket
from .tree import TreeMeter

# These serve HTCondor or the whole node, so their work says nothing about one job.
_SHARED = re.compile(
    rb"condor_|systemd|dbus-|sssd|nscd$|nslcd$|winbindd$|dnsmasq$|unbound$|named$|rpcbind$|rpc\."
    rb"|r?syslogd$|syslog-ng$|automount$|gssproxy$|munged$"
)
_SEARCH_GAP = 5  # Times the plan's gap between looks, which comes to a sixth of the window.
_STREAMING_MILLISECONDS = 10_000  # An answer that arrives in pieces has shorter gaps than this.


class ServiceMeter:
    def __init__(self, proc: Procfs) -> None:
        self._proc = proc
        self._searched: float | None = None
        # By the inode of each socket that the job waits on: the services at its other end.
        self.ends: dict[int, list[Process]] = {}
        self._trees: dict[Process, TreeMeter] = {}
        self._has_lost_one = False  # A service has ended. The next request may have a new process.
        self.is_in_doubt = False  # The job waits on the node, and nobody could say for whom.

    @property
    def is_following(self) -> bool:
        return bool(self._trees)

    def is_due(self, plan: Plan) -> bool:
        if not (plan.is_near_stall or self.is_following):
            return False
        # With gaps that are powers of two, many jobs fall due in one round and share a reader.
        gap = 2 ** math.floor(math.log2(_SEARCH_GAP * plan.look_gap))
        before, self._searched = self._searched or plan.now, plan.now
        return plan.thorough or self._has_lost_one or before // gap != plan.now // gap

    def follow(self, ends: dict[int, list[Process]], plan: Plan) -> None:
        self.ends, before, self._trees, self._has_lost_one = ends, self._trees, {}, False
        for service in {process for processes in ends.values() for process in processes}:
            self._trees[service] = before.get(service) or self._new_tree(service, plan)

    def _new_tree(self, service: Process, plan: Plan) -> TreeMeter:
        """A service may have started this very program, whose work is none of the service's."""
        tree = TreeMeter(self._proc, [service.pid], without=os.getpid())
        if self._proc.uptime() - service.started * TICK > max(plan.quiet_seconds, plan.seconds):
            tree.read()  # Its work so far may be from before the job's wait.
        return tree

    def read(self) -> Service | None:
        """What the services and their children have used since the last call."""
        used = {service: tree.read()[0] for service, tree in self._trees.items()}
        if not used:
            return None
        if any(service.pid not in tree for service, tree in self._trees.items()):
            self.ends, self._has_lost_one = {}, True
        name = max(used, key=lambda service: (used[service], service.pid)).name
        return Service(text.inert(name.decode(errors="replace"), 20), sum(used.values()))

    def stop(self) -> None:
        self.ends, self._trees, self._searched = {}, {}, None
        self._has_lost_one = self.is_in_doubt = False


class Seeker(NamedTuple):
    """A job whose services are to be looked for."""

    meter: ServiceMeter
    plan: Plan
    question: Question


def search(
    seekers: Sequence[Seeker], proc: Procfs, reader: Reader, sockets: Callable[[], list[Socket]]
) -> None:
    """One reader serves all of these jobs. Who has a socket is asked only once for each socket."""
    waits = reader.read("waits", [seeker.question for seeker in seekers])
    tcp = {socket.inode: socket for socket in sockets()} if waits else {}
    # If a job's threads could not be read, the services that it had stay.
    answered = [seeker for seeker in seekers if waits.keys() & seeker.question.pids]
    awaited = [dict(_awaited(seeker.question.pids, waits, tcp)) for seeker in answered]
    unknown = [
        Question(
            seeker.question.starter, [*{its[n] for n in its.keys() - seeker.meter.ends.keys()}]
        )
        for seeker, its in zip(answered, awaited)
    ]
    peers = reader.read("peers", [question for question in unknown if question.pids])
    for (meter, plan, question), its in zip(answered, awaited):
        ends = {inode: meter.ends[inode] for inode in its.keys() & meter.ends.keys()}
        for inode in its.keys() - ends.keys():
            for answer in peers.get(its[inode], ()):
                ends[inode] = _services(proc, answer["peers"].get(str(inode), []), question.pids)
        meter.is_in_doubt = ends.keys() != its.keys()
        with contextlib.suppress(*UNREADABLE):
            meter.follow(ends, plan)


def _awaited(
    pids: Sequence[int], waits: Answers, tcp: dict[int, Socket]
) -> Iterator[tuple[int, int]]:
    """Each socket on which a thread waits for an answer from this node, with the thread's pid."""
    for pid in pids:
        for wait in waits.get(pid, ()):
            with contextlib.suppress(*MALFORMED):
                for file in wait.get("files", ()):
                    if _awaits_answer(wait, file, tcp):
                        yield int(file["inode"]), pid


def _awaits_answer(wait: Answer, file: Answer, tcp: dict[int, Socket]) -> bool:
    """The kernel does not say who spoke last on a Unix socket, so any wait on one counts."""
    if file["kind"] == "unix":
        return not file["other_end"]
    socket = tcp.get(file["inode"]) if file["kind"] == "socket" else None
    if socket is None or not (socket.is_established and socket.is_local):
        return False
    if len(wait["files"]) == 1:  # The service may have sent a first part of its answer.
        return socket.has_spoken or wait["thread"] == wait["pid"]
    # An event loop also watches connections that are merely open.
    spoke_last = socket.ms_since_sent <= socket.ms_since_received or not socket.received
    return socket.has_spoken and (spoke_last or socket.ms_since_received < _STREAMING_MILLISECONDS)


def _services(proc: Procfs, holders: list[int], own: Sequence[int]) -> list[Process]:
    """None for a connection within the job. A child that has inherited the socket counts with
    its parent.
    """
    found = []
    for pid in holders if set(holders).isdisjoint(own) else ():
        with contextlib.suppress(*UNREADABLE):
            process = proc.process(pid)
            if process and pid not in (1, os.getpid()) and not _SHARED.match(process.name):
                found.append(process)
    pids = {process.pid for process in found}
    return [process.identity for process in found if process.parent not in pids]

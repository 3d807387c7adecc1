"""The command under trial, as the sampler sees a job."""

from __future__ import annotations

import contextlib

from ...core.process import Process
from ...core.sample import Io, Look, Plan
from ...measure.io import IoMeter
from ...measure.job import Reading
from ...measure.look import Looker
from ...measure.network import Network
from ...measure.owner import Owner, owner_of
from ...measure.procfs import socket_inodes
from ...measure.services import ServiceMeter
from ...measure.sockets import Sockets
from .command import Command


class CommandJob:
    """All of the command's processes are this one's descendants, so none can be elsewhere."""

    has_login = has_doubtful_child = False

    def __init__(self, command: Command) -> None:
        self._command, self.meter, proc = command, command.meter, command.proc
        self._looker = Looker(command.meter, proc, 0.0)
        self.network = Network(Sockets(), proc)
        self.io, self.service = IoMeter(self.network), ServiceMeter(proc)
        self._inodes: set[int] = set()

    def read(self, plan: Plan) -> Reading:
        return Reading(True, self._command.read(), blind=self.meter.blind)

    def has_ended(self) -> bool:
        return False  # The trial ends with it, and its last interval counts like any other.

    def look(self, plan: Plan) -> Look:
        return self._looker.look(plan)

    def processes(self) -> list[Process]:
        return self._command.alive()

    def pids(self) -> list[int]:
        return [process.pid for process in self.processes()]

    def outside_cpu(self) -> float:
        return 0.0

    def read_io(self, plan: Plan, cpu: float) -> Io:
        return self.io.read(plan, cpu > 0 or self.meter.exact_cpu() > 0, self, listed=True)

    def countable(self) -> None:
        """It has no cgroup of its own."""

    def owner(self) -> Owner:
        """A user may read their own processes' descriptors, which name the very sockets."""
        earlier, self._inodes, processes = self._inodes, set(), self.processes()
        for process in processes:
            with contextlib.suppress(OSError):
                self._inodes |= socket_inodes(self._command.proc.directory(process.pid))
        # One that has closed since the last sample has its last bytes to be counted.
        return owner_of(self._command.proc, processes)._replace(inodes=self._inodes | earlier)

"""Finding the jobs that a startd runs."""

from __future__ import annotations

import functools
import math

from ..condor.config import ToolError
from ..condor.startd import Startd
from ..history.log import Log
from ..measure.cgroups import Cgroups
from ..measure.io import IoMeter
from ..measure.network import Network
from ..measure.orphans import Orphans
from ..measure.outsiders import Outsiders
from ..measure.starter_job import StarterJob
from ..measure.starters import Hidden, Starter, Starters
from .access import Access

_CENSUS_SAMPLES = 3  # How often to ask the startd which slots are busy, when /proc will not say.


class Finder:
    def __init__(
        self, startd_pid: int, startd: Startd, log: Log, network: Network, access: Access
    ) -> None:
        self._proc = proc = network.proc
        self._startd, self._log, self._network, self._access = startd, log, network, access
        self._cgroups = Cgroups(proc)
        self._starters = Starters(proc, startd_pid)
        self._outsiders = Outsiders(proc, self._cgroups, startd_pid)
        self.orphans = Orphans(proc, self._cgroups, startd_pid)
        self.obstacle = ""  # Why no job on this node can be measured.
        self._current: list[Starter] = []
        self._counted = -math.inf

    def starters(self, now: float, sample_interval: float) -> list[Starter]:
        try:
            self._current, self.obstacle = self._starters.current(), ""
        except Hidden as hidden:
            self.obstacle = str(hidden)
            self._log.problem(f"no job can be measured: {hidden}")
            if now - self._counted >= _CENSUS_SAMPLES * sample_interval:
                self._counted = now
                self._take_census()
        return self._current

    def _take_census(self) -> None:
        """Stand-ins without a pid, so that their slots can at least say Unknown, and why."""
        try:
            busy = [slot for slot in self._startd.census() if slot.job_start]
            self._current = [Starter(slot.slot, 0, slot.job_start) for slot in busy]
        except ToolError as problem:
            self._log.problem(f"the startd did not answer: {problem}")

    def job(self, starter: Starter) -> StarterJob:
        io = IoMeter(self._network, functools.partial(self._access.count, starter.pid))
        return StarterJob(starter, self._proc, self._cgroups, self._outsiders, io)

    def has_ended(self, starter: Starter) -> bool:
        return bool(starter.pid) and not self._starters.alive(starter)

    def forget(self, starter: Starter) -> None:
        self._starters.forget(starter)

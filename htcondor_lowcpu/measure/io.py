"""One job's I/O while it is watched: its traffic and its files."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Protocol

from ..core.sample import Io, Plan
from .counter import Counter
from .files import FileMeter
from .network import Network, Share
from .owner import Owner


class Whereabouts(Protocol):
    """What the meter asks of a job, and only when it must."""

    def owner(self) -> Owner: ...
    def countable(self) -> int | None:
        """A pid by which the helper finds a cgroup that all of the job is in, if there is one."""


class IoMeter:
    def __init__(
        self, network: Network, attach: Callable[[int], Counter | None] | None = None
    ) -> None:
        self._network, self._attach = network, attach
        self._traffic: Counter | Share | None = None
        self._tried = -math.inf  # To get a counter.
        self.files: FileMeter | None = None
        self.wants_files = False  # The sample that is being taken lacks a reading of them.

    def read(self, plan: Plan, ran: bool, job: Whereabouts, listed: bool) -> Io:
        """`ran` says that the job has used any CPU, and `listed` that it may have new processes."""
        old, began = self._traffic, self.files is None
        if listed and isinstance(old, Share):
            old.owner = job.owner()
        traffic = old.take(plan.now, ran) if old else None
        if listed or old is None:
            self._choose(plan, job)
        self.files = self.files or FileMeter(self._network.proc, plan.now)
        self.wants_files = self.files.is_due(plan, ran)
        return Io(traffic, self.files.unchanged, began)

    def _choose(self, plan: Plan, job: Whereabouts) -> None:
        """A counter if one can be had, and else the fallback. One begins as the other ends."""
        old, pid = self._traffic, job.countable()
        new: Counter | Share | None = None
        if pid is not None and isinstance(old, Counter):
            return
        if pid is not None and self._attach and plan.now - self._tried >= plan.look_gap:
            new, self._tried = self._attach(pid), plan.now
        if new is None and not isinstance(old, Share):
            new = Share(self._network, job.owner(), plan.now)
        if new:
            self._traffic = new
            if old:
                old.close()

    def stop(self) -> None:
        if self._traffic:
            self._traffic.close()
        self._traffic, self.files, self.wants_files, self._tried = None, None, False, -math.inf

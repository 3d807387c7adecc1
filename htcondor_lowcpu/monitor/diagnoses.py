"""Finding out what a node's quiet jobs wait for. No fault in that may cost a verdict."""

from __future__ import annotations

from collections.abc import Sequence

from ..core.verdict import Diagnosis
from ..diagnose import scene, stall
from ..history.log import Log
from ..measure.cgroups import CgroupMeter
from ..measure.network import Network
from ..measure.reader import Question
from ..measure.sockets import Socket
from .access import Access
from .run import Run


class Diagnoses:
    def __init__(self, access: Access, network: Network, log: Log) -> None:
        self._access, self._network, self._log = access, network, log
        self._now = 0.0
        self._sockets: list[Socket] | None = None

    def begin_round(self, now: float) -> None:
        self._now, self._sockets = now, None

    def of(self, run: Run) -> Diagnosis | None:
        """Of a run that has stalled."""
        ledger = run.ledger
        try:
            seen = self._scene(run)
            if not seen.processes:
                return None
            quiet = max(ledger.cpu.rule.timeout, self._now - (ledger.cpu.spell.since or self._now))
            ask = stall.asking(self._access, run.job.starter.pid)
            return stall.diagnose(seen, stall.use_of(ledger.cpu), quiet, ask)
        except Exception as fault:
            self._log.problem(f"{run.slot_name}: its stall could not be diagnosed: {fault!r}")
            return None

    def blocked_on(self, runs: Sequence[Run]) -> dict[Run, str]:
        """The mount or server, for each of these runs that is blocked on one."""
        scenes, places = {}, {}
        for run in runs:
            try:
                scenes[run] = self._scene(run)
            except Exception as fault:
                self._log.problem(f"{run.slot_name}: its processes could not be read: {fault!r}")
        pids = {run: [process.pid for process in seen.processes] for run, seen in scenes.items()}
        answers = self._access.read("waits", [Question(r.job.starter.pid, pids[r]) for r in pids])
        for run, seen in scenes.items():
            waits = [wait for pid in pids[run] for wait in answers.get(pid, ())]
            quiet = self._now - (run.ledger.cpu.spell.since or self._now)
            places[run] = stall.blocked_on(seen, waits, quiet)
        return places

    def _scene(self, run: Run) -> scene.Scene:
        job = run.job
        if self._sockets is None:
            self._sockets = self._network.sockets()
        # A process that cannot be killed keeps its slot's cgroup, and its counts, for the next job.
        listed = job.processes()
        own = [process for process in listed if process.started >= job.starter.started]
        is_own = isinstance(job.meter, CgroupMeter) and own == listed
        cgroup = job.meter.cgroup.directory if is_own and isinstance(job.meter, CgroupMeter) else ""
        return scene.observe(self._network.proc, self._sockets, own, job.owner(), cgroup)

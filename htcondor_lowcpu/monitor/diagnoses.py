"""Finding out what a node's quiet jobs wait for. No fault in that may cost a verdict."""

from __future__ import annotations

from collections.abc import Sequence

from ..core.verdict import Diagnosis
from ..diagnose import scene, stacks, stall
from ..history.log import Log
from ..measure.cgroups import CgroupMeter
from ..measure.network import Network
from ..measure.reader import Answer, Question
from ..measure.sockets import Socket
from .access import Access
from .run import Run


class Diagnoses:
    def __init__(self, access: Access, network: Network, log: Log) -> None:
        self._access, self._network, self._log = access, network, log
        self._now, self._details = 0.0, True
        self._sockets: list[Socket] | None = None

    def begin_round(self, now: float, details: bool) -> None:
        self._now, self._details, self._sockets = now, details, None

    def of(self, run: Run, may_ask: bool = True) -> Diagnosis | None:
        """Of a run that has stalled, or whose stacks have come."""
        cpu = run.ledger.cpu
        try:
            seen, use = self._scene(run), stall.use_of(cpu)
            if not seen.processes:
                return None
            quiet = max(cpu.rule.timeout, self._now - (cpu.spell.since or self._now))
            answers = self._answers(run, seen, may_ask and not use.busy)
            return stall.diagnose(seen, use, quiet, answers, self._details)
        except Exception as fault:
            self._log.problem(f"{run.slot_name}: its stall could not be diagnosed: {fault!r}")
            return None

    def _answers(self, run: Run, seen: scene.Scene, may_ask: bool) -> list[Answer]:
        """The waits that came with a job's stacks still hold if the job has not run since.

        When many owners' jobs stall together, there is no time to ask about each of them.
        """
        earlier, cpu_seconds = run.reading or ([], None)
        if not may_ask or (earlier and cpu_seconds == run.tally.cpu_seconds):
            return earlier
        pids = [process.pid for process in seen.processes]
        answers = self._access.read("waits", [Question(run.job.starter.pid, pids)])
        waits = [answer for pid in pids for answer in answers.get(pid, ())]
        return [*waits, *stacks.still_true(earlier, waits)] if waits else earlier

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

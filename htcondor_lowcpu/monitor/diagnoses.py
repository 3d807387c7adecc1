"""Finding out what a node's quiet jobs wait for. No fault in that may cost a verdict."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

from ..core.verdict import Diagnosis
from ..diagnose import scene, stacks, stall
from ..history.log import Log
from ..measure.cgroups import CgroupMeter
from ..measure.network import Network
from ..measure.reader import Answer, Question
from ..measure.sockets import Socket
from .access import Access
from .run import Run

# A reader for each job would use up a round's time. But one may take 0.15 s for a job, of its 3 s.
_JOBS_PER_READER = 16


class Diagnoses:
    def __init__(self, access: Access, network: Network, log: Log) -> None:
        self._access, self._network, self._log = access, network, log
        self._now, self._details = 0.0, True
        self._sockets: list[Socket] | None = None

    def begin_round(self, now: float, details: bool) -> None:
        self._now, self._details, self._sockets = now, details, None

    def of(self, runs: Sequence[Run], may_ask: bool = True) -> dict[Run, Diagnosis]:
        """Of runs that have stalled, or whose stacks have come."""
        scenes = self._scenes(runs)
        unknown = [run for run in scenes if may_ask and _needs_waits(run)]
        waits: dict[Run, list[Answer]] = {}
        for first in range(0, len(unknown), _JOBS_PER_READER):
            batch = unknown[first : first + _JOBS_PER_READER]
            waits.update(self._waits({run: scenes[run] for run in batch}))
        found = {}
        for run, seen in scenes.items():
            with self._sparing_the_verdict(run):
                found[run] = self._diagnose(run, seen, waits.get(run, []))
        return found

    def _diagnose(self, run: Run, seen: scene.Scene, waits: list[Answer]) -> Diagnosis:
        cpu, earlier = run.ledger.cpu, run.reading.answers if run.reading else []
        quiet = max(cpu.rule.timeout, self._quiet_seconds(run))
        answers = [*waits, *stacks.still_true(earlier, waits)] if waits else earlier
        return stall.diagnose(seen, stall.use_of(cpu), quiet, answers, self._details)

    def blocked_on(self, runs: Sequence[Run]) -> dict[Run, str]:
        """The mount or server, for each of these runs that is blocked on one."""
        scenes = self._scenes(runs)
        return {
            run: stall.blocked_on(scenes[run], waits, self._quiet_seconds(run))
            for run, waits in self._waits(scenes).items()
        }

    def _quiet_seconds(self, run: Run) -> float:
        return self._now - (run.ledger.cpu.spell.since or self._now)

    def _waits(self, scenes: dict[Run, scene.Scene]) -> dict[Run, list[Answer]]:
        """From one reader for each user."""
        pids = {run: [process.pid for process in seen.processes] for run, seen in scenes.items()}
        answers = self._access.read("waits", [Question(r.job.starter.pid, pids[r]) for r in pids])
        return {run: [wait for pid in pids[run] for wait in answers.get(pid, ())] for run in pids}

    def _scenes(self, runs: Sequence[Run]) -> dict[Run, scene.Scene]:
        """Of those that still have processes."""
        scenes = {}
        for run in runs:
            with self._sparing_the_verdict(run):
                scenes[run] = self._scene(run)
        return {run: seen for run, seen in scenes.items() if seen.processes}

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

    @contextlib.contextmanager
    def _sparing_the_verdict(self, run: Run) -> Iterator[None]:
        try:
            yield
        except Exception as fault:
            self._log.problem(f"{run.slot_name}: its stall could not be diagnosed: {fault!r}")


def _needs_waits(run: Run) -> bool:
    """The waits that came with a job's stacks still hold if the job has not run since.

    When many owners' jobs stall together, there is no time to ask about each of them.
    """
    earlier, cpu_seconds = run.reading or ([], None)
    is_known = earlier and cpu_seconds == run.tally.cpu_seconds
    return not (is_known or stall.use_of(run.ledger.cpu).busy)

"""One round of work for a whole node: find the runs, sample them, ask the startd, decide."""

from __future__ import annotations

import functools
import math
import time
import traceback
from collections.abc import Callable, Iterable

from ..condor.config import ToolError
from ..condor.settings import Settings
from ..condor.startd import SLOTS_PER_QUERY, Startd
from ..core.outage import OutageWatch
from ..core.sample import Slot
from ..core.states import LOW, STAGING, UNKNOWN, WORKING
from ..history.log import Log
from ..measure.cgroups import Cgroups
from ..measure.network import Network
from ..measure.orphans import Orphans
from ..measure.outsiders import Outsiders
from ..measure.probe import Probe
from ..measure.procfs import Procfs
from ..measure.starters import Hidden, Starter, Starters
from ..measure.tap import Tap
from ..publish.publisher import PAUSE_SECONDS
from ..publish.reason import reason
from . import steady
from .examiner import Examiner
from .run import FIRST_SAMPLE, Run
from .saved import SavedWindows

_ASKING_SECONDS = 10  # Per round. The rest wait for the next, so that sampling goes on.
_LARGE_NODE = 100
_CENSUS_SAMPLES = 3  # How often to ask the startd which slots are busy, when /proc will not say.


class Node:
    def __init__(
        self,
        proc: Procfs,
        startd_pid: int,
        startd: Startd,
        settings: Settings,
        log: Log,
        on_end: Callable[[Run], None],
        network: Network | None = None,
    ) -> None:
        self._proc, self._startd, self.settings, self._log = proc, startd, settings, log
        self._on_end, self._network = on_end, network
        self._examiner = Examiner(proc, startd_pid, log)
        self._cgroups = Cgroups(proc)
        self._starters = Starters(proc, startd_pid)
        self._orphans = Orphans(proc, self._cgroups, startd_pid)
        self._outsiders = Outsiders(proc, self._cgroups, startd_pid)
        self._outage, self.in_outage = OutageWatch(), False
        self._counted = -math.inf
        self.began: float | None = None  # The time of the first round.
        self.saved: SavedWindows | None = None
        self.runs: dict[Starter, Run] = {}

    def configure(self, settings: Settings) -> None:
        self.settings = settings
        for run in self.runs.values():
            run.configure(settings)

    def by_slot(self) -> dict[str, Run]:
        return {starter.slot: run for starter, run in self.runs.items()}

    def round(self, now: float) -> None:
        self._find_runs(now)
        sampled = self._sample(now)
        if self.began is None:
            self.began = now
            if self.saved:
                self._each(now, functools.partial(self.saved.restore, self.saved.load()))
        self._ask(self._each(now, lambda run: run.wants_answer(now), sampled), now)
        outage = self._is_outage(now)
        self._examiner.begin_round(self.settings, now)
        unsettled = [run for run in self.runs.values() if outage or run.sampled == now]
        self._each(now, lambda run: self._settle(run, now, outage), unsettled)
        if self._network and self._network.is_watching:
            watching = (run for run in self.runs.values() if run.watches_traffic(run.quiet))
            self._network.rest(min((run.sampled for run in watching), default=now))
        if self.saved:
            self.saved.save_if_due(self.runs.values(), now)

    def _sample(self, now: float) -> list[Run]:
        """Gives the runs that got a full sample."""
        uncontained = [run for run in self.runs.values() if run.source in ("", "processes")]
        orphans = self._orphans.new() if uncontained else []
        due = self._each(now, lambda run: not run.is_steady(now))
        self._each(now, lambda run: run.sample(now), due)
        if uncontained:
            self._orphans.assign(orphans, [run.probe for run in self.runs.values()])
        return due

    def next_verdict(self) -> float:
        """The earliest time at which a job that can be held may be found stalled."""
        low = (r for r in self.runs.values() if r.rule.enforced and r.state in (LOW, WORKING))
        return min((run.sampled + run.seconds_left for run in low), default=math.inf)

    def end(self, starter: Starter) -> None:
        run = self.runs.pop(starter, None)
        self._starters.forget(starter)
        if run:
            for step in (lambda run: run.probe.close(), self._on_end):
                self._each(run.sampled, step, [run])

    def _find_runs(self, now: float) -> None:
        try:
            starters, obstacle = self._starters.current(), ""
        except Hidden as hidden:
            starters, obstacle = self._starters_by_census(now), str(hidden)
            self._log.problem(f"no job can be measured: {hidden}")
        for starter in self.runs.keys() - set(starters):
            self.end(starter)
        for starter in starters:
            if starter not in self.runs:
                tap = Tap(self._network, self._proc) if self._network else None
                probe = Probe(starter, self._proc, self._cgroups, self._outsiders, tap)
                self.runs[starter] = Run(starter.slot, probe, self.settings, now)
                self.runs[starter].obstacle = obstacle

    def _starters_by_census(self, now: float) -> list[Starter]:
        """Stand-ins without a pid, so that their slots can at least say Unknown, and why."""
        if now - self._counted >= _CENSUS_SAMPLES * self.settings.sample_interval:
            self._counted = now
            try:
                return [
                    Starter(s.slot, 0, s.job_start) for s in self._startd.census() if s.job_start
                ]
            except ToolError as problem:
                self._log.problem(f"the startd did not answer: {problem}")
        return list(self.runs)

    def _ask(self, runs: list[Run], now: float) -> None:
        # One query costs the startd the same for one slot or many, so a large node waits and asks
        # about new jobs together. No rule can give a verdict in a job's first samples.
        if len(self.runs) >= _LARGE_NODE and all(run.is_new(now) for run in runs):
            return
        runs.sort(key=lambda run: run.seconds_left)
        deadline = time.monotonic() + _ASKING_SECONDS
        for first in range(0, len(runs), SLOTS_PER_QUERY):
            if time.monotonic() > deadline:
                return
            if first:
                time.sleep(PAUSE_SECONDS)
            batch = runs[first : first + SLOTS_PER_QUERY]
            try:
                slots = self._startd.slots([run.slot_name for run in batch], self.settings)
            except ToolError as problem:
                self._log.problem(f"the startd did not answer: {problem}")
                return
            self._each(now, functools.partial(self._learn, slots, now), batch)

    def _learn(self, slots: dict[str, Slot], now: float, run: Run) -> None:
        starter, slot = run.probe.starter, slots.get(run.slot_name)
        # The answer is about this run only if its starter outlived the question.
        if starter.pid and not self._starters.alive(starter):
            self.end(starter)
        elif slot and (run.slot is None or run.slot.run == slot.run):
            rule = slot.job.rule
            if rule.problem and not rule.waiver:
                self._log.problem(f"cannot enforce: {rule.problem}; run condor_lowcpu check")
            elif rule.problem and rule != run.rule:
                self._log.say(f"{run.slot_name} job {slot.job_id}: {rule.problem}")
            run.learn(now, slot)
            if run.quiet and run.last.processes is None and run.needs_thorough_look(0):
                run.sample(now)  # Its rule is new, and leaves it stalled already.

    def _is_outage(self, now: float) -> bool:
        blocked = [
            (run.slot.job.owner, run.quiet_since)
            for run in self._each(now, lambda run: run.is_blocked(now))
            if run.slot and run.quiet_since is not None
        ]
        measured = sum(run.counting for run in self.runs.values())
        outage = self._outage.excuses(now, blocked, measured, self.settings.outage_grace)
        if outage != self.in_outage:
            self.in_outage = outage
            change = "excusing them as an outage" if outage else "the outage excuse has ended"
            self._log.say(f"{len(blocked)} of {measured} jobs are quiet: {change}")
        return outage

    def _settle(self, run: Run, now: float, outage: bool) -> None:
        before = run.verdict.state
        changed = run.settle(now, outage, self._examiner.examine)
        if len(self.runs) > _LARGE_NODE:
            run.expected = steady.expectation(run)
        if not changed:
            return
        routine = {before, run.state} <= {STAGING, UNKNOWN, WORKING, LOW}
        if not routine or (run.state == UNKNOWN and run.why != FIRST_SAMPLE):
            job = f"job {run.slot.job_id} of {run.slot.job.owner}" if run.slot else "job"
            hold = ", to be held" if run.verdict.holds else ""
            self._log.say(f"{run.slot_name} {job} is {run.state}{hold}: {reason(run)}")

    def _each(
        self, now: float, step: Callable[[Run], object], runs: Iterable[Run] | None = None
    ) -> list[Run]:
        """Those runs for which the step gives true.

        A fault in one run leaves that run Unknown, and the others as they would have been.
        """
        chosen = []
        for run in list(self.runs.values()) if runs is None else runs:
            try:
                if step(run):
                    chosen.append(run)
            except Exception as fault:
                place = traceback.extract_tb(fault.__traceback__)[-1]
                self._log.problem(f"{run.slot_name}: {fault!r} at {place.filename}:{place.lineno}")
                self._replace(run, now, f"the monitor failed ({fault!r})")
        return chosen

    def _replace(self, run: Run, now: float, problem: str) -> None:
        try:
            run.fail(problem, now)
        except Exception:  # Its memory is beyond repair. The next round finds it as a new job.
            self.runs.pop(run.probe.starter, None)
            run.probe.close()

"""One run of one job on a node: a ledger, with the probe that feeds it and the history's tally."""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter
from typing import Optional

from ..condor.settings import Settings
from ..core.guards import FIRST_SAMPLE
from ..core.ledger import Ledger
from ..core.sample import Sample, Slot
from ..core.states import STALLED
from ..core.verdict import Diagnosis
from ..history.tally import Tally
from ..measure import sampler
from ..measure.probe import Probe
from . import steady

__all__ = ["FIRST_SAMPLE", "Run"]

Examine = Callable[["Run"], Optional[Diagnosis]]


class Run(Ledger):
    state = property(attrgetter("verdict.state"))
    why = property(attrgetter("verdict.why"))
    since = property(attrgetter("verdict.since"))
    sampled = property(attrgetter("last.now"))
    problem = property(attrgetter("last.problem"))
    running = property(attrgetter("last.running"))
    quiet = property(attrgetter("last.quiet"))
    sight = property(attrgetter("last.sight"))

    def __init__(self, slot_name: str, probe: Probe, settings: Settings, now: float) -> None:
        super().__init__(settings, now)
        self.slot_name, self.probe, self.tally = slot_name, probe, Tally()
        self.obstacle = ""  # Why no job on this node can be measured.
        self.expected = steady.Steady()

    def is_steady(self, now: float) -> bool:
        return steady.goes_on(self.expected, self.probe, self, now)

    def sample(self, now: float) -> None:
        if self.obstacle:
            self._enter(Sample(now, problem=self.obstacle))
        else:
            self._enter(sampler.take(self.probe, self, now))

    def fail(self, problem: str, now: float | None = None) -> None:
        """Trust nothing that has been measured so far."""
        self._enter(Sample(now or self.measured, problem=problem, distrust=True))
        self.settle(self.last.now)

    def learn(self, now: float, slot: Slot) -> None:
        super().learn(now, slot)
        self.probe.job_pid = slot.job.pid

    def settle(self, now: float, outage: bool = False, examine: Examine | None = None) -> bool:
        before = self.verdict
        changed = super().settle(now, outage)
        undiagnosed = self.state == STALLED and self.verdict.diagnosis is None
        if undiagnosed and examine and (diagnosis := examine(self)):
            self.diagnosed(diagnosis)
        self.tally.hear(before, self.verdict, self.last, self.held)
        return changed

    def start_afresh(self) -> None:
        super().start_afresh()
        self.tally.ladder.start_afresh()

    def _enter(self, sample: Sample) -> None:
        seconds, self.expected = sample.now - self.last.now, steady.Steady()
        self.tally.add(self.verdict.state, seconds, sample, self.add(sample))

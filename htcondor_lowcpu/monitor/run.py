"""One run of one job on a node."""

from __future__ import annotations

from collections.abc import Callable

from ..core.ledger import Ledger
from ..core.sample import Sample, Slot
from ..core.states import STALLED
from ..core.verdict import Diagnosis
from ..history.tally import Tally
from ..measure import sampler
from ..measure.starter_job import StarterJob
from . import steady


class Run:
    """The job's samples go into the ledger, and the history's tally listens."""

    def __init__(self, job: StarterJob, ledger: Ledger, obstacle: str = "") -> None:
        """An `obstacle` says why no job on this node can be measured."""
        self.job, self.ledger, self.tally = job, ledger, Tally()
        self.slot_name, self._obstacle = job.starter.slot, obstacle
        self.expected = steady.Steady()

    def is_steady(self, now: float) -> bool:
        return steady.goes_on(self.expected, self.job, self.ledger, now)

    def sample(self, now: float) -> None:
        if self._obstacle:
            self._add(Sample(now, problem=self._obstacle))
        else:
            self._add(sampler.sample(self.job, self.ledger.plan(now)))

    def learn(self, now: float, slot: Slot) -> None:
        self.ledger.learn(now, slot)
        self.job.reported_pid = slot.job.pid

    def decide(self, now: float, outage: bool, diagnose: Callable[[Run], Diagnosis | None]) -> bool:
        """Says whether the state has changed."""
        ledger, before = self.ledger, self.ledger.verdict
        changed = ledger.decide(now, outage)
        undiagnosed = ledger.verdict.state == STALLED and ledger.verdict.diagnosis is None
        if undiagnosed and (diagnosis := diagnose(self)):
            ledger.diagnosed(diagnosis)
        self.tally.hear(before, ledger)
        return changed

    def fail(self, problem: str, now: float) -> None:
        """Trust nothing that has been measured so far."""
        self._add(Sample(now, problem=problem, distrust=True))
        self.decide(now, False, lambda _: None)

    def _add(self, sample: Sample) -> None:
        state, seconds = self.ledger.verdict.state, sample.now - self.ledger.last.now
        self.expected = steady.Steady()
        self.tally.add(state, seconds, sample, self.ledger.add(sample))

"""One run of one job on a node."""

from __future__ import annotations

import contextlib
import math
from typing import NamedTuple

from ..core.ledger import Ledger
from ..core.sample import Sample, Slot
from ..core.states import STALLED
from ..core.verdict import Diagnosis
from ..history.tally import Tally
from ..measure import sampler
from ..measure.procfs import UNREADABLE
from ..measure.reader import Answer, Answers, Question
from ..measure.services import Seeker
from ..measure.starter_job import StarterJob


class Reading(NamedTuple):
    """A reader's answers about a job's waits and stacks, and the job's CPU time before them."""

    answers: list[Answer]
    cpu_seconds: float


class Run:
    """The job's samples go into the ledger, and the history's tally listens."""

    def __init__(self, job: StarterJob, ledger: Ledger, obstacle: str = "") -> None:
        """An `obstacle` says why no job on this node can be measured."""
        self.job, self.ledger, self.tally = job, ledger, Tally()
        self.slot_name, self._obstacle = job.starter.slot, obstacle
        self.is_cut_off = False  # Its starter has lost the connection to the access point.
        # LowCPUOutputFiles, and when the job's named output files were last looked for.
        self.output_files, self.files_listed = "", -math.inf
        self.reading: Reading | None = None
        self.stacks: tuple[str, ...] = ()  # The lines of LowCPUStacks.

    def seek_service(self, now: float, seekers: list[Seeker]) -> None:
        """Join the `seekers`, if it is time to look for a service that the job waits for."""
        if self.ledger.cpu.is_near_stall or self.job.service.is_following:
            plan = self.ledger.plan(now)
            with contextlib.suppress(*UNREADABLE):
                if sampler.seeks_service(self.job, plan):
                    question = Question(self.job.starter.pid, self.job.pids())
                    seekers.append(Seeker(self.job.service, plan, question))

    def sample(self, now: float) -> bool:
        """True if the sample lacks the job's files. It is then added by `complete`."""
        if self._obstacle:
            self._add(Sample(now, problem=self._obstacle))
            return False
        plan = self.ledger.plan(now)
        sample = sampler.sample(self.job, plan)
        if (pids := sampler.files_to_read(self.job, sample)) is not None:
            self.question = Question(self.job.starter.pid, pids)
            self._incomplete = plan, sample
            return True
        self._add(sample)
        return False

    def complete(self, answers: Answers, has_rights: bool) -> None:
        """With a reader's answers to its `question`."""
        pids = list(self.question.pids)
        self._add(sampler.with_files(self.job, *self._incomplete, pids, answers, has_rights))

    def learn(self, now: float, slot: Slot) -> None:
        self.ledger.learn(now, slot)
        self.job.reported_pid = slot.job.pid

    def decide(self, now: float, outage: bool = False, caught: str = "") -> bool:
        """As `Ledger.decide`."""
        before = self.ledger.verdict
        changed = self.ledger.decide(now, outage, caught)
        self.tally.hear(before, self.ledger)
        return changed

    @property
    def lacks_diagnosis(self) -> bool:
        return self.ledger.verdict.state == STALLED and self.ledger.verdict.diagnosis is None

    def diagnosed(self, diagnosis: Diagnosis) -> None:
        self.ledger.diagnosed(diagnosis)
        self.tally.diagnosis = self.ledger.verdict.diagnosis

    def take_up_stacks(self, diagnosis: Diagnosis) -> None:
        """The diagnosis stays as it is once a hold is under way, as that changes the processes."""
        self.stacks = diagnosis.stacks
        if self.ledger.verdict.state == STALLED and not self.ledger.held:
            self.diagnosed(diagnosis)

    def fail(self, problem: str, now: float) -> None:
        """Trust nothing that has been measured so far."""
        self._add(Sample(now, problem=problem, distrust=True))
        self.decide(now)

    def _add(self, sample: Sample) -> None:
        state, seconds = self.ledger.verdict.state, sample.now - self.ledger.last.now
        self.ledger.add(sample)
        self.tally.add(state, seconds, sample, self.ledger.cpu.entry)

"""What goes into a ledger: samples from the kernel's counters, and answers from the startd."""

from __future__ import annotations

from typing import NamedTuple

from ..measure.procfs import Process
from ..measure.survey import Sight
from ..measure.tap import Traffic
from .rule import Rule


class Sample(NamedTuple):
    """What was read for one run in one round. Amounts are seconds since the sample before."""

    now: float  # On the monotonic clock.
    running: bool = False  # The job has a process.
    cpu: float = 0.0
    waited: float = 0.0  # For a CPU.
    doubtful_cpu: float = 0.0  # Used by processes that may or may not be the job's.
    blind: bool = False  # The job may have done work that left no count.
    age: float | None = None  # If it has started or restarted since then, how long ago.
    source: str = ""
    problem: str = ""  # Why it could not be measured.
    distrust: bool = False  # Earlier samples may not have covered all of the job.
    waiting_unread: bool = False  # `waited` lacks what only a closer look would have found.
    unidentified: bool = False  # Its starter has a child that only the startd can name.
    # Only a job that used little CPU gets a closer look, which gives the rest.
    quiet: bool = False
    sight: Sight = Sight()
    has_login: bool = False
    processes: tuple[Process, ...] | None = None  # From the thorough look before a verdict.
    traffic: Traffic | None = None  # None if I/O is left out of the judgement.


class Output(NamedTuple):
    """What the starter has told the startd of a job's standard output and error."""

    written: tuple[float, ...] = ()  # When each was last written to.
    update: object = None  # It changes only with an update from the starter.
    problem: str = ""  # Why they cannot be watched.


class Job(NamedTuple):
    """What the job's own ad says."""

    rule: Rule
    owner: str = ""
    command: str = ""
    pid: int | None = None
    is_vm: bool = False
    output: Output = Output()


class Slot(NamedTuple):
    """What the startd says of a slot that has a job."""

    machine: str
    job_id: str
    global_job_id: str
    job_start: int
    cores: float
    job: Job
    suspended: bool = False
    suspended_seconds: float = 0.0
    htcondor_percent: float = 0.0
    gpus: float = 0.0
    gpu_seconds: float | None = None
    vacating: bool = False  # The startd is ending the job.

    @property
    def run(self) -> str:
        """LowCPURun. The policy builds the same string from the slot's own attributes."""
        return f"{self.job_id}@{self.job_start}"

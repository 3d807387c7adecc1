"""What goes into a ledger: samples of the kernel's counters, and answers from the startd."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from .process import Process
from .rule import Rules

SLOT_NAME = re.compile(r"[A-Za-z0-9_.-]+")  # Without its "@host". No other is put into an ad.


class Plan(NamedTuple):
    """What a ledger needs of its next sample."""

    now: float  # On the monotonic clock.
    seconds: float  # Since the sample before.
    quiet_below: float  # With fewer CPU seconds than this, the job is quiet and gets a look.
    thorough: bool  # A verdict may rest on this sample, so nothing may be put off.
    look_gap: float  # The longest time that may pass between two looks.
    looks_when_busy: bool
    io_limit: float  # Bytes a second. With 0, I/O is not watched.
    io_when_busy: bool  # Otherwise it is watched only in a quiet sample.
    is_near_stall: bool = False  # So a service that the job waits for is worth looking for.
    quiet_seconds: float = 0.0
    busy_start: float = 0.0  # Cores. Unless this is 0, a new job that uses more has no I/O watched.


class Look(NamedTuple):
    """What a closer look at a quiet job's processes has shown."""

    stopped: bool = False  # Frozen or stopped, by HTCondor or by itself.
    says_it_waits: bool = False
    waited: float = 0.0  # Seconds of waiting for a CPU that its counters do not show.


class Traffic(NamedTuple):
    """Bytes on the network since the sample before."""

    own: float = 0.0
    shared: float = 0.0  # The job's or somebody else's.
    exact: bool = False  # They come from a counter on the job's cgroup.


class Files(NamedTuple):
    """What a job has done with files. They are not read in every sample."""

    amount: float = 0.0  # Bytes since they were last read.
    rate: float = 0.0  # Bytes a second between the last two readings.
    answered: bool = False  # A file system kept the job waiting, and has answered.
    unread: bool = False  # A process has run whose file I/O could not be read.


class Io(NamedTuple):
    traffic: Traffic | None = None  # None if there are no figures.
    files: Files = Files()
    began: bool = False  # Counting began with this sample.
    watched: bool = True  # False for a busy job, whose I/O is not read.


UNWATCHED = Io(watched=False)


class Service(NamedTuple):
    """A process on the node from which the job awaits an answer."""

    name: str
    cpu: float  # Seconds since the sample before, with its children's.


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
    waiting_unread: bool = False  # `waited` lacks what only a look would have found.
    unidentified: bool = False  # Its starter has a child that only the startd can name.
    # Only a quiet job gets a look, which gives the rest.
    quiet: bool = False
    look: Look = Look()
    has_login: bool = False
    processes: tuple[Process, ...] | None = None  # Only a thorough sample lists them.
    io: Io | None = None  # None if I/O is left out of the judgement.
    service: Service | None = None


class Output(NamedTuple):
    """What the starter has told the startd of a job's standard output and error."""

    written: tuple[float, ...] = ()  # When each was last written to.
    update: object = None  # It changes only with an update from the starter.
    problem: str = ""  # Why they cannot be watched.
    files: tuple[str, ...] = ()  # Their names in the job's sandbox.


class Gpus(NamedTuple):
    """A slot's GPUs, as HTCondor's GPU monitor has last reported them."""

    devices: float = 0
    seconds: float = 0.0  # A counter of their busy time, added up.
    updated: float = 0.0  # The timestamp of the oldest device's report.
    problem: str = ""  # Why there are no figures to trust.
    each: Sequence[float] = ()  # The counter of each device.


class Job(NamedTuple):
    """What the job's own ad says."""

    rules: Rules
    owner: str = ""
    command: str = ""
    pid: int | None = None
    is_vm: bool = False
    output: Output = Output()
    accounting_group: str = ""
    names_files: bool = False  # It has transfer_output_files.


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
    gpus: Gpus = Gpus()
    vacating: bool = False  # The startd is ending the job.
    is_data: bool = False  # It only stores files that several jobs share.

    @property
    def run(self) -> str:
        return run_name(self.job_id, self.job_start)


def run_name(job_id: object, job_start: object) -> str:
    """LowCPURun. The policy builds the same string from the slot's own attributes."""
    return f"{job_id}@{job_start}"

"""What the sampler needs of a job, whether a starter runs it or `try` does."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from ..core.process import Process
from ..core.sample import Io, Look, Plan
from .io import IoMeter
from .meter import Meter
from .services import ServiceMeter


class Unmeasurable(Exception):
    """The job runs, but its CPU use cannot be read. The message says why."""


class Reading(NamedTuple):
    """Seconds since the last reading. These are the first fields of a Sample, after its time."""

    running: bool
    cpu: float = 0.0
    waited: float = 0.0
    doubtful_cpu: float = 0.0  # Used by detached processes that may or may not be the job's.
    blind: bool = False  # The job may have done work that left no count.
    age: float | None = None  # If it has started or restarted since then, how long ago.


class MeasuredJob(Protocol):
    """Its methods raise Unmeasurable or OSError when they cannot tell."""

    io: IoMeter
    service: ServiceMeter
    has_doubtful_child: bool  # One that may be the job, or a hook.

    @property
    def meter(self) -> Meter | None: ...
    @property
    def has_login(self) -> bool: ...
    def read(self, plan: Plan) -> Reading: ...
    def has_ended(self) -> bool: ...
    def look(self, plan: Plan) -> Look: ...
    def processes(self) -> list[Process]: ...
    def pids(self) -> list[int]: ...
    def outside_cpu(self) -> float: ...
    def read_io(self, plan: Plan, cpu: float) -> Io: ...

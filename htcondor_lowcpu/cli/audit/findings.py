"""Which finding applies to a run, and the thresholds behind that."""

from __future__ import annotations

from collections.abc import Callable
from math import isnan, nan
from typing import NamedTuple

from . import advice
from .advice import FAULTS, NAMES, Finding

SHORTEST_RUN = 120  # Seconds. The counters run a few seconds short, which swamps a shorter one.
IDLE_CORES, IN_USE_CORES = 0.01, 0.05
MISMATCH_FACTOR, MISMATCH_CORES = 2, 0.25
MOST_CORES, LONGEST_TIME = 2048, 10 * 365 * 86400


class Facts(NamedTuple):
    """What is known of one run. An unknown figure is `nan`, for which every comparison fails."""

    cpu: float = nan
    wall: float = nan  # Not counting time spent suspended.
    usage: float = nan  # CpusUsage.
    requested: float | None = None
    cores: float = nan  # Of its slot.
    offered: float = nan  # By its startd, which may have only part of the machine.
    detected: float = nan  # On its machine.
    waits: bool = False  # It is meant to use no CPU: it holds no slot, or works on a GPU.
    finished: bool = True  # It exited by itself.
    timed: bool = True  # No killed shadow can have taken part of the wall time with it.

    @property
    def rate(self) -> float:
        return self.cpu / self.wall if self.wall >= SHORTEST_RUN else nan

    def unused(self) -> float:
        """Core-seconds. A slot of unknown size counts as one core."""
        return max(1, self.cores) * self.wall - self.cpu

    def exceeds(self, cores: float) -> bool:
        return self.timed and self.cpu > 1.25 * cores * (self.wall + SHORTEST_RUN)

    def under(self, cores: float) -> bool:
        """Whether the run used fewer cores than this, for no good reason.

        A high CpusUsage shows work only if the run finished. In a run that hung it is stale.
        """
        busy = self.finished and self.usage >= self.rate + MISMATCH_CORES
        return self.rate < cores and not self.waits and not busy


class Run(NamedTuple):
    host: str | None
    started: str | None  # As the log gives it.
    wall_seconds: float | None
    cpu_seconds: float | None
    checkpoints: int
    ended: str
    findings: list[Finding]


class Measured(NamedTuple):
    cpu_seconds: float | None
    wall_seconds: float | None
    runs: int
    complete: bool


class Job(NamedTuple):
    id: str | None
    place: str
    host: str | None
    starts: int | None
    cpu_seconds: float | None  # The figure to believe.
    basis: str | None  # Where it comes from.
    reported_cpu_seconds: float | None  # HTCondor's own total.
    wall_seconds: float | None
    mean_cores: float | None
    findings: list[Finding]
    owner: str | None = None
    global_id: str | None = None
    runs: tuple[Run, ...] = ()
    measured: Measured | None = None  # Only with --measured.
    last_wall_seconds: float | None = None  # Of the last start.
    requested_cores: float | None = None

    @property
    def faulty(self) -> bool:
        return any(finding.name in FAULTS for finding in self.findings)


def names(findings: list[Finding]) -> list[str]:
    return sorted({finding.name for finding in findings}, key=NAMES.index)


def machine(slot: str | None) -> str | None:
    return slot.rpartition("@")[2] if slot else None


def mean_cores(cpu: float | None, wall: float | None) -> float | None:
    return cpu / wall if cpu is not None and wall else None


def possible(cpu: float, wall: float | None) -> bool:
    return 0 <= cpu <= MOST_CORES * (wall + SHORTEST_RUN if wall else LONGEST_TIME)


def sample(usage: float | None, found: list[Finding]) -> float:
    """CpusUsage, for `Facts`. An impossible one is unknown, and is added to `found`."""
    if usage is not None and not 0 <= usage <= MOST_CORES:
        found.insert(0, advice.BAD_USAGE)
    return usage if usage is not None and 0 <= usage <= MOST_CORES else nan


def far_apart(usage: float, cores: float) -> bool:
    return abs(usage - cores) >= max(MISMATCH_CORES, min(usage, cores) * (MISMATCH_FACTOR - 1))


def _counter_lost(run: Facts) -> bool:
    """CpusUsage shows more than start-up work, yet the counter has under a minute of that."""
    least = MISMATCH_CORES if run.finished else 2 * MISMATCH_CORES
    return run.usage >= least and run.rate < run.usage * min(60 / run.wall, 0.05)


def _over_slot(run: Facts) -> bool:
    """A job may take cores that it did not ask for, but few machines have 64 to spare."""
    kept_to_it = IN_USE_CORES <= run.usage <= 1.1 * run.cores
    unproven = isnan(run.detected) and not 2 * run.usage * run.wall >= run.cpu
    most = run.cores if kept_to_it else run.cores + 64 if unproven else nan
    return run.exceeds(most) or run.exceeds(run.offered)


def _steady(run: Facts) -> bool:
    """Its last sample is near its mean."""
    return run.rate / MISMATCH_FACTOR <= run.usage <= run.rate * MISMATCH_FACTOR


def _went_quiet(run: Facts) -> bool:
    """A last sample of 0 is common in a run that finished, so that takes more evidence."""
    hours, mean = (24, 0.1) if run.finished else (2, max(0.5, 0.1 * run.cores))
    is_long = run.wall >= hours * 3600 and run.under(mean)
    is_idle = not run.finished and run.under(IDLE_CORES * run.cores)
    return run.usage < IDLE_CORES and (is_long or is_idle)


# A finding, when it applies to a run, and the core-seconds at stake. The first that applies counts.
CHECKS: tuple[tuple[Finding, Callable[[Facts], bool], Callable[[Facts], float | None]], ...] = (
    (advice.BAD_CPU, lambda r: r.exceeds(r.detected), lambda r: None),
    (advice.COUNTER_ZERO, _counter_lost, lambda r: r.usage * r.wall),
    (advice.OVER_SLOT, _over_slot, lambda r: -r.unused()),
    (advice.IDLE_RUN, lambda r: r.under(IDLE_CORES), Facts.unused),
    (advice.STEADY_SLOT, lambda r: r.under(IDLE_CORES * r.cores) and _steady(r), Facts.unused),
    (advice.WENT_QUIET, _went_quiet, Facts.unused),
    (advice.IDLE_SLOT, lambda r: r.under(IDLE_CORES * r.cores), Facts.unused),
    (
        advice.SAMPLED_USAGE,
        lambda r: far_apart(r.usage, r.rate),
        lambda r: abs(r.usage - r.rate) * r.wall,
    ),
)


def of_run(run: Facts, one_of_several: bool = False) -> Finding | None:
    for finding, applies, stake in CHECKS if run.wall > 0 else ():
        if applies(run):
            several = one_of_several and finding is advice.IDLE_RUN
            return (advice.IDLE_START if several else finding).worth(stake(run))
    return None

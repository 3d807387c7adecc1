"""What the audit can say about a job, and the thresholds behind it."""

from __future__ import annotations

from typing import NamedTuple

DOUBLE_COUNTED, LOST_CPU, IMPOSSIBLE = FAULTS = ("double-counted", "lost-cpu", "impossible")
USAGE_MISMATCH, IDLE, UNCHECKED = "usage-mismatch", "idle", "unchecked"
NAMES = (*FAULTS, USAGE_MISMATCH, IDLE, UNCHECKED)

SHORTEST_RUN = 120  # Seconds. The counters run a few seconds short, which swamps a shorter one.
IDLE_CORES = 0.01
IN_USE_CORES = 0.05
MISMATCH_FACTOR, MISMATCH_CORES = 2, 0.25
MOST_CORES = 2048
LONGEST_TIME = 10 * 365 * 86400


class Finding(NamedTuple):
    name: str
    advice: str  # The likely cause, and what to use instead. Like cases have the same words.
    seconds_at_stake: float | None = None  # Core-seconds.

    def worth(self, seconds: float | None) -> Finding:
        return Finding(self.name, self.advice, seconds)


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
    wall_seconds: float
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
    measured: Measured | None = None


def names(findings: list[Finding]) -> list[str]:
    return sorted({finding.name for finding in findings}, key=NAMES.index) if findings else []


def machine(slot: str | None) -> str | None:
    return slot.rpartition("@")[2] if slot else None


def mean_cores(cpu: float | None, wall: float | None) -> float | None:
    return cpu / wall if cpu is not None and wall else None


def possible(cpu: float, wall: float | None) -> bool:
    return 0 <= cpu <= MOST_CORES * (wall + SHORTEST_RUN if wall else LONGEST_TIME)


def lost(cpu: float, wall: float | None, usage: float | None) -> Finding | None:
    """Whether CpusUsage shows work that the counter of the same run does not."""
    if cpu == 0 and usage and wall and wall >= SHORTEST_RUN and usage >= IN_USE_CORES:
        return COUNTER_ZERO.worth(usage * wall)
    return None


def far_apart(usage: float, cores: float) -> bool:
    low, high = (usage, cores) if usage < cores else (cores, usage)
    return high - low >= MISMATCH_CORES and high >= low * MISMATCH_FACTOR


def of_rate(cpu: float, wall: float | None, usage: float | None) -> Finding | None:
    """What one run's CPU time, running time and CpusUsage say about each other."""
    if not wall or wall < SHORTEST_RUN:
        return None
    if usage is not None and far_apart(usage, cpu / wall):
        return SAMPLED_USAGE.worth(abs(usage * wall - cpu))
    return IDLE_RUN.worth(wall) if cpu / wall < IDLE_CORES else None


RECONNECTED = Finding(
    DOUBLE_COUNTED,
    "The access point probably restarted under the job, and the new shadow added the CPU used so "
    "far a second time; use RemoteUserCpu + RemoteSysCpu, not the Cumulative attributes.",
)
RECONNECTED_IN_LOG = Finding(
    DOUBLE_COUNTED,
    "A new shadow reconnected to the job and added the CPU used so far a second time; use the sum "
    "of Run Remote Usage (RemoteUserCpu + RemoteSysCpu of each run), not Total Remote Usage.",
)
COUNTER_ZERO = Finding(
    LOST_CPU,
    "The CPU counter is 0 although CpusUsage shows work, probably because the starter lost track "
    "of the job's processes; use CpusUsage x RemoteWallClockTime as a rough guess, or --measured.",
)
COUNTER_RESET = Finding(
    LOST_CPU,
    "The only run's counter is 0 although the total is not, probably because a later shadow or a "
    "last update reset it; use CumulativeRemoteUserCpu + CumulativeRemoteSysCpu.",
)
BAD_CPU = Finding(
    IMPOSSIBLE,
    f"A CPU counter is negative or needs over {MOST_CORES:,} cores, probably from an overflow or "
    "another job's cgroup; use CpusUsage x RemoteWallClockTime as a rough guess, or --measured.",
)
BAD_TOTAL = Finding(
    IMPOSSIBLE,
    f"The total of all runs is negative or needs over {MOST_CORES:,} cores, probably from an "
    "overflow; use RemoteUserCpu + RemoteSysCpu, which cover the last run.",
)
BAD_WALL = Finding(
    IMPOSSIBLE,
    "RemoteWallClockTime is negative or over ten years, probably because a clock was set or a "
    "start time was missing; use ActivationDuration, which covers the last run.",
)
BAD_USAGE = Finding(
    IMPOSSIBLE,
    f"CpusUsage is negative or over {MOST_CORES:,} cores, probably because a counter jumped "
    "between two samples; use RemoteUserCpu + RemoteSysCpu over the wall time.",
)
SAMPLED_USAGE = Finding(
    USAGE_MISMATCH,
    "CpusUsage is copied from a sample in the slot ad and is not this job's mean; use "
    "RemoteUserCpu + RemoteSysCpu over the wall time.",
)
IDLE_RUN = Finding(
    IDLE,
    f"A run used under {IDLE_CORES:.0%} of a core, so it probably hung or waited; RemoteUserCpu is "
    "believable, but use RemoteWallClockTime for what it cost, and LowCPUTimeout to end such runs.",
)


def _unchecked(advice: str) -> Finding:
    return Finding(UNCHECKED, advice)


PARALLEL = _unchecked(
    "A parallel-universe job's counters may cover one node or all of them; use --measured."
)
OFF_THE_POOL = _unchecked(
    "HTCondor often counts no CPU for grid, local and scheduler universe jobs; use LocalUserCpu, "
    "or the remote system's records."
)
NEVER_STARTED = _unchecked("The job never started, so it has no RemoteUserCpu to check.")
NO_CPU = _unchecked(
    "RemoteUserCpu is missing, probably left out of the export; use condor_history -long."
)
NO_WALL = _unchecked(
    "RemoteWallClockTime is missing or 0, so no rate can be checked; use condor_history -long."
)
JUST_STARTED = _unchecked(
    "The job is running, and RemoteUserCpu can lag by 20 minutes; use RecentCPUPercentUsage, or "
    "audit it again, with ServerTime and ShadowBday, when it has run for an hour."
)
LAST_RUN_ONLY = _unchecked(
    "The job ran several times and has no CumulativeRemoteUserCpu, as in old versions, so the "
    "figure is the last run's; use the event log for the others."
)
NO_COUNTS = _unchecked(
    "Without NumJobStarts and NumShadowStarts a second run cannot be told from double counting; "
    "use condor_history -long."
)
RERUN_AND_RECONNECTED = _unchecked(
    "The job both ran several times and reconnected, so CumulativeRemoteUserCpu may be too high; "
    "use the event log or --measured."
)
RUN_WITHOUT_USAGE = _unchecked(
    "A run has no usage in the log, because it was cut off or is still going, so the figure "
    "leaves it out; use CumulativeRemoteUserCpu from the job ad, or --measured."
)
PARTIAL_LOG = _unchecked(
    "The log lacks the start of a run or whole runs, probably because it was rotated; join its "
    "parts with cat, or use CumulativeRemoteUserCpu from the job ad."
)

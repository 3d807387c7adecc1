"""Every finding: its name, what probably happened, and what to use instead."""

from __future__ import annotations

from typing import NamedTuple

NAMES = DOUBLE_COUNTED, LOST_CPU, IMPOSSIBLE, SUSPECT_CPU, USAGE_MISMATCH, IDLE, UNCHECKED = (
    "double-counted",
    "lost-cpu",
    "impossible",
    "suspect-cpu",
    "usage-mismatch",
    "idle",
    "unchecked",
)
FAULTS = (DOUBLE_COUNTED, LOST_CPU, IMPOSSIBLE)

_GUESS = "use CpusUsage x RemoteWallClockTime as a rough guess, or --measured."
_END_THEM = "and LowCPUTimeout to end such runs."


class Finding(NamedTuple):
    name: str
    advice: str  # The likely cause, and what to use instead. Like cases have the same words.
    seconds_at_stake: float | None = None  # Core-seconds.

    def worth(self, seconds: float | None) -> Finding:
        return Finding(self.name, self.advice, seconds)


RECONNECTED = Finding(
    DOUBLE_COUNTED,
    "The access point probably restarted under the job, and the new shadow added the CPU used so "
    "far a second time; use RemoteUserCpu + RemoteSysCpu, not the Cumulative attributes.",
)
RECONNECTED_IN_LOG = Finding(
    DOUBLE_COUNTED,
    "A new shadow reconnected to the job and added the CPU used so far a second time; use the "
    "sum of Run Remote Usage (RemoteUserCpu + RemoteSysCpu of each run), not Total Remote Usage.",
)

COUNTER_ZERO = Finding(
    LOST_CPU,
    "The CPU counter is 0, or nearly, although CpusUsage shows work, probably because the "
    f"starter lost track of the job's processes; {_GUESS}",
)
COUNTER_RESET = Finding(
    LOST_CPU,
    "The only run's counter is 0, or nearly, although the total is not, probably because a later "
    "shadow or a last update reset it; use CumulativeRemoteUserCpu + CumulativeRemoteSysCpu.",
)

BAD_CPU = Finding(
    IMPOSSIBLE,
    "A CPU counter is negative or needs more cores than the machine has, probably from an "
    f"overflow or another job's cgroup; {_GUESS}",
)
BAD_TOTAL = Finding(
    IMPOSSIBLE,
    "The total of all runs is negative or needs over 2,048 cores, probably from an overflow; use "
    "RemoteUserCpu + RemoteSysCpu, which cover the last run.",
)
BAD_WALL = Finding(
    IMPOSSIBLE,
    "RemoteWallClockTime is negative or over ten years, probably because a clock was set or a "
    "start time was missing; use ActivationDuration, which covers the last run.",
)
BAD_USAGE = Finding(
    IMPOSSIBLE,
    "CpusUsage is negative or over 2,048 cores, probably because a counter jumped between two "
    "samples; use RemoteUserCpu + RemoteSysCpu over the wall time.",
)

OVER_SLOT = Finding(
    SUSPECT_CPU,
    "The CPU counter needs more cores than the slot has, and nothing confirms that the job took "
    f"them, so it may include another job's CPU; {_GUESS}",
)

SAMPLED_USAGE = Finding(
    USAGE_MISMATCH,
    "CpusUsage is copied from a sample in the slot ad and is not this job's mean; use "
    "RemoteUserCpu + RemoteSysCpu over the wall time.",
)

IDLE_RUN = Finding(
    IDLE,
    "A run used under 1% of a core, so it probably hung or waited; RemoteUserCpu is believable, "
    f"but use RemoteWallClockTime for what it cost, {_END_THEM}",
)
IDLE_START = Finding(
    IDLE,
    "One of several starts used under 1% of a core, so it probably hung or waited; use only that "
    f"start's wall time (last_wall_seconds, or its run's), {_END_THEM}",
)
STEADY_SLOT = Finding(
    IDLE,
    "A run used under 1% of its slot's cores, and about as much at its last sample, so it "
    "probably worked steadily but needs fewer cores; use its wall time x its cores for what it "
    "cost, and a lower request_cpus.",
)
IDLE_SLOT = Finding(
    IDLE,
    "A run used under 1% of its slot's cores, so it needs fewer, or it waited or hung; use its "
    "wall time x its cores for what it cost, and a higher LowCPULimit to end such runs.",
)
WENT_QUIET = Finding(
    IDLE,
    "A run used little CPU and none at its last sample, so it probably worked and then "
    f"hung; use its wall time x its cores for what it cost, {_END_THEM}",
)

PARALLEL = Finding(
    UNCHECKED,
    "A parallel-universe job's counters may cover one node or all of them; use --measured.",
)
OFF_THE_POOL = Finding(
    UNCHECKED,
    "HTCondor often counts no CPU for grid, local and scheduler universe jobs; use LocalUserCpu, "
    "or the remote system's records.",
)
NEVER_STARTED = Finding(
    UNCHECKED,
    "The job never started, so it has no RemoteUserCpu to check.",
)
NO_CPU = Finding(
    UNCHECKED,
    "RemoteUserCpu is missing, probably left out of the export; use condor_history -long.",
)
NO_WALL = Finding(
    UNCHECKED,
    "RemoteWallClockTime is missing or 0, so no rate can be checked; use condor_history -long.",
)
JUST_STARTED = Finding(
    UNCHECKED,
    "The job is running, and RemoteUserCpu can lag by 20 minutes; use RecentCPUPercentUsage, or "
    "audit it again, with ServerTime and ShadowBday, when it has run for an hour.",
)
LAST_RUN_ONLY = Finding(
    UNCHECKED,
    "The job ran several times and has no CumulativeRemoteUserCpu, as in old versions, so the "
    "figure is the last run's; use the event log for the others.",
)
NO_COUNTS = Finding(
    UNCHECKED,
    "Without NumJobStarts and NumShadowStarts a second run cannot be told from double counting; "
    "use condor_history -long.",
)
RERUN_AND_RECONNECTED = Finding(
    UNCHECKED,
    "The job both ran several times and reconnected, so CumulativeRemoteUserCpu may be too high; "
    "use the event log or --measured.",
)
RUN_WITHOUT_USAGE = Finding(
    UNCHECKED,
    "A run has no usage in the log, because it was cut off or is still going, so the figure "
    "leaves it out; use CumulativeRemoteUserCpu from the job ad, or --measured.",
)
PARTIAL_LOG = Finding(
    UNCHECKED,
    "The log lacks the start of a run or whole runs, probably because it was rotated; join its "
    "parts with cat, or use CumulativeRemoteUserCpu from the job ad.",
)

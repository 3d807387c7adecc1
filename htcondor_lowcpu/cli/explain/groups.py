"""Many jobs as a few groups, by cause and place, each with an example and a command. Pure."""

from __future__ import annotations

import math
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ... import text
from ...condor.figures import Figures
from ...condor.hold import Tag, is_ours, split_reason
from ...condor.job_status import COMPLETED, HELD, QUEUED, REMOVED
from ...core.remedies import BEYOND_PATIENCE
from ...core.states import STALLED
from . import advice
from .story import SITUATIONS, gpu_use

# What the groups need of a job's ad.
ATTRIBUTES = (
    *("ClusterId", "ProcId", "GlobalJobId", "JobStatus", "EnteredCurrentStatus", "DAGManJobId"),
    *("HoldReason", "HoldReasonCode", "HoldReasonSubCode", "LastRemoteHost"),
)
_MOST_LISTED = 12  # A command for more jobs has a constraint instead of their ids.
_MOST_NAMED = 4
# How a reason names the program's innermost frame. This serves only to sum reasons up for people.
_WHERE = re.compile(
    r" \((?:its [a-z ]+ is )?(in [^ ,()]+(?:\(\))?(?: at \S+ line \d+)?|at \S+ line \d+)[,)]"
)
_BY_STATUS = {QUEUED: "queued", REMOVED: "removed", COMPLETED: "completed", HELD: "held"}
# The situations, worst first.
_HEADINGS = {
    "held-stalled": "held for a stall",
    "hung": "stalled",
    "low": "running, but quiet",
    "idle-gpu": "running, but with an idle GPU",
    "held": "on hold for another reason",
    "starved": "running, but waiting for a CPU",
    "unknown": "running, without figures",
    "excused": "quiet, but excused",
    "suspended": "suspended",
    "staging": "transferring files or waiting to start",
    "working": "working",
    "queued": "waiting in the queue",
    "removed": "removed",
    "completed": "completed",
}


class Job(NamedTuple):
    values: dict[str, Any]  # Of its ad. Expressions are left out, as one may never end.
    slot: Figures | None

    @property
    def name(self) -> str:
        return f"{self.values['ClusterId']}.{self.values['ProcId']}"

    @property
    def held(self) -> bool:
        return self.values.get("JobStatus") == HELD

    @property
    def tag(self) -> Tag | None:
        is_stalled = self.held and is_ours(self.values)
        return split_reason(self.string("HoldReason"))[1] if is_stalled else None

    @property
    def situation(self) -> str:
        """With the words of `explain` for one job."""
        if self.tag:
            return "held-stalled"
        if self.values.get("JobStatus") in _BY_STATUS:
            return _BY_STATUS[self.values["JobStatus"]]
        if self.slot and self.slot.hold_by_gpu and self.slot.state != STALLED:
            return "idle-gpu"
        return SITUATIONS.get(self.slot.state, "unknown") if self.slot else "unknown"

    @property
    def reason(self) -> str:
        if self.held:
            return split_reason(self.string("HoldReason"))[0]
        if self.slot and self.situation == "idle-gpu" and self.slot.gpu_percent is not None:
            return gpu_use(self.slot)
        return self.slot.reason or "" if self.slot else ""

    @property
    def machine(self) -> str:
        if self.slot:
            return self.slot.machine
        return self.string("LastRemoteHost").rpartition("@")[2] if self.held else ""

    def string(self, name: str) -> str:
        value = self.values.get(name)
        return value if isinstance(value, str) else ""


class Group(NamedTuple):
    situation: str
    cause: str | None
    jobs: list[Job]

    @property
    def example(self) -> Job:
        """The first to be held, or else the first."""
        return min(self.jobs, key=lambda job: (job.slot and job.slot.hold_time) or math.inf)

    @property
    def heading(self) -> str:
        cause = f" ({self.cause})" if self.cause else ""
        machines = {job.machine for job in self.jobs}
        alone = len(self.jobs) > 1 and len(machines) == 1 and self.example.machine
        names = text.some([job.name for job in self.jobs], _MOST_NAMED)
        what = f"{text.count(len(self.jobs), 'job')} {_HEADINGS[self.situation]}{cause}"
        return f"{what}{f', all on {alone}' if alone else ''}: {names}"

    @property
    def places(self) -> list[tuple[str, int]]:
        """Where most of its jobs hung, each with their number."""
        found = (_WHERE.search(job.reason) for job in self.jobs)
        return Counter(place[1] for place in found if place).most_common(_MOST_NAMED)

    def command(self, scope: str, reach: Sequence[str] = ()) -> tuple[str, str]:
        """What for, and the command. `scope` is a constraint for all the jobs under discussion."""
        example, tag, slot = self.example, self.example.tag, self.example.slot
        explain = "To learn more", f"condor_lowcpu explain {shlex.join([*reach, example.name])}"
        if self.cause in BEYOND_PATIENCE:
            return explain
        if tag:
            alike = f'regexp("{tag.kind} timeout", HoldReason)'
            target = self._target(scope, f"JobStatus == 5 && {alike}", reach)
            longest = max(job.tag.timeout for job in self.jobs if job.tag)
            more_time = advice.after_hold(target, tag._replace(timeout=longest))
            return more_time[0] if more_time else ("To run again", f"condor_release {target}")
        if slot and slot.hold_time:
            # No attribute of a job says that it is quiet, but more time harms no other.
            more_time = advice.before_hold(self._target(scope, "JobStatus == 2", reach), slot)
            return more_time[0] if more_time else explain
        return explain

    def _target(self, scope: str, which: str, reach: Sequence[str]) -> str:
        if len(self.jobs) <= _MOST_LISTED:
            return shlex.join([*reach, *(job.name for job in self.jobs)])
        return shlex.join([*reach, "-constraint", f"{scope} && {which}"])


def grouped(jobs: Iterable[Job]) -> list[Group]:
    """The worst situation first, and within that the largest group."""
    alike = defaultdict(list)
    for job in jobs:
        tag, slot = job.tag, job.slot
        if tag:
            key: tuple[str | None, object] = tag.cause, tag.place
        elif job.held:
            key = None, job.values.get("HoldReasonCode")
        else:  # A quiet job that can be held needs another command than one that cannot.
            key = (slot.cause, bool(slot.hold_time)) if slot else (None, False)
        alike[job.situation, key].append(job)
    groups = [Group(situation, key[0], its) for (situation, key), its in alike.items()]
    return sorted(groups, key=lambda g: (list(_HEADINGS).index(g.situation), -len(g.jobs)))

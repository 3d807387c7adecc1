"""What the keeper asks the collectors and its schedd."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from ..condor import ads
from ..condor.attributes import STACKS
from ..condor.config import Config
from ..condor.selection import selecting
from ..core.sample import run_name
from . import late_nodes, sources

Job = dict[str, Any]
_SLOT_ATTRIBUTES = [
    *("JobId", "GlobalJobId", "Machine", "LowCPUHoldTime", "FileSystemDomain", "LowCPUOutputFiles"),
    *(STACKS, "LowCPURun"),
    *late_nodes.ATTRIBUTES,
]
_JOB_ATTRIBUTES = [
    *("ClusterId", "ProcId", "GlobalJobId", "User", "OsUser", "JobStatus", "JobCurrentStartDate"),
    *("HoldReasonCode", "HoldReasonSubCode", "LastHoldReasonCode", "LastHoldReasonSubCode"),
    *sources.ATTRIBUTES,
]
_COLLECTOR_SECONDS, _HISTORY_SECONDS = 10, 30
# Between two queries of a collector. The last leaves a minute of even a late or a short notice.
_WITH_NOTICES, _WITH_SHORT_TIMEOUTS, _LONGEST_PAUSE = 10, 20, 60


class NearHold(NamedTuple):
    job: str
    global_job_id: str
    machine: str
    hold_time: int
    domain: str = ""  # The slot's FileSystemDomain.
    listing: str = ""  # LowCPUOutputFiles.
    stacks: str = ""


class _Answer(NamedTuple):
    """A collector's last."""

    slots: list[ads.Ad]
    asked: float
    pause: float  # Until the next query.


class Queries:
    """Those of the schedd raise whatever the bindings do."""

    def __init__(
        self, config: Config, complain: Callable[[str], None], alive: Callable[[], None]
    ) -> None:
        """`alive` is called before each question that may take long."""
        self._config, self._complain, self._alive = config, complain, alive
        self._late_nodes = late_nodes.LateNodes(config, _SLOT_ATTRIBUTES, complain)
        self._answers: dict[str, _Answer] = {}  # By pool.

    def near_holds(self) -> list[NearHold]:
        """This schedd's jobs. If a job is listed twice, the later entry is the fresher."""
        now, never = time.monotonic(), _Answer([], 0, 0)
        self._answers = {pool: self._answers.get(pool, never) for pool in self._pools()}
        due = [pool for pool, last in self._answers.items() if now - last.asked >= last.pause - 1]
        running = self._queue("JobStatus == 2", ["GlobalJobId"], limit=1) if due else []
        for pool in due:
            slots = self._collected(pool, str(running[0]["GlobalJobId"])) if running else []
            if any(ads.literal(slot, "LowCPUHoldTime") for slot in slots):
                pause: float = _WITH_NOTICES
            elif slots or not running:
                pause = _WITH_SHORT_TIMEOUTS
            else:
                pause = min(self._answers[pool].pause + _WITH_NOTICES, _LONGEST_PAUSE)
            self._answers[pool] = _Answer(slots, now, pause)
        found = [slot for answer in self._answers.values() for slot in answer.slots]
        self._late_nodes.ask(found, now)
        return [near for slot in found + self._late_nodes.slots() if (near := _near_hold(slot))]

    def _pools(self) -> list[str]:
        """The schedd's own, and those that its jobs flock to."""
        flocks = (self._config.get("FLOCK_COLLECTOR_HOSTS") or "").replace(",", " ").split()
        # The old bindings give a default that expands to nothing as it was written: $(FLOCK_TO).
        return ["", *(pool for pool in flocks if not pool.startswith("$("))]

    def _collected(self, pool: str, global_job_id: str) -> list[ads.Ad]:
        """The slots that need watching, among those with jobs of the same schedd as that job."""
        schedd = ads.bindings().quote(global_job_id.rsplit("#", 2)[0])
        where = f'({late_nodes.WATCHED}) && split(GlobalJobId, "#")[0] == {schedd}'
        ads.htcondor().param["QUERY_TIMEOUT"] = str(_COLLECTOR_SECONDS)
        self._alive()
        try:
            return ads.query_collector(pool, "Startd", where, _SLOT_ATTRIBUTES)
        except Exception as problem:  # The bindings raise many types.
            self._complain(f"cannot ask the collector {pool or 'of this pool'}: {problem}")
            return []

    def _queue(self, where: str, attributes: list[str], limit: int = -1) -> list[ads.Ad]:
        self._alive()
        return list(ads.htcondor().Schedd().query(where, attributes, limit=limit))

    def queued(self, jobs: Collection[str]) -> dict[str, Job]:
        """By job id."""
        return _by_id(self._queue(_selection(jobs), _JOB_ATTRIBUTES)) if jobs else {}

    def departed(self, jobs: Collection[str], since: float) -> dict[str, Job]:
        """From the history, which is read backwards as far as `since`, within a time limit."""
        if not jobs:
            return {}
        self._alive()
        schedd, deadline = ads.htcondor().Schedd(), time.time() + _HISTORY_SECONDS
        stop = ads.parse_expression(f"time() > {deadline} || EnteredCurrentStatus < {since}")
        return _by_id(schedd.history(_selection(jobs), _JOB_ATTRIBUTES, len(jobs), since=stop))

    def accounts(self) -> list[str]:
        """Those of all the users that the schedd has ever had. Raises ToolError."""
        self._alive()
        users = self._config.run("condor_qusers", "-af", "User").splitlines()
        return [account_of({"User": user}) for user in users]


def account_of(job: Job) -> str:
    """The owner's on this machine. It may have an @ of its own, at which Owner can be cut short."""
    return str(job.get("OsUser") or str(job.get("User")).rpartition("@")[0])


def _near_hold(slot: ads.Ad) -> NearHold | None:
    """For a moment, a slot's next job can show the notice and the stacks of the one before."""
    values = ads.literals(slot, _SLOT_ATTRIBUTES)
    needed = [values.get(name) for name in _SLOT_ATTRIBUTES[:4]]
    is_its_own = values.get("LowCPURun") == run_name(values.get("JobId"), values.get("JobStart"))
    if list(map(type, needed)) != [str, str, str, int] or not (needed[3] and is_its_own):
        return None
    return NearHold._make([*needed, *(str(values.get(name, "")) for name in _SLOT_ATTRIBUTES[4:7])])


def _selection(jobs: Collection[str]) -> str:
    numbers = (job.partition(".") for job in jobs)
    return selecting((int(a), int(b)) for a, _, b in numbers if a.isdecimal() and b.isdecimal())


def _by_id(found: list[ads.Ad]) -> dict[str, Job]:
    jobs = (ads.literals(ad, _JOB_ATTRIBUTES) for ad in found)
    return {f"{job['ClusterId']}.{job['ProcId']}": job for job in jobs}

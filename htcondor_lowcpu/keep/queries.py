"""What the keeper asks the collectors and its schedd."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from ..condor import ads
from ..condor.config import Config
from . import fetch, late_nodes

Job = dict[str, Any]
_SLOT_ATTRIBUTES = ["JobId", "GlobalJobId", "Machine", "LowCPUHoldTime"]
_JOB_ATTRIBUTES = [
    *("ClusterId", "ProcId", "GlobalJobId", "Owner", "OsUser", "JobStatus", "JobCurrentStartDate"),
    *("HoldReasonCode", "HoldReasonSubCode", "LastHoldReasonCode", "LastHoldReasonSubCode"),
    *fetch.ATTRIBUTES,
]
_COLLECTOR_SECONDS = 10


class NearHold(NamedTuple):
    job: str
    global_job_id: str
    machine: str
    hold_time: int


class Queries:
    """Those of the schedd raise whatever the bindings do."""

    def __init__(self, config: Config, complain: Callable[[str], None]) -> None:
        self._config, self._complain = config, complain
        self._late_nodes = late_nodes.LateNodes(config, _SLOT_ATTRIBUTES, complain)
        self._asked_nodes = -math.inf
        self._schedd_name = ""

    def near_holds(self) -> list[NearHold]:
        """This schedd's jobs. If a job is listed twice, the later entry is the fresher."""
        if not self._schedd_name:
            for job in ads.htcondor().Schedd().query("true", ["GlobalJobId"], limit=1):
                self._schedd_name = str(job["GlobalJobId"]).rsplit("#", 2)[0]
        if not self._schedd_name:  # It has had no job yet.
            return []
        if time.monotonic() - self._asked_nodes >= late_nodes.ASKING_SECONDS - 1:
            self._asked_nodes = time.monotonic()
            self._late_nodes.ask(self._collected(late_nodes.MAY_BE_SHORT, late_nodes.ATTRIBUTES))
        found = self._collected("LowCPUHoldTime > 0", _SLOT_ATTRIBUTES) + self._late_nodes.slots()
        slots = (list(ads.literals(slot, _SLOT_ATTRIBUTES).values()) for slot in found)
        return [NearHold(*slot) for slot in slots if list(map(type, slot)) == [str, str, str, int]]

    def _collected(self, where: str, attributes: list[str]) -> list[ads.Ad]:
        """Slots with this schedd's jobs, in its own pool and in those that they flock to."""
        ads.htcondor().param["QUERY_TIMEOUT"] = str(_COLLECTOR_SECONDS)
        where += f' && split(GlobalJobId, "#")[0] == {ads.bindings().quote(self._schedd_name)}'
        flocks = (self._config.get("FLOCK_COLLECTOR_HOSTS") or "").replace(",", " ").split()
        # The old bindings give a default that expands to nothing as it was written: $(FLOCK_TO).
        flocks = [pool for pool in flocks if not pool.startswith("$(")]
        found = []
        for pool in ("", *flocks):
            try:
                found += ads.query_collector(pool, "Startd", where, attributes)
            except Exception as problem:  # The bindings raise many types.
                self._complain(f"cannot ask the collector {pool}: {problem}")
        return found

    def queued(self, jobs: Collection[str]) -> dict[str, Job]:
        """By job id."""
        if not jobs:
            return {}
        return _by_id(ads.htcondor().Schedd().query(_selection(jobs), _JOB_ATTRIBUTES))

    def departed(self, jobs: Collection[str], since: float) -> dict[str, Job]:
        """From the history, which is read backwards and only as far as that time."""
        if not jobs:
            return {}
        schedd, older = ads.htcondor().Schedd(), f"EnteredCurrentStatus < {since:.0f}"
        stop = ads.parse_expression(older)
        return _by_id(schedd.history(_selection(jobs), _JOB_ATTRIBUTES, since=stop))


def _selection(jobs: Collection[str]) -> str:
    """It may match a few more. A list of whole ids would cost the schedd far more to search."""
    numbers = [job.partition(".") for job in jobs]
    clusters = {cluster for cluster, _, _ in numbers if cluster.isdecimal()}
    processes = {process for _, _, process in numbers if process.isdecimal()}
    return (
        f"member(ClusterId, {{{','.join(clusters)}}}) && member(ProcId, {{{','.join(processes)}}})"
    )


def _by_id(found: list[ads.Ad]) -> dict[str, Job]:
    jobs = (ads.literals(ad, _JOB_ATTRIBUTES) for ad in found)
    return {f"{job['ClusterId']}.{job['ProcId']}": job for job in jobs}

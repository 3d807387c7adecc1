"""Jobs as people name them on a command line, and the slots that they run on."""

from __future__ import annotations

import argparse
import contextlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from ..condor import ads
from ..condor.figures import PROJECTION, Figures, figures_of
from ..condor.job_status import ON_A_SLOT
from . import daemons
from .errors import CommandError

T = TypeVar("T")
_ACCESS_POINT_UNIVERSES = (7, 12)
_STARTD_SECONDS = 5
# For more jobs, it is cheaper for a collector to send their schedd's slots.
_MOST_COMPARISONS = 100


class JobId(NamedTuple):
    cluster: int
    process: int | None = None  # None for the whole cluster.

    @classmethod
    def parse(cls, word: str) -> JobId:
        match = re.fullmatch(r"([0-9]{1,9})(?:\.([0-9]{1,9}))?", word)
        if not match:
            raise CommandError(f"{word!r} is not a job id such as 12.0; condor_q lists them")
        return cls(int(match[1]), None if match[2] is None else int(match[2]))

    @classmethod
    def of(cls, job: ads.Ad) -> JobId:
        return cls(int(job["ClusterId"]), int(job["ProcId"]))

    def __str__(self) -> str:
        return str(self.cluster) if self.process is None else f"{self.cluster}.{self.process}"


def unmatched(ids: Iterable[JobId], jobs: Iterable[JobId]) -> list[JobId]:
    found = set(jobs)
    found |= {JobId(job.cluster) for job in found}
    return [job for job in ids if job not in found]


def is_on_a_slot(job: ads.Ad) -> bool:
    values = ads.literals(job, ("JobStatus", "JobUniverse"))
    is_elsewhere = values.get("JobUniverse") not in _ACCESS_POINT_UNIVERSES
    return values.get("JobStatus") in ON_A_SLOT and is_elsewhere


class Queue:
    """The schedd that -pool and -name choose."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.pool, self.name = options.pool, options.name
        self.whom = f"the schedd {self.name}" if self.name else "this machine's schedd"
        self.reach = daemons.reach(options)
        self.schedd = daemons.schedd(self.pool, self.name)

    @contextlib.contextmanager
    def asking(self) -> Iterator[Any]:
        with daemons.asking(self.whom, "Check that it runs, or name another with -name."):
            yield self.schedd

    def query(self, where: str, attributes: Iterable[str], read: Callable[[ads.Ad], T]) -> list[T]:
        """What `read` makes of each job. With no `attributes`, it is given whole ads."""
        with self.asking() as schedd:
            return consumed(schedd.query(where, list(attributes)), read)


def consumed(found: Iterable[ads.Ad], read: Callable[[ads.Ad], T]) -> list[T]:
    """Each ad is let go once it is read, as the ads of a large sweep take hundreds of megabytes."""
    left = found if isinstance(found, list) else list(found)
    return [read(left.pop()) for _ in range(len(left))][::-1]


def collected_slots(pool: str | None, jobs: list[ads.Ad]) -> dict[JobId, Figures]:
    """From a collector, or from a startd if `pool` is its address."""
    ids = {_string(job, "GlobalJobId"): JobId.of(job) for job in jobs}
    if not ids:
        return {}
    quote = ads.bindings().quote
    if len(ids) <= _MOST_COMPARISONS:
        where = f"member(GlobalJobId, {{{','.join(map(quote, ids))}}})"
    else:
        where = f'split(GlobalJobId, "#")[0] == {quote(min(ids).partition("#")[0])}'
    slots = map(figures_of, daemons.query_collector(pool, "Startd", where, PROJECTION))
    return {ids[s.global_job_id]: s for s in slots if s.job and s.global_job_id in ids}


def startd_slots(address: str, jobs: list[ads.Ad]) -> dict[JobId, Figures] | None:
    """None if that startd does not answer."""
    ads.htcondor().param["QUERY_TIMEOUT"] = str(_STARTD_SECONDS)
    try:
        return collected_slots(address, jobs) if address.startswith("<") else None
    except CommandError:
        return None


def fresh_slots(pool: str | None, jobs: list[ads.Ad]) -> dict[JobId, tuple[Figures, str]]:
    """Each with its source: the startd, unless a firewall or its security settings hide it."""
    by_startd = defaultdict(list)
    for job in jobs:
        by_startd[_string(job, "StartdIpAddr")].append(job)
    found = {}
    for address, its_jobs in by_startd.items():
        slots = startd_slots(address, its_jobs) or {}
        found.update({job: (slot, "startd") for job, slot in slots.items()})
    others = collected_slots(pool, [job for job in jobs if JobId.of(job) not in found])
    return {**found, **{job: (slot, "collector") for job, slot in others.items()}}


def _string(job: ads.Ad, name: str) -> str:
    return str(ads.literal(job, name) or "")

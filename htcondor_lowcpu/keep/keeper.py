"""The keeper's round: find the runs that are near a hold, copy them, and settle earlier copies."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from concurrent import futures
from typing import NamedTuple

from . import fetch, plan
from .queries import Job, Queries
from .store import Copy, Store

_FETCHES_PER_NODE = 2  # So that a node that does not answer cannot take all of the workers.


class _Near(NamedTuple):
    machine: str
    job: Job


class Keeper:
    def __init__(
        self,
        store: Store,
        queries: Queries,
        tool: str,
        workers: int,
        complain: Callable[[str], None],
    ) -> None:
        """`tool` is condor_tail, of which at most `workers` run at once."""
        self._store, self._queries, self._tool = store, queries, tool
        self._workers, self._complain = workers, complain
        self._threads = futures.ThreadPoolExecutor(workers)
        # These three are by the name of the copy.
        self._copies: dict[str, Copy] = {}
        self._near: dict[str, _Near] = {}
        self.fetching: dict[str, tuple[str, futures.Future[Copy]]] = {}  # With the machine.
        for name in store.names():
            try:
                self._copies[name] = store.read(name)
            except (FileNotFoundError, ValueError):  # No owner could be shown it.
                store.remove(name)
            except OSError as problem:
                complain(f"cannot look after {store.path / name}: {problem.strerror}")

    def round(self, now: float, wanted: bool) -> None:
        """Unless new copies are `wanted`, it only looks after the earlier ones."""
        near = self._queries.near_holds() if wanted else []
        unsettled = {copy.job for copy in self._copies.values() if not copy.ended}
        queue = self._queries.queued({slot.job for slot in near} | unsettled)
        self._near = {}
        for slot in near:
            job = queue.get(slot.job, {})
            if job.get("GlobalJobId") == slot.global_job_id:  # Other schedds use the same ids.
                self._note(slot.job, _Near(slot.machine, job), slot.hold_time)
        self._settle(queue, now)
        for copy in plan.surplus(self._copies.values(), now):
            self._drop(copy)

    def _note(self, job_id: str, near: _Near, hold_time: float) -> None:
        started = near.job.get("JobCurrentStartDate")
        if not isinstance(started, int):
            return
        account = str(near.job.get("OsUser") or near.job.get("Owner")).partition("@")[0]
        new = Copy(job_id, started, account)
        if plan.is_running(new, near.job) and (
            fetch.streams_of(near.job) or fetch.files_of(near.job)
        ):
            copy = self._copies.get(new.name, new)
            self._copies[new.name] = copy._replace(hold_time=hold_time, ended=False)
            self._near[new.name] = near

    def _settle(self, queue: dict[str, Job], now: float) -> None:
        """Make the copy of a held run final, and drop that of a run that was not held."""
        unsettled = [
            copy
            for name, copy in self._copies.items()
            if not (copy.ended or name in self._near or name in self.fetching)
        ]
        gone = [copy for copy in unsettled if copy.job not in queue]
        since = min((copy.started for copy in gone), default=now)
        try:
            departed = self._queries.departed({copy.job for copy in gone}, since)
        except Exception as problem:  # A schedd may keep no history. The copies then stay.
            self._complain(f"cannot read the schedd's history: {problem}")
            departed = {}
        for copy in unsettled:
            job = queue.get(copy.job) or departed.get(copy.job, {})
            if plan.is_running(copy, job):
                if plan.has_outlived_its_hold(copy, now):
                    self._drop(copy)
            elif copy.attempts and plan.may_have_been_held(copy, job):
                self._save(copy._replace(ended=True))
            else:
                self._drop(copy)

    def collect(self) -> None:
        """Record the fetches that have ended."""
        for name, (_, future) in list(self.fetching.items()):
            if future.done():
                del self.fetching[name]
                result = future.result()
                self._save(self._copies[name]._replace(files=result.files, problem=result.problem))

    def start_fetches(self, now: float) -> None:
        """Every run gets a first copy of its two streams before any gets more."""
        due = [
            self._copies[name]
            for name in self._near.keys() - self.fetching.keys()
            if self._is_due(self._copies[name], now)
        ]
        busy = Counter(machine for machine, _ in self.fetching.values())
        for copy in sorted(due, key=lambda copy: (min(copy.attempts, 2), copy.hold_time)):
            if len(self.fetching) >= self._workers:
                return
            near = self._near[copy.name]
            if busy[near.machine] < _FETCHES_PER_NODE:
                busy[near.machine] += 1
                self._start(copy, near, now)

    def _is_due(self, copy: Copy, now: float) -> bool:
        lacks_files = copy.attempts == 1 and fetch.files_of(self._near[copy.name].job)
        return bool(lacks_files) or not copy.attempts or plan.is_due(copy, now)

    def _start(self, copy: Copy, near: _Near, now: float) -> None:
        sources = fetch.streams_of(near.job) + (fetch.files_of(near.job) if copy.attempts else [])
        # The other runs that are near a hold get equal shares, so their copies do not count here.
        used = sum(other.size for name, other in self._copies.items() if name not in self._near)
        budget = plan.budget(used, self._store.free_bytes(), len(self._near))
        copy = copy._replace(fetched=now, attempts=copy.attempts + 1)
        if not budget:
            self._complain(f"no output is kept, as the disk of {self._store.path} is nearly full")
            self._save(copy._replace(problem="the access point's disk was nearly full"))
        elif self._save(copy):
            arguments = self._tool, self._store, copy, sources, budget
            self.fetching[copy.name] = near.machine, self._threads.submit(fetch.fetch, *arguments)

    def _save(self, copy: Copy) -> bool:
        self._copies[copy.name] = copy
        try:
            self._store.prepare(copy)
            self._store.write(copy)
        except OSError as problem:
            self._complain(f"cannot write to {self._store.path}: {problem.strerror}")
            return False
        try:
            self._store.admit_reader(copy)
        except (OSError, KeyError) as problem:
            why = problem.strerror if isinstance(problem, OSError) else "there is no such account"
            self._complain(f"only root can read the output kept for {copy.reader}: {why}")
        return True

    def _drop(self, copy: Copy) -> None:
        self._store.remove(copy.name)
        del self._copies[copy.name]

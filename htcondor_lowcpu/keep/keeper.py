"""The keeper's round: find the runs that are near a hold, copy them, and settle earlier copies."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable
from concurrent import futures
from typing import NamedTuple

from .. import text
from ..condor.attributes import LINE_BREAK
from ..condor.config import ToolError
from ..condor.job_status import RUNNING
from ..core import named_files
from . import fetch, plan, sources
from .queries import Job, NearHold, Queries, account_of
from .store import DAYS, STACKS, VERSION, Copy, Store

_FETCHES_PER_NODE = 2  # So that a node that does not answer cannot take all of the workers.
_MENDING_SECONDS = 3600


class _Near(NamedTuple):
    slot: NearHold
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
        self._lock = store.locked()
        self.store, self._queries, self._tool = store, queries, tool
        self._workers, self._complain = workers, complain
        self._threads = futures.ThreadPoolExecutor(workers)
        # These are by the name of the copy.
        self._copies: dict[str, Copy] = {}
        self._unreadable: set[str] = set()
        self._near: dict[str, _Near] = {}
        self._stacks: dict[str, str] = {}  # Those that have been written, until their run ends.
        self._next_mending = 0.0
        self.fetching: dict[str, tuple[str, futures.Future[Copy]]] = {}  # With the machine.
        for name in store.names():
            try:
                self._copies[name] = store.read(name)
            except (OSError, ValueError) as problem:
                self._unreadable.add(name)
                complain(f"{store.path / name} stays as it is for its {DAYS} days: {problem}")

    def close(self) -> None:
        """Leave the store to another keeper."""
        self._threads.shutdown()
        self._lock.close()

    def round(self, now: float, wanted: bool) -> None:
        """Unless new copies are `wanted`, it only looks after the earlier ones."""
        if now >= self._next_mending:
            self._mend()
            self._next_mending = now + _MENDING_SECONDS
        near = self._queries.near_holds() if wanted else []
        unsettled = {copy.job for copy in self._copies.values() if not copy.ended}
        queue = self._queries.queued({slot.job for slot in near} | unsettled)
        self._near = {}
        for slot in near:
            job = queue.get(slot.job, {})
            if job.get("GlobalJobId") == slot.global_job_id:  # Other schedds use the same ids.
                self._note(_Near(slot, job), now)
        self._settle(queue, now)
        for copy in plan.surplus(self._copies.values(), now):
            self._drop(copy)
        for name in self._unreadable - self._copies.keys():
            with contextlib.suppress(OSError):
                if self.store.age(name, now) > DAYS * 86400:
                    self.store.remove(name)

    def _mend(self) -> None:
        """A record of version 1 names the account `bob` for a job of `bob@corp.example`."""
        old = [copy for copy in self._copies.values() if copy.version < VERSION]
        if not old:
            return
        try:
            accounts = self._queries.accounts()
            cut_short = {account.partition("@")[0] for account in accounts if "@" in account}
        except ToolError:
            cut_short = {copy.reader for copy in old}
        doubtful = [copy for copy in old if copy.reader in cut_short]
        queue = self._queries.queued({copy.job for copy in doubtful})
        jobs = {**self._departed([copy for copy in doubtful if copy.job not in queue]), **queue}
        for copy in old:
            if copy.job in jobs:
                copy = copy._replace(reader=account_of(jobs[copy.job]), version=VERSION)
            elif copy.reader not in cut_short:
                copy = copy._replace(version=VERSION)
            self._save(copy)  # While its version is 1, only root can read it.

    def _departed(self, copies: list[Copy]) -> dict[str, Job]:
        since = min((copy.started for copy in copies), default=0)
        try:
            return self._queries.departed({copy.job for copy in copies}, since)
        except Exception as problem:  # A schedd may keep no history. The copies then stay.
            self._complain(f"cannot read the schedd's history: {problem}")
            return {}

    def _note(self, near: _Near, now: float) -> None:
        slot, job = near
        started = job.get("JobCurrentStartDate")
        if not isinstance(started, int):
            return
        new = Copy(slot.job, started, account_of(job), fetched=now)
        has_files = sources.streams_of(job) or _names_files(job)
        has_output = has_files and sources.has_sandbox(job, slot.domain)
        if not (plan.is_running(new, job) and (has_output or slot.stacks)):
            return
        copy = self._copies.get(new.name, new)._replace(hold_time=slot.hold_time, ended=False)
        self._copies[copy.name] = copy
        if has_output:
            self._near[copy.name] = near
        if slot.stacks not in ("", self._stacks.get(copy.name)) and self._save(copy, slot.stacks):
            self._stacks[copy.name] = slot.stacks

    def _settle(self, queue: dict[str, Job], now: float) -> None:
        """Make the copy of a held run final, and drop that of a run that was not held."""
        unsettled = [
            copy
            for name, copy in self._copies.items()
            if not (copy.ended or name in self._near or name in self.fetching)
        ]
        departed = self._departed([copy for copy in unsettled if copy.job not in queue])
        for copy in unsettled:
            job = queue.get(copy.job) or departed.get(copy.job, {})
            has_something = copy.attempts or self.store.has_stacks(copy)
            if plan.is_running(copy, job):
                if job["JobStatus"] != RUNNING:  # A suspended job's notice goes on afterwards.
                    self._copies[copy.name] = copy._replace(hold_time=max(copy.hold_time, now))
                elif plan.has_outlived_its_hold(copy, now):
                    self._drop(copy)
            elif has_something and plan.may_have_been_held(copy, job, now):
                self._stacks.pop(copy.name, None)
                self._save(copy._replace(ended=True))
            else:
                self._drop(copy)

    def collect(self) -> None:
        """Record the fetches that have ended."""
        for name, (_, future) in list(self.fetching.items()):
            if future.done():
                del self.fetching[name]
                self._save(future.result()._replace(hold_time=self._copies[name].hold_time))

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
            if busy[near.slot.machine] < _FETCHES_PER_NODE:
                busy[near.slot.machine] += 1
                self._start(copy, near, now)

    def _is_due(self, copy: Copy, now: float) -> bool:
        lacks_files = copy.attempts == 1 and _names_files(self._near[copy.name].job)
        return lacks_files or not copy.attempts or plan.is_due(copy, now)

    def _start(self, copy: Copy, near: _Near, now: float) -> None:
        have = {file.name for file in copy.files}
        files, not_kept = sources.files_of(near.job, near.slot.listing, have)
        if not copy.attempts and files:
            not_kept.append(sources.described([file.name for file in files], "there was no time"))
        wanted = sources.streams_of(near.job) + (files if copy.attempts else [])
        # The other runs that are near a hold get equal shares, so their copies do not count here.
        used = sum(other.size for name, other in self._copies.items() if name not in self._near)
        budget = plan.budget(used, self.store.free_bytes(), len(self._near))
        copy = copy._replace(fetched=now, attempts=copy.attempts + 1, not_kept=tuple(not_kept))
        if not budget:
            self._complain(f"no output is kept, as the disk of {self.store.path} is nearly full")
            self._save(copy._replace(problem="the access point's disk was nearly full"))
        elif self._save(copy):
            arguments = self._tool, self.store, copy, wanted, budget
            self.fetching[copy.name] = (
                near.slot.machine,
                self._threads.submit(fetch.fetch, *arguments),
            )

    def _save(self, copy: Copy, stacks: str = "") -> bool:
        self._copies[copy.name] = copy
        try:
            self.store.write(copy)
            if stacks:
                lines = (text.inert(line) for line in stacks.split(LINE_BREAK))
                self.store.write_file(copy, STACKS, "\n".join([*lines, ""]))
        except OSError as problem:
            self._complain(f"cannot write to {self.store.path}: {problem.strerror}")
            return False
        try:
            self.store.admit_reader(copy)
        except (OSError, KeyError) as problem:
            why = problem.strerror if isinstance(problem, OSError) else "its account is not known"
            self._complain(
                f"only root can read the output kept for {copy.reader or copy.job}: {why}"
            )
        return True

    def _drop(self, copy: Copy) -> None:
        self.store.remove(copy.name)
        del self._copies[copy.name]
        self._stacks.pop(copy.name, None)


def _names_files(job: Job) -> bool:
    return bool(named_files.names(job.get("TransferOutput")))

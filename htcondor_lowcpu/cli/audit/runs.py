"""Following each job through an event log, run by run."""

from __future__ import annotations

import re
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from . import events, job_ads
from .attributes import NUMBERS
from .events import Event
from .findings import Facts, machine

_EVICTED = "evicted"  # One of the values of `ended`.
_AT_ONCE = 5  # Seconds between events that are part of one ending.
_KEPT_FINISHED = 2000  # A shadow that is restarted can log a job's end a second time.
_WITHOUT_USAGE = {
    events.SHADOW_EXCEPTION: "shadow exception",
    events.RECONNECT_FAILED: "reconnect failed",
    events.HELD: "held",
    events.ABORTED: "removed",
}
_RESOURCES = [("cpus", "CpusProvisioned"), *((name.lower(), name) for name in NUMBERS)]
_HOST = re.compile(r"alias=([^&>]+)|<\[?([^?>\]]+?)\]?:\d+[?>]")


@dataclass
class LoggedRun:
    start: float | None = None
    stamp: str | None = None  # The start, as the log gives it.
    host: str | None = None
    end: float | None = None
    ended: str = "no end in the log"
    cpu: float | None = None
    usage: float | None = None
    reconnects: int = 0
    checkpoints: int = 0
    suspended: float = 0.0
    suspended_since: float | None = None
    uploaded: float | None = None  # When the last upload ended, if nothing has begun since.
    slot: Facts = field(default_factory=Facts)

    @property
    def wall(self) -> float | None:
        wall = self.end - self.start if self.start is not None and self.end is not None else -1
        return wall if wall >= 0 else None

    def resume(self, time: float) -> None:
        if self.suspended_since is not None:
            self.suspended += time - self.suspended_since
            self.suspended_since = None


@dataclass
class LoggedJob:
    id: str
    line: int
    from_the_start: bool
    runs: list[LoggedRun] = field(default_factory=list)
    total: float | None = None  # Total Remote Usage.
    parallel: bool = False
    running: LoggedRun | None = None
    just_ended: LoggedRun | None = None  # Later events can still say why, or add its usage.
    schedd: object = None  # Its address. A job that executes there, as DAGMan does, holds no slot.


def follow(log: Iterable[Event]) -> Iterator[LoggedJob]:
    """Jobs in the order in which they ended, then those that did not."""
    active: dict[str, LoggedJob] = {}
    finished: OrderedDict[str, LoggedJob] = OrderedDict()
    for event in log:
        job = active.pop(event.job, None) or finished.pop(event.job, None)
        if job and event.kind == events.SUBMIT:  # Another job with the same number.
            yield job
            job = None
        job = job or LoggedJob(event.job, event.line, event.kind == events.SUBMIT)
        _apply(job, event)
        (finished if event.kind in (events.TERMINATED, events.ABORTED) else active)[job.id] = job
        if len(finished) > _KEPT_FINISHED:
            yield finished.popitem(last=False)[1]
    yield from finished.values()
    yield from active.values()


def _apply(job: LoggedJob, event: Event) -> None:
    kind, run, before = event.kind, job.running, job.just_ended
    if kind == events.SUBMIT:
        job.schedd = event.details.get("SubmitHost")
    elif kind in (events.EXECUTE, events.NODE_EXECUTE):
        job.parallel |= kind == events.NODE_EXECUTE
        if not (job.parallel and run):
            run = _begin(job, LoggedRun(event.time, event.stamp, _host(event)))
            where = event.details.get("SlotName") or event.details.get("ExecuteHost", "")
            run.slot = Facts(waits=where == job.schedd or "sock=schedd" in str(where))
    elif kind in (events.EVICTED, events.TERMINATED):
        _end_with_usage(job, event)
    elif kind in _WITHOUT_USAGE:
        if run:
            _end(job, run, event, _WITHOUT_USAGE[kind])
        elif before and before.ended == _EVICTED and event.time - (before.end or 0) <= _AT_ONCE:
            before.ended = _WITHOUT_USAGE[kind]  # This is why it was evicted.
    elif kind == events.FILE_TRANSFER and event.details.get("Type") == events.INPUT_STARTED:
        job.just_ended = None
    elif kind == events.RECONNECTED:
        (run or _begin(job, LoggedRun())).reconnects += 1
    elif run:
        _within_run(run, event)


def _begin(job: LoggedJob, run: LoggedRun) -> LoggedRun:
    job.runs.append(run)
    job.running, job.just_ended = run, None
    return run


def _within_run(run: LoggedRun, event: Event) -> None:
    transfer = event.details.get("Type") if event.kind == events.FILE_TRANSFER else None
    if transfer == events.OUTPUT_FINISHED:
        run.checkpoints += 1  # Taken back if it proves to be the job's final output.
        run.uploaded = event.time
    elif transfer == events.OUTPUT_STARTED:
        run.uploaded = None
    elif event.kind == events.CHECKPOINTED:
        run.checkpoints += 1
    elif event.kind == events.SUSPENDED and run.suspended_since is None:
        run.suspended_since = event.time
    elif event.kind == events.UNSUSPENDED:
        run.resume(event.time)


def _end(job: LoggedJob, run: LoggedRun, event: Event, how: str) -> None:
    # The last upload before an exit is the output. An eviction can come just after a checkpoint.
    if run.uploaded is not None and (_exited(event) or event.time - run.uploaded <= 1):
        run.checkpoints -= 1
    run.resume(event.time)
    run.end, run.ended, run.uploaded = event.time, how, None
    job.running, job.just_ended = None, run


def _end_with_usage(job: LoggedJob, event: Event) -> None:
    cpu, how = events.cpu_seconds(event, "RunRemoteUsage"), _how(event)
    if event.kind == events.TERMINATED:
        job.total = events.cpu_seconds(event, "TotalRemoteUsage")
    before = job.just_ended
    if before and before.cpu is None:  # The same end, told again with a usage that may be empty.
        before.cpu = cpu or None
    elif not (before and (before.cpu, before.ended) == (cpu, how)):
        run = job.running or _begin(job, LoggedRun())
        _end(job, run, event, how)
        given = {name.lower(): n for name, n in event.details.items() if type(n) in (int, float)}
        slot = job_ads.slot_of({name: given[key] for key, name in _RESOURCES if key in given})
        run.slot = slot._replace(waits=slot.waits or run.slot.waits, finished=_exited(event))
        run.cpu, run.usage = cpu, given.get("cpususage")


def _exited(event: Event) -> bool:
    """Whether the job's program ended. The job may have been requeued afterwards."""
    requeued = event.kind == events.EVICTED and event.details.get("TerminatedAndRequeued")
    return event.kind == events.TERMINATED or bool(requeued)


def _how(event: Event) -> str:
    if not _exited(event):
        return _EVICTED
    details = event.details
    normal = details.get("TerminatedNormally")
    number = details.get("ReturnValue" if normal else "TerminatedBySignal")
    how = "exited" if normal else "exited by signal"
    how += f" {number:.0f}" if isinstance(number, (int, float)) else ""
    return how + (", requeued" if event.kind == events.EVICTED else "")


def _host(event: Event) -> str | None:
    slot, address = (str(event.details.get(name, "")) for name in ("SlotName", "ExecuteHost"))
    aliases, numbers = zip(*_HOST.findall(address) or [("", "")])
    return machine(slot) if "@" in slot else max(aliases) or max(numbers) or address or None

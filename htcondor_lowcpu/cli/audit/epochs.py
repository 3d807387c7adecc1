"""From job ads to jobs. An epoch history has an ad for each run, so those are put together."""

from __future__ import annotations

import time
from collections import OrderedDict
from collections.abc import Iterable, Iterator

from . import attributes, findings, job_ads, logged_jobs
from .attributes import Values
from .findings import Job
from .runs import LoggedJob, LoggedRun
from .source import Source

_ORDER = ("NumJobStarts", "RunInstanceID", "EpochWriteDate")
_KEPT_JOBS = 10_000  # Nothing marks a job's last run. Runs that lie further apart make two rows.


def jobs(source: Source, ads: Iterable[tuple[int, Values]]) -> Iterator[Job]:
    waiting: OrderedDict[object, tuple[int, dict[float, Values]]] = OrderedDict()
    for line, ad in ads:
        kind, counted = ad.get("EpochAdType"), ad.get("RemoteUserCpu")
        if not kind and not attributes.is_job(ad):
            source.damaged(line, "skipped a record with neither ClusterId nor RemoteUserCpu")
        elif not (kind or ad.get("EpochWriteDate")) and ad.get("RunInstanceID") is None:
            yield job_ads.judge(ad, source.place(line))
        elif kind.upper() == "EPOCH" if kind else counted is not None:
            key = ad.get("GlobalJobId") or job_ads.job_id(ad) or line
            starts = waiting.setdefault(key, (line, {}))[1]
            waiting.move_to_end(key)
            # Each shadow writes an ad. One that reconnected has the CPU of the whole start.
            number = next((ad[name] for name in _ORDER if ad.get(name) is not None), line)
            if (counted or 0) >= (starts.get(number, {}).get("RemoteUserCpu") or 0):
                starts[number] = ad
            if len(waiting) > _KEPT_JOBS:
                yield _job(source, *waiting.popitem(last=False)[1])
    yield from (_job(source, *each) for each in waiting.values())


def _job(source: Source, line: int, starts: dict[float, Values]) -> Job:
    ads = [starts[number] for number in sorted(starts)]
    last = ads[-1]
    job = LoggedJob("", line, len(starts) >= (last.get("NumJobStarts") or 0))
    job.runs = [_run(ad, before) for ad, before in zip(ads, [{}, *ads])]
    job.total = job_ads.cpu_of(last, "CumulativeRemote")
    job.parallel = last.get("JobUniverse") in job_ads.PARALLEL
    return logged_jobs.judge(job, source.place(line))._replace(
        id=job_ads.job_id(last), owner=last.get("Owner"), global_id=last.get("GlobalJobId")
    )


def _run(ad: Values, before: Values) -> LoggedRun:
    """The run that an epoch ad records. The ad's RemoteWallClockTime does not include it yet."""
    cpu, start = job_ads.cpu_of(ad, "Remote"), ad.get("JobCurrentStartDate") or ad.get("ShadowBday")
    wall = job_ads.duration(ad.get("ActivationDuration")) or job_ads.running_for(ad, start)
    begun = 0 if cpu or ad.get("NumJobStarts") != 0 else None  # The run's clock starts with it.
    dated = begun is not None and start and 0 < start < 1e11
    stamp = time.strftime("%FT%TZ", time.gmtime(start)) if dated else None
    host = findings.machine(ad.get("RemoteHost") or ad.get("LastRemoteHost"))
    run = LoggedRun(begun, stamp, host, wall, "not recorded", cpu, ad.get("CpusUsage"))
    run.reconnects, run.slot = job_ads.new_shadow(ad), job_ads.slot_of(ad)
    run.suspended = max(0, job_ads.suspended(ad) - job_ads.suspended(before))
    if run.suspended and (ad.get("NumJobStarts") or 0) > (before.get("NumJobStarts") or 0) + 1:
        run.slot = run.slot._replace(timed=False)  # The suspension may be a missing run's.
    return run

"""How many of its cores a job used, and what to request next time. Pure.

Only plain values are read from a job's ad, so none of its owner's expressions is evaluated.
"""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from ... import text
from ...condor import ads
from ...condor.attributes import BUSY_CORES
from ...condor.figures import Figures
from ...condor.job_status import COMPLETED, REMOVED, RUNNING
from ...core import demand
from ...core.demand import SHORTEST_ADVISED, whole_cores
from ...core.states import WORKING
from ..audit import attributes, job_ads
from ..audit.findings import IN_USE_CORES, MOST_CORES, SHORTEST_RUN

# A job's ad can lack its last five minutes, which may be all of a shorter run's busy stretch.
_SHORTEST_WITH_BUSY_CORES = 1800
_OVERUSE = 1.25
_SIZES = ("ResidentSetSize", "ImageSize")
_MEMORY = (*_SIZES, *(f"{name}_RAW" for name in _SIZES), "MemoryProvisioned")
_NUMBERS = (*attributes.NUMBERS, *_MEMORY, BUSY_CORES, "JobSuccessExitCode", "ExitBySignal")
ATTRIBUTES = (*_NUMBERS, *attributes.STRINGS)


class Use(NamedTuple):
    """These names are also the fields of the JSON output. None means unknown."""

    finished: bool
    cores: float
    seconds: float  # Of its latest run.
    mean_cores: float | None
    recent_cores: float | None
    busy_cores: int | None  # Enough for nine tenths of its running time.
    needed_cores: int | None  # None if the run is no guide to the next one.
    request_cpus: int | None  # The advice. None if there is none.
    memory_mb: float | None  # Of its slot.
    peak_memory_mb: int | None  # Only of a job that has succeeded.
    request_memory: int | None


def of_job(job: ads.Ad, slot: Figures | None, now: float) -> Use | None:
    """None unless the job is running, or has run and ended. The mean is the audit's."""
    status = ads.literal(job, "JobStatus")
    finished = status in (REMOVED, COMPLETED)
    if not (finished or status == RUNNING) or ads.literal(job, "JobUniverse") in job_ads.PARALLEL:
        return None
    values = _values(job, now)
    judged, facts = job_ads.judge(values, ""), job_ads.slot_of(values)
    seconds, cores = judged.last_wall_seconds, slot.cores if slot else facts.cores
    if not seconds or math.isnan(cores) or values.get("JobUniverse") in job_ads.OFF_THE_POOL:
        return None
    mean = judged.mean_cores if seconds >= (SHORTEST_RUN if finished else job_ads.SETTLED) else None
    recent = slot.recent_percent / 100 if slot and slot.recent_percent is not None else None
    busy = slot.busy_cores if slot else values.get(BUSY_CORES)
    busy = int(busy) if busy and 1 <= busy <= MOST_CORES else None

    # A run that hung or failed may never have reached its busy stretches.
    is_guide = _succeeded(values) if finished else slot is not None and slot.state == WORKING
    # Success proves that a job has done its work, however little CPU that took.
    has_worked = mean is not None if finished else (mean or 0) >= IN_USE_CORES or busy is not None
    needed = advised = None
    if is_guide and has_worked and seconds >= SHORTEST_ADVISED:
        needed = max(whole_cores(figure or 0) for figure in (mean, recent, busy))
        if needed < (facts.requested or cores) or (mean or 0) > _OVERUSE * cores:
            advised = needed
    # The schedd rounds these figures up, and keeps the true ones beside them.
    resident, image = (values.get(f"{name}_RAW") or values.get(name) or 0 for name in _SIZES)
    memory, peak = values.get("MemoryProvisioned"), None
    if finished and is_guide:
        peak = demand.trusted_peak(resident, image, memory or 0, seconds)
    less = demand.less_memory(peak or 0, memory or 0)
    return Use(finished, cores, seconds, mean, recent, busy, needed, advised, memory, peak, less)


def _knows_busy_stretches(use: Use) -> bool:
    """A figure that may be out of date can raise the advice, but cannot vouch for it."""
    is_fresh = use.recent_cores is not None or use.seconds >= _SHORTEST_WITH_BUSY_CORES
    return is_fresh and use.busy_cores is not None and use.busy_cores == use.needed_cores


def _values(job: ads.Ad, now: float) -> attributes.Values:
    values: attributes.Values = {"ServerTime": now}
    for name, value in ads.literals(job, ATTRIBUTES).items():
        if isinstance(value, str):
            if name in attributes.STRINGS:
                values[name] = value
        elif name in _NUMBERS and math.isfinite(value):
            values[name] = float(value)
    return values


def _succeeded(values: attributes.Values) -> bool:
    exited = values["JobStatus"] == COMPLETED and not values.get("ExitBySignal")
    return exited and values.get("ExitCode") in (0, values.get("JobSuccessExitCode", 0))


def sentences(use: Use) -> list[str]:
    of_cores = f"of {text.cores(use.cores)}"
    if use.mean_cores is not None:
        verb = "It used" if use.finished else "So far it has used about"
        said = [f"{verb} {text.cores_used(use.mean_cores)} {of_cores}."]
    elif use.recent_cores is not None and use.cores > 1:  # Its story has the rate already.
        said = [f"It is using {text.cores_used(use.recent_cores)} {of_cores}."]
    elif not use.finished:
        return []
    elif use.seconds < SHORTEST_RUN:
        took = text.duration(use.seconds)
        return [f"Its last run took {took}, too short to tell how many cores it used."]
    else:
        return ["Its CPU use is unknown, as HTCondor's counters for it are missing or faulty."]
    said += _advice(use)
    if use.peak_memory_mb and use.memory_mb:
        said += demand.memory_in_words(use.peak_memory_mb, use.memory_mb)
    return said


def _advice(use: Use) -> list[str]:
    if use.needed_cores is None:
        too_short = use.seconds < SHORTEST_ADVISED and use.cores > 1
        return ["The run is too short for advice on request_cpus."] if too_short else []
    setting = f"request_cpus = {use.request_cpus}"
    if use.request_cpus is None:
        has_peaks = whole_cores(use.mean_cores or use.recent_cores or 0) < use.cores
        keep = "It needs them all in its busy stretches, so keep its request."
        return [keep] if has_peaks and use.needed_cores >= use.cores else []
    if use.request_cpus > use.cores:
        return [f"That is more than it reserved. Set {setting}, or have it start fewer threads."]
    if not _knows_busy_stretches(use):
        return [f"If its use is steady, set {setting}."]
    enough = f"For nine tenths of its time it needed no more than {text.cores(use.request_cpus)}."
    return [
        enough,
        f"Set {setting}." if use.finished else f"If that lasts, set {setting} next time.",
    ]


def spread(jobs: Sequence[ads.Ad], now: float) -> list[str]:
    """For several jobs, whose ads need only ATTRIBUTES. Each size of slot is told apart.

    Only the jobs of one cluster are taken to be alike, and so to share one request.
    """
    by_cores: dict[float, list[Use]] = {}
    for job in jobs:
        use = of_job(job, None, now)
        if use and use.mean_cores is not None:
            by_cores.setdefault(use.cores, []).append(use)
    is_one_cluster = len({ads.literal(job, "ClusterId") for job in jobs}) == 1
    said = []
    for cores, uses in sorted(by_cores.items()):
        advice = _common_advice(uses, cores) if is_one_cluster else []
        said.append(" ".join([_range_of(uses, cores), *advice]))
    return said


def _range_of(uses: list[Use], cores: float) -> str:
    means = sorted(use.mean_cores for use in uses if use.mean_cores is not None)
    least, median, most = map(text.cores_used, (means[0], statistics.median(means), means[-1]))
    used = f"{least} of {text.cores(cores)}"
    if least != most:
        used = f"from {least} to {most} of {text.cores(cores)}, with a median of {median}"
    return f"The {text.count(len(uses), 'job')} with a known mean used {used}."


def _common_advice(uses: list[Use], cores: float) -> list[str]:
    """The request must cover the busiest job, even one that failed."""
    needed = max(whole_cores(max(use.busy_cores or 0, use.mean_cores or 0)) for use in uses)
    guides = [use for use in uses if use.needed_cores]
    if not guides or needed >= cores or not all(use.request_cpus for use in guides):
        return []
    opening = "Set" if all(map(_knows_busy_stretches, guides)) else "If their use is steady, set"
    return [f"{opening} request_cpus = {needed}, which covers the busiest of them."]

"""From a job ad's attributes to the CPU time to believe, and the findings. Pure."""

from __future__ import annotations

import re

from . import findings as f
from .attributes import Values
from .findings import Finding, Job

_PARALLEL = (8, 11)
_OFF_THE_POOL = (7, 9, 12)
_RUNNING = (2, 6, 7)
_SETTLED = 3600  # Seconds. In the queue the counters lag by up to 20 minutes.
_LAST = "RemoteUserCpu + RemoteSysCpu"
_ALL = "CumulativeRemoteUserCpu + CumulativeRemoteSysCpu"


def judge(ad: Values, place: str) -> Job:
    get = ad.get
    starts = _count(get("NumJobStarts"))
    last = _cpu(get("RemoteUserCpu"), get("RemoteSysCpu"))
    total = _cpu(get("CumulativeRemoteUserCpu"), get("CumulativeRemoteSysCpu"))
    reported = last if total is None else total
    wall, last_wall = _wall_times(ad, starts)
    found: list[Finding] = []
    cpu: float | None
    if get("JobUniverse") in _PARALLEL:
        cpu, basis, found = reported, _LAST if total is None else _ALL, [f.PARALLEL]
        cpu = cpu if cpu is not None and f.possible(cpu, None) else None
    else:
        if get("RemoteWallClockTime") and _duration(ad["RemoteWallClockTime"]) is None:
            found.append(f.BAD_WALL)
        cpu, basis = _believe(ad, starts, last, total, wall, found)
        if cpu is not None:
            cpu = _check_rates(ad, starts, cpu, last, wall, last_wall, found)
    covered = last_wall if basis == _LAST and starts and starts > 1 else wall
    if found and found[-1].name == f.UNCHECKED:
        found[-1] = found[-1].worth(cpu)
    return Job(
        _job_id(ad),
        place,
        f.machine(get("RemoteHost") or get("LastRemoteHost")),
        starts,
        cpu,
        None if cpu is None else basis,
        reported,
        wall,
        f.mean_cores(cpu, covered),
        found,
        get("Owner"),
        get("GlobalJobId"),
    )


def _count(value: float | None) -> int | None:
    return int(value) if value is not None and 0 <= value < 2**63 else None


def _duration(value: float | None) -> float | None:
    return value if value is not None and 0 <= value <= f.LONGEST_TIME else None


def _job_id(ad: Values) -> str | None:
    cluster, proc = _count(ad.get("ClusterId")), _count(ad.get("ProcId"))
    if cluster is not None and proc is not None:
        return f"{cluster}.{proc}"
    within = re.search(r"#(\d+\.\d+)#", ad.get("GlobalJobId") or "")
    return within[1] if within else None if cluster is None else str(cluster)


def _cpu(user: float | None, system: float | None) -> float | None:
    """A negative part is not hidden in the sum."""
    if user is None or system is None:
        return user
    return min(user, system) if user < 0 or system < 0 else user + system


def _running_for(ad: Values) -> float | None:
    """Under the present shadow. RemoteWallClockTime has that time only once the shadow exits."""
    now, born = ad.get("ServerTime"), ad.get("ShadowBday")
    return _duration(now - born) if now and born else None


def _wall_times(ad: Values, starts: int | None) -> tuple[float | None, float | None]:
    """Of all starts, and of the last."""
    wall = _duration(ad.get("RemoteWallClockTime"))
    last = _duration(ad.get("LastRemoteWallClockTime"))
    if ad.get("JobStatus") in _RUNNING:
        last = _running_for(ad)
        wall = None if last is None else (wall or 0) + last
    elif not wall or (ad.get("NumShadowStarts") or 0) > (starts or 1) or ad.get("NumJobReconnects"):
        # A shadow that is killed takes its share of both wall times with it.
        activation = _duration(ad.get("ActivationDuration"))
        if activation:
            wall, last = max(wall or 0, activation), max(last or 0, activation)
        committed = _duration(ad.get("CommittedTime"))  # Version 23 spoils ActivationDuration too.
        if committed:
            wall = max(wall or 0, committed)
    if starts and starts > 1:
        return wall, last
    wall = wall or last or wall
    return wall, wall


def _believe(
    ad: Values,
    starts: int | None,
    last: float | None,
    total: float | None,
    wall: float | None,
    found: list[Finding],
) -> tuple[float | None, str]:
    """Choose between the counters. What is wrong with them is added to `found`."""
    shadows, reconnects = ad.get("NumShadowStarts"), ad.get("NumJobReconnects")
    rerun = starts is not None and starts > 1
    if last is not None and not f.possible(last, wall):
        found.append(f.BAD_CPU)
        return None, _LAST
    if total is not None and not f.possible(total, wall):
        found.append(f.BAD_CPU if last is None else f.BAD_TOTAL)
        return last, _LAST
    if last is None:
        if total is None:
            found.append(f.NEVER_STARTED if starts == 0 else f.NO_CPU)
        elif reconnects or (not rerun and shadows != 1):
            found.append(f.NO_CPU)
        return total, _ALL
    if total is None or total < last:
        if rerun:
            found.append(f.LAST_RUN_ONLY)
        return last, _LAST
    if rerun:
        if reconnects:
            found.append(f.RERUN_AND_RECONNECTED)
        return total, _ALL
    excess = total - last
    if ad.get("RemoteSysCpu") is None:  # Compare like with like.
        excess = ad["CumulativeRemoteUserCpu"] - last
    if excess < 1:
        return last, _LAST
    if last == 0 and starts is not None:
        found.append(f.COUNTER_RESET.worth(total))
        return total, _ALL
    if shadows == 1:
        return total, _ALL
    if starts is not None and (shadows or reconnects):
        found.append(f.RECONNECTED.worth(excess))
        return last, _LAST
    found.append(f.NO_COUNTS)
    return (total, _ALL) if starts is None else (last, _LAST)


def _check_rates(
    ad: Values,
    starts: int | None,
    cpu: float,
    last: float | None,
    wall: float | None,
    last_wall: float | None,
    found: list[Finding],
) -> float | None:
    """Add to `found` what the rates show. Returns `cpu`, or None if it is a 0 that says nothing."""
    usage = ad.get("CpusUsage")
    if usage is not None and not 0 <= usage <= f.MOST_CORES:
        usage = None
        found.insert(0, f.BAD_USAGE)
    obstacle = _obstacle(ad, starts, cpu, wall)
    if obstacle or not wall:
        if not found:
            found.append(obstacle or f.NO_WALL)
        return None if cpu == 0 and obstacle in (f.OFF_THE_POOL, f.JUST_STARTED) else cpu
    suspended = _duration(ad.get("CumulativeSuspensionTime")) or 0
    wall -= suspended
    if not starts or starts == 1:
        finding = f.lost(cpu, wall, usage) or f.of_rate(cpu, wall, usage)
    else:
        finding = _of_last_run(ad, starts, cpu, last, wall, (last_wall or 0) - suspended, usage)
    if finding:
        found.insert(0, finding)
    return None if finding and finding.name == f.LOST_CPU and cpu == 0 else cpu


def _obstacle(ad: Values, starts: int | None, cpu: float, wall: float | None) -> Finding | None:
    if ad.get("JobStatus") in _RUNNING and (_running_for(ad) or 0) < _SETTLED:
        return f.JUST_STARTED
    if cpu == 0 and starts == 0 and not ad.get("CpusUsage"):
        return f.NEVER_STARTED
    if cpu == 0 and wall and ad.get("JobUniverse") in _OFF_THE_POOL:
        return f.OFF_THE_POOL
    return None


def _of_last_run(
    ad: Values,
    starts: int,
    cpu: float,
    last: float | None,
    wall: float,
    last_wall: float,
    usage: float | None,
) -> Finding | None:
    """For a job with several starts. CpusUsage is from the last of them."""
    # A shadow that fails to start the job zeroes the last start's counter all the same.
    zeroed = last == 0 and cpu > 0 and (ad.get("NumShadowStarts") or 0) > starts
    if last is None or zeroed or last_wall <= 0:
        whole = ad.get("CumulativeRemoteUserCpu") is not None
        return f.lost(cpu, wall, usage) or (f.of_rate(cpu, wall, None) if whole else None)
    finding = f.lost(last, last_wall, usage) or f.of_rate(last, last_wall, usage)
    if finding and finding.name == f.USAGE_MISMATCH and not f.far_apart(usage or 0, cpu / wall):
        return None
    return finding or (f.of_rate(cpu, wall, None) if cpu > last else None)

"""From a job ad's attributes to the CPU time to believe, and the findings. Pure."""

from __future__ import annotations

import re
from math import nan

from ...condor.job_status import COMPLETED, ON_A_SLOT
from . import advice
from . import findings as f
from .advice import Finding
from .attributes import CORES, Values
from .findings import Facts, Job

PARALLEL = (8, 11)
OFF_THE_POOL, _WITHOUT_SLOT = (7, 9, 12), (7, 12)
SETTLED = 3600  # Seconds. In the queue the counters lag by up to 20 minutes.
_LAST = "RemoteUserCpu + RemoteSysCpu"
_ALL = "CumulativeRemoteUserCpu + CumulativeRemoteSysCpu"


def judge(ad: Values, place: str) -> Job:
    starts, slot = _count(ad.get("NumJobStarts")), slot_of(ad)
    last, total = cpu_of(ad, "Remote"), cpu_of(ad, "CumulativeRemote")
    reported = last if total is None else total
    wall, last_wall = _wall_times(ad, starts)
    if ad.get("JobUniverse") in PARALLEL:
        basis, found = _LAST if total is None else _ALL, [advice.PARALLEL]
        cpu = reported if f.possible(reported or 0, None) else None
    else:
        found = [advice.BAD_WALL] if duration(ad.get("RemoteWallClockTime") or 0) is None else []
        basis, fault = _choose(ad, starts, last, total, wall)
        found += [fault] if fault else []
        cpu = {_LAST: last, _ALL: total}.get(basis)
        if cpu is not None:
            cpu = _check_rates(ad, slot._replace(cpu=cpu, wall=wall or 0), last, last_wall, found)
    covered = last_wall if basis == _LAST and starts and starts > 1 else wall
    found = [each.worth(cpu) if each.name == advice.UNCHECKED else each for each in found]
    host = f.machine(ad.get("RemoteHost") or ad.get("LastRemoteHost"))
    figures = cpu, None if cpu is None else basis, reported, wall, f.mean_cores(cpu, covered)
    later = ad.get("Owner"), ad.get("GlobalJobId"), (), None, last_wall, slot.requested
    return Job._make((job_id(ad), place, host, starts, *figures, found, *later))


def slot_of(ad: Values) -> Facts:
    """The circumstances of the last start, from an ad or an event."""
    counts = (n if n and 1 <= n < 2**31 else None for n in map(ad.get, CORES))
    asked, given, matched, offered, detected = counts
    given = given or asked or matched
    gpus = ad.get("GPUsAverageUsage") or ad.get("GPUsUsage") or 0
    exited = bool(ad.get("EpochWriteDate")) and ad.get("ExitCode") is not None
    dagman = (ad.get("Cmd") or "").endswith("condor_dagman")
    return Facts(
        *(nan, nan, nan, asked or given, given or nan, offered or nan, detected or nan),
        waits=dagman or ad.get("JobUniverse") in _WITHOUT_SLOT or gpus >= f.IN_USE_CORES,
        finished=ad.get("JobStatus") == COMPLETED or exited,
        timed=not _extra_shadows(ad) or bool(duration(ad.get("ActivationDuration"))),
    )


def _extra_shadows(ad: Values) -> bool:
    """Whether the job had more shadows than starts."""
    return bool((ad.get("NumShadowStarts") or 0) > (ad.get("NumJobStarts") or 1))


def new_shadow(ad: Values) -> bool:
    """Whether a new shadow may have reconnected. After a network failure the old one does."""
    return bool(
        ad.get("NumJobReconnects") and (_extra_shadows(ad) or not ad.get("NumShadowStarts"))
    )


def _count(value: float | None) -> int | None:
    return int(value) if value is not None and 0 <= value < 2**63 else None


def duration(value: float | None) -> float | None:
    return value if value is not None and 0 <= value <= f.LONGEST_TIME else None


def suspended(ad: Values) -> float:
    """Seconds, in all the job's runs so far."""
    return duration(ad.get("CumulativeSuspensionTime")) or 0


def job_id(ad: Values) -> str | None:
    cluster, proc = _count(ad.get("ClusterId")), _count(ad.get("ProcId"))
    if cluster is not None and proc is not None:
        return f"{cluster}.{proc}"
    within = re.search(r"#(\d+)[.,](\d+)#", f"#{ad.get('ID')}#{ad.get('GlobalJobId')}")
    return f"{within[1]}.{within[2]}" if within else None if cluster is None else str(cluster)


def cpu_of(ad: Values, prefix: str) -> float | None:
    """User plus system time. A negative part is not hidden in the sum."""
    user: float | None = ad.get(f"{prefix}UserCpu")
    system: float | None = ad.get(f"{prefix}SysCpu")
    if user is None or system is None:
        return user
    return min(user, system) if user < 0 or system < 0 else user + system


def running_for(ad: Values, start: float | None = None) -> float | None:
    """The time under the present shadow, which RemoteWallClockTime lacks until it exits."""
    now = ad.get("ServerTime") or ad.get("EpochWriteDate")
    born = start or ad.get("ShadowBday") or ad.get("JobCurrentStartDate")
    return duration(now - born) if now and born else None


def _is_running(ad: Values) -> bool:
    if ad.get("JobStatus") is None:  # Only the queue has ServerTime.
        return bool(running_for(ad)) and not ad.get("RemoteWallClockTime")
    return ad["JobStatus"] in ON_A_SLOT


def _wall_times(ad: Values, starts: int | None) -> tuple[float | None, float | None]:
    """The wall time of all starts, and that of the last."""
    wall = duration(ad.get("RemoteWallClockTime"))
    last = duration(ad.get("LastRemoteWallClockTime"))
    if _is_running(ad):
        last = running_for(ad)
        wall = None if last is None else (wall or 0) + last
    elif not wall or _extra_shadows(ad) or ad.get("NumJobReconnects"):
        # A shadow that is killed takes its share of both wall times with it.
        activation = duration(ad.get("ActivationDuration")) or 0
        committed = duration(ad.get("CommittedTime")) or 0  # Version 23 spoils ActivationDuration.
        wall = max(wall or 0, activation, committed) or wall
        last = max(last or 0, activation) or last
    return (wall, last) if starts and starts > 1 else (wall or last or wall,) * 2


def _choose(
    ad: Values, starts: int | None, last: float | None, total: float | None, wall: float | None
) -> tuple[str, Finding | None]:
    """Which counter to believe, if either, and what is wrong with them."""
    shadows, reconnected, rerun = ad.get("NumShadowStarts"), new_shadow(ad), (starts or 0) > 1
    if not f.possible((total if last is None else last) or 0, wall):
        return "", advice.BAD_CPU
    if not f.possible(total or 0, wall):
        return _LAST, advice.BAD_TOTAL
    if last is None and total is None:
        return "", advice.NEVER_STARTED if starts == 0 else advice.NO_CPU
    if last is None:
        return _ALL, advice.NO_CPU if reconnected or (not rerun and shadows != 1) else None
    if total is None or total < last:
        return _LAST, advice.LAST_RUN_ONLY if rerun else None
    if rerun:
        return _ALL, advice.RERUN_AND_RECONNECTED if reconnected else None
    # If the last run's system time is missing, leave system time out of the total as well.
    excess = (ad["CumulativeRemoteUserCpu"] if ad.get("RemoteSysCpu") is None else total) - last
    if excess < 1:
        return _LAST, None
    only = slot_of(ad)._replace(cpu=total, wall=wall or nan)
    if shadows == 1 and only.exceeds(only.detected):
        return _LAST, advice.BAD_TOTAL
    if last < total / 100 and starts is not None:
        return _ALL, advice.COUNTER_RESET.worth(total)
    if shadows == 1:
        return _ALL, None
    if starts is not None and (shadows or reconnected):
        return _LAST, advice.RECONNECTED.worth(excess)
    return _ALL if starts is None else _LAST, advice.NO_COUNTS


def _check_rates(
    ad: Values, whole: Facts, last: float | None, last_wall: float | None, found: list[Finding]
) -> float | None:
    """Add to `found` what the rates show. Returns the CPU time that is still to be believed."""
    cpu, usage = whole.cpu, f.sample(ad.get("CpusUsage"), found)
    if obstacle := _obstacle(ad, whole):
        found += [] if found else [obstacle]
        return None if cpu == 0 and obstacle in (advice.OFF_THE_POOL, advice.JUST_STARTED) else cpu
    paused = suspended(ad)
    whole = whole._replace(wall=whole.wall - paused, usage=usage)
    rerun = (ad.get("NumJobStarts") or 0) > 1
    finding = _of_rerun(ad, whole, last, (last_wall or 0) - paused) if rerun else f.of_run(whole)
    found[:0] = [finding] if finding else []
    if finding and finding.name in advice.FAULTS:  # Only the earlier starts are left.
        return (cpu - last or None) if rerun and last is not None else None
    return cpu


def _obstacle(ad: Values, whole: Facts) -> Finding | None:
    """Why the job's rates cannot be checked, if they cannot."""
    if _is_running(ad) and (running_for(ad) or 0) < SETTLED:
        return advice.JUST_STARTED
    if whole.cpu == 0 and ad.get("NumJobStarts") == 0 and not ad.get("CpusUsage"):
        return advice.NEVER_STARTED
    if whole.cpu == 0 and whole.wall and ad.get("JobUniverse") in OFF_THE_POOL:
        return advice.OFF_THE_POOL
    return None if whole.wall else advice.NO_WALL


def _of_rerun(ad: Values, whole: Facts, last: float | None, last_wall: float) -> Finding | None:
    """For a job with several starts. CpusUsage and the machine are those of the last."""
    overall = f.of_run(
        whole._replace(usage=nan, offered=nan, detected=nan, timed=not _extra_shadows(ad))
    )
    # A shadow that fails to start the job zeroes the last start's counter all the same.
    if last is None or last_wall <= 0 or (last == 0 < whole.cpu and _extra_shadows(ad)):
        if ad.get("CumulativeRemoteUserCpu") is None and not last == 0 < whole.usage:
            return None  # The counter leaves out the earlier starts.
        lost = f.of_run(Facts(whole.cpu, whole.wall, whole.usage))
        return lost if lost and lost.name == advice.LOST_CPU else overall
    timed = whole.timed and not ad.get("CumulativeSuspensionTime")
    finding = f.of_run(whole._replace(cpu=last, wall=last_wall, timed=timed), one_of_several=True)
    mean = f.mean_cores(whole.cpu, whole.wall) or 0
    if finding and finding.name == advice.USAGE_MISMATCH and not f.far_apart(whole.usage, mean):
        return None
    return finding or (overall if whole.cpu > last else None)

"""What is believed and found, given a job's attributes."""

import pytest

from .records import HOUR, history, job_ad


@pytest.fixture
def judge(audit):
    def run(**attributes):
        result = audit(history(job_ad(**attributes)))
        assert result.err == ""
        faults = {"double-counted", "lost-cpu", "impossible"} & set(result.job["findings"])
        assert result.status == bool(faults)
        return result.job

    return run


def verdict(job):
    return job["cpu_seconds"], job["findings"]


@pytest.mark.parametrize(
    "shadows, cpu, total, wall, last_wall",
    [
        (2, 8113250, 12396682, 1036767, 488485),
        (2, 81616095, 94608714, 345605, 289182),
        (4, 8034448, 14583796, 1036831, 191250),
        (3, 23161184, 42148010, 1036833, 189642),
    ],
)
def test_an_access_point_restart_counts_cpu_twice(judge, shadows, cpu, total, wall, last_wall):
    job = judge(
        cpu=cpu,
        wall=wall,
        NumShadowStarts=shadows,
        CumulativeRemoteUserCpu=total,
        LastRemoteWallClockTime=last_wall,
    )
    assert verdict(job) == (cpu, ["double-counted"])
    assert job["reported_cpu_seconds"] == total
    assert job["mean_cores"] == pytest.approx(cpu / wall, abs=1e-4)
    (detail,) = job["details"]
    assert detail["core_hours_at_stake"] == pytest.approx((total - cpu) / HOUR)
    assert "restarted" in detail["advice"] and "use RemoteUserCpu" in detail["advice"]


@pytest.mark.parametrize(
    "true_time",
    [{"ActivationDuration": 71}, {"ActivationDuration": 1_700_000_071, "CommittedTime": 71}],
    ids=["version 25", "version 23"],
)
def test_a_killed_shadow_loses_wall_time_too(judge, true_time):
    counters = {"RemoteSysCpu": 50, "CumulativeRemoteUserCpu": 26, "CumulativeRemoteSysCpu": 72}
    job = judge(cpu=18, wall=29, NumShadowStarts=2, **counters, **true_time)
    assert (*verdict(job), job["wall_seconds"]) == (68, ["double-counted"], 71)
    assert job["reported_cpu_seconds"] == 98


@pytest.mark.parametrize(
    "usage, cpu, wall, believed, findings, cores",
    [
        (3.612, 5639, 265, 5639, ["usage-mismatch"], 21.3),
        (31.38, 0, 6281, None, ["lost-cpu"], None),
        (0.280, 787371, 40426, 787371, ["usage-mismatch"], 19.5),
        (0.0, 6, 4, 6, [], 1.5),
    ],
)
def test_cpus_usage_against_the_counters(judge, usage, cpu, wall, believed, findings, cores):
    job = judge(cpu=cpu, wall=wall, CpusUsage=usage, RequestCpus=32)
    assert verdict(job) == (believed, findings)
    assert job["mean_cores"] == pytest.approx(cores, abs=0.05)


RERUN = {"NumJobStarts": 2, "NumShadowStarts": 2, "LastRemoteWallClockTime": 1000}
RUNNING = {"JobStatus": 2, "wall": 0, "ShadowBday": 1_700_000_000}
CASES = {
    "clean": ({"CpusUsage": 0.9}, 3000, []),
    "failed input transfer": ({"NumShadowStarts": 3}, 3000, []),
    "more cores than requested": ({"cpu": 64 * HOUR}, 64 * HOUR, []),
    "self-checkpointing and evicted": (
        {**RERUN, "cpu": 107, "CumulativeRemoteUserCpu": 31916, "wall": 33000},
        31916,
        [],
    ),
    "other spelling": ({"CPUsUsage": 8.0}, 3000, ["usage-mismatch"]),
    "usage just within a factor of two": ({"cpu": 3600, "CpusUsage": 0.51}, 3600, []),
    "usage at a factor of two": ({"cpu": 3600, "CpusUsage": 0.5}, 3600, ["usage-mismatch"]),
    "small rates are never far apart": ({"cpu": 360, "CpusUsage": 0.01}, 360, []),
    "usage fits the last run": (
        {**RERUN, "cpu": 4000, "CumulativeRemoteUserCpu": 4100, "CpusUsage": 4.0},
        4100,
        [],
    ),
    "counter reset": ({"cpu": 0, "CumulativeRemoteUserCpu": 3000}, 3000, ["lost-cpu"]),
    "last run's counter lost": (
        {**RERUN, "cpu": 0, "CumulativeRemoteUserCpu": 2000, "CpusUsage": 1.0},
        2000,
        ["lost-cpu"],
    ),
    "last shadow never started the job": (
        {**RERUN, "cpu": 0, "CumulativeRemoteUserCpu": 2000, "CpusUsage": 1, "NumShadowStarts": 3},
        2000,
        [],
    ),
    "idle": ({"cpu": 35, "CpusUsage": 0.0}, 35, ["idle"]),
    "at the idle limit": ({"cpu": 36}, 36, []),
    "idle for two minutes": ({"cpu": 0, "wall": 120}, 0, ["idle"]),
    "too short to be idle": ({"cpu": 0, "wall": 119}, 0, []),
    "too short to be lost": ({"cpu": 0, "wall": 119, "CpusUsage": 1.0}, 0, []),
    "idle last run": ({**RERUN, "cpu": 1, "CumulativeRemoteUserCpu": 2500}, 2500, ["idle"]),
    "suspended is not idle": ({"cpu": 30, "CumulativeSuspensionTime": 3560}, 30, []),
    "negative": ({"RemoteSysCpu": -5}, None, ["impossible"]),
    "more than any machine": ({"cpu": 1e4 * HOUR}, None, ["impossible"]),
    "overflowing integer": ({"cpu": 10**30}, None, ["impossible"]),
    "impossible total": ({"CumulativeRemoteUserCpu": 1e15}, 3000, ["impossible"]),
    "negative usage": ({"CpusUsage": -3.0}, 3000, ["impossible"]),
    "junk wall time": ({"RemoteWallClockTime": -8e18}, 3000, ["impossible"]),
    "junk in a duration that is not needed": (
        {"ActivationDuration": -8e18, "LastRemoteWallClockTime": -8e18, "NumShadowStarts": 2},
        3000,
        [],
    ),
    "removed": ({"JobStatus": 3, "CompletionDate": 0}, 3000, []),
    "old version": ({"CumulativeRemoteUserCpu": None, "CumulativeRemoteSysCpu": None}, 3000, []),
    "old version, rerun": ({**RERUN, "CumulativeRemoteUserCpu": None}, 3000, ["unchecked"]),
    "rerun and reconnected": (
        {**RERUN, "cpu": 900, "CumulativeRemoteUserCpu": 3000, "NumJobReconnects": 1},
        3000,
        ["unchecked"],
    ),
    "starts unknown": (
        {"NumJobStarts": None, "NumShadowStarts": 2, "RemoteUserCpu": 9},
        3000,
        ["unchecked"],
    ),
    "no counters": ({"cpu": None}, None, ["unchecked"]),
    "no wall time": ({"wall": 0}, 3000, ["unchecked"]),
    "never started": ({"cpu": 0, "NumJobStarts": 0}, 0, ["unchecked"]),
    "parallel": (
        {"JobUniverse": 11, "NumShadowStarts": 2, "RemoteUserCpu": 9},
        3000,
        ["unchecked"],
    ),
    "DAGMan": ({"JobUniverse": 7, "cpu": 0}, None, ["unchecked"]),
    "just started": ({**RUNNING, "cpu": 0, "ServerTime": 1_700_000_600}, None, ["unchecked"]),
    "first counts": ({**RUNNING, "cpu": 9, "ServerTime": 1_700_000_600}, 9, ["unchecked"]),
    "running for hours": ({**RUNNING, "cpu": 7000, "ServerTime": 1_700_007_200}, 7000, []),
    "hung for hours": ({**RUNNING, "cpu": 2, "ServerTime": 1_700_007_200}, 2, ["idle"]),
}


@pytest.mark.parametrize("case", CASES)
def test_case(judge, case):
    attributes, cpu, findings = CASES[case]
    job = judge(**attributes)
    assert verdict(job) == (cpu, findings)
    assert [detail["finding"] for detail in job["details"]] == findings


def test_of_an_attribute_listed_twice_the_last_counts(audit):
    result = audit("RemoteUserCpu = 1.0\nProcId = -1\nClusterId = 12\n" + history(job_ad()))
    assert (result.answers, result.err) == ([("12.0", 3000, [])], "")

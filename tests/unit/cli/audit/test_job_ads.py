"""What is believed and found, given a job's attributes."""

import pytest

from . import records
from .records import HOUR, history, job_ad
from .samples import EPOCHS, epoch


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
RECONNECTED = {**RERUN, "cpu": 900, "CumulativeRemoteUserCpu": 3000, "NumJobReconnects": 1}
RUNNING = {"JobStatus": 2, "wall": 0, "ShadowBday": 1_700_000_000}
STARTED = {"JobStatus": 2, "wall": 0, "JobCurrentStartDate": 1_700_000_000}
DAY = 24 * HOUR
REMOVED = {"JobStatus": 3, "wall": 2 * DAY}
FORMS = [records.json_array, records.xml, records.autoformat, records.spreadsheet, records.labelled]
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
        {**RECONNECTED, "NumShadowStarts": 3},
        3000,
        ["unchecked"],
    ),
    "rerun, and only the network dropped": (RECONNECTED, 3000, []),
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
    "hung, with no ShadowBday": ({**STARTED, "cpu": 20, "ServerTime": 1_700_070_000}, 20, ["idle"]),
    "hung, with no JobStatus": (
        {**STARTED, "JobStatus": None, "cpu": 20, "ServerTime": 1_700_070_000},
        20,
        ["idle"],
    ),
    "more than its machine": (
        {"cpu": 90 * HOUR, "MachineAttrDetectedCpus0": 48},
        None,
        ["impossible"],
    ),
    "more than its machine, in a short run": (
        {"cpu": 9 * HOUR, "wall": 40, "MachineAttrDetectedCpus0": 48},
        None,
        ["impossible"],
    ),
    "a total over its machine": (
        {"CumulativeRemoteUserCpu": 90 * HOUR, "MachineAttrDetectedCpus0": 48},
        3000,
        ["impossible"],
    ),
    "far more than its slot": ({"cpu": 200 * HOUR}, 200 * HOUR, ["suspect-cpu"]),
    "far more, and a sample agrees": ({"cpu": 200 * HOUR, "CpusUsage": 190.0}, 200 * HOUR, []),
    "far more, on a large machine": (
        {"cpu": 200 * HOUR, "MachineAttrDetectedCpus0": 256},
        200 * HOUR,
        [],
    ),
    "far more in earlier starts": (
        {**RERUN, "cpu": 900, "CumulativeRemoteUserCpu": 200 * HOUR},
        200 * HOUR,
        ["suspect-cpu"],
    ),
    "an earlier start on a larger machine": (
        {**RERUN, "cpu": 900, "CumulativeRemoteUserCpu": 20 * HOUR, "MachineAttrDetectedCpus0": 4},
        20 * HOUR,
        [],
    ),
    "a slot known by its machine attribute": (
        {"cpu": 1100, "RequestCpus": None, "MachineAttrCpus0": 32},
        1100,
        ["idle"],
    ),
    "all of its machine": ({"cpu": 48 * HOUR, "MachineAttrDetectedCpus0": 48}, 48 * HOUR, []),
    "more than its pilot": (
        {"cpu": 20 * HOUR, "MachineAttrTotalCpus0": 8},
        20 * HOUR,
        ["suspect-cpu"],
    ),
    "more than a slot that it kept to": (
        {"cpu": 6 * HOUR, "RequestCpus": 4, "CpusUsage": 3.9},
        6 * HOUR,
        ["suspect-cpu"],
    ),
    "really more than its slot": (
        {"cpu": 6 * HOUR, "RequestCpus": 4, "CpusUsage": 5.9},
        6 * HOUR,
        [],
    ),
    "last start more than its machine": (
        {**RERUN, "cpu": 90_000, "CumulativeRemoteUserCpu": 92_000, "MachineAttrDetectedCpus0": 8},
        2000,
        ["impossible"],
    ),
    "a killed shadow's wall time proves no excess": (
        {"cpu": 6000, "CpusUsage": 1.0, "NumShadowStarts": 2},
        6000,
        [],
    ),
    "nearly lost": ({"cpu": 4, "CpusUsage": 15.5, "RequestCpus": 16}, None, ["lost-cpu"]),
    "nearly reset": (
        {"cpu": 2, "CumulativeRemoteUserCpu": 3000, "NumShadowStarts": 2},
        3000,
        ["lost-cpu"],
    ),
    "waited, then worked": ({"cpu": 300, "wall": DAY, "CpusUsage": 1.0}, 300, ["usage-mismatch"]),
    "sample from start-up": ({**REMOVED, "cpu": 0, "CpusUsage": 0.1}, 0, ["idle"]),
    "stale sample of real work": ({**REMOVED, "cpu": 300, "CpusUsage": 1.0}, 300, ["idle"]),
    "DAGMan with some CPU": ({"JobUniverse": 7, "cpu": 9}, 9, []),
    "DAGMan by its command": ({"JobUniverse": None, "Cmd": "/bin/condor_dagman", "cpu": 9}, 9, []),
    "busy GPU": ({"cpu": 9, "GPUsAverageUsage": 0.8}, 9, []),
    "idle GPU": ({"cpu": 9, "GPUsAverageUsage": 0.0}, 9, ["idle"]),
    "under 1% of many cores": ({"cpu": 1100, "RequestCpus": 32}, 1100, ["idle"]),
    "one core of many": ({"cpu": 3500, "RequestCpus": 32}, 3500, []),
    "a request that is no number": ({"RequestCpus": "many"}, 3000, []),
    "worked, then hung": ({**REMOVED, "cpu": 2 * HOUR, "CpusUsage": 0.0}, 2 * HOUR, ["idle"]),
    "slow to its last sample": ({**REMOVED, "cpu": 2 * HOUR, "CpusUsage": 0.04}, 2 * HOUR, []),
    "busy until removed": (
        {**REMOVED, "cpu": 2 * DAY, "CpusUsage": 0.0},
        2 * DAY,
        ["usage-mismatch"],
    ),
    "slow, and finished": ({"cpu": 900, "wall": 5 * HOUR, "CpusUsage": 0.0}, 900, []),
}


@pytest.mark.parametrize("case", CASES)
def test_an_ad_gives_the_cpu_to_believe_and_the_findings(judge, case):
    attributes, cpu, findings = CASES[case]
    job = judge(**attributes)
    assert verdict(job) == (cpu, findings)
    assert [detail["finding"] for detail in job["details"]] == findings


def test_an_absurd_number_of_cores_does_not_swamp_the_hours_at_stake(judge):
    job = judge(cpu=0, RequestCpus=1e300)
    assert (job["requested_cores"], job["details"][0]["core_hours_at_stake"]) == (None, 1)


def test_of_an_attribute_listed_twice_the_last_counts(audit):
    result = audit("RemoteUserCpu = 1.0\nProcId = -1\nClusterId = 12\n" + history(job_ad()))
    assert (result.answers, result.err) == ([("12.0", 3000, [])], "")


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_each_case_the_same_answer(audit, form):
    cases = [case for name, case in CASES.items() if name != "other spelling"]  # A second column.
    result = audit(form(*(job_ad(**attributes) for attributes, *_ in cases)))
    assert list(map(verdict, result.jobs)) == [case[1:] for case in cases]


def test_an_idle_last_start_is_not_charged_with_the_earlier_ones(audit):
    ad = job_ad(cpu=4, wall=9000, CumulativeRemoteUserCpu=15_300, RequestCpus=2, **RERUN)
    job = audit(history(ad)).job
    assert job["findings"] == ["idle"]
    assert "RemoteWallClockTime" not in job["details"][0]["advice"]
    names = "last_wall_seconds", "earlier_wall_seconds", "requested_cores", "requested_share"
    assert [job[name] for name in names] == [1000, 8000, 2, 0.85]
    heading, row = audit(history(ad), options=["--csv"]).out.splitlines()
    assert heading.endswith(",".join(names)) and row.endswith(",1000,8000,2,0.85")


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
@pytest.mark.parametrize("form", [history, records.long_form, *FORMS])
def test_an_epoch_history_bills_each_second_once(audit, form, order):
    result = audit(form(*EPOCHS[::order]))
    assert (sorted(result.answers), result.err) == (
        [("12.0", 1903, ["idle"]), ("13.0", 450, [])],
        "",
    )
    (job,) = (job for job in result.jobs if job["job"] == "12.0")
    assert [(run["wall_seconds"], run["findings"]) for run in job["runs"]] == [
        (9000, ["idle"]),
        (2000, []),
    ]


SUSPENDED = {"CumulativeSuspensionTime": 10_000, "MachineAttrDetectedCpus0": 8}


@pytest.mark.parametrize(
    "cpu, findings", [(10_000, []), (3, ["idle"])], ids=["busy after it", "idle after it"]
)
def test_a_suspension_is_taken_only_from_its_own_epoch(audit, cpu, findings):
    first = epoch(1, 1000, 10_500, 450, 450, **SUSPENDED)
    second = epoch(2, 20_000, 10_200, cpu, 450 + cpu, **SUSPENDED)
    assert audit(history(first, second)).answers == [("12.0", 450 + cpu, findings)]


def test_the_suspension_of_a_missing_epoch_makes_no_counter_impossible(audit):
    second = epoch(2, 20_000, 10_200, 10_000, 10_450, **SUSPENDED)
    assert audit(history(second)).answers == [("12.0", 10_000, ["unchecked"])]


def test_an_older_epoch_history_is_known_by_its_banners(audit):
    text = history(epoch(1, 1000, 0, 450, 450, EpochAdType=None, EpochWriteDate=None))
    banner = '*** ClusterId=12 ProcId=0 RunInstanceId=0 Owner="alice" CurrentTime=1500\n'
    job = audit(text.partition("***")[0] + banner).job
    assert (*verdict(job), job["wall_seconds"]) == (450, [], 500)


def test_two_shadows_of_one_start_are_one_run(audit):
    second = epoch(1, 1000, 900, 800, 1100, NumShadowStarts=2, NumJobReconnects=1, ShadowBday=1400)
    result = audit(history(epoch(1, 1000, 350, 300, 300), second))
    assert result.answers == [("12.0", 800, ["double-counted"])]
    assert result.job["wall_seconds"] == 900


@pytest.mark.parametrize("code, findings", [(0, []), (None, ["idle"])])
def test_an_epochs_exit_code_says_that_it_did_not_hang(audit, code, findings):
    ad = epoch(1, 1000, 5 * HOUR, 900, 900, CpusUsage=0.0, ExitCode=code)
    assert audit(history(ad)).job["findings"] == findings


@pytest.mark.parametrize(("usage", "said"), [(0.11, "needs fewer cores"), (0, "waited or hung")])
def test_a_large_job_at_a_low_rate_is_not_said_to_have_hung(judge, usage, said):
    job = judge(cpu=0.1 * HOUR, CpusUsage=usage, RequestCpus=32, CpusProvisioned=32)
    (finding,) = job["details"]
    assert said in finding["advice"] and "probably hung" not in finding["advice"]

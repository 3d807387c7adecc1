"""Runs, as an event log tells them."""

import json
from datetime import datetime

import pytest

from htcondor_lowcpu.condor import ads

from .records import HOUR, Log, json_lines, xml


def runs(job, *fields):
    return [tuple(run[field] for field in fields) for run in job["runs"]]


def test_checkpoint_restarts_are_one_run(audit):
    log = Log().execute(0).upload(10).upload(20).upload(30).upload(41).terminate(41, 35, usage=0)
    job = audit(log).job
    assert (job["job"], job["cpu_seconds"], job["findings"]) == ("7.0", 35, [])
    assert runs(job, "host", "wall_seconds", "cpu_seconds", "checkpoints", "ended") == [
        ("node1.example.org", 41, 35, 3, "exited 0")
    ]


def test_an_eviction_makes_two_runs(audit):
    job = audit(Log().execute(0).evict(17, 14).execute(20, "node2").terminate(51, 28, 42)).job
    assert (job["cpu_seconds"], job["findings"]) == (42, [])
    assert runs(job, "host", "cpu_seconds", "ended") == [
        ("node1.example.org", 14, "evicted"),
        ("node2", 28, "exited 0"),
    ]


def test_checkpoints_are_counted_for_each_run_of_an_evicted_job(audit):
    log = Log().execute(0).upload(10).upload(20).evict(28, 24)
    job = audit(log.execute(30).upload(40).upload(50).terminate(50, 16, 40)).job
    assert (job["cpu_seconds"], runs(job, "checkpoints")) == (40, [(2,), (1,)])


def test_a_reconnect_inflates_the_total(audit):
    result = audit(Log().execute(0).reconnect(41).terminate(70, 68, 98))
    assert (result.status, result.answers) == (1, [("7.0", 68, ["double-counted"])])


def test_a_log_separates_a_rerun_from_a_reconnect(audit):
    log = Log().execute(0).evict(500, 480).execute(600).reconnect(900).terminate(1600, 950, 1700)
    assert audit(log).answers == [("7.0", 1430, ["double-counted"])]


def test_one_idle_run_among_busy_ones_is_found(audit):
    log = Log().execute(0).evict(HOUR, 3500).execute(HOUR, "stuck").evict(3 * HOUR, 0)
    log.execute(3 * HOUR).terminate(4 * HOUR, 3500, 7000)
    result = audit(log)
    assert (result.status, result.answers) == (0, [("7.0", 7000, ["idle"])])
    assert runs(result.job, "findings") == [([],), (["idle"],), ([],)]
    assert ["stuck", "idle", "1", "2.0"] in map(str.split, audit(log, options=()).out.splitlines())


def failed_reconnect():
    return Log().execute(0).event(HOUR, 24, "Job reconnection failed\n    Lease expired\n")


def suspended():
    log = Log().execute(0).event(20, 10, "Job was suspended.\n")
    return log.event(HOUR, 11, "Job was unsuspended.\n").terminate(HOUR + 5, 20)


CASES = {
    "lost at termination": (Log().execute(0).terminate(HOUR, 0, usage=31.38), None, ["lost-cpu"]),
    "lost at eviction": (Log().execute(0).evict(HOUR, 0, usage=31.38), None, ["lost-cpu"]),
    "only in the total": (Log().execute(0).terminate(HOUR, 0, 3000), 3000, ["lost-cpu"]),
    "nearly lost": (Log().execute(0).terminate(HOUR, 3, usage=15.8), None, ["lost-cpu"]),
    "nearly all in the total": (Log().execute(0).terminate(HOUR, 2, 3000), 3000, ["lost-cpu"]),
    "stale sample": (Log().execute(0).evict(50 * HOUR, 0, usage=0.08), 0, ["idle"]),
    "over its slot": (
        Log().execute(0).terminate(HOUR, 7 * HOUR, usage=3.9, cores=4),
        7 * HOUR,
        ["suspect-cpu"],
    ),
    "many cores, idle": (Log().execute(0).terminate(HOUR, 180, cores=32), 180, ["idle"]),
    "busy GPU": (Log().execute(0).terminate(HOUR, 9, usage=0, gpu=0.9), 9, []),
    "idle GPU": (Log().execute(0).terminate(HOUR, 9, usage=0, gpu=0), 9, ["idle"]),
    "GPU with no usage": (Log().execute(0).terminate(HOUR, 9, gpu=""), 9, ["idle"]),
    "worked, then hung": (Log().execute(0).evict(40 * HOUR, HOUR, usage=0), HOUR, ["idle"]),
    "DAGMan": (
        Log().event(0, 1, "Job executing on host: <192.0.2.1:9618>\n").terminate(9 * HOUR, 4),
        4,
        [],
    ),
    "mismatch": (Log().execute(0).terminate(265, 5639, usage=3.61), 5639, ["usage-mismatch"]),
    "blank usage cell": (Log().execute(0).terminate(HOUR, 8 * HOUR), 8 * HOUR, []),
    "impossible": (Log().execute(0).terminate(HOUR, 10**9), None, ["impossible"]),
    "total too low": (Log().execute(0).evict(90, 80).execute(99).terminate(200, 95), 175, []),
    "total too high": (Log().execute(0).terminate(200, 190, 400), 190, []),
    "termination alone": (Log(submitted=False).terminate(HOUR, 3000), 3000, ["unchecked"]),
    "eviction alone": (Log(submitted=False).evict(HOUR, 3000), 3000, ["unchecked"]),
    "evicted before it started": (Log().evict(5, 0).execute(9).terminate(99, 80), 80, []),
    "earlier runs rotated away": (
        Log(submitted=False).execute(0).reconnect(9).terminate(99, 80, 5000),
        80,
        ["unchecked"],
    ),
    "failed reconnect": (failed_reconnect(), None, ["unchecked"]),
    "failed reconnect with an empty eviction": (
        failed_reconnect().evict(HOUR, 0),
        None,
        ["unchecked"],
    ),
    "end logged twice": (Log().execute(0).terminate(99, 80).terminate(130, 80), 80, []),
    "suspended": (suspended(), 20, []),
    "still running": (Log().execute(0), None, ["unchecked"]),
    "only submitted": (Log(), None, ["unchecked"]),
    "parallel": (
        Log().event(0, 14, "Node 0 executing on host: <192.0.2.9:9618>\n").terminate(HOUR, 0),
        0,
        ["unchecked"],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_log_gives_the_cpu_to_believe_and_the_findings(audit, case):
    log, cpu, findings = CASES[case]
    result = audit(log)
    assert (result.answers, result.err) == ([("7.0", cpu, findings)], "")


def test_a_run_with_no_usage_is_left_out_of_the_mean(audit):
    job = audit(failed_reconnect().execute(2 * HOUR).terminate(3 * HOUR, HOUR, 5000)).job
    assert runs(job, "cpu_seconds", "ended") == [(None, "reconnect failed"), (HOUR, "exited 0")]
    assert (job["mean_cores"], job["findings"]) == (1, ["unchecked"])


def test_a_hold_names_the_eviction_that_it_caused_and_no_other(audit):
    log = Log().execute(0).evict(60, 50).event(60, 12, "Job was held.\n")
    log.execute(100).evict(160, 50).event(900, 9, "Job was aborted.\n")
    assert runs(audit(log).job, "ended") == [("held",), ("evicted",)]


@pytest.mark.parametrize(
    "dates, start",
    [
        ("%m/%d %H:%M:%S", datetime(2019, 12, 31, 23)),
        ("%m/%d %H:%M:%S", datetime(2019, 2, 28, 23)),
        ("%m/%d %H:%M:%S", datetime(2020, 2, 29, 23)),
        ("%Y-%m-%d %H:%M:%SZ", datetime(2025, 3, 30)),
        ("%Y-%m-%dT%H:%M:%S.250Z", datetime(2025, 6, 1)),
    ],
)
def test_wall_time_is_right_in_every_date_format(audit, dates, start):
    result = audit(Log(dates=dates, start=start).execute(0).terminate(2 * HOUR, HOUR))
    assert (result.job["wall_seconds"], result.err) == (2 * HOUR, "")


@pytest.mark.parametrize(
    "address, host", [("<192.0.2.9:9618?a=b>", "192.0.2.9"), ("<[::1]:1?alias=n4&x>", "n4")]
)
def test_an_old_log_names_the_host_by_its_address(audit, address, host):
    assert audit(Log().event(0, 1, f"Job executing on host: {address}\n")).job["host"] == host


def test_jobs_that_share_a_log_or_a_number_are_kept_apart(audit):
    first, second = (Log(n).execute(0).terminate(99, 10 * n) for n in (1, 2))
    mixed = "".join(a + b for a, b in zip(first.events, second.events))
    answers = audit(mixed + str(Log(1).execute(0).terminate(99, 30))).answers
    assert sorted(answers) == [("1.0", 10, []), ("1.0", 30, []), ("2.0", 20, [])]


@pytest.mark.parametrize(
    "harm", [lambda e: e.replace("Usr 0", "U#r", 1), lambda e: e[:90] + "\n"], ids=["usage", "torn"]
)
def test_a_damaged_event_is_placed_and_its_run_is_unknown(audit, harm):
    log = Log(1).execute(0).terminate(99, 80)
    log.events[-1] = harm(log.events[-1])
    result = audit(f"{log}{Log(2).execute(0).terminate(99, 70)}")
    assert sorted(result.answers) == [("1.0", None, ["unchecked"]), ("2.0", 70, [])]
    assert "input0, line 6: skipped event 005 of job 1.0" in result.err


def test_a_log_may_be_in_json(audit):
    usage = "Usr 0 00:01:00, Sys 0 00:00:08"
    events = [
        {"EventTypeNumber": 1, "EventTime": "2025-06-02T08:00:00", "SlotName": "slot1@n1"},
        {"EventTypeNumber": 5, "EventTime": "2025-06-02T08:01:10", "RunRemoteUsage": usage},
    ]
    job = audit("\n".join(json.dumps({**e, "Cluster": 3, "Proc": 1}, indent=4) for e in events)).job
    assert (job["job"], runs(job, "host", "wall_seconds", "cpu_seconds")) == (
        "3.1",
        [("n1", 70, 68)],
    )


def test_the_last_upload_before_an_exit_is_no_checkpoint_however_late_the_exit(audit):
    exited = Log(1).execute(0).upload(500).upload(900).terminate(1100, 880)
    evicted = Log(2).execute(0).upload(500).upload(900).evict(1100, 880)
    assert [runs(job, "checkpoints") for job in audit(exited, evicted).jobs] == [[(1,)], [(2,)]]


def test_a_job_that_never_ran_has_an_empty_list_of_runs(audit):
    assert audit(Log().event(9, 9, "Job was aborted.\n")).job["runs"] == []


def test_the_last_start_is_given_apart(audit):
    job = audit(
        Log().execute(0).evict(900, 3400).execute(1000).terminate(1300, 0, 3400, cores=4)
    ).job
    assert (job["earlier_wall_seconds"], job["last_wall_seconds"]) == (900, 300)
    assert job["requested_share"] == pytest.approx(3400 / 1200 / 4, abs=1e-4)
    assert "RemoteWallClockTime" not in job["details"][0]["advice"]


@pytest.mark.parametrize("form", [json_lines, xml])
def test_htcondors_own_reading_of_a_log_gives_the_same_answer(audit, tmp_path, form):
    log = Log().execute(0).upload(300).evict(900, 850).execute(1000, "n2").upload(1500)
    log.upload(4000).terminate(4030, 5, 855, usage=0, cores=8)
    (tmp_path / "log").write_text(str(log))
    with ads.htcondor().JobEventLog(str(tmp_path / "log")) as theirs:
        events = [{name: event[name] for name in event.keys()} for event in theirs.events(0)]  # noqa: SIM118
    plain = [{n: v for n, v in e.items() if type(v) in (bool, int, float, str)} for e in events]
    ours, converted = audit(log, form(*plain)).jobs
    for run in converted["runs"]:
        run["started"] = run["started"].replace("T", " ")
    assert len(ours["runs"]) == 2
    assert {**converted, "source": ""} == {**ours, "source": ""}

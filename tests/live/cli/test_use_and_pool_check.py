"""The cores that a job used, its story, and check -pool, on real daemons. One pool a series."""

import json

import pytest

from ...pool.machine import wait_for
from ...pool.pool import Pool
from ...pool.watch import RULE

SITE = """
START = true
UPDATE_INTERVAL = 5
MASTER_UPDATE_INTERVAL = 5
STARTER_UPDATE_INTERVAL = 3
SHADOW_QUEUE_UPDATE_INTERVAL = 3
ALLOW_DAEMON = *
ALLOW_ADVERTISE_STARTD = *
ALLOW_ADVERTISE_MASTER = *
"""
NODES = {
    "bare": ("root", "STARTD_CRON_JOBLIST =\nSTARTD_ATTRS =\nDAEMON_LIST = MASTER STARTD\n"),
    "odd": (
        "root",
        "LOWCPU_DEFAULT_LIMIT = 7\nLOWCPU_ENFORCE = none\nDAEMON_LIST = MASTER STARTD\n",
    ),
    "pilot": ("bob", ""),
    "silent": ("root", "STARTD_CRON_JOBLIST =\nDAEMON_LIST = MASTER STARTD\n"),
}


def lowcpu(pool, *arguments, user="alice"):
    return json.loads(pool.run(["condor_lowcpu", *arguments, "--json"], user, check=False).stdout)


@pytest.fixture(scope="module", params=["23-plain", "25-plain"])
def pool(request):
    with Pool.of_kind(request.param, SITE) as pool:
        yield pool


@pytest.fixture(scope="module")
def jobs(pool):
    """The first is just long enough for a mean. The other nodes start meanwhile."""
    group = {"accounting_group": "cms.higgs", "accounting_group_user": "a.b"}
    jobs = {
        "works": pool.submit("work:15:125", count=2, request_cpus=2),
        "outlives": pool.submit("hang"),
        "hangs": pool.submit("work:30:10 hang", **group, **RULE),
    }
    for name, (user, config) in NODES.items():
        pool.add_node(name, f"START = false\n{config}", user)
    return jobs


def test_explain_gives_a_running_jobs_share_of_its_cores(pool, jobs):
    pool.wait_for_state(jobs["works"], "Working")
    told = lowcpu(pool, "explain", jobs["works"])
    assert told["use"].items() >= {"cores": 2, "busy_cores": 1, "request_cpus": None}.items()
    assert "The run is too short for advice on request_cpus." in told["explanation"]


def test_report_tells_a_held_jobs_story_from_the_pool(pool, jobs):
    wait_for("its record", lambda: jobs["hangs"] in [record["job"] for record in pool.history()])
    arguments = "report", "-pool", "127.0.0.1", "--job", jobs["hangs"]
    (run,) = lowcpu(pool, *arguments, user="root")["job_runs"]
    assert (run["accounting_group"], run["held"]) == ("cms.higgs", True)
    assert run["start"] < run["last_worked"] < run["end"]
    assert run["timelines"][0]["cpu"][0] > 0 and run["diagnosis"]["cause"] == "sleep"


def check(pool):
    found = lowcpu(pool, "check", "-pool", "127.0.0.1")
    return found, {node["machine"].partition(".")[0]: node for node in found["nodes"]}


def test_check_tells_each_nodes_condition_from_the_collector(pool, jobs):
    expected = {
        "ep": ("alive", "running"),
        "bare": ("absent", "off"),
        "odd": ("alive", "off"),
        "pilot": ("alive", "unneeded"),
        "silent": ("silent", "off"),
    }

    def conditions():
        return {name: (node["monitor"], node["helper"]) for name, node in check(pool)[1].items()}

    wait_for(f"the nodes to be {expected}", lambda: conditions() == expected)
    found, nodes = check(pool)
    release = pool.run("condor_lowcpu --version").stdout.strip()
    assert (nodes["ep"]["release"], nodes["ep"]["rule"]) == (release, nodes["pilot"]["rule"])
    assert nodes["odd"]["rule"].startswith("limit 7%,") and not found["ok"]
    differing = [f["subject"] for f in found["findings"] if "on 1 node: odd.test" in f["message"]]
    assert differing == ["inspector", "mode", "rule"]


def test_check_sees_a_helper_that_has_stopped(pool, jobs):
    pool.run("condor_off -subsystem LOWCPU_INSPECTOR")
    wait_for("the master's ad", lambda: check(pool)[1]["ep"]["helper"] == "stopped")


def test_a_finished_jobs_ad_keeps_its_busy_cores(pool, jobs):
    wait_for("its record", lambda: jobs["works"] in [r["job"] for r in pool.history()], 240)
    assert pool.wait_for_status(jobs["works"], 4)["BusyCPUsUsage"] == 1
    told = lowcpu(pool, "explain", jobs["works"])
    assert 0 < told["use"]["mean_cores"] < 0.2
    assert told["explanation"][1].startswith("It used ")
    assert told["explanation"][1].endswith(" of 2 cores.")


def test_explain_gives_a_finished_clusters_spread(pool, jobs):
    cluster = jobs["works"].partition(".")[0]

    def finished():
        return pool.run(["condor_history", cluster, "-af", "ProcId"]).stdout.split()

    wait_for("both jobs to leave the queue", lambda: len(finished()) == 2)
    (spread,) = lowcpu(pool, "explain", cluster)["explanation"]
    assert spread.startswith("The 2 jobs with a known mean used ") and " of 2 cores" in spread


def test_a_new_monitor_takes_the_busy_cores_out_of_an_older_jobs_ad(pool, jobs):
    wait_for("two minutes", lambda: jobs["works"] in [r["job"] for r in pool.history()], 240)
    assert pool.job(jobs["outlives"])["BusyCPUsUsage"] == 1
    pool.run(["kill", "-TERM", str(pool.monitor_pid())])
    wait_for("the job's ad", lambda: pool.job(jobs["outlives"]).get("BusyCPUsUsage") is None)

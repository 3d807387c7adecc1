"""The cores that a job used, its story, and check -pool, on real daemons. One pool a series."""

from types import SimpleNamespace

import pytest

from ...pool.machine import wait_for
from ...pool.pool import OPEN_POOL, Pool
from ...pool.watch import COMPLETED, Watch

SITE = """
START = true
UPDATE_INTERVAL = 5
MASTER_UPDATE_INTERVAL = 5
STARTER_UPDATE_INTERVAL = 3
SHADOW_QUEUE_UPDATE_INTERVAL = 3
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
CONDITIONS = {
    "ep": ("alive", "running"),
    "bare": ("absent", "off"),
    "odd": ("alive", "off"),
    "pilot": ("alive", "unneeded"),
    "silent": ("silent", "off"),
}
PERCENT = 7


@pytest.fixture(scope="module", params=["25-plain", "23-plain"])
def kind(request):
    return request.param


def check(pool):
    found = pool.lowcpu("check", "-pool", "127.0.0.1")
    nodes = {node["machine"].partition(".")[0]: node for node in found["nodes"]}
    conditions = {name: (node["monitor"], node["helper"]) for name, node in nodes.items()}
    return SimpleNamespace(found=found, nodes=nodes, conditions=conditions)


def check_once(pool, expected):
    """The collector hears of each node in its own time."""

    def reached():
        checked = check(pool)
        return checked.conditions == expected and checked

    return wait_for(f"the nodes to be {expected}", reached, pause=5)


@pytest.fixture(scope="module")
def watch(kind):
    with Pool.of_kind(kind, SITE + OPEN_POOL) as pool:
        watch = Watch(pool)
        # Just long enough for a mean. The other nodes start meanwhile.
        works = watch.submit("works", f"work:{PERCENT}:125", {}, count=2, request_cpus=2)
        outlives = watch.submit("outlives", "hang", {})
        group = {"accounting_group": "cms.higgs", "accounting_group_user": "a.b"}
        hangs = watch.submit("hangs", "work:10:10 hang", **group)
        watch.until_state("works", "Working")
        watch.until_sampled("works", 20)
        watch.running = pool.lowcpu("explain", works)
        watch.rate = float(pool.run(["condor_q", works, "-af", "RecentCPUPercentUsage"]).stdout)
        for name, (user, config) in NODES.items():
            pool.add_node(name, f"START = false\n{config}", user)
        watch.checked = check_once(pool, CONDITIONS)
        pool.records_of(hangs)
        watch.story = pool.lowcpu("report", "-pool", "127.0.0.1", "--job", hangs, user="root")
        pool.run("condor_off -subsystem LOWCPU_INSPECTOR")
        watch.helper_stopped = check_once(pool, {**CONDITIONS, "ep": ("alive", "stopped")})

        watch.until_status(COMPLETED, "works")
        watch.cluster = works.partition(".")[0]
        finished = ["condor_history", watch.cluster, "-af", "ProcId"]
        wait_for("both to leave the queue", lambda: len(pool.run(finished).stdout.split()) == 2)
        watch.busy_cores_before = pool.job(outlives)["BusyCPUsUsage"]
        pool.run(["kill", "-TERM", str(pool.monitor_pid())])
        yield watch


def test_explain_gives_a_running_jobs_share_of_its_cores(watch):
    told = watch.running
    assert told["use"].items() >= {"cores": 2, "busy_cores": 1, "request_cpus": None}.items()
    assert "The run is too short for advice on request_cpus." in told["explanation"]


def test_condor_q_shows_a_rate_that_the_monitor_published(watch):
    assert watch.rate in watch.values("works", "RecentCPUPercentUsage") and watch.rate > 1


def test_report_tells_a_held_jobs_story_from_the_pool(watch):
    (run,) = watch.story["job_runs"]
    assert (run["accounting_group"], run["held"]) == ("cms.higgs", True)
    assert run["start"] < run["last_worked"] < run["end"]
    assert run["timelines"][0]["cpu"][0] > 0 and run["diagnosis"]["cause"] == "sleep"


def test_check_tells_each_nodes_condition_from_the_collector(watch):
    found, nodes = watch.checked.found, watch.checked.nodes
    release = watch.pool.run("condor_lowcpu --version").stdout.strip()
    assert (nodes["ep"]["release"], nodes["ep"]["rule"]) == (release, nodes["pilot"]["rule"])
    assert nodes["odd"]["rule"].startswith("limit 7%,") and not found["ok"]
    differing = [f["subject"] for f in found["findings"] if "on 1 node: odd.test" in f["message"]]
    assert differing == ["inspector", "mode", "rule"]


def test_check_warns_of_a_helper_that_has_stopped(watch):
    findings = watch.helper_stopped.found["findings"]
    warnings = [
        f["message"] for f in findings if (f["subject"], f["level"]) == ("inspector", "warning")
    ]
    assert any("ep.test" in message for message in warnings)


def test_a_finished_jobs_ad_keeps_its_busy_cores(watch):
    assert watch.ads["works"]["BusyCPUsUsage"] == 1
    told = watch.pool.lowcpu("explain", watch.ids["works"])
    assert 0 < told["use"]["mean_cores"] < 0.2
    assert told["explanation"][1].startswith("It used ")
    assert told["explanation"][1].endswith(" of 2 cores.")


def test_explain_gives_a_finished_clusters_spread(watch):
    (spread,) = watch.pool.lowcpu("explain", watch.cluster)["explanation"]
    assert spread.startswith("The 2 jobs with a known mean used ") and " of 2 cores" in spread


def test_a_new_monitor_takes_the_busy_cores_out_of_an_older_jobs_ad(watch):
    assert watch.busy_cores_before == 1
    job = watch.ids["outlives"]
    wait_for("the job's ad", lambda: watch.pool.job(job).get("BusyCPUsUsage") is None)

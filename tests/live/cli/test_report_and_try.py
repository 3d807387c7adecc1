"""report on what the real monitor recorded, and try as an ordinary user, from the RPM."""

import json
import re

import pytest

from ...pool.machine import wait_for
from ...pool.pool import HISTORY, LOG, PAYLOAD, Pool
from ...pool.watch import RULE, TIMEOUT, Watch

CONFIG = "LOWCPU_DEFAULT_TIMEOUT = 12\nLOWCPU_DEFAULT_LIMIT = 1\nPOLLING_INTERVAL = 1\n"
# It works only once it is measured: work done while a meter is being set up may count twice.
UNTIL_TOLD = "#!/bin/sh\nread line < /tmp/go\n/opt/payload work:20:2\nread line < /tmp/go\n"


@pytest.fixture(scope="module")
def pool():
    with Pool.of_kind("25-cgroups", CONFIG) as pool:
        yield pool


@pytest.fixture(scope="module")
def jobs(pool):
    """The job ids of a run that completes, one that is held, and one that outlives its monitor."""
    pool.write("/opt/until-told", UNTIL_TOLD, 0o755)
    pool.run("mkfifo -m 666 /tmp/go")
    # The rule is published in the monitor's first round. A job that starts sooner is joined late.
    wait_for("the first round", lambda: any(slot.get("LowCPUSiteRule") for slot in pool.slots()))
    jobs = {
        "completed": pool.submit("work:10:10"),
        "held": pool.submit("work:10:2 hang", request_cpus=2, **RULE),
        "split": pool.submit(executable="/opt/until-told", user="bob"),
    }

    def recorded(count):
        wait_for(f"{count} records", lambda: len(pool.history()) == count)

    watch = Watch(pool)
    watch.ids = jobs
    watch.until_state("split", "Low")
    pool.run("echo > /tmp/go", "bob")
    watch.until_state("split", "Working")
    recorded(2)
    watch.until("its stall", lambda: watch.states("split")[-1] == "Stalled")
    pool.stalled_now = wait_for("the collector", lambda: stalled_now(pool, "-pool", "127.0.0.1"))
    pool.stalled_here = [stalled_now(pool, "--owner", owner) for owner in ("bob", "alice")]
    pool.run(f"kill {pool.monitor_pid()}")
    recorded(3)
    wait_for("a new monitor", lambda: pool.read(LOG).count("started, pid") == 2)
    restarted = int(pool.run("date +%s").stdout)

    def measured():  # It takes up the saved window, so the job need not be Low again.
        return watch.values("split", "time", "Stalled")[-1] > restarted

    watch.until("its verdict", measured)
    pool.run("echo > /tmp/go", "bob")
    recorded(4)
    return jobs


def stalled_now(pool, *options):
    found = pool.run(["condor_lowcpu", "report", "--json", *options], check=False).stdout
    now = json.loads(found)["stalled_now"]
    return now["jobs"] and now


def test_report_counts_what_is_stalled_now(pool, jobs):
    bobs, alices = pool.stalled_here
    assert (pool.stalled_now["jobs"], bobs["jobs"], alices) == (1, 1, 0)
    assert 12 / 3600 - 0.001 <= pool.stalled_now["core_hours"] <= bobs["core_hours"]


def marks(record):
    return [record[name] for name in ("held", "would_hold", "cut_short", "joined_late")]


def test_the_record_of_a_completed_run(pool, jobs):
    (record,) = pool.records_of(jobs["completed"])
    ad = pool.wait_for_status(jobs["completed"], 4)
    assert marks(record) == [False, False, None, False]
    assert (record["global_job_id"], record["owner"]) == (ad["GlobalJobId"], "alice")
    assert (record["command"], record["cores"], record["source"]) == ("payload", 1, "cgroup2")
    assert 0 < record["cpu_seconds"] <= 0.1 * 10 + 0.5
    assert record["wall_seconds"] >= 10
    assert record["state_seconds"]["Working"] > 0
    assert (record["stalled_seconds"], record["processes"]) == (0, [])


def test_the_record_of_a_held_run(pool, jobs):
    (record,) = pool.records_of(jobs["held"])
    assert pool.wait_for_status(jobs["held"], 5)["HoldReasonSubCode"] == 1701
    assert marks(record) == [True, True, "hold", False]
    assert record["rule"] == {
        **record["rule"],
        "timeout": TIMEOUT,
        "limit": 1,
        "origin": "job",
        "enforced": True,
        "waiver": None,
    }
    assert TIMEOUT <= record["stalled_seconds"] <= record["wall_seconds"]
    assert [(row["name"], row["state"]) for row in record["processes"]] == [("payload", "sleeping")]


def test_the_records_of_a_run_that_outlived_its_monitor(pool, jobs):
    first, second = pool.records_of(jobs["split"])
    assert marks(first) == [False, True, "monitor", False]
    assert (second["held"], second["cut_short"], second["joined_late"]) == (False, None, True)
    assert (first["start"], first["slot"]) == (second["start"], second["slot"])
    assert first["cpu_seconds"] > 0
    assert second["cpu_seconds"] == pytest.approx(first["cpu_seconds"], abs=0.1)


def test_report_finds_this_nodes_history_and_counts_each_run_once(pool, jobs):
    done = pool.run("condor_lowcpu report --json --html page.html")
    report = json.loads(done.stdout)
    assert done.stderr == ""
    counts = ("records", "runs", "stalled_runs", "held_runs", "would_hold_runs")
    assert [report[name] for name in counts] == [4, 3, 2, 1, 1]
    stalls = {run["job"]: run for run in report["stalls"]}
    assert stalls.keys() == {jobs["held"], jobs["split"]}
    held = stalls[jobs["held"]]
    assert held["stalled_core_hours"] == round(2 * held["stalled_seconds"] / 3600, 3)
    assert (report["what_if"]["runs"], report["what_if"]["left_out"]) == (2, {"own rule": 1})
    assert "<td>until-told</td>" in pool.read("/root/page.html")


def test_another_user_cannot_read_the_history(pool, jobs):
    done = pool.run("condor_lowcpu report", "alice", check=False)
    assert (done.returncode, f"{HISTORY}: Permission denied" in done.stderr) == (2, True)


def test_try_needs_neither_root_nor_a_configuration(pool):
    def attempt(*steps):
        command = ["condor_lowcpu", "try", "--json", "--kill", "--timeout", "2", "--", PAYLOAD]
        done = pool.run([*command, *steps], "alice", check=False, env={"CONDOR_CONFIG": "/none"})
        return done.returncode, json.loads(done.stdout)

    status, found = attempt("daemon:30:4", "exit:3")
    assert (status, found["would_hold"]) == (3, False)
    assert found["cpu_seconds"] > 0.2

    status, found = attempt("work:30:1", "hang")
    assert (status, found["would_hold"], found["left_running"]) == (124, True, 0)
    assert found["processes"][0]["name"] == "payload"


def gather(pool, *options, user="root", **more):
    command = ["condor_lowcpu", "report", "-pool", "127.0.0.1", "--json", *options]
    done = pool.run(command, user, check=False, **more)
    return done.returncode, done.stdout and json.loads(done.stdout), done.stderr


@pytest.fixture(scope="module")
def gathered(pool, jobs):
    """What `report -pool` gives beside a second node, which has one held run in a rotated file.

    Only the collector vouches for root on that node.
    """
    pool.add_node(config="ALLOW_ADMINISTRATOR = bob@*\n")
    job = pool.submit("hang", requirements='Machine == "ep2.test"', **RULE)
    history = "/srv/ep2/log/lowcpu_history.jsonl"
    pool.records_of(job, path=history)
    pool.run(["mv", history, f"{history}.2"])
    nobody = {"_CONDOR_SEC_CLIENT_AUTHENTICATION_METHODS": "IDTOKENS"}
    found = {
        "whole": gather(pool),
        "files": pool.lowcpu("report", HISTORY, f"{history}.2", user="root"),
        "chosen": gather(pool, "-constraint", 'Machine == "ep2.test"', "--since", "1h"),
        "earlier": gather(pool, "--until", "1h"),
        "alice": gather(pool, user="alice"),
        "bob": gather(pool, user="bob"),
        "nobody": gather(pool, user="bob", env=nobody),
    }
    logs = pool.read("/srv/ep2/log/MasterLog") + pool.read("/srv/ep2/log/StartLog")
    for signal in "STOP", "KILL":
        pool.run(["kill", f"-{signal}", *re.findall(r"\*\* PID = (\d+)", logs)])
        found[signal] = gather(pool)
    pool.write("/etc/condor/config.d/zzz.conf", "LOWCPU_HISTORY_LOG =\n")
    pool.reread_config()
    found["unserved"] = gather(pool)
    return found


def test_the_pools_report_is_that_of_the_nodes_files(gathered):
    status, report, error = gathered["whole"]
    assert (status, error, report["nodes"]["read"]) == (0, "", ["ep.test", "ep2.test"])
    assert {**report, "nodes": None, "stalled_now": None} == gathered["files"]
    held = {row["machine"]: row["held_runs"] for row in report["by_machine"]}
    assert held == {"ep.test": 1, "ep2.test": 1}
    assert report["held_idle_core_hours"] >= round((2 + 1) * TIMEOUT / 3600, 3)
    chosen = gathered["chosen"][1]
    assert (chosen["nodes"]["read"], chosen["runs"]) == (["ep2.test"], 1)
    assert gathered["earlier"][1]["runs"] == 0


def test_the_missing_permission_is_named(gathered):
    status, report, error = gathered["alice"]
    assert (status, report) == (2, "")
    assert "alice@ep.test lacks the ADMINISTRATOR permission" in error
    assert "): ep.test, ep2.test." in error
    status, report, _ = gathered["bob"]
    assert (status, report["nodes"]["read"]) == (1, ["ep2.test"])
    assert "authentication failed, and the ADMIN" in gathered["nobody"][2]


@pytest.mark.parametrize(
    ("signal", "problem"),
    [("STOP", "no answer in 20 s"), ("KILL", "no answer: Connection refused")],
)
def test_a_node_that_does_not_answer_is_named(gathered, signal, problem):
    status, report, error = gathered[signal]
    assert (status, report["runs"], report["nodes"]["read"]) == (1, 3, ["ep.test"])
    assert report["nodes"]["failed"] == [{"machine": "ep2.test", "problem": problem}]
    assert "ep2.test" in error


def test_a_node_that_serves_no_history_is_named(gathered):
    assert "the startd serves no history" in gathered["unserved"][2]

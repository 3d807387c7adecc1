"""Whatever breaks around the monitor, a healthy job runs on, and a hung one is held afterwards."""

import pytest

from htcondor_lowcpu.core.rule import CUT_OFF

from ...pool.machine import wait_for
from ...pool.pool import Pool
from ...pool.watch import TIMEOUT, Watch

LOG, HISTORY = "/small/log", "/small/history"
SITE = f"LOWCPU_LOG = {LOG}\nLOWCPU_HISTORY = {HISTORY}\nMAXJOBRETIREMENTTIME = 9999"
HIDEPID = {"23": 1, "25": 2}


@pytest.fixture(scope="module", params=["25-plain", "23-cgroups"])
def kind(request):
    return request.param


def hidden_and_on_a_full_disk(watch):
    pool, hidepid = watch.pool, f"remount,hidepid={HIDEPID[watch.pool.series]}"
    pool.run(f"mount -o {hidepid} /proc")
    pool.run("mkdir /small && mount -t tmpfs -o size=64k,mode=777 tmpfs /small")
    pool.run("cat /dev/zero > /small/filler", check=False)
    pool.start()
    watch.submit("healthy", "work:5:9999")
    watch.submit("hidden", "hang")
    for name in watch.ids:
        watch.until_state(name, "Unknown")
    watch.until_sampled("hidden", TIMEOUT + 4)
    watch.while_hidden = {name: list(watch.seen[name]) for name in watch.ids}
    pool.run(f"mount -o {hidepid},gid=$(id -g condor) /proc")
    watch.until_held("hidden")
    wait_for("the slot to empty", lambda: not pool.slot(watch.ids["hidden"]))
    pool.run("rm /small/filler")


def without_the_startd(watch):
    pool = watch.pool
    watch.submit("slow_startd", "work:5:slow_startd hang")
    watch.until_state("slow_startd", "Working")
    startd = pool.daemon_pid("startd")
    pool.run(["kill", "-STOP", startd])
    watch.note("slow_startd")
    wait_for("a query to time out", lambda: "did not answer" in pool.read(LOG))
    pool.run(["kill", "-CONT", startd])
    watch.until_held("slow_startd")


def without_the_schedd(watch):
    pool = watch.pool
    pool.run("condor_off -fast -schedd")
    wait_for(
        "the shadows to end", lambda: pool.run("pgrep -x condor_shadow", check=False).returncode
    )
    watch.note("cut_off")
    watch.until_state("cut_off", "Stalled")
    watch.until_sampled("cut_off", TIMEOUT)
    watch.while_cut_off = watch.seen["cut_off"][-1]
    pool.run("condor_on -schedd")
    watch.until_held("cut_off")


def draining_and_alone(watch):
    pool = watch.pool
    pool.run("condor_drain -graceful ep.test")
    others = [pool.daemon_pid(name) for name in ("collector", "schedd")]
    pool.run(["kill", "-STOP", *others])
    watch.note("alone")
    watch.until("a verdict without them", lambda: watch.values("alone", "LowCPUHeld"))
    pool.run(["kill", "-CONT", *others])
    watch.until_held("alone")


@pytest.fixture(scope="module")
def watch(kind):
    with Pool.of_kind(kind, SITE, start=False) as pool:
        watch = Watch(pool)
        hidden_and_on_a_full_disk(watch)
        for name in ("cut_off", "alone"):
            watch.submit(name, f"work:4:{name} hang")
        watch.until_running("cut_off", "alone")
        without_the_startd(watch)
        without_the_schedd(watch)
        draining_and_alone(watch)
        yield watch


def test_with_hidepid_jobs_are_unknown_until_condor_may_look(watch):
    for ads in watch.while_hidden.values():
        assert {ad["LowCPUState"] for ad in ads} == {"Unknown"}
        assert "hidepid" in ads[-1]["LowCPUReason"]
    watch.assert_held_for_a_stall("hidden")


def test_a_full_disk_stops_no_hold_and_loses_no_record(watch):
    """The time in which its processes were hidden has a record of its own."""
    records = watch.pool.records_of(watch.ids["hidden"], 2, HISTORY)
    assert sorted(record["held"] for record in records) == [False, True]


def test_a_startd_that_does_not_answer_only_delays_a_hold(watch):
    watch.assert_held_for_a_stall("slow_startd")


def test_a_job_whose_schedd_is_down_runs_on_and_is_held_once_that_is_back(watch):
    ad = watch.while_cut_off
    assert (ad["LowCPUState"], ad["LowCPURuleProblem"]) == ("Stalled", CUT_OFF)
    watch.assert_held_for_a_stall("cut_off")
    (reconnected,) = watch.events("cut_off", "JobReconnectedEvent")
    assert watch.verdict("cut_off")["time"] > reconnected["time"]
    assert [r["held"] for r in watch.pool.records_of(watch.ids["cut_off"], path=HISTORY)] == [True]


def test_a_draining_node_needs_neither_collector_nor_schedd_for_a_verdict(watch):
    watch.assert_held_in_time("alone")
    assert watch.pool.slot(watch.ids["healthy"])["Activity"] == "Retiring"


def test_the_healthy_job_notices_none_of_that(watch):
    watch.assert_undisturbed("healthy")
    assert "Stalled" not in watch.states("healthy") and watch.states("healthy")[-1] == "Working"

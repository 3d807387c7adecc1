"""Whatever breaks, a healthy job runs on, and a hung one is held once it is mended."""

import time

import pytest

from ...pool.machine import wait_for
from ...pool.pool import HOME, LOG, Pool
from ...pool.watch import TIMEOUT, Watch

SMALL_DISK = "LOWCPU_LOG = /small/log\nLOWCPU_HISTORY = /small/history\n"
ORDINARY_USER = """
DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD STARTD
SEC_DEFAULT_AUTHENTICATION_METHODS = FS
ALLOW_WRITE = *
ALLOW_DAEMON = *
ALLOW_NEGOTIATOR = *
ALLOW_ADVERTISE_MASTER = *
ALLOW_ADVERTISE_STARTD = *
ALLOW_ADVERTISE_SCHEDD = *
"""


def healthy_job(pool):
    watch = Watch(pool)
    watch.submit("healthy", "work:7:900")
    watch.until_state("healthy", "Working")
    return watch


def assert_only_a_hung_job_is_held(watch):
    name = f"hung{len(watch.ids)}"
    watch.submit(name, "NOTE hang")
    watch.until_held(name)
    watch.assert_held_for_a_stall(name)
    watch.assert_undisturbed("healthy")
    assert "Stalled" not in watch.states("healthy")


def daemon_pid(pool, name):
    return pool.run(["pgrep", "-xo", name[:15]]).stdout.strip()


def test_a_monitor_that_is_stopped_or_killed_is_replaced():
    with Pool("23") as pool:
        watch = healthy_job(pool)
        watch.submit("hung_meanwhile", "hang")
        watch.until_state("hung_meanwhile", "Low")
        for signal in ("-STOP", "-KILL"):
            monitor = pool.monitor_pid()
            pool.run(["kill", signal, str(monitor)])
            watch.until("a new monitor", lambda old=monitor: pool.monitor_pid() != old)
        watch.assert_undisturbed("hung_meanwhile")
        silences = [s["time"] - s["LowCPUMonitorTime"] for s in watch.seen["healthy"]]
        assert max(silences) > 55

        watch.note("hung_meanwhile")
        watch.until_held("hung_meanwhile")
        watch.assert_held_in_time("hung_meanwhile", early=TIMEOUT)  # Its window was saved.
        watch.assert_undisturbed("healthy")
        assert "Stalled" not in watch.states("healthy")


@pytest.mark.parametrize("kind", ["23-plain", "25-cgroups"])
def test_a_monitor_that_is_killed_every_20_seconds_still_holds_a_hung_job_and_no_other(kind):
    with Pool.of_kind(kind) as pool:
        watch, rule = Watch(pool), {"LowCPUTimeout": 40, "LowCPULimit": 3}
        watch.submit("steady", "work:5:900", rule)
        watch.submit("bursty", "bursts:6:900:30", rule)
        watch.submit("hung", "NOTE hang", rule)
        watch.until_running(*watch.ids)
        killed = set()
        while len(killed) < 5:
            due = time.monotonic() + 20
            killed.add(pool.monitor_pid())
            pool.run(["kill", "-KILL", str(pool.monitor_pid())])
            watch.during(due - time.monotonic())
        watch.assert_held_for_a_stall("hung")
        assert 40 <= watch.ads["hung"]["EnteredCurrentStatus"] - watch.notes["hung"] <= 100
        for name in ("steady", "bursty"):
            watch.assert_undisturbed(name)
            assert "Stalled" not in watch.states(name)


def test_daemons_that_are_slow_down_or_draining():
    with Pool("25", cgroups=False, config="MAXJOBRETIREMENTTIME = 9999") as pool:
        watch = healthy_job(pool)
        watch.submit("slow_startd", "hang")
        watch.until_state("slow_startd", "Low")
        startd = daemon_pid(pool, "condor_startd")
        pool.run(["kill", "-STOP", startd])
        wait_for("a query to time out", lambda: "did not answer" in pool.read(LOG), 90)
        pool.run(["kill", "-CONT", startd])
        watch.until_held("slow_startd")

        watch.submit("alone", "hang")
        watch.submit("draining", f"work:7:{TIMEOUT} hang")
        watch.until_running("alone", "draining")
        pool.run("condor_drain -graceful ep.test")
        others = [daemon_pid(pool, f"condor_{name}") for name in ("collector", "schedd")]
        pool.run(["kill", "-STOP", *others])
        verdict = f"job {watch.ids['alone']} of alice is Stalled, to be held"
        wait_for("a verdict without them", lambda: verdict in pool.read(LOG))
        pool.run(["kill", "-CONT", *others])
        watch.until_held("alone", "draining")

        for name in ("slow_startd", "alone", "draining"):
            watch.assert_held_for_a_stall(name)
        watch.assert_undisturbed("healthy")
        assert watch.seen["healthy"][-1]["Activity"] == "Retiring"


def test_a_full_disk_stops_nothing_and_loses_no_record():
    with Pool("25", config=SMALL_DISK, start=False) as pool:
        pool.run("mkdir /small && mount -t tmpfs -o size=16k,mode=777 tmpfs /small")
        pool.run("cat /dev/zero > /small/filler", check=False)
        pool.start()
        watch = healthy_job(pool)
        assert_only_a_hung_job_is_held(watch)
        watch.until("the slot to empty", lambda: not pool.slot(watch.ids["hung1"]))
        pool.run("rm /small/filler")
        wait_for("the record", lambda: '"held":true' in pool.read("/small/history"))


@pytest.mark.parametrize(("series", "level"), [("23", 1), ("25", 2)])
def test_with_hidepid_jobs_are_unknown_until_condor_may_look(series, level):
    with Pool(series, start=False) as pool:
        pool.run(f"mount -o remount,hidepid={level} /proc")
        pool.start()
        watch = Watch(pool)
        watch.submit("healthy", "work:7:900")
        watch.submit("hidden", "hang")
        watch.until_state("hidden", "Unknown")
        watch.during(TIMEOUT + 4)
        assert watch.states("hidden") == watch.states("healthy") == ["Unknown"]
        assert "hidepid" in watch.seen["hidden"][-1]["LowCPUReason"]

        pool.run(f"mount -o remount,hidepid={level},gid=$(id -g condor) /proc")
        watch.until_held("hidden")
        watch.assert_undisturbed("healthy")
        assert watch.states("healthy")[-1] == "Working"


@pytest.mark.parametrize("kind", ["23", "25"])
def test_a_pool_run_by_an_ordinary_user(kind):
    with Pool(kind, config=ORDINARY_USER, start=False) as pool:
        pool.run("mkdir -p /var/spool/condor && chown -R alice /run/condor /var/*/condor")
        pool.start(user="alice")
        watch = healthy_job(pool)
        watch.submit("daemon", "daemon:7:900")
        assert_only_a_hung_job_is_held(watch)
        assert watch.states("daemon")[-1] == "Working"
        owner = pool.run(["ps", "-o", "user=", "-p", str(pool.monitor_pid())]).stdout
        assert owner.strip() == "alice"
        assert "Working" in pool.run(f"{HOME}/cron/monitor --once", "alice").stdout


@pytest.mark.parametrize("kind", ["23-cgroups", "25-plain"])
def test_the_next_run_in_a_slot_starts_afresh(kind):
    one_slot = "NUM_CPUS = 1\nLOWCPU_DEFAULT_TIMEOUT = 6\nLOWCPU_DEFAULT_LIMIT = 3"
    with Pool.of_kind(kind, one_slot) as pool:
        watch = Watch(pool)
        watch.submit("first", "until:first", {})
        watch.until_state("first", "Stalled")
        job = watch.submit("second", "NOTE hang")
        watch.open_gate("first")
        watch.until_held("second")
        watch.assert_held_in_time("second")
        assert pool.read("/var/log/condor/StartLog").count("Request accepted") == 1

        pool.run(["condor_release", job])
        watch.until("a second hold", lambda: watch.ads["second"].get("NumHolds") == 2)
        watch.assert_held_in_time("second")
        for slot in watch.seen["second"]:
            assert slot.get("LowCPURun") in (None, f"{job}@{slot['JobStart']}")
            assert slot.get("LowCPUState") != "Stalled" or slot["time"] > slot["JobStart"] + TIMEOUT

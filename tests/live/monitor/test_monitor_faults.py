"""A monitor that is killed, stopped or restarted with its startd, and two other kinds of node."""

import pytest

from ...pool.pool import HOME, OPEN_POOL, Pool
from ...pool.watch import TIMEOUT, Watch

LONG = {"LowCPUTimeout": 40, "LowCPULimit": 1}
LIFE = 15  # Of each monitor that is killed.
SITE = f"{OPEN_POOL}START = TARGET.Where =?= undefined\nMASTER_BACKOFF_CONSTANT = 1"
# Without a shared port of its own, 23 would take the collector for one of its family.
OF_A_USER = """
SEC_USE_FAMILY_SESSION = true
USE_SHARED_PORT = true
SHARED_PORT_PORT = 0
START = TARGET.Where =?= "user"
"""
ONE_SLOT = 'NUM_CPUS = 1\nLOWCPU_DEFAULT_TIMEOUT = 6\nSTART = TARGET.Where =?= "one"'


@pytest.fixture(scope="module", params=["25-cgroups", "23-plain"])
def kind(request):
    return request.param


def signal_the_monitor(watch, signal):
    """Gives its process id."""
    monitor = watch.pool.monitor_pid()
    watch.pool.run(["kill", signal, str(monitor)])
    return monitor


def until_replaced(watch, monitor):
    watch.until("a new monitor", lambda: watch.pool.monitor_pid() != monitor)


def kill_again_and_again(watch):
    watch.submit("hung", "NOTE hang", LONG)
    watch.until_running(*watch.ids)
    watch.killed = 0
    while not watch.holds("hung") and watch.killed < 10:
        until_replaced(watch, signal_the_monitor(watch, "-KILL"))
        watch.killed += 1
        watch.until_sampled("steady", LIFE)


def on_other_nodes(pool):
    watch = Watch(pool)
    watch.of_a_user = pool.add_node("user", OF_A_USER, "carol")
    pool.add_node("one", ONE_SLOT)
    for name, steps in {"works": "work:5:9999", "daemon": "daemon:5:9999", "hangs": "hang"}.items():
        watch.submit(name, steps, Where='"user"')
    watch.submit("first", "until:first", {}, user="bob", Where='"one"')
    watch.until_state("first", "Stalled")
    job = watch.submit("second", "NOTE hang", user="bob", Where='"one"')
    watch.open_gate("first")
    watch.until_held("second", "hangs")
    watch.claims = pool.read("/srv/one/log/StartLog").count("Request accepted")
    pool.run(["condor_release", job])
    watch.until("a second hold", lambda: len(watch.holds("second")) == 2)
    return watch


@pytest.fixture(scope="module")
def watch(kind):
    with Pool.of_kind(kind, SITE) as pool:
        watch = Watch(pool)
        watch.submit("steady", "work:5:9999", LONG)
        watch.submit("bursty", "bursts:5:9999:20", LONG)
        kill_again_and_again(watch)

        watch.submit("hung_meanwhile", "hang", LowCPUTimeout=2 * TIMEOUT)
        watch.until_state("hung_meanwhile", "Low")
        stopped = signal_the_monitor(watch, "-STOP")
        watch.others = on_other_nodes(pool)
        until_replaced(watch, stopped)
        watch.submit("cut_short", "hang", {})
        watch.until_held("hung_meanwhile")
        watch.until_running("cut_short")

        pool.run("condor_restart -fast -startd")
        watch.after_the_restart = pool.records_of(watch.ids["cut_short"])
        yield watch


def test_a_monitor_that_is_killed_again_and_again_still_holds_a_hung_job(watch):
    watch.assert_held_for_a_stall("hung")
    assert watch.verdict("hung")["time"] >= watch.notes["hung"] + LONG["LowCPUTimeout"] - 1
    assert watch.killed >= 2


def test_a_monitor_that_is_stopped_is_replaced_and_holds_nothing_meanwhile(watch):
    times = sorted(watch.published.times[watch.seen["steady"][-1]["startd"]])
    silence, replaced = max((after - before, after) for before, after in zip(times, times[1:]))
    assert silence > 55 and watch.verdict("hung_meanwhile")["time"] >= replaced
    watch.assert_held_for_a_stall("hung_meanwhile")


@pytest.mark.parametrize("name", ["steady", "bursty"])
def test_a_working_job_notices_none_of_that(watch, name):
    watch.assert_undisturbed(name)
    assert "Stalled" not in watch.states(name)


def test_a_fast_restart_of_the_startd_loses_no_run_from_the_history(watch):
    record = watch.after_the_restart[0]
    assert (record["start"], record["held"]) == (watch.seen["cut_short"][0]["JobStart"], False)


def test_a_node_that_an_ordinary_user_runs(watch):
    others = watch.others
    others.assert_held_for_a_stall("hangs")
    for name in ("works", "daemon"):
        others.assert_undisturbed(name)
        assert others.states(name)[-1] == "Working"
    assert watch.pool.path("/srv/user/log/LowCPULog").stat().st_uid == int(
        watch.pool.run("id -u carol").stdout
    )
    assert (
        "Working"
        in watch.pool.run(f"{HOME}/cron/monitor --once", "carol", env=others.of_a_user).stdout
    )


def test_the_next_run_in_a_slot_starts_afresh(watch):
    others = watch.others
    assert others.claims == 1 and len(set(others.values("second", "JobStart"))) == 2
    others.assert_held_in_time("second")
    for ad in others.seen["second"]:
        assert ad["LowCPUState"] != "Stalled" or ad["time"] >= ad["JobStart"] + TIMEOUT

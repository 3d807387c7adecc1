"""Several owners' jobs that stall together on a node, and one owner's that only seem to."""

import pytest

from ...pool import io_jobs
from ...pool.machine import wait_for
from ...pool.pool import HOME, LOG, PAYLOAD, Pool
from ...pool.watch import QUEUED, REMOVED, RUNNING, TIMEOUT, Watch

OWNERS = ("alice", "bob", "carol")
SITE = """
LOWCPU_ENFORCE = all
LOWCPU_DEFAULT_TIMEOUT = 12
LOWCPU_OUTAGE_CLOSES = true
START = TARGET.Refused =!= true
"""
BATCH = [f"batch{number}" for number in range(6)]
SWEEP = [f"sweep{number}" for number in range(14)]
OPTS_OUT = {"LowCPUTimeout": 0}
NEVER_WORKS = {"LowCPULimit": 90}  # Not even while it starts on a busy machine.


def until_excused(watch, *names):
    watch.until("an outage", lambda: all("outage" in watch.values(n, "LowCPUCause") for n in names))
    wait_for("the collector to hear", lambda: watch.pool.lowcpu("status")["outage_nodes"], pause=2)


def keep_a_newcomer_out(watch, name):
    """Gives its status after the outage has lasted for more than a window."""
    watch.submit("newcomer", "hang", OPTS_OUT)
    watch.until_sampled(name, TIMEOUT + 4)
    return watch.status("newcomer")


def all_go_quiet(pool):
    watch = Watch(pool)
    for owner in OWNERS:
        watch.submit(owner, f"work:5:outage until:{owner} work:5:9999", user=owner, request_cpus=2)
    watch.submit("stays_hung", "work:5:outage hang")
    pool.copy(pool.path(PAYLOAD), "/opt/glidein_startup.sh")
    watch.submit("pilot", "work:5:outage hang", {}, executable="/opt/glidein_startup.sh")
    caught = list(watch.ids)
    watch.submit("refused", "hang", Refused="true")
    watch.until_running(*caught)
    watch.until_sampled("pilot", 8)  # Jobs that never got to work are no sign of an outage.
    watch.note("outage")
    until_excused(watch, *caught)
    watch.newcomer = keep_a_newcomer_out(watch, "pilot")
    watch.checked = pool.run("condor_lowcpu check", check=False)
    watch.table = pool.run("condor_lowcpu status").stdout
    wait_for("all cores to be counted", lambda: pool.lowcpu("status")["idle_cores"] == 8, pause=2)

    watch.note("stays_hung")
    for owner in OWNERS:
        watch.open_gate(owner)
    for name in BATCH:
        watch.submit(name, "NOTE hang")
    watch.until_held("stays_hung", *BATCH)
    watch.until_running("newcomer")
    return watch


def one_owner_sweeps(pool):
    watch = Watch(pool)
    for name in ("quiet0", "quiet1", "quiet2"):
        io_jobs.submit(watch, name, "exec sleep 9999", rule={**OPTS_OUT, **NEVER_WORKS})
    for name in SWEEP:
        watch.submit(name, "work:3:sweep hang")
    watch.until_running(*watch.ids)
    watch.until_sampled(SWEEP[-1], TIMEOUT / 2)
    watch.note("sweep")
    watch.until_held(*SWEEP)
    return watch


def a_mount_dies(pool):
    watch, gate = Watch(pool), "/tmp/gate-mount-$(id -un)"
    waits = f"printf lowcpu-wait > /proc/$$/comm; mkfifo {gate}; read _ < {gate}"
    for owner in OWNERS:
        io_jobs.submit(watch, owner, f"{waits}; exec cat /slow/dead", owner, NEVER_WORKS)
    watch.submit("unrelated", "work:5:unrelated hang")
    watch.until_running(*watch.ids)
    for owner in OWNERS:
        watch.open_gate(f"mount-{owner}")
    until_excused(watch, *OWNERS)
    watch.note("unrelated")
    watch.newcomer = keep_a_newcomer_out(watch, "alice")
    watch.until_held("unrelated")
    watch.causes = [watch.values(owner, "LowCPUCause")[-1] for owner in OWNERS]
    pool.run(f"rm {HOME}/cron/monitor; kill -KILL {pool.monitor_pid()}")  # No other follows it.
    watch.until_status(RUNNING, "newcomer")
    return watch


@pytest.fixture(scope="module")
def scenes():
    with Pool("25", config=SITE) as pool:
        io_jobs.serve(pool)
        quiet, between = all_go_quiet(pool), Watch(pool)
        between.ids = quiet.ids
        pool.run("condor_rm -all")
        between.until_status(REMOVED, *OWNERS)
        monitor = pool.monitor_pid()  # To this one, the outage could still resume.
        pool.killed.append(monitor)
        pool.run(f"kill {monitor}")
        wait_for("a new monitor", lambda: pool.monitor_pid() != monitor)
        yield {"quiet": quiet, "sweep": one_owner_sweeps(pool), "mount": a_mount_dies(pool)}


def test_an_outage_excuses_the_jobs_that_it_has_stopped_until_it_ends(scenes):
    watch = scenes["quiet"]
    assert "went quiet together: excusing them as an outage" in watch.pool.read(LOG)
    watch.assert_spared_as("stays_hung", "Excused", late=TIMEOUT)
    for name in (*OWNERS, "pilot"):
        watch.assert_undisturbed(name)
    assert all(watch.states(owner)[-1] == "Working" for owner in OWNERS)
    assert watch.seen["pilot"][-1]["LowCPURuleWaiver"] == "exempt"


def test_check_and_status_lead_with_the_outage(scenes):
    watch = scenes["quiet"]
    assert (watch.checked.returncode, watch.checked.stdout.split()[:2]) == (1, ["error", "outage"])
    assert "5 jobs with 8 cores" in " ".join(watch.checked.stdout.split())
    assert watch.table.startswith("Outage on ep.test")


@pytest.mark.parametrize("scene", ["quiet", "mount"])
def test_the_node_closes_until_the_outage_or_the_monitor_ends(scenes, scene):
    assert (scenes[scene].newcomer, scenes[scene].status("newcomer")) == (QUEUED, RUNNING)


def test_the_sites_own_start_still_stands(scenes):
    assert scenes["quiet"].status("refused") == QUEUED


def test_one_owners_batch_is_no_outage(scenes):
    for name in BATCH:
        scenes["quiet"].assert_held_in_time(name)


def test_a_sweep_beside_other_owners_quiet_jobs_is_none(scenes):
    watch = scenes["sweep"]
    for name in SWEEP:
        watch.assert_held_for_a_stall(name)
        assert "outage" not in watch.values(name, "LowCPUCause")


def test_a_dead_mount_is_an_outage_for_its_own_jobs_only(scenes):
    watch = scenes["mount"]
    assert "3 jobs of several owners are blocked on /slow:" in watch.pool.read(LOG)
    assert watch.causes == ["outage"] * 3
    for owner in OWNERS:
        watch.assert_undisturbed(owner)
    watch.assert_held_in_time("unrelated")

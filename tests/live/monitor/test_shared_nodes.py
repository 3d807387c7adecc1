"""Jobs that are quiet because of what else happens on their node."""

import pytest

from ...pool import io_jobs
from ...pool.pool import LOG, PAYLOAD, Pool
from ...pool.watch import RUNNING, TIMEOUT, Watch

OWNERS = ("alice", "bob", "carol")


@pytest.fixture(params=["23-plain", "25-cgroups"])
def kind(request):
    return request.param


def test_a_starved_job_is_not_held_until_it_hangs(kind):
    with Pool.of_kind(kind) as pool:
        watch = Watch(pool)
        watch.submit("starved", f"pin spin:{TIMEOUT + 8} NOTE hang", LowCPULimit=60)
        watch.until_running("starved")
        for _ in range(2):
            pool.spawn([PAYLOAD, "pin", f"spin:{TIMEOUT + 8}"], "bob")
        watch.until_held("starved")
        watch.assert_spared_as("starved", "Starved", early=TIMEOUT / 2)
        assert min(watch.values("starved", "LowCPUWindowPercent", "Starved")) < 60


def test_an_outage_excuses_everybody_but_one_owners_batch_is_no_outage():
    site = "LOWCPU_ENFORCE = all\nLOWCPU_DEFAULT_TIMEOUT = 12\nLOWCPU_DEFAULT_LIMIT = 3"
    with Pool("25", config=site, start=False) as pool:
        pool.copy(pool.path(PAYLOAD), "/opt/glidein_startup.sh")
        pool.start()
        watch = Watch(pool)
        for owner in OWNERS:
            watch.submit(owner, f"work-until:7:outage until:{owner} work:7:900", user=owner)
        watch.submit("stays_hung", "work-until:7:outage hang")
        watch.submit(
            "pilot", "work:7:4 sleep:45 work:7:900", {}, executable="/opt/glidein_startup.sh"
        )
        watch.during(TIMEOUT)
        watch.note("outage")
        watch.until("an outage", lambda: all(watch.states(o)[-1:] == ["Excused"] for o in OWNERS))
        watch.during(TIMEOUT + 8)
        assert {watch.status(name) for name in watch.ids} == {RUNNING}

        watch.note("stays_hung")
        for owner in OWNERS:
            pool.run(f": > /tmp/gate-{owner}")
        batch = [f"batch{number}" for number in range(6)]
        for name in batch:
            watch.submit(name, "NOTE hang")
        watch.until_held("stays_hung", *batch)

        watch.assert_spared_as("stays_hung", "Excused")
        for name in batch:
            watch.assert_held_in_time(name)
        for name in (*OWNERS, "pilot"):
            watch.assert_undisturbed(name)
        assert all(watch.states(owner)[-1] == "Working" for owner in OWNERS)
        assert watch.seen["pilot"][-1]["LowCPURuleWaiver"] == "exempt"
        assert "went quiet together: excusing them as an outage" in pool.read(LOG)


def test_a_dead_mount_is_an_outage_and_a_sweep_beside_other_owners_quiet_jobs_is_none():
    with Pool("25") as pool:
        io_jobs.serve(pool)
        watch, sweep = Watch(pool), [f"sweep{number}" for number in range(14)]
        for name in ("quiet0", "quiet1", "quiet2"):
            io_jobs.submit(watch, name, "exec sleep 999", rule={})
        for name in sweep:
            watch.submit(name, "work-until:4:sweep hang", LowCPULimit=2)
        watch.until_running(*watch.ids)
        watch.during(TIMEOUT / 2)
        watch.note("sweep")
        watch.until_held(*sweep)
        assert "outage" not in pool.read(LOG)

        for owner in OWNERS:  # Each also waits for the gate, so that none is blocked long before.
            script = "printf lowcpu-wait > /proc/$$/comm; until test -e /tmp/go; do sleep 1; done"
            io_jobs.submit(watch, owner, f"{script}; exec cat /slow/dead", owner)
        watch.until_running(*OWNERS)
        pool.write("/tmp/go", "")
        watch.submit("unrelated", "sleep:6 NOTE hang")
        watch.until_held("unrelated")
        watch.during(TIMEOUT / 2)
        for owner in OWNERS:
            watch.assert_undisturbed(owner)
            assert watch.values(owner, "LowCPUCause")[-1] == "outage"
        assert "3 jobs of several owners are blocked on /slow:" in pool.read(LOG)

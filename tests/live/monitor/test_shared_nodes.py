"""Jobs that are quiet because of what else happens on their node."""

import pytest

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
        assert "excusing them as an outage" in pool.read(LOG)

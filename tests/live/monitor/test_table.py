"""The table of rates, on slots with unusual names and on a startd whose SlotEval is broken."""

import pytest

from htcondor_lowcpu.condor import table

from ...pool.machine import wait_for
from ...pool.pool import Pool
from ...pool.watch import Watch

RATE = "RecentCPUPercentUsage"
SLOTS = """
STARTD_NAME = other
SLOT_TYPE_1 = cpus=1
NUM_SLOTS_TYPE_1 = 2
SLOT_TYPE_1_PARTITIONABLE = false
SLOT_TYPE_1_NAME_PREFIX = my-own.
SLOT_TYPE_2 = cpus=8
NUM_SLOTS_TYPE_2 = 1
SLOT_TYPE_2_PARTITIONABLE = true
SLOT_TYPE_2_NAME_PREFIX = big7
"""
# The first slot is the table's host.
JOBS = {"host": (1, 3), "static": (2, 6), "dynamic": (3, 9), "dynamic_too": (3, 12)}


def check(pool):
    findings = pool.lowcpu("check", user="root")["findings"]
    return [finding["level"] for finding in findings if finding["subject"] == "rates"]


def with_rate(pool, job):
    slot = pool.slot(job)
    return slot if slot.get("LowCPUState") == "Working" and slot.get(RATE) else None


def a_slot_is_used_again(watch):
    """While the monitor is stopped, so that the last job's row is still in the table."""
    pool, monitor = watch.pool, str(watch.pool.monitor_pid())
    pool.run(["kill", "-STOP", monitor])
    pool.run(["condor_rm", watch.ids["static"]])
    wait_for("the slot to empty", lambda: not pool.slot(watch.ids["static"]))
    (watch.empty,) = [slot for slot in pool.slots() if slot["SlotID"] == 2]
    watch.submit("next", "work:4:9999", requirements="SlotID == 2")
    watch.reused = wait_for("the next job", lambda: pool.slot(watch.ids["next"]))
    pool.run(["kill", "-CONT", monitor])


@pytest.fixture(scope="module", params=["25", "23"])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def watch(kind):
    with Pool(kind, config=SLOTS) as pool:
        watch = Watch(pool)
        for name, (slot, percent) in JOBS.items():
            watch.submit(name, f"work:{percent}:9999", requirements=f"SlotID == {slot}")
        watch.until_running(*JOBS)
        watch.until_sampled("host", 12)
        watch.slots = {n: wait_for(n, lambda n=n: with_rate(pool, watch.ids[n])) for n in JOBS}
        watch.look()
        watch.until_sampled("host", 4)
        watch.checks = [check(pool)]
        a_slot_is_used_again(watch)
        watch.log = pool.read("/var/log/condor/StartLog")

        broken = table.config().replace("SlotEval(", "NoSuchFunction(")
        pool.write("/etc/condor/config.d/zzz-broken.conf", broken)
        pool.reread_config()
        watch.submit("hung", "hang")
        watch.until_held("hung")
        watch.checks.append(check(pool))
        watch.listed = pool.lowcpu("status")
        yield watch


@pytest.mark.parametrize("name", JOBS)
def test_each_slot_shows_exactly_the_figures_of_its_own_job(watch, name):
    slot = watch.slots[name]
    assert slot["Name"].startswith(("my-own.", "big7"))
    printed = [ad for ad in watch.seen[name] if ad["time"] == slot["LowCPUSampleTime"]]
    assert (slot[RATE], slot["LowCPUReason"]) in [(a[RATE], a["LowCPUReason"]) for a in printed]


def test_the_table_does_not_leave_the_startd(watch):
    names = [name for slot in watch.slots.values() for name in slot]
    assert [name for name in names if name.startswith("LastUpdate")] == ["LastUpdate"] * len(JOBS)


def test_a_rate_leaves_its_slot_with_its_job_even_without_the_monitor(watch):
    assert (watch.empty.get(RATE), watch.reused.get(RATE)) == (None, None)


def test_the_startd_finds_every_slot_that_it_is_asked_for(watch):
    assert "not found, slot names are" not in watch.log


def test_check_says_whether_the_table_works(watch):
    assert watch.checks == [["ok"], ["error"]]


def test_a_hold_and_its_reason_need_no_table(watch):
    assert "Job used 0" in watch.reason("hung")
    assert {job["recent_percent"] for job in watch.listed["jobs"]} == {None}

"""The main job, on each HTCondor series, with and without cgroups."""

import re

import pytest

from ...pool.pool import HOME, LOG, Pool
from ...pool.watch import INTERVAL, RULE, TIMEOUT, Watch

# A site with a policy of its own, and jobs that may retire for ever.
SITE = """
NUM_CPUS = 24
MOUNT_UNDER_SCRATCH = /var/tmp
SLOT_TYPE_1 = cpus=22, memory=80%, disk=80%, swap=80%
SLOT_TYPE_1_PARTITIONABLE = true
NUM_SLOTS_TYPE_1 = 1
SLOT_TYPE_2 = cpus=1, memory=1024, disk=5%, swap=5%
SLOT_TYPE_2_PARTITIONABLE = false
NUM_SLOTS_TYPE_2 = 1
SLOT_TYPE_2_START = TARGET.WantsStatic =?= true
MAXJOBRETIREMENTTIME = ifThenElse(TARGET.Retires =?= true, 100000, 0)
PREEMPT = TARGET.SiteHolds =?= true || TARGET.Retires =?= true
WANT_HOLD = TARGET.SiteHolds =?= true
WANT_HOLD_REASON = "the site's own reason"
WANT_HOLD_SUBCODE = 42
"""
HUNG = ["asleep", "hangs_later", "static", "typed_values", "expression", "retiring_hung"]
HEALTHY = ["steady", "bursty", "children", "daemon"]
UNBOUND = ["set_nothing", "opted_out", "unusable"]
FILLERS = [f"filler{number}" for number in range(4)]
RECENT_WINDOW = 10


@pytest.fixture(scope="module", params=["25-cgroups", "25-plain", "23-cgroups"])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def watch(kind):
    with Pool.of_kind(kind, SITE) as pool:
        watch = Watch(pool)
        # The first slot's name is a prefix of those from the tenth on.
        watch.submit("steady", "meter:steady work:7:9999")
        watch.submit("hangs_later", f"work:5:{2 * TIMEOUT} NOTE hang")
        watch.submit("bursty", "bursts:5:9999")
        watch.submit("children", "meter:children children:7:9999")
        watch.submit("daemon", "meter:daemon daemon:7:9999")
        watch.submit("asleep", "NOTE hang")
        watch.submit("static", "NOTE hang", WantsStatic="true", requirements="SlotTypeID == 2")
        watch.submit(
            "typed_values", "NOTE hang", {"LOWCPUTIMEOUT": '"0.2m"', "LowCpuLimit": '"1%"'}
        )
        watch.submit("expression", "NOTE hang", LowCPUTimeout="Half * 2", Half=TIMEOUT // 2)
        watch.submit("retiring_hung", "NOTE hang", Retires="true")
        watch.submit("site_holds", "hang", {}, SiteHolds="true")
        watch.submit("retiring", "hang", {}, Retires="true")
        watch.submit("set_nothing", "NOTE hang", {})
        watch.submit("opted_out", "NOTE hang", LowCPULimit=0)
        watch.submit("unusable", "NOTE hang", LowCPULimit='"lots"')
        for name in FILLERS:
            watch.submit(name, "hang", {})
        watch.until_running(*HEALTHY, *UNBOUND, *FILLERS, "retiring")
        watch.until_held(*HUNG, "site_holds")

        def settled(name):
            sampled = watch.values(name, "LowCPUSampleTime")[-1]
            return sampled > watch.notes.get(name, sampled) + RECENT_WINDOW + INTERVAL

        watch.until("rates that are past the jobs' start", lambda: all(map(settled, UNBOUND)))
        watch.slots = {slot.get("JobId", slot["Name"]): slot for slot in pool.slots()}
        yield watch


@pytest.mark.parametrize("name", HUNG)
def test_a_hung_job_is_held_in_time(watch, name):
    watch.assert_held_in_time(name)


@pytest.mark.parametrize("name", HUNG)
def test_its_notice_came_first(watch, name):
    assert next(ad for ad in watch.seen[name] if "LowCPUHoldTime" in ad) != watch.verdict(name)


def test_the_hold_reason_gives_the_facts_and_leads_to_explain(watch):
    assert re.fullmatch(
        rf"(Error from slot\S+ )?Job used 0(\.\d+)?% of a core over the last {TIMEOUT}s "
        r"\(job's own limit: 1%\); 1 process, payload sleeps on a timer\. "
        rf"\[cause=sleep timeout={TIMEOUT}\] See: condor_lowcpu explain {watch.ids['hangs_later']}",
        watch.reason("hangs_later"),
    )


@pytest.mark.parametrize("name", HEALTHY + UNBOUND)
def test_other_jobs_keep_running(watch, name):
    watch.assert_undisturbed(name)


@pytest.mark.parametrize("name", HEALTHY)
def test_a_working_job_is_never_stalled(watch, name):
    assert "Working" in watch.states(name)
    assert "Stalled" not in watch.states(name)


@pytest.mark.parametrize("name", UNBOUND)
def test_a_job_that_is_not_bound_is_measured_all_the_same(watch, name):
    assert watch.seen[name][-1]["LowCPUEnforced"] is False
    assert watch.seen[name][-1]["RecentCPUPercentUsage"] < 0.5


def test_an_unusable_value_is_reported(watch):
    problem = "LowCPULimit = 'lots' is not a percentage"
    assert problem in watch.seen["unusable"][-1]["LowCPUReason"]
    assert problem in watch.pool.read(LOG)


def true_rates(watch, name, sample_time):
    """By the job's own CPU clock, which can differ from its aim while it makes up for a delay.

    A sample's time is published to the second, and a window starts somewhere between two samples.
    """
    lines = watch.pool.read(f"/tmp/meter-{name}").split("\n")[:-1]
    marks = [tuple(map(float, line.split())) for line in lines]

    def nearest(time):
        return min(marks, key=lambda mark: abs(mark[0] - time))

    ends = {nearest(sample_time + shift) for shift in (0, 0.5, 1)}
    starts = {nearest(sample_time - age) for age in (8, 9, 10, 11)}
    return [100 * (end[1] - start[1]) / (end[0] - start[0]) for end in ends for start in starts]


@pytest.mark.parametrize("name", ["steady", "children", "daemon"])
def test_the_recent_rate_is_within_three_points(watch, name):
    shown = {s["LowCPUSampleTime"]: s["RecentCPUPercentUsage"] for s in watch.seen[name][-2:]}
    for sample_time, rate in shown.items():
        true = true_rates(watch, name, sample_time)
        assert min(true) > 3
        assert min(abs(rate - each) for each in true) <= 3, (rate, true)


def test_the_source_is_the_cgroup_where_there_is_one(watch, kind):
    expected = "cgroup2" if kind.endswith("cgroups") else "processes"
    assert set(watch.values("steady", "LowCPUSource")) == {expected}


def test_each_slot_shows_only_its_own_job(watch):
    slots = [watch.slots[watch.ids[name]] for name in (*HEALTHY, *UNBOUND, *FILLERS, "retiring")]
    assert any(re.match(r"slot1_1\d@", slot["Name"]) for slot in slots)
    assert all(slot["LowCPURun"] == f"{slot['JobId']}@{slot['JobStart']}" for slot in slots)


def test_a_slot_without_a_job_shows_only_that_the_monitor_lives(watch):
    (parent,) = [slot for slot in watch.slots.values() if slot.get("PartitionableSlot")]
    assert parent.get("LowCPUState") is None
    assert parent["LowCPUMonitorTime"] >= watch.verdict("hangs_later")["time"] - 2 * TIMEOUT


def test_the_sites_own_hold_keeps_its_reason_and_subcode(watch):
    (hold,) = watch.holds("site_holds")
    assert hold["HoldReasonSubCode"] == 42 and hold["HoldReason"].endswith("the site's own reason")


def test_the_sites_retirement_time_still_stands(watch):
    watch.assert_undisturbed("retiring")
    assert watch.slots[watch.ids["retiring"]]["Activity"] == "Retiring"


def test_the_log_has_the_decision(watch):
    job = watch.ids["asleep"]
    assert f"job {job} of alice is Stalled, to be held: Job used" in watch.pool.read(LOG)


def test_the_policy_is_never_undefined(watch):
    assert "EvalBool" not in watch.pool.read("/var/log/condor/StartLog")


def test_once_prints_the_ads(watch):
    ads = watch.pool.run(f"{HOME}/cron/monitor --once", "condor").stdout
    slot = watch.seen["steady"][-1]["Name"].partition("@")[0]
    (steady,) = [ad for ad in ads.split("\n- ") if f'SlotName = "{slot}@"' in ad]
    assert 'LowCPUState = "Working"' in steady
    assert f"LowCPURuleLimit = {RULE['LowCPULimit']}" in steady

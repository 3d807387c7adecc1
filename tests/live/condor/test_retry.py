"""Two execute nodes on one host, the retry config, and the example submit files as they are."""

import pytest

from ...pool.jobs import STUBBORN
from ...pool.machine import wait_for
from ...pool.pool import CHECKOUT, LOG, Pool
from ...pool.watch import COMPLETED, HELD, QUEUED, REMOVED, RULE, RUNNING, Watch

SITE = """
PERIODIC_EXPR_INTERVAL = 2
POLLING_INTERVAL = 1
UPDATE_INTERVAL = 2
STARTER_UPDATE_INTERVAL = 2
SHADOW_QUEUE_UPDATE_INTERVAL = 2
SYSTEM_PERIODIC_RELEASE = SiteReleases =?= true
PREEMPT = TARGET.SiteHolds =?= true
WANT_HOLD = TARGET.SiteHolds =?= true
"""
EXAMPLES = sorted(path.stem for path in (CHECKOUT / "examples").glob("*.sub"))
FIRST, SECOND = 'TARGET.Machine == "ep.test"', 'TARGET.Machine == "ep2.test"'
# The second node has no family session, so a hold takes longest to reach its starters.
SECOND_NODE = "MachineMaxVacateTime = ifThenElse(TARGET.NodeHurries =?= true, 0, 600)"
HURRIED = {
    "job_hurries": {"job_max_vacate_time": 0},
    "node_hurries": {"job_max_vacate_time": 600, "NodeHurries": "true"},
}
HANGS_ON_THE_FIRST = """#!/bin/sh
here=$(grep '^Machine =' "$_CONDOR_MACHINE_AD")
[ -e /tmp/first ] || echo "$here" > /tmp/first
[ "$here" != "$(cat /tmp/first)" ] || sleep 9999
"""
BOTH = {"ep.test", "ep2.test"}
# How often each job is held, and its status in the end.
OUTCOMES = {
    **dict.fromkeys(("moves", "stubborn", "site_releases"), (1, COMPLETED)),
    **dict.fromkeys(("no_retries", "protected", "site_holds", *HURRIED), (1, HELD)),
    **dict.fromkeys(("retry", "retry-by-hand"), (2, QUEUED)),
    "spent": (2, HELD),
    "nowhere_else": (1, QUEUED),
}
HOLD_ONCE = "JobStatus == 2 && NumHolds =?= undefined"


@pytest.fixture(scope="module", params=["25", "23"])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def pool(kind):
    # The examples' half hour and day are cut short by the site, so that they need no editing.
    # Each job is its own submitter: the schedd would otherwise try a released job on the dying
    # claim of one that was held at the same moment, and that counts as having run there.
    hurry = """
    JOB_TRANSFORM_NAMES = Hurry Obedient
    JOB_TRANSFORM_Obedient @=end
        REQUIREMENTS Stubborn =!= true && JobMaxVacateTime =?= undefined
        SET JobMaxVacateTime 1
    @end
    JOB_TRANSFORM_Hurry @=end
        EVALSET LowCPUTimeout ifThenElse(LowCPUTimeout > 12, 12, LowCPUTimeout)
        SET ExpectedSeconds 20
        SET AccountingGroup "job$(MY.ClusterId)"
    @end
    """
    with Pool(kind, False, SITE + hurry) as pool:
        pool.add_node(config=SECOND_NODE)
        wait_for("the second node", lambda: "ep2.test" in pool.run("condor_status").stdout)
        pool.write("/opt/picky", HANGS_ON_THE_FIRST, 0o755)
        pool.copy(CHECKOUT / "examples", "/home/alice/examples")
        pool.run("chown -R alice /home/alice/examples")
        pool.ids = {
            "moves": pool.submit(executable="/opt/picky", LowCPURetries=2, **RULE),
            "stubborn": pool.submit(
                "stubborn",
                executable=pool.script("stubborn", STUBBORN),
                LowCPURetries=1,
                Stubborn="true",
                **RULE,
            ),
            "spent": pool.submit("hang", LowCPURetries=1, **RULE),
            "no_retries": pool.submit("hang", requirements=FIRST, **RULE),
            "nowhere_else": pool.submit("hang", LowCPURetries=2, requirements=FIRST, **RULE),
            "site_holds": pool.submit("hang", LowCPURetries=2, SiteHolds="true"),
            "user_holds": pool.submit("hang", LowCPURetries=2, hold="true"),
            "site_releases": pool.submit("sleep:20", SiteReleases="true", periodic_hold=HOLD_ONCE),
        }
        for name, commands in HURRIED.items():
            pool.ids[name] = pool.submit("hang", requirements=SECOND, **commands, **RULE)
        for name in EXAMPLES:
            submit = f"cd examples && condor_submit -terse {name}.sub"
            pool.ids[name] = pool.run(submit, "alice").stdout.split()[0]
        watch = pool.watch = Watch(pool)
        watch.ids = pool.ids
        watch.until("all jobs to settle", lambda: outcomes(watch).items() >= OUTCOMES.items())
        # By the time that this has run, the schedd has looked at the others again.
        watch.submit("later", "sleep:4", {})
        watch.until_status(COMPLETED, "later")
        yield pool


def outcomes(watch):
    return {name: (len(watch.holds(name)), watch.status(name)) for name in watch.ids}


def settled(pool, name):
    """The job's ad."""
    assert outcomes(pool.watch)[name] == OUTCOMES[name]
    return pool.watch.ads[name]


def machines(ad):
    return {ad.get(f"MachineAttrMachine{age}") for age in (0, 1, 2)} - {None}


def test_a_job_that_hangs_on_one_node_finishes_on_the_other(pool):
    assert machines(settled(pool, "moves")) == BOTH


def test_a_retry_never_runs_beside_the_held_run(pool):
    assert settled(pool, "stubborn")["ExitCode"] == 0


@pytest.mark.parametrize("name", HURRIED)
def test_a_job_with_no_time_to_vacate_is_held_and_not_run_again(pool, name):
    assert len(pool.watch.events(name, "ExecuteEvent")) == 1
    assert settled(pool, name)["HoldReasonSubCode"] == 1701
    (record,) = pool.records_of(pool.ids[name], path="/srv/ep2/log/lowcpu_history.jsonl")
    assert record["held"]


def test_a_retry_costs_the_schedd_no_requirements_of_its_own(pool):
    queue = pool.read("/var/spool/condor/job_queue.log")
    assert f" {pool.ids['spent']} JobMachineAttrs " in queue
    assert f" {pool.ids['spent']} Requirements " not in queue


def test_a_job_stays_held_once_its_retries_are_spent(pool):
    ad = settled(pool, "spent")
    assert (machines(ad), ad["HoldReasonSubCode"]) == (BOTH, 1701)


@pytest.mark.parametrize("name", ["retry", "retry-by-hand"])
def test_a_job_that_has_stalled_everywhere_waits_idle(pool, name):
    assert machines(settled(pool, name)) == BOTH


def test_a_job_with_nowhere_else_to_go_runs_again_when_told_to(pool):
    job = pool.ids["nowhere_else"]
    assert settled(pool, "nowhere_else")["NumShadowStarts"] == 1
    pool.run(f"condor_qedit {job} LowCPURetries 0", "alice")
    later = Watch(pool)
    later.ids["job"] = job
    later.until("a second run", lambda: len(later.events("job", "ExecuteEvent")) == 2)


@pytest.mark.parametrize("name", ["no_retries", "protected", "site_holds", "user_holds"])
def test_nothing_else_is_released(pool, name):
    ad = pool.wait_for_status(pool.ids[name], HELD)
    assert "LastHoldReason" not in ad
    assert (ad.get("HoldReasonSubCode") == 1701) == (name in ("no_retries", "protected"))


def test_the_sites_own_release_still_works(pool):
    ad = pool.wait_for_status(pool.ids["site_releases"], COMPLETED)
    assert "SiteReleases" in ad["ReleaseReason"]


@pytest.mark.parametrize("name", ["remove-stalled", "remove-overdue"])
def test_the_examples_that_remove_do(pool, name):
    assert "PeriodicRemove" in pool.wait_for_status(pool.ids[name], REMOVED)["RemoveReason"]


def test_the_example_that_opts_out_runs_on(pool):
    ad = pool.job(pool.ids["opt-out"])
    assert (ad["JobStatus"], ad["NumShadowStarts"]) == (RUNNING, 1)


def test_each_startd_sees_only_its_own_jobs(pool):
    second = pool.read("/srv/ep2/log/LowCPULog")
    for name, on_second in (("spent", True), ("no_retries", False)):
        stalled = f"job {pool.ids[name]} of alice is Stalled"
        assert (pool.read(LOG).count(stalled), second.count(stalled)) == (1, on_second)

"""Renamed slots, a slot type's own START, bounds, a parallel job and strict security."""

import json

import pytest

from ...pool.pool import LOG, TRANSFERRED, Pool
from ...pool.watch import RUNNING, TIMEOUT, Watch

SITE = """
DedicatedScheduler = "DedicatedScheduler@ep.test"
STARTD_ATTRS = $(STARTD_ATTRS) DedicatedScheduler
LOWCPU_ENFORCE = all
LOWCPU_ENFORCE_IF = Bound =?= true
LOWCPU_MAX_TIMEOUT = 12
LOWCPU_OUTAGE_CLOSES = true
STARTD_RESOURCE_PREFIX = core
SLOT_TYPE_1 = cpus=40, memory=80%, disk=80%, swap=80%
SLOT_TYPE_1_PARTITIONABLE = true
SLOT_TYPE_1_START = TARGET.Where =?= undefined
NUM_SLOTS_TYPE_1 = 1
SLOT_TYPE_2 = cpus=1, memory=1024, disk=5%, swap=5%
SLOT_TYPE_2_NAME_PREFIX = big_mem
SLOT_TYPE_2_START = TARGET.Where =?= "big"
NUM_SLOTS_TYPE_2 = 1
"""
# As a glidein's: a token is its only credential. Every added node has its family session off.
PILOT = """
SEC_DEFAULT_AUTHENTICATION = REQUIRED
SEC_DEFAULT_AUTHENTICATION_METHODS = IDTOKENS
SEC_TOKEN_DIRECTORY = /home/bob/tokens
STARTD.SEC_READ_AUTHENTICATION_METHODS = FS IDTOKENS
TOOL.SEC_CLIENT_AUTHENTICATION_METHODS = FS IDTOKENS
STARTD.ALLOW_READ = bob@*
SLOT_TYPE_1_START = TARGET.Where =?= "pilot"
NUM_SLOTS_TYPE_2 = 0
"""
TOKEN = """
mkdir -m 700 /home/bob/tokens && cd /home/bob/tokens
condor_token_create -identity condor@ep.test > pool && chmod 600 pool && chown -R bob .
"""
ENDLESS = {**{f"A{n}": f"A{n + 1} + A{n + 1}" for n in range(45)}, "A45": 1}


@pytest.fixture(scope="module", params=["25-cgroups", "23-cgroups"])
def kind(request):
    return request.param


def stalled_nodes(watch):
    return set(watch.values("parallel", "Name", "Stalled"))


@pytest.fixture(scope="module")
def watch(kind):
    with Pool.of_kind(kind, SITE) as pool:
        pool.run(TOKEN)
        watch = Watch(pool)
        watch.pilot = pool.add_node(config=PILOT, user="bob")
        watch.submit("payload", "hang", Where='"pilot"')
        watch.submit("endless", "hang", LowCPUTimeout="A0", Bound="true", **ENDLESS)
        watch.until("its rule", lambda: watch.values("endless", "LowCPURuleOrigin"))
        watch.submit("parallel", "hang", universe="parallel", machine_count=2)
        silence = {"LowCPUOutputTimeout": 600}
        watch.submit("silent", "hang", silence, output="out", **TRANSFERRED)
        watch.submit("hung", "work:5:neighbours NOTE hang")
        watch.until_running("hung")
        watch.submit("younger", "work:5:9999")
        watch.submit("younger_big", "work:5:9999", Where='"big"')
        for name in ("younger", "younger_big"):
            watch.until_state(name, "Working")
        watch.note("neighbours")
        watch.until_held("hung", "endless")
        watch.until("a verdict on both nodes", lambda: len(stalled_nodes(watch)) == 2)
        for name in ("payload", "parallel"):
            watch.until_state(name, "Stalled")
        watch.until_sampled("parallel", TIMEOUT)
        yield watch


def check(watch, user="root", env=None):
    done = watch.pool.run("condor_lowcpu check --json", user, check=False, env=env)
    found = [f for f in json.loads(done.stdout)["findings"] if f["subject"] == "policy"]
    return "\n".join(f"{f['level']}: {f['message']}" for f in found if f["level"] != "ok")


def test_its_owners_jobs_on_renamed_slots_do_not_shelter_a_hung_job(watch):
    watch.assert_held_in_time("hung")
    for name, prefix in (("younger", "core1_"), ("younger_big", "big_mem2@")):
        watch.assert_undisturbed(name)
        assert watch.seen[name][-1]["Name"].startswith(prefix)
        assert watch.states(name)[-1] == "Working"
        assert watch.values(name, "LowCPUSource")[-1] == "cgroup2"


def test_an_endless_expression_gets_the_sites_mildest_rule(watch):
    watch.assert_held_for_a_stall("endless")
    assert "mildest rule" in watch.values("endless", "LowCPURuleNarrowed")[-1]


def test_the_nodes_of_a_parallel_job_are_measured_and_left_running(watch):
    assert len(stalled_nodes(watch)) == 2
    assert (watch.holds("parallel"), watch.events("parallel", "JobEvictedEvent")) == ([], [])
    assert watch.ads["parallel"]["JobStatus"] == RUNNING
    told = watch.pool.lowcpu("explain", watch.ids["parallel"])["explanation"]
    assert "HTCondor would restart a parallel universe job instead" in " ".join(told)
    assert "PROBLEM" not in watch.pool.read(LOG)


def test_an_old_htcondor_cannot_apply_the_output_timeout(watch):
    told = " ".join(watch.pool.lowcpu("explain", watch.ids["silent"])["explanation"])
    assert ("older than 24.5" in told) == (watch.pool.series == "23")


def test_a_pilot_whose_starter_would_refuse_a_hold_leaves_the_job_and_says_why(watch):
    pool = watch.pool
    log = pool.read("/srv/ep2/log/LowCPULog")
    watch.assert_undisturbed("payload")
    assert "cannot enforce: this node's configuration overrides SEC_USE_FAMILY_SESSION" in log
    assert "to be held" not in log
    assert "so killing it" not in pool.read("/srv/ep2/log/StartLog")
    assert "error: SEC_USE_FAMILY_SESSION is off" in check(watch, "bob", watch.pilot)


def test_a_slot_types_own_start_closes_in_an_outage(watch):
    slots = watch.pool.slots("Name", "Start")
    assert len(slots) > 2
    assert all("Where" in slot["Start"] and "LowCPUOutage" in slot["Start"] for slot in slots)
    assert check(watch) == ""
    watch.pool.write("/etc/condor/condor_config.local", "SLOT_TYPE_2_START = true\n")
    found = check(watch)
    watch.pool.write("/etc/condor/condor_config.local", "")
    assert found.startswith("warning: SLOT_TYPE_2_START ignores an outage")

"""Renamed slots, a slot type's own START, bounds, a deleted output file and strict security."""

import json

import pytest

from ...pool.io_jobs import submit
from ...pool.machine import wait_for
from ...pool.pool import PAYLOAD, Pool
from ...pool.watch import Watch

SITE = """
STARTER_UPDATE_INTERVAL = 2
STARTER_INITIAL_UPDATE_INTERVAL = 1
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
SILENCE = {"rule": {"LowCPUOutputTimeout": 12}, "output": "out", "error": "err"}
DELETES = "sleep 6; {}; while sleep 1; do echo progress; done"
DELETIONS = {
    "deletes": "rm _condor_stdout",
    "starts_over": "rm _condor_std*; touch _condor_stdout _condor_stderr",
}
DELETIONS["renames"] = "mv _condor_stdout old"


@pytest.fixture(scope="module", params=["23-cgroups", "25-plain"])
def kind(request):
    """The starter of 25 sends regular updates only in a test pool without cgroups."""
    return request.param


@pytest.fixture(scope="module")
def watch(kind):
    with Pool.of_kind(kind, SITE) as pool:
        pool.run(TOKEN)
        watch = Watch(pool)
        watch.pilot = pool.add_node(config=PILOT, user="bob")
        watch.submit("payload", "hang", Where='"pilot"')
        watch.submit("endless", "hang", LowCPUTimeout="A0", Bound="true", **ENDLESS)
        watch.until("its rule", lambda: watch.values("endless", "LowCPURuleOrigin"))
        if pool.series == "25":
            for name, deletion in DELETIONS.items():
                submit(watch, name, DELETES.format(deletion), **SILENCE)
            submit(watch, "spins", f"sleep 8; echo; exec {PAYLOAD} work:5:999", **SILENCE)
        watch.submit("hung", "work-until:20:neighbours NOTE hang")
        watch.until_running("hung")
        watch.submit("younger", "work:10:900")
        watch.submit("younger_big", "work:10:900", Where='"big"')
        for name in ("younger", "younger_big"):
            watch.until_state(name, "Working")
        watch.note("neighbours")
        watch.until_held("hung", "endless", *watch.ids.keys() & {"spins"}, seconds=90)
        problems = lambda name: watch.values(name, "LowCPUOutputProblem")[-1:]  # noqa: E731
        for name in watch.ids.keys() & DELETIONS.keys():
            watch.until(f"{name} to be looked at", lambda n=name: "found" in str(problems(n)))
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
        assert (watch.values(name, "LowCPUSource")[-1] == "cgroup2") == watch.pool.cgroups


def test_an_endless_expression_gets_the_sites_mildest_rule(watch):
    watch.assert_held_for_a_stall("endless")
    assert "mildest rule" in watch.values("endless", "LowCPURuleNarrowed")[-1]


def test_a_job_that_deletes_its_output_file_is_not_silent(watch):
    for name in watch.ids.keys() & DELETIONS.keys():
        watch.assert_undisturbed(name)
        assert "cannot be found" in watch.seen[name][-1]["LowCPUOutputProblem"]
        assert "StdoutMtime" in watch.seen[name][-1]  # The startd keeps the last one.


def test_a_pilot_whose_starter_would_refuse_a_hold_leaves_the_job_and_says_why(watch):
    pool = watch.pool
    log = wait_for(
        "a verdict", lambda: "is Stalled" in (t := pool.read("/srv/ep2/log/LowCPULog")) and t
    )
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
    assert check(watch).startswith("warning: SLOT_TYPE_2_START ignores an outage")

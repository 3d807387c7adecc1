"""Rules for a whole site: defaults that fit the job, bounds, and a node in an outage."""

import json

import pytest

from ...pool.machine import wait_for
from ...pool.pool import HOME, Pool
from ...pool.router import ROUTER, values
from ...pool.watch import RUNNING, Watch

RULES = """
LOWCPU_ENFORCE = all
LOWCPU_ENFORCE_IF = Team != "later"
LOWCPU_DEFAULT_TIMEOUT = ifThenElse(Team =?= "patient", "2h", 12)
LOWCPU_DEFAULT_LIMIT = 5 * RequestCpus
LOWCPU_MAX_TIMEOUT = 16
LOWCPU_MIN_LIMIT = 2
LOWCPU_OUTAGE_GRACE = 0
"""
NOW = {"Team": '"now"'}
ESCAPES = {
    "huge_timeout": {"LowCPUTimeout": 99999999},
    "long_timeout": {"LowCPUTimeout": '"20d"'},
    "huge_limit": {"LowCPULimit": 200000},
    "tiny_limit": {"LowCPULimit": "1e-6"},
}
SPARED = {"patient": {"Team": '"patient"'}, "later": {"Team": '"later"'}, "no_team": {}}


@pytest.fixture(scope="module", params=["23", "25"])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def watch(kind):
    with Pool(kind, config=RULES + ROUTER) as pool:
        watch = Watch(pool)
        watch.submit("narrow", "work:7:900", NOW, request_cpus=8, log="narrow.log")
        watch.submit("fits", "work:7:900", NOW)
        watch.submit("asked", "hang", Team='"later"')
        for name, attributes in SPARED.items():
            watch.submit(name, "hang", attributes)
        for name, attributes in ESCAPES.items():
            watch.submit(name, "hang", {**NOW, **attributes})
        edited = watch.submit("edited", "hang", NOW, hold="true")
        pool.run(f"condor_qedit {edited} LowCPUTimeout 0 && condor_release {edited}")
        watch.until_held("narrow", "asked", "edited", *ESCAPES)
        yield watch


def test_a_default_fits_the_job(watch, kind):
    assert "over the last 12s (site default: 40%)" in watch.ads["narrow"]["HoldReason"]
    assert ("under 40% of a core" in watch.pool.read("/home/alice/narrow.log")) == (kind == "25")
    assert set(watch.values("patient", "LowCPURuleTimeout")) == {7200}
    watch.assert_undisturbed("fits")


def test_jobs_outside_the_chosen_group_are_only_recorded(watch):
    for name in ("later", "no_team"):
        watch.until_state(name, "Stalled")
    watch.during(6)
    for name in SPARED:
        watch.assert_undisturbed(name)


@pytest.mark.parametrize("name", [*ESCAPES, "edited"])
def test_no_value_gets_past_the_bounds(watch, name):
    watch.assert_held_for_a_stall(name)
    assert "site narrowed" in watch.ads[name]["HoldReason"]


def test_the_router_and_the_schedd_add_what_the_node_would_apply(watch):
    pool, patient = watch.pool, {"Team": '"patient"', "request_cpus": 4}
    routed = pool.submit("hang", Route='"in place"', **patient)
    wait_for("the router", lambda: pool.job(routed).get("Route") == "done")
    assert values(pool.job(routed))[:2] == [7200, 20]

    pool.reconfigure("LOWCPU_SUBMIT_DEFAULTS = true")
    cases = (patient, NOW, SPARED["later"], {})
    added = [values(pool.job(pool.submit(hold="true", **case)))[:2] for case in cases]
    assert added == [["2h", 20], [12, 5], [None, None], [None, None]]


def test_check_warns_of_a_misspelt_default(watch):
    watch.pool.reconfigure("LOWCPU_DEFAULT_TIMEOUT = half_an_hour")
    findings = json.loads(watch.pool.run("condor_lowcpu check --json", check=False).stdout)
    (warning,) = [f for f in findings["findings"] if "name of a job attribute" in f["message"]]
    assert warning["level"] == "warning"


def test_a_node_in_an_outage_is_seen_and_closes_until_it_ends():
    config = "LOWCPU_OUTAGE_CLOSES = true\nSTART = TARGET.Refused =!= true"
    with Pool("25", config=config) as pool:
        watch, owners = Watch(pool), ("alice", "bob", "carol")

        def status():
            return json.loads(pool.run("condor_lowcpu status --json").stdout)

        def outage(number):
            watch.note(f"outage{number}")
            wait_for("the collector to hear", lambda: status()["outage_nodes"] == ["ep.test"])
            # It stops in the next outage, which needs most of its owner's jobs to stop.
            watch.submit(f"newcomer{number}", f"work-until:7:outage{number + 1} hang")
            watch.during(8)
            assert not watch.seen[f"newcomer{number}"]

        for owner in owners:
            steps = f"work-until:7:outage1 until:{owner} work-until:7:outage2 hang"
            watch.submit(owner, steps, user=owner, request_cpus=2)
        watch.submit("refused", "hang", Refused="true")
        watch.until_running(*owners)
        watch.during(8)  # Jobs that never got to work are no sign of an outage.
        outage(1)
        first = pool.run("condor_lowcpu check", check=False)
        assert first.returncode == 1
        assert first.stdout.split()[:2] == ["error", "outage"]
        assert "3 jobs with 6 cores" in " ".join(first.stdout.split())
        assert pool.run("condor_lowcpu status").stdout.startswith("Outage on ep.test")
        wait_for("all its cores to be counted", lambda: status()["idle_cores"] == 6)

        for owner in owners:
            pool.run(f": > /tmp/gate-{owner}")
        watch.until("the node to reopen", lambda: watch.status("newcomer1") == RUNNING)
        outage(2)
        pool.run(f"rm -r {HOME}")  # No monitor follows this one.
        watch.until("the node to reopen", lambda: watch.status("newcomer2") == RUNNING)
        assert not watch.seen["refused"]
        for owner in owners:
            watch.assert_undisturbed(owner)

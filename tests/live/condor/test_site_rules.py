"""Rules for a whole site: defaults that fit the job, and bounds."""

import pytest

from ...pool.machine import wait_for
from ...pool.pool import Pool
from ...pool.router import ROUTER, values
from ...pool.watch import TIMEOUT, Watch

RULES = """
LOWCPU_ENFORCE = all
LOWCPU_ENFORCE_IF = Team != "later"
LOWCPU_DEFAULT_TIMEOUT = ifThenElse(Team =?= "patient", "2h", 12)
LOWCPU_DEFAULT_LIMIT = RequestCpus
LOWCPU_MAX_TIMEOUT = 16
LOWCPU_MIN_LIMIT = 0.5
LOWCPU_OUTAGE_GRACE = 0
NUM_CPUS = 64
"""
NOW = {"Team": '"now"'}
ESCAPES = {
    "huge_timeout": {"LowCPUTimeout": 99999999},
    "long_timeout": {"LowCPUTimeout": '"20d"'},
    "huge_limit": {"LowCPULimit": 200000},
    "tiny_limit": {"LowCPULimit": "1e-6"},
}
SPARED = {"patient": {"Team": '"patient"'}, "later": {"Team": '"later"'}, "no_team": {}}


@pytest.fixture(scope="module", params=["25", "23"])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def watch(kind):
    with Pool(kind, config=RULES + ROUTER) as pool:
        watch = Watch(pool)
        watch.submit("narrow", "work:5:9999", NOW, request_cpus=40, log="narrow.log")
        watch.submit("fits", "work:5:9999", NOW)
        watch.submit("asked", "hang", Team='"later"')
        for name, attributes in SPARED.items():
            watch.submit(name, "hang", attributes)
        for name, attributes in ESCAPES.items():
            watch.submit(name, "hang", {**NOW, **attributes})
        edited = watch.submit("edited", "hang", NOW, hold="true")
        pool.run(f"condor_qedit {edited} LowCPUTimeout 0 && condor_release {edited}")
        watch.until_held("narrow", "asked", "edited", *ESCAPES)
        for name in ("later", "no_team"):
            watch.until_state(name, "Stalled")
        watch.until_sampled("later", TIMEOUT)
        yield watch


def test_a_default_fits_the_job(watch, kind):
    assert "over the last 12s (site default: 40%)" in watch.ads["narrow"]["HoldReason"]
    assert ("under 40% of a core" in watch.pool.read("/home/alice/narrow.log")) == (kind == "25")
    assert set(watch.values("patient", "LowCPURuleTimeout")) == {7200}
    watch.assert_undisturbed("fits")


def test_jobs_outside_the_chosen_group_are_only_recorded(watch):
    for name in SPARED:
        watch.assert_undisturbed(name)


@pytest.mark.parametrize("name", [*ESCAPES, "edited"])
def test_no_value_gets_past_the_bounds(watch, name):
    watch.assert_held_for_a_stall(name)
    assert "site narrowed" in watch.ads[name]["HoldReason"]


def test_the_router_and_the_schedd_add_what_the_node_would_apply(watch):
    pool, patient = watch.pool, {"Team": '"patient"', "request_cpus": 4}
    pool.reconfigure("")
    routed = pool.submit("hang", Route='"in place"', **patient)
    wait_for("the router", lambda: pool.job(routed).get("Route") == "done")
    assert values(pool.job(routed))[:2] == [7200, 4]

    pool.reconfigure("LOWCPU_SUBMIT_DEFAULTS = true")
    cases = (patient, NOW, SPARED["later"], {})
    added = [values(pool.job(pool.submit(hold="true", **case)))[:2] for case in cases]
    assert added == [["2h", 4], [12, 1], [None, None], [None, None]]


def test_check_warns_of_a_misspelt_default(watch):
    watch.pool.reconfigure("LOWCPU_DEFAULT_TIMEOUT = half_an_hour")
    findings = watch.pool.lowcpu("check", user="root")
    (warning,) = [f for f in findings["findings"] if "name of a job attribute" in f["message"]]
    assert warning["level"] == "warning"

"""LowCPUOutputTimeout holds a job that spins, and never one whose output cannot be seen."""

import json

import pytest

from ...pool.io_jobs import submit
from ...pool.pool import PAYLOAD, Pool
from ...pool.watch import Watch

SILENCE = 12
CONFIG = """
STARTER_UPDATE_INTERVAL = 2
STARTER_INITIAL_UPDATE_INTERVAL = 1
PERIODIC_EXPR_INTERVAL = 5
"""
ASKS = {"LowCPUOutputTimeout": SILENCE}
FILES = {"output": "out", "error": "err"}
WORK = f"exec {PAYLOAD} work:5:999"
TALK = "while sleep 5; do echo progress {}; done"
UNSEEN = {
    "no_files": ({}, "neither an output nor an error file"),
    "streamed": ({**FILES, "stream_output": "true"}, "is streamed"),
    "shared": ({**FILES, "should_transfer_files": "no"}, "is not transferred"),
}
SPARED = {
    "talks": TALK.format(""),
    "complains": TALK.format(">&2"),
    "waits": "printf lowcpu-wait > /proc/$$/comm; sleep 999",
    "frozen": f"{WORK} note:frozen",
    "suspended": WORK,
}


@pytest.fixture(scope="module")
def watch():
    with Pool.of_kind("25-plain", CONFIG) as pool:
        watch = Watch(pool)
        for name, script in SPARED.items():
            submit(watch, name, script, rule={"LowCPUOutputTimeout": 2 * SILENCE}, **FILES)
        for name, (commands, _) in UNSEEN.items():
            submit(watch, name, WORK, rule=ASKS, **commands)
        watch.until_running("frozen", "suspended")
        pool.run(["condor_suspend", watch.ids["suspended"]])
        watch.until("an update", lambda: not watch.seen["frozen"][-1].get("LowCPUOutputProblem"))
        pool.run(["kill", "-STOP", watch.starter("frozen")])
        stops = "for n in 1 2 3 4; do sleep 4; echo $n; done"
        submit(
            watch,
            "spins",
            f"{stops}; {WORK.replace('work', 'note:spins work')}",
            rule=ASKS,
            **FILES,
        )
        submit(watch, "retries", WORK, rule=ASKS, LowCPURetries=1, output="one", error="one")
        watch.until_held("spins")
        watch.during(SILENCE / 2)
        yield watch


def test_a_job_that_works_in_silence_is_held_and_told_why(watch):
    watch.assert_held_for_a_stall("spins")
    ad = watch.ads["spins"]
    assert SILENCE - 1 <= ad["EnteredCurrentStatus"] - watch.notes["spins"] <= SILENCE + 35
    assert ad["HoldReason"].count("Job wrote nothing to its output or error file for 12s") == 1
    assert "Working" in watch.states("spins")
    (record,) = [r for r in watch.pool.history() if r["job"] == watch.ids["spins"]]
    assert (record["held"], record["diagnosis"]["cause"]) == (True, "silent")
    job = watch.ids["spins"]
    assert [each["command"] for each in explained(watch, "spins")["advice"][:2]] == [
        f"condor_lowcpu allow {job} --timeout 2h",
        f"condor_qedit {job} LowCPUOutputTimeout 0",
    ]


def test_a_retry_follows(watch):
    watch.until("a release", lambda: watch.ads["retries"].get("LastHoldReasonSubCode") == 1701)


@pytest.mark.parametrize("name", [*SPARED, *UNSEEN])
def test_no_proof_of_silence_means_no_hold(watch, name):
    assert "Stalled" not in watch.states(name)
    assert watch.ads[name].get("NumHolds") is None


def explained(watch, name):
    return json.loads(
        watch.pool.run(["condor_lowcpu", "explain", "--json", watch.ids[name]]).stdout
    )


@pytest.mark.parametrize("name", UNSEEN)
def test_explain_says_why_the_rule_cannot_apply(watch, name):
    assert UNSEEN[name][1] in " ".join(explained(watch, name)["explanation"])


def test_under_none_silence_is_only_recorded(watch):
    watch.pool.reconfigure("LOWCPU_ENFORCE = none")
    submit(watch, "recorded", WORK, rule=ASKS, **FILES)
    watch.until_state("recorded", "Stalled")
    watch.during(8)
    assert watch.seen["recorded"][-1]["LowCPUCause"] == "silent"
    watch.assert_undisturbed("recorded")


def test_an_old_htcondor_cannot_apply_it():
    with Pool.of_kind("23-plain", CONFIG) as pool:
        watch = Watch(pool)
        submit(watch, "old", WORK, rule=ASKS, **FILES)
        watch.until("its rule", lambda: watch.values("old", "LowCPUOutputProblem"))
        assert "older than 24.5" in " ".join(explained(watch, "old")["explanation"])

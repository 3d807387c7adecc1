"""LowCPUOutputTimeout holds a job that spins, and never one whose output cannot be seen."""

import pytest

from ...pool.io_jobs import submit
from ...pool.pool import PAYLOAD, TRANSFERRED, Pool
from ...pool.watch import Watch

SILENCE = 12
CONFIG = """
STARTER_UPDATE_INTERVAL = 2
STARTER_INITIAL_UPDATE_INTERVAL = 1
PERIODIC_EXPR_INTERVAL = 5
"""
ASKS = {"LowCPUOutputTimeout": SILENCE}
FILES = {"output": "out", "error": "err", **TRANSFERRED}
WORK = f"exec {PAYLOAD} work:3:9999"
TALK = "until [ -e /tmp/notes/{} ]; do echo progress {}; sleep 2; done"
UNSEEN = {
    "no_files": (TRANSFERRED, "neither an output nor an error file"),
    "streamed": ({**FILES, "stream_output": "true"}, "is streamed"),
    "shared": ({"output": "out", "error": "err"}, "is not transferred"),
}
SPARED = {
    "talks": TALK.format("never", ""),
    "complains": TALK.format("never", ">&2"),
    "waits": "printf lowcpu-wait > /proc/$$/comm; sleep 9999",
    "frozen": f"{TALK.format('hush', '')}; {WORK}",
    "suspended": f"{TALK.format('hush', '')}; {WORK}",
}
DELETES = f"{TALK.format('hush', '')}; {{}}; {TALK.format('never', '')}"
DELETIONS = {
    "deletes": "rm _condor_stdout",
    "starts_over": "rm _condor_std*; touch _condor_stdout _condor_stderr",
    "renames": "mv _condor_stdout old",
}


def has_been_reported(watch, name):
    """Whether the starter has told the startd when the job last wrote."""
    return any(
        "LowCPURuleOutputTimeout" in ad and "LowCPUOutputProblem" not in ad
        for ad in watch.seen[name]
    )


@pytest.fixture(scope="module")
def watch():
    with Pool.of_kind("25-plain", CONFIG) as pool:
        watch = Watch(pool)
        for name, script in SPARED.items():
            submit(watch, name, script, rule=ASKS, **FILES)
        for name, (commands, _) in UNSEEN.items():
            submit(watch, name, "exec sleep 9999", rule=ASKS, **commands)
        for name, deletion in DELETIONS.items():
            submit(watch, name, DELETES.format(deletion), rule=ASKS, **FILES)
        talking = "frozen", "suspended", *DELETIONS
        watch.until("updates", lambda: all(has_been_reported(watch, name) for name in talking))
        pool.run(["condor_suspend", watch.ids["suspended"]])
        pool.run(["kill", "-STOP", watch.starter("frozen")])
        watch.until_state("suspended", "Suspended")
        watch.note("hush")
        stops = f"for n in 1 2 3 4; do sleep 4; echo $n; done; {WORK}"
        submit(watch, "spins", stops.replace("work:", "note:spins work:"), rule=ASKS, **FILES)
        retries = {**FILES, "error": "out", "LowCPURetries": 1, "job_max_vacate_time": 1}
        submit(watch, "retries", WORK, rule=ASKS, **retries)
        watch.until_held("spins")
        watch.until("a release", lambda: watch.events("retries", "JobReleaseEvent"))
        watch.told = {name: pool.lowcpu("explain", watch.ids[name]) for name in ("spins", *UNSEEN)}

        later = watch.recording = Watch(pool)
        pool.reconfigure("LOWCPU_ENFORCE = none")
        submit(later, "recorded", WORK, rule=ASKS, **FILES)
        later.until_state("recorded", "Stalled")
        later.until_sampled("recorded", SILENCE)
        yield watch


def test_a_job_that_works_in_silence_is_held_and_told_why(watch):
    watch.assert_spared_as("spins", "Low", late=SILENCE)
    assert watch.verdict("spins")["time"] >= watch.notes["spins"] + SILENCE - 2
    assert watch.reason("spins").count("Job wrote nothing to its output or error file for 12s") == 1
    assert "Working" in watch.states("spins")
    job = watch.ids["spins"]
    (record,) = watch.pool.records_of(job)
    assert (record["held"], record["diagnosis"]["cause"]) == (True, "silent")
    assert [each["command"] for each in watch.told["spins"]["advice"][:2]] == [
        f"condor_lowcpu allow {job} --timeout 2h",
        f"condor_qedit {job} LowCPUOutputTimeout 0",
    ]


def test_a_retry_follows(watch):
    assert "cause=silent" in watch.reason("retries")
    assert len(watch.events("retries", "JobReleaseEvent")) == 1


@pytest.mark.parametrize("name", [*SPARED, *UNSEEN, *DELETIONS])
def test_no_proof_of_silence_means_no_hold(watch, name):
    assert watch.states(name) and "Stalled" not in watch.states(name)
    assert watch.holds(name) == []


@pytest.mark.parametrize("name", DELETIONS)
def test_a_job_that_deletes_its_output_file_is_told_so(watch, name):
    assert "cannot be found" in watch.seen[name][-1]["LowCPUOutputProblem"]
    assert "StdoutMtime" in watch.pool.slot(watch.ids[name])  # The startd keeps the last one.


@pytest.mark.parametrize("name", UNSEEN)
def test_explain_says_why_the_rule_cannot_apply(watch, name):
    assert UNSEEN[name][1] in " ".join(watch.told[name]["explanation"])


def test_under_none_silence_is_only_recorded(watch):
    assert watch.recording.seen["recorded"][-1]["LowCPUCause"] == "silent"
    watch.recording.assert_undisturbed("recorded")

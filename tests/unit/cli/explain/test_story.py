"""What explain says of a hold, with and without the tag in its reason."""

import pytest

from htcondor_lowcpu.cli.explain.kept import stack_of
from htcondor_lowcpu.cli.explain.story import tell
from htcondor_lowcpu.condor.ads import bindings
from htcondor_lowcpu.condor.figures import figures_of

from ..slots import SLOT

REASON = "Job used 0% of a core over the last 4h 30m (site default: 1%); 1 process."
TAGGED = f"{REASON} [cause=idle timeout=16200] See: condor_lowcpu explain 7.0"
CODES = {"HoldReasonCode": 21, "HoldReasonSubCode": 1701}


def story(job, **slot):
    figures = figures_of(bindings().ClassAd({**SLOT, **slot})) if slot else None
    return tell(bindings().ClassAd(job), "7.0", "7.0", figures, 0)


def held(reason, **attributes):
    return story({"JobStatus": 5, **CODES, "HoldReason": reason, **attributes})


def edits(told):
    """What follows the job's id in each command that changes it."""
    return list(filter(None, (command.partition(" 7.0 ")[2] for _, command in told.advice)))


def test_the_advice_to_a_job_held_by_a_long_default_is_a_longer_timeout():
    told = held(TAGGED)
    assert told.advice[0] == (
        "To run again, with 18h of quiet allowed",
        "condor_lowcpu allow 7.0 --timeout 18h",
    )
    assert told.sentences[0].endswith("because it had stopped using the CPU.")


@pytest.mark.parametrize(
    ("due", "is_shown"), [({}, False), ({"LowCPUOutputStallTime": 1500}, True)]
)
def test_a_busy_job_is_called_stuck_only_once_it_is_known_to_write_nothing(due, is_shown):
    notice = {"LowCPUStacks": "sim:|  main", "LowCPUHoldTime": 1500, "LowCPURuleOutputTimeout": 600}
    slot = figures_of(bindings().ClassAd({**SLOT, "LowCPUState": "Working", **notice, **due}))
    assert bool(stack_of(bindings().ClassAd({"JobStatus": 2}), None, slot)) == is_shown


def test_a_silent_job_is_advised_to_change_its_output_timeout():
    told = held(f"{REASON} [cause=silent timeout=3600]")
    assert told.sentences[0].endswith("because it had stopped writing output.")
    assert edits(told) == ["--timeout 4h", "LowCPUOutputTimeout 0"]


@pytest.mark.parametrize(("cause", "what"), [("silent", "silence"), ("idle-gpu", "idle GPU time")])
def test_more_time_under_another_rule_is_not_called_quiet(cause, what):
    purpose, _ = held(f"{REASON} [cause={cause} timeout=3600]").advice[0]
    assert purpose == f"To run again, with 4h of {what} allowed"


def test_no_edit_is_advised_that_the_site_would_narrow():
    assert edits(held(f"{REASON} [cause=idle timeout=1800 max=5400]")) == ["--timeout 1h30m"]
    told = held(f"{REASON} [cause=idle timeout=3600 max=3600]")
    assert edits(told) == [] and "lowcpu-wait" in told.sentences[-1]


@pytest.mark.parametrize(
    ("slot", "advised"),
    [
        ({}, ["--timeout 2h"]),
        ({"LowCPUState": "Stalled"}, ["--timeout 2h"]),
        ({"LowCPUState": "Stalled", "LowCPUCause": "silent"}, ["--timeout 4h"]),
        ({"LowCPUEnforced": False}, []),
        ({"LowCPURuleNarrowed": "The site narrowed it"}, []),
        ({"LowCPUState": "Working"}, []),
    ],
)
def test_a_running_job_is_offered_only_what_can_save_it(slot, advised):
    rule = {"LowCPURuleTimeout": 600, "LowCPURuleLimit": 1, "LowCPURuleOutputTimeout": 3600}
    assert edits(story({"JobStatus": 2}, **rule, **slot)) == advised


@pytest.mark.parametrize(
    ("table", "known"),
    [
        ({}, "it has not been measured yet"),
        ({"LowCPUTableTime": 990}, "it is using 0.2% of a core"),
    ],
)
def test_a_job_whose_slot_has_no_ad_of_its_own_yet_is_told_its_rate_if_it_has_one(table, known):
    (sentence,) = story({"JobStatus": 2}, LowCPURun="6.0@50", **table).sentences
    assert sentence == f"Job 7.0 is running on slot1@n1, and has no state so far: {known}."


@pytest.mark.parametrize("state", ["Working", "Low", "Starved"])
def test_a_slot_that_cannot_read_the_table_of_rates_is_not_said_to_use_nothing(state):
    unread = bindings().ExprTree("undefined")
    told = story({"JobStatus": 2}, LowCPUState=state, RecentCPUPercentUsage=unread)
    assert "it is using an unknown share of a core" in told.sentences[0]


def test_a_held_node_says_that_its_dag_waits():
    told = held(TAGGED, DAGManJobId=5, DAGNodeName="fit")
    assert told.sentences[-1].startswith(
        "It is node fit of the DAG in job 5.0, which waits for it."
    )


def test_the_words_of_a_reason_decide_nothing():
    words = "Job wrote nothing to it for 1m (x); this site allows 1h. [cause=idle timeout=16200]"
    assert held(words).advice == held(TAGGED).advice


def test_a_hold_without_our_tag_is_shown_as_it_is():
    told = held(REASON)
    assert (told.sentences, edits(told)) == ([f"Job 7.0 is on hold: {REASON}"], [])


@pytest.mark.parametrize("cpu_rule", [{"LowCPUEnforced": False}, {"LowCPUStallTime": 22000}])
def test_the_first_rule_to_hold_a_job_gives_its_deadline_and_the_advice(cpu_rule):
    rules = {"LowCPURuleTimeout": 21600, "LowCPURuleLimit": 1, "LowCPURuleOutputTimeout": 600}
    told = story({"JobStatus": 2}, **rules, **cpu_rule, LowCPUOutputStallTime=240)
    assert told.sentences[-1] == "If it writes nothing, it will be held in 4m."
    assert told.advice[0][0] == "To keep running, with 2h of silence allowed"


@pytest.mark.parametrize(
    ("job", "slot"),
    [
        ({"JobStatus": 5, **CODES, "HoldReason": TAGGED}, {}),
        ({"JobStatus": 3, **CODES, "HoldReason": TAGGED}, {}),
        ({"JobStatus": 2}, {"LowCPUState": "Stalled", "LowCPUReason": TAGGED}),
    ],
    ids=["held", "removed", "running"],
)
def test_the_tag_is_not_shown(job, slot):
    assert story(job, **slot).sentences[1].endswith(REASON)


@pytest.mark.parametrize("cause", ["silent", "idle-gpu"])
def test_a_stall_by_another_rule_does_not_pass_for_an_enforced_cpu_rule(cause):
    told = story({"JobStatus": 2}, LowCPUState="Stalled", LowCPUCause=cause, LowCPUEnforced=True)
    assert told.situation == "hung"
    assert not any("It is held if it uses" in sentence for sentence in told.sentences)


@pytest.mark.parametrize(
    ("attributes", "bound", "advised"),
    [
        ({"RequestCpus": 8, "RecentCPUPercentUsage": 10}, "", ["RequestCpus 1", "LowCPUTimeout 0"]),
        ({"RequestCpus": 64, "RecentCPUPercentUsage": 210}, " max=3600", ["RequestCpus 3"]),
        ({"RequestCpus": 8}, " max=3600", ["RequestCpus 4"]),
        ({"RequestCpus": 1}, "", ["LowCPUTimeout 0"]),
    ],
)
def test_a_slow_job_is_advised_fewer_cores_and_no_more_time(attributes, bound, advised):
    told = held(f"{REASON} [cause=slow timeout=1800{bound}]", **attributes)
    assert told.sentences[0].endswith("kept working, but with less CPU than its limit.")
    assert (edits(told), told.cause) == (advised, "slow")


@pytest.mark.parametrize("state", [{}, {"LowCPUState": "Stalled", "LowCPUCause": "slow"}])
def test_a_running_job_at_a_steady_rate_is_not_called_hung(state):
    rates = {"RecentCPUPercentUsage": 10, "LowCPUWindowPercent": 10}
    told = story({"JobStatus": 2}, **state, **rates, LowCPURuleTimeout=1800, LowCPURuleLimit=40)
    assert "hung" not in told.sentences[0] and "idle" not in told.sentences[0]
    assert not state or edits(told) == ["RequestCpus 1", "LowCPUTimeout 0"]


def test_a_job_that_is_leaving_its_slot_is_not_staging():
    assert (
        story({"JobStatus": 2}, State="Preempting", LowCPUState="Staging").situation == "vacating"
    )


def test_a_docker_job_is_told_what_its_output_timeout_needs():
    rule = {"LowCPURuleTimeout": 1800, "LowCPURuleLimit": 1, "LowCPURuleOutputTimeout": 600}
    assert "Under Docker" in " ".join(story({"JobStatus": 2, "WantDocker": True}, **rule).sentences)

"""A job whose starter has lost its access point is left running, and is held once that is back."""

import pytest

from htcondor_lowcpu.condor.reason import reason
from htcondor_lowcpu.core.rule import CUT_OFF
from htcondor_lowcpu.history.record import record

LOST = "Lost connection to shadow, last activity was 0 secs ago, waiting 2400 secs for reconnect"
BACK = "Recovered connection to shadow after 31 seconds"
FAILED = "Failed to send starter error string to Shadow."
HOLD = "Hold all jobs"
NEW = "** condor_starter (CONDOR_STARTER) STARTING UP"


def log(node, job, *lines, pid=None):
    header = "" if pid == 0 else f"(pid:{pid or job.starter}) "
    with open(f"{node.root}/StarterLog.{job.slot}", "a") as file:
        file.writelines(f"01/02/27 09:23:57 {header}{line}\n" for line in lines)


def holds(node, job, samples):
    return [node.states(job, 1) and node.ledger_of(job).verdict.holds for _ in range(samples)]


@pytest.mark.parametrize("lost_after", [0, 12])
def test_it_is_spared_says_why_and_then_gets_a_whole_notice(node, lost_after):
    job = node.add_job(timeout=120)
    assert not any(holds(node, job, lost_after))
    log(node, job, LOST)
    assert not any(holds(node, job, 30))
    assert reason(node.ledger_of(job)).endswith(f"It is not held: {CUT_OFF}.")
    assert CUT_OFF in node.log() and "PROBLEM" not in node.log()
    log(node, job, BACK)
    assert holds(node, job, 8) == [False] * 7 + [True]


@pytest.mark.parametrize(
    ("lines", "pid", "held"),
    [
        ([LOST], 7, True),
        ([LOST, NEW], 0, True),
        ([LOST, HOLD, NEW], 0, True),
        ([HOLD, NEW, LOST], 0, False),
    ],
)
def test_what_the_slots_last_starter_logged_is_ignored(node, lines, pid, held):
    job = node.add_job(timeout=120)
    log(node, job, *lines, pid=pid)
    assert holds(node, job, 13)[-1] == held


@pytest.mark.parametrize(
    ("lines", "held"),
    [([HOLD, LOST, FAILED], True), ([FAILED, HOLD], False), ([LOST, HOLD], False)],
)
def test_a_run_counts_as_held_only_if_its_access_point_was_told(node, lines, held):
    job = node.add_job(timeout=120)
    assert holds(node, job, 13)[-1]
    log(node, job, *lines)
    node.end_job(job)
    node.step()
    (run,) = node.ended
    assert record("", run.ledger, run.tally, 0, 0, cut_off=run.is_cut_off)["held"] == held

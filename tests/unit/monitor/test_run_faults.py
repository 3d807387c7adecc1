"""A fault in one run stays there, and what is published and recorded of a run is true."""

import pytest

from htcondor_lowcpu.condor.hold import split_reason
from htcondor_lowcpu.core.ledger import Ledger
from htcondor_lowcpu.core.verdict import Diagnosis
from htcondor_lowcpu.measure.starter_job import StarterJob
from htcondor_lowcpu.monitor.run import Run

from ..runs import shown

FULL = 13
STEPS = [(Ledger, step) for step in ("plan", "add", "wants_answer", "learn", "facts", "decide")]
STEPS += [(Ledger, "is_long_quiet"), (Ledger, "saved"), (Run, "sample"), (StarterJob, "mark")]


@pytest.mark.parametrize(("owner", "step"), STEPS)
def test_a_fault_in_one_run_costs_no_other_its_window(node, monkeypatch, owner, step):
    broken, hung = node.add_job(), node.add_job()
    sound = getattr(owner, step)

    def faulty(self, *arguments):
        runs = [run for run in node.monitor.runs.values() if run.slot_name == broken.slot]
        if runs and self in (runs[0], runs[0].job, runs[0].ledger):
            raise KeyError(step)
        return sound(self, *arguments)

    monkeypatch.setattr(owner, step, faulty)
    assert node.states(hung, FULL).index("Stalled") == FULL - 1


def test_a_run_that_failed_is_unknown_since_then_and_starts_afresh(node):
    job = node.add_job()
    node.states(job, FULL - 1)
    node.run_of(job).fail("no", node.now + 5)
    ad = shown(node.ledger_of(job), 0)
    assert (ad["LowCPUState"], ad["LowCPUSince"]) == ("Unknown", node.now + 5)
    assert node.states(job, 2 * FULL).index("Stalled") == FULL - 1


@pytest.mark.parametrize("vacating", [True, False])
def test_a_stall_that_gives_way_to_staging_was_a_hold_only_if_the_startd_acted(node, vacating):
    job = node.add_job()
    node.states(job, FULL)
    job.stop()
    job.vacating = vacating
    for _ in range(3):
        node.step()
    assert node.ledger_of(job).verdict.state == "Staging"
    assert node.record_of(job)["held"] == vacating


def test_the_evidence_of_a_hold_is_not_replaced_by_its_effects(node):
    job = node.add_job()
    node.states(job, FULL)
    why, job.state = node.ledger_of(job).verdict.why, "T"
    job.use(0.001)
    node.states(job, 2)
    assert node.ledger_of(job).verdict.why == why


def test_a_cause_without_a_remedy_still_gives_a_reason(node):
    job = node.add_job()
    node.states(job, FULL)
    node.ledger_of(job).diagnosed(Diagnosis("novel", *["it waits"] * 3))
    assert shown(node.ledger_of(job), 0)["_condor_privLowCPUReason"].endswith(
        "; it waits. [cause=novel timeout=120] See: condor_lowcpu explain 101.0"
    )


def test_the_tag_of_a_hold_reason_gives_the_rule_that_was_broken(node):
    job = node.add_job()
    job.rule = job.rule._replace(longest=28800)
    node.states(job, FULL)
    ad = shown(node.ledger_of(job), 0)
    sentences, tag = split_reason(ad["_condor_privLowCPUReason"])
    assert tag == ("idle", 120, 28800, "")
    assert ad["LowCPUReason"].startswith(f"{sentences} If it waits on purpose")

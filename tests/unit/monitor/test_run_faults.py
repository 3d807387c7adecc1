"""A fault in one run stays there, and what is published and recorded of a run is true."""

import pytest

from htcondor_lowcpu.history.record import record
from htcondor_lowcpu.measure.probe import Probe
from htcondor_lowcpu.monitor.run import Run
from htcondor_lowcpu.publish import slot_ad

FULL = 13
STEPS = ["sample", "add", "wants_answer", "learn", "facts", "settle", "is_blocked", "saved"]


@pytest.mark.parametrize(("owner", "step"), [*((Run, s) for s in STEPS), (Probe, "mark")])
def test_a_fault_in_one_run_costs_no_other_its_window(node, monkeypatch, owner, step):
    broken, hung = node.add_job(), node.add_job()
    sound = getattr(owner, step)

    def faulty(self, *arguments):
        if getattr(self, "probe", self).starter.slot == broken.slot:
            raise KeyError(step)
        return sound(self, *arguments)

    monkeypatch.setattr(owner, step, faulty)
    assert node.states(hung, FULL).index("Stalled") == FULL - 1


def test_a_run_that_failed_is_unknown_since_then_and_starts_afresh(node):
    job = node.add_job()
    node.states(job, FULL - 1)
    node.run_of(job).fail("no", node.now + 5)
    ad = slot_ad.of_run(node.run_of(job), 0, 10)
    assert (ad["LowCPUState"], ad["LowCPUSince"]) == ("Unknown", node.now + 5)
    assert node.states(job, 2 * FULL).index("Stalled") == FULL - 1


def recorded(node, run):
    return record(run, run.slot, node.now, 0, node.monitor.began, ended=True)


@pytest.mark.parametrize("vacating", [True, False])
def test_a_stall_that_gives_way_to_staging_was_a_hold_only_if_the_startd_acted(node, vacating):
    job = node.add_job()
    node.states(job, FULL)
    job.stop()
    job.vacating = vacating
    for _ in range(3):
        node.step()
    assert node.run_of(job).state == "Staging"
    assert recorded(node, node.run_of(job))["held"] == vacating


def test_only_a_run_that_was_there_at_the_first_round_joined_late(node):
    early = node.add_job()
    node.monitor.configure(node.settings)
    node.step()
    late = node.add_job()
    node.step()
    assert [recorded(node, node.run_of(j))["joined_late"] for j in (early, late)] == [True, False]


def test_the_evidence_of_a_hold_is_not_replaced_by_its_effects(node):
    job = node.add_job()
    node.states(job, FULL)
    why, job.state = node.run_of(job).why, "T"
    job.use(0.001)
    node.states(job, 2)
    assert node.run_of(job).why == why

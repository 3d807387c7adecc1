"""When a job's stacks are taken, and that nothing waits for them."""

import pytest

from ..fake_node import FakeNode

FIT = ["fit()", "model.py", 52, True]


@pytest.fixture
def node(tmp_path):
    node = FakeNode(tmp_path, helper=True)
    yield node
    node.close()


def with_stack(node, **options):
    job = node.add_job(**options)
    wait = {"pid": job.pid, "thread": job.pid, "call": "sleep", "at": ["1", "2"]}
    job.wait, job.stacks = wait, [wait, {"pid": job.pid, "threads": [job.pid], "frames": [FIT]}]
    return job


def published(node, job):
    return node.monitor.views(0)[job.slot].stacks


def test_they_are_taken_once_with_the_notice_and_go_into_the_reason_and_the_history(node):
    job = with_stack(node)
    node.states(job, 4)
    assert not (node.access.slow_readers or node.ledger_of(job).notice.seconds_left)
    node.states(job, 2)
    assert published(node, job)[1] == "  fit() at model.py line 52"
    node.states(job, 8)
    assert node.ledger_of(job).verdict.holds and len(node.access.slow_readers) == 1
    recorded = node.record_of(job)["diagnosis"]
    assert recorded["text"].endswith("sleeps on a timer (in fit() at model.py line 52)")
    assert recorded["stack"] == ["fit() at model.py line 52"]
    assert "waits" not in dict(node.access.readers)  # It has not run since they were taken.


def test_a_job_that_has_moved_on_is_not_told_where_it_was(node):
    job = with_stack(node)
    node.states(job, 7)
    job.wait = {**job.wait, "at": ["3", "4"]}
    node.states(job, 7, cpu=0.001)
    assert node.ledger_of(job).verdict.why.endswith("sleeps on a timer")


def test_a_job_that_recovers_loses_them_and_gets_new_ones_later(node):
    job = with_stack(node)
    node.states(job, 7)
    node.states(job, 2, cpu=9)
    assert not published(node, job)
    node.states(job, 14)
    assert published(node, job) and len(node.access.slow_readers) == 2


def test_a_stall_that_is_only_recorded_gets_them_too(node):
    job = with_stack(node)
    job.rule = job.rule._replace(enforced=False)
    node.states(job, 15)
    assert node.record_of(job)["diagnosis"]["stack"]


def test_readers_that_never_answer_delay_no_hold_and_only_three_run_at_once(node):
    jobs = [node.add_job() for _ in range(9)]
    for job in jobs:
        job.stacks = None
    node.states(jobs[0], 13)
    assert all(node.ledger_of(job).verdict.holds for job in jobs)
    assert len(node.access.slow_readers) == 3


def test_many_stalls_without_stacks_share_readers_as_one_each_would_take_too_long(node):
    jobs = [with_stack(node) for _ in range(40)]
    for job in jobs:
        job.stacks = None
    node.states(jobs[0], 13)
    assert all("sleeps on a timer" in node.ledger_of(job).verdict.why for job in jobs)
    rounds = [now for what, now in node.access.readers if what == "waits"]
    assert rounds.count(rounds[-1]) == 3


def test_the_nearest_hold_comes_first(node):
    later, sooner = with_stack(node, timeout=62), with_stack(node, timeout=60)
    node.states(later, 5)
    assert node.access.slow_readers == [sooner, later]


def test_without_details_they_stay_out_of_the_ad(node):
    node.monitor.settings = node.settings._replace(details=False)
    job = with_stack(node)
    node.states(job, 13)
    assert not published(node, job) and node.record_of(job)["diagnosis"]["stack"]
    assert "fit" not in node.ledger_of(job).verdict.diagnosis.for_owner

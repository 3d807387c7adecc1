"""Outages on a whole node, with the default rule."""

import pytest

from ..fake_node import FakeNode

WINDOW = 181
ON_NFS = {
    "call": "read",
    "files": [{"kind": "file", "path": "/nfs/a", "mount": "/nfs", "type": "nfs"}],
}


@pytest.fixture
def node(tmp_path):
    node = FakeNode(tmp_path, helper=True)
    yield node
    node.close()


def add(node, owners):
    return [node.add_job(timeout=1800, limit=1, owner=owner) for owner in owners]


def live(node, samples, working=()):
    for _ in range(samples):
        for job in working:
            job.use(5)
        node.step()


def causes(node, jobs):
    return {node.ledger_of(job).verdict.cause for job in jobs}


def test_a_sweep_is_held_beside_three_other_owners_quiet_jobs(node):
    sweep, others = add(node, "a" * 5), add(node, "bcd")
    live(node, 2, sweep + others)  # Every program takes a moment to start.
    live(node, 20, sweep)
    live(node, WINDOW + 1)
    assert all(node.ledger_of(job).verdict.holds for job in sweep)
    assert "outage" not in node.log()


def test_an_outage_survives_heartbeats_and_new_jobs(node):
    jobs = add(node, "abc")
    live(node, 10, jobs)
    for sample in range(300):
        if sample == 100:
            live(node, 1, add(node, "aaa"))
        for job in jobs:
            job.use(0.15 * (sample % 6 == 0))
        node.step()
        assert not any(view.verdict.holds for view in node.monitor.views(0).values())
    assert "3 jobs of several owners went quiet together" in node.log()


def test_a_monitor_that_starts_in_an_outage_takes_it_for_one(node):
    jobs = add(node, "abc")
    node.now += 900
    live(node, WINDOW + 5)
    assert causes(node, jobs) == {"outage"}


def test_an_outage_outlasts_a_restart_of_the_monitor_just_before_it_is_seen(node):
    jobs = add(node, "abc")
    live(node, 10, jobs)
    live(node, 2)
    node.monitor.saved.save(node.monitor.runs.values())
    node.restart_monitor()
    live(node, WINDOW + 5)
    assert causes(node, jobs) == {"outage"}


@pytest.mark.parametrize("since", [0, WINDOW - 2])
def test_jobs_on_one_dead_mount_are_spared_and_no_other(node, since):
    blocked, hung = add(node, "abc"), add(node, "a")
    live(node, since)
    for job in blocked:
        job.wait = ON_NFS
    live(node, WINDOW + 5)
    assert (causes(node, blocked), causes(node, hung)) == ({"outage"}, {"idle"})
    assert "3 jobs of several owners are blocked on /nfs" in node.log()


@pytest.mark.parametrize(("silent_ms", "cause"), [(10**7, "outage"), (3000, "network")])
def test_a_server_is_a_common_cause_only_if_it_is_silent(node, silent_ms, cause):
    jobs = add(node, "abc")
    for inode, job in enumerate(jobs, 1):
        node.sockets.put(inode, job, sent=80, ms_since_received=silent_ms, ms_since_sent=silent_ms)
        job.wait = {"call": "read", "files": [{"kind": "socket", "inode": inode}]}
    live(node, WINDOW + 5)
    assert causes(node, jobs) == {cause}


def test_one_owners_quiet_jobs_cost_no_search(node):
    add(node, "aaab")
    live(node, 100)
    assert {what for what, _ in node.access.readers} == {"files"}

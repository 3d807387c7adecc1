"""Telling a fault of the site's from hung jobs."""

import pytest

from htcondor_lowcpu.core.outage import OutageWatch


@pytest.mark.parametrize(
    ("owners", "running", "excused"),
    [("abc", 5, True), ("abc", 6, False), ("aab", 3, False), ("aaaaaaa", 7, False)],
)
def test_an_outage_needs_most_jobs_and_three_owners(owners, running, excused):
    assert OutageWatch().excuses(60, [(owner, 0) for owner in owners], running, 100) == excused


def test_an_outage_needs_jobs_to_go_quiet_together_and_its_grace_ends():
    assert not OutageWatch().excuses(9000, [("a", 0), ("b", 4000), ("c", 8900)], 3, 100)
    watch, quiet = OutageWatch(), [(owner, 0) for owner in "abc"]
    assert [watch.excuses(now, quiet, 3, 100) for now in (60, 159, 160, 200)] == [1, 1, 0, 0]
    assert not OutageWatch().excuses(60, quiet, 3, 0)


def test_an_outage_survives_heartbeats_and_new_jobs(node):
    jobs = [node.add_job(timeout=1800, limit=1, owner=owner) for owner in "abc"]
    for sample in range(400):
        if sample == 100:
            newcomers = [node.add_job(timeout=1800, limit=1) for _ in range(3)]
            for job in newcomers:
                job.use(2)
        for job in jobs:
            job.use(5 if sample < 10 else 0.15 * (sample % 6 == 0))
        node.step()
        assert "Stalled" not in {run.ledger.verdict.state for run in node.monitor.runs.values()}


def test_an_outages_grace_runs_on_through_a_short_break_and_anew_after_a_long_one():
    def excused_after(pause):
        watch = OutageWatch()
        assert watch.excuses(0, [(owner, 0) for owner in "abc"], 3, 100)
        assert not watch.excuses(pause, [], 3, 100)
        return watch.excuses(pause + 1, [(owner, pause) for owner in "abc"], 3, 100)

    assert (excused_after(200), excused_after(700)) == (False, True)

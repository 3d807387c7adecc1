"""The whole sampling loop under seeded random faults."""

import random

import pytest

from ..runs import shown

KINDS = ["cgroup2", "no_pressure", "cgroup1", "processes"]
TIMEOUT, LIMIT = 60, 5


def disturb(rng, job, seconds):
    """Let `seconds` pass for a job that works at 1.2 times its limit whenever it can run."""
    if job.pid is None:
        if rng.random() < 0.5:
            delay = rng.uniform(0, seconds)
            job.start(rng.choice([0, 500]), delay)
            job.use((seconds - delay) * 0.06)
        return
    was_suspended = job.suspended
    job.suspended ^= rng.random() < (0.2 if was_suspended else 0.02)
    if was_suspended != job.suspended:
        running = rng.uniform(0, seconds)
    else:
        running = 0 if job.suspended else seconds
    job.suspended_seconds += seconds - running
    job.use(running * 0.06)
    fault = rng.random()
    if fault < 0.08 and not job.suspended:
        job.stop()
        if fault < 0.04:
            job.start(delay=seconds)
    elif fault < 0.11:
        job.spoil_counter()


@pytest.mark.parametrize("seed", range(8))
def test_a_job_over_its_limit_is_never_stalled_and_a_hung_one_is_in_the_end(node, seed):
    rng = random.Random(seed)
    jobs = [node.add_job(kind, TIMEOUT, LIMIT) for kind in KINDS]
    seen = set()
    for _ in range(250):
        seconds = rng.choice([10] * 20 + [0.1, 1, 25, 400])
        for job in jobs:
            disturb(rng, job, seconds)
        node.answers ^= rng.random() < (0.05 if node.answers else 0.3)
        event = rng.random()
        if event < 0.01:
            node.restart_monitor()
        elif event < 0.03:
            node.monitor.configure(node.settings)
        elif event < 0.05:
            position = rng.randrange(len(jobs))
            node.end_job(jobs[position])
            jobs[position] = node.add_job(KINDS[position], TIMEOUT, LIMIT)
        node.step(seconds)
        for run in node.monitor.runs.values():
            clock_step = rng.choice([0, -1e6, 1e6])
            ad = shown(run.ledger, clock_step)
            assert ad["LowCPUState"] != "Stalled"
            assert (ad["RecentCPUPercentUsage"] or 0) >= 0
            seen.add(ad["LowCPUState"])
    assert seen >= {"Working", "Suspended", "Staging", "Unknown"}

    node.answers = True
    for job in jobs:
        job.suspended = False
        job.use(0) if job.pid else job.start()
    for _ in range(2 * TIMEOUT // 10 + 3):
        node.step()
    assert [node.ledger_of(job).verdict.state for job in jobs] == ["Stalled"] * len(jobs)

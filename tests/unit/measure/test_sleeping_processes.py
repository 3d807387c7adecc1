"""Without a cgroup, a process that has not run is seldom read. That may cost no job its work."""

import pytest

from htcondor_lowcpu.measure.procfs import Procfs


@pytest.fixture
def sleeper(node):
    """A job that has run, and now sleeps. Its timeout is 15 samples."""
    job = node.add_job("processes", timeout=150)
    job.use(0.01)
    return job


def test_a_sleeper_is_read_once_in_six_samples(node, sleeper, monkeypatch):
    sleeper.rule = sleeper.rule._replace(timeout=9999)
    node.states(sleeper, 3)
    listed, children = [], Procfs.children
    monkeypatch.setattr(Procfs, "children", lambda *a: listed.append(a[1].pid) or children(*a))
    node.states(sleeper, 12)
    assert listed.count(sleeper.pid) == 2


@pytest.mark.parametrize("samples", range(10, 16))
def test_a_worker_that_a_sleeper_has_adopted_is_found_before_any_verdict(node, sleeper, samples):
    states = node.states(sleeper, samples)
    node.add_process(worker := node.new_pid(), sleeper.pid, ["worker"])
    for number in range(1, 9):
        node.put_stat(worker, "worker", sleeper.pid, cpu=9 * number)
        states += node.states(sleeper, 1)
    assert "Stalled" not in states
    assert node.run_of(sleeper).tally.cpu_seconds == pytest.approx(72, abs=0.1)


def test_a_process_that_waits_for_a_cpu_is_always_read(node, sleeper):
    sleeper.state = "R"
    node.states(sleeper, 2)
    sleeper.state = "T"
    node.states(sleeper, 1)
    assert node.ledger_of(sleeper).last.look.stopped

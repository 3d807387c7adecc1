"""A monitor that is killed loses no run from the history, and no run is counted twice."""

import json

import pytest

from htcondor_lowcpu.history.log import Log
from htcondor_lowcpu.monitor import recorder


class Monitor:
    def __init__(self, node, history="history"):
        self.node, self.history, self.drafts = node, node.root / "history", node.root / "drafts"
        self.recorder = recorder.Recorder(Log(f"{node.root}/log"), lambda: 0)
        self.recorder.configure(history and str(node.root / history), {}.get)
        self.recorder.take_up(str(self.drafts))

    def watch(self, job, samples, cpu=9):
        for _ in range(samples):
            self.node.states(job, 1, cpu)
            self.recorder.draft(self.node.monitor.runs.values(), None, self.node.now)

    def records(self):
        lines = self.history.read_text().splitlines() if self.history.exists() else []
        return list(map(json.loads, lines))


@pytest.fixture(autouse=True)
def clock(node, monkeypatch):
    monkeypatch.setattr(recorder.time, "monotonic", lambda: node.now)


@pytest.mark.parametrize(("samples", "most_lost"), [(1, 0), (20, 70), (200, 300)])
def test_the_next_monitor_records_the_runs_of_one_that_was_killed(node, samples, most_lost):
    Monitor(node).watch(node.add_job(), samples)
    (record,) = Monitor(node).records()
    assert record["cut_short"] == "monitor" and node.now - record["end"] <= most_lost
    assert Monitor(node).records() == [record]
    assert (node.root / "drafts").stat().st_mode & 0o077 == 0


def test_a_stall_is_drafted_at_once(node):
    monitor, job = Monitor(node), node.add_job()
    monitor.watch(job, 100)
    while node.ledger_of(job).verdict.state != "Stalled":
        monitor.watch(job, 1, cpu=0)
    assert Monitor(node).records()[0]["stalled_seconds"] == 120


@pytest.mark.parametrize("flushed", [True, False])
def test_a_run_that_has_ended_is_recorded_once_and_whole(node, flushed):
    monitor, job = Monitor(node), node.add_job()
    monitor.watch(job, 20)
    monitor.recorder.finish(node.run_of(job), None, ended=True)
    if flushed:
        monitor.recorder.flush(node.now)
    (record,) = Monitor(node).records()
    assert (record["cut_short"], record["end"]) == (None, node.now)


def test_a_torn_draft_costs_only_itself(node):
    Monitor(node).watch(node.add_job(), 3)
    (node.root / "drafts/slot1_0-1.json").write_text('{"version"')
    assert len(Monitor(node).records()) == 1 and not list((node.root / "drafts").iterdir())


def test_a_site_that_keeps_no_history_gets_no_drafts(node):
    Monitor(node, history="").watch(node.add_job(), 3)
    assert not (node.root / "drafts").exists()

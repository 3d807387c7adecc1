"""The monitor's life under a startd, on a node of files."""

import json
from unittest import mock

import pytest

from htcondor_lowcpu.condor import settings
from htcondor_lowcpu.condor.config import ToolError
from htcondor_lowcpu.history.log import Log
from htcondor_lowcpu.monitor import daemon

from ..fake_node import STARTD


@pytest.fixture
def monitor(node, monkeypatch):
    """Makes a daemon that reads its knobs with `get`, and ends before its first round."""

    def make(get, allow=lambda _: None):
        monkeypatch.setattr(daemon, "Events", lambda: mock.Mock(stop=True))
        monkeypatch.setattr(daemon, "Watchdog", lambda: mock.Mock(allow=allow))
        return daemon.Daemon(mock.Mock(get=get, local_name=""), STARTD, Log())

    return make


def test_the_watchdog_lets_the_monitor_read_its_knobs_on_an_overloaded_node(monitor, tmp_path):
    left = []  # The seconds that the watchdog still allows.

    def slow_knob(name):
        left.append(left[-1] - 15)
        return str(tmp_path) if name == "LOG" else None

    monitor(slow_knob, left.append).run()
    assert len(left) > len(settings.KNOBS)
    assert min(left) > 0


def test_records_wait_until_the_configuration_can_be_read(node, monitor, tmp_path):
    get, history = mock.Mock(side_effect=ToolError("no answer")), tmp_path / "history"
    running, job = monitor(get), node.add_job()
    node.states(job, 3)
    running.run_ended(node.run_of(job))
    running.run()
    get.side_effect = {"LOG": str(tmp_path), "LOWCPU_HISTORY": str(history)}.get
    running.run()
    assert json.loads(history.read_text())["slot"] == job.slot


def test_only_a_run_that_was_there_at_the_first_round_joined_late(node, monitor, tmp_path):
    running = monitor({"LOG": str(tmp_path), "LOWCPU_HISTORY": f"{tmp_path}/history"}.get)
    running._node = node.monitor
    node.add_job()
    node.monitor.configure(node.settings)
    node.step()
    node.add_job()
    node.step()
    running.run()
    records = map(json.loads, (tmp_path / "history").read_text().splitlines())
    assert [record["joined_late"] for record in records] == [True, False]

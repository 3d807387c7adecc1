"""A node so overloaded that each of HTCondor's tools takes seconds to start."""

from unittest import mock

from htcondor_lowcpu.condor import settings
from htcondor_lowcpu.history.log import Log
from htcondor_lowcpu.monitor import daemon


def test_the_watchdog_lets_the_monitor_read_its_knobs(monkeypatch, tmp_path):
    left = []  # The seconds that the watchdog still allows.

    def slow_knob(name):
        left.append(left[-1] - 15)
        return str(tmp_path) if name == "LOG" else None

    monkeypatch.setattr(daemon, "Events", lambda: mock.Mock(stop=True))
    monkeypatch.setattr(daemon, "Watchdog", lambda: mock.Mock(allow=left.append))
    daemon.Daemon(mock.Mock(get=slow_knob, local_name=""), 1, Log()).run()
    assert len(left) > len(settings.KNOBS)
    assert min(left) > 0

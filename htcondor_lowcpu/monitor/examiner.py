"""Diagnosing the runs that stall in one round."""

from __future__ import annotations

import functools

from ..diagnose import doctor, scene
from ..diagnose.client import Client
from ..diagnose.diagnosis import Diagnosis
from ..measure.cgroups import CgroupMeter
from ..measure.procfs import UNREADABLE, Procfs
from ..settings import Settings
from .log import Log
from .run import Run


class Examiner:
    def __init__(self, proc: Procfs, startd: int, settings: Settings, log: Log, now: float) -> None:
        self._proc, self._settings, self._log, self._now = proc, settings, log, now
        self._inspector = Client(proc, startd) if settings.inspect else None

    def examine(self, run: Run) -> Diagnosis | None:
        """None if its processes cannot be read. The verdict stands without a diagnosis."""
        probe, inspector = run.probe, self._inspector
        cgroup = probe.meter.cgroup.directory if isinstance(probe.meter, CgroupMeter) else ""
        try:
            if probe.tap and not probe.tap.network.problem:
                probe.tap.network.look(self._now, self._settings.sample_interval)
            seen = scene.observe(self._proc, probe.processes(), probe.tap, cgroup)
        except UNREADABLE:
            return None
        if not seen.processes:
            return None
        ask = functools.partial(inspector.ask, probe.starter.pid) if inspector else None
        quiet = max(run.rule.timeout, self._now - (run.quiet_since or self._now))
        diagnosis = doctor.diagnose(seen, run.judge.recent_percent or 0.0, quiet, ask)
        if inspector and inspector.problem:
            self._log.problem(f"reasons are plainer without the inspector: {inspector.problem}")
        return diagnosis

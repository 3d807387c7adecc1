"""Diagnosing the runs that stall."""

from __future__ import annotations

import functools

from ..condor.settings import Settings
from ..core.verdict import Diagnosis
from ..diagnose import doctor, scene
from ..history.log import Log
from ..measure.cgroups import CgroupMeter
from ..measure.helper_client import Client
from ..measure.procfs import Procfs
from .run import Run


class Examiner:
    def __init__(self, proc: Procfs, startd: int, log: Log) -> None:
        self._proc, self._log, self._client = proc, log, Client(proc, startd)
        self._settings, self._now = Settings(), 0.0

    def begin_round(self, settings: Settings, now: float) -> None:
        self._settings, self._now = settings, now
        self._client.begin_round()

    def examine(self, run: Run) -> Diagnosis | None:
        """No fault of a diagnosis may cost the verdict, which stands without one."""
        try:
            return self._examine(run)
        except Exception as fault:
            self._log.problem(f"{run.slot_name}: its stall could not be diagnosed: {fault!r}")
            return None

    def _examine(self, run: Run) -> Diagnosis | None:
        probe, inspector = run.probe, self._client if self._settings.inspect else None
        cgroup = probe.meter.cgroup.directory if isinstance(probe.meter, CgroupMeter) else ""
        if probe.tap and not probe.tap.network.problem:
            probe.tap.network.look(self._now, self._settings.sample_interval)
        # A process that cannot be killed keeps its slot's cgroup, and its counts, for the next job.
        listed = probe.processes()
        own = [process for process in listed if process.started >= probe.starter.started]
        seen = scene.observe(self._proc, own, probe.tap, cgroup if own == listed else "")
        if not seen.processes:
            return None
        ask = functools.partial(inspector.ask, probe.starter.pid) if inspector else None
        quiet = max(run.rule.timeout, self._now - (run.quiet_since or self._now))
        diagnosis = doctor.diagnose(seen, run.judge.recent_percent or 0.0, quiet, ask)
        if inspector and inspector.problem:
            self._log.problem(f"reasons are plainer without the inspector: {inspector.problem}")
        return diagnosis

"""Diagnosing the runs that stall."""

from __future__ import annotations

import functools

from ..condor.settings import Settings
from ..core.verdict import Diagnosis
from ..diagnose import scene, stall
from ..history.log import Log
from ..measure.cgroups import CgroupMeter
from ..measure.helper_client import Client
from ..measure.procfs import Procfs
from .run import Run


class Diagnoses:
    def __init__(self, proc: Procfs, startd: int, log: Log) -> None:
        self._proc, self._log, self._client = proc, log, Client(proc, startd)
        self._settings, self._now = Settings(), 0.0

    def begin_round(self, settings: Settings, now: float) -> None:
        self._settings, self._now = settings, now
        self._client.begin_round()

    def of(self, run: Run) -> Diagnosis | None:
        """No fault of a diagnosis may cost the verdict, which stands without one."""
        try:
            return self._diagnose(run)
        except Exception as fault:
            self._log.problem(f"{run.slot_name}: its stall could not be diagnosed: {fault!r}")
            return None

    def _diagnose(self, run: Run) -> Diagnosis | None:
        job, helper = run.job, self._client if self._settings.inspect else None
        cgroup = job.meter.cgroup.directory if isinstance(job.meter, CgroupMeter) else ""
        if job.io and not job.io.network.problem:
            job.io.network.read(self._now, self._settings.sample_interval)
        # A process that cannot be killed keeps its slot's cgroup, and its counts, for the next job.
        listed = job.processes()
        own = [process for process in listed if process.started >= job.starter.started]
        seen = scene.observe(self._proc, own, job.io, cgroup if own == listed else "")
        if not seen.processes:
            return None
        ask = functools.partial(helper.ask, job.starter.pid) if helper else None
        quiet = max(run.ledger.rule.timeout, self._now - (run.ledger.quiet_since or self._now))
        diagnosis = stall.diagnose(seen, run.ledger.cpu.recent_percent or 0.0, quiet, ask)
        if helper and helper.problem:
            self._log.problem(f"reasons are plainer without the helper: {helper.problem}")
        return diagnosis

"""What is added up over a run for its history record."""

from __future__ import annotations

import math
from typing import Any

from ..core import evidence
from ..core.kinds import kind_of
from ..core.kinds.cpu import CPU, CpuTracker, Entry
from ..core.kinds.gpu import GpuTracker, Report
from ..core.ledger import Ledger
from ..core.sample import Sample
from ..core.states import STALLED
from ..core.verdict import Diagnosis, Verdict
from .ladder import Ladder
from .timeline import Timeline


class GpuTally:
    """Seconds are those of the slot, and busy ones are a mean over its GPUs."""

    def __init__(self) -> None:
        self.measured_seconds = self.busy_seconds = self.idle_seconds = 0.0
        self.unused_devices = 0
        self.ladder = Ladder()
        self._report: Report | None = None
        self._emptied = -math.inf

    def hear(self, gpu: GpuTracker) -> None:
        if (report := gpu.report) and report is not self._report:
            self.measured_seconds += report.seconds
            self.busy_seconds += report.busy
            self.idle_seconds += report.seconds * (not gpu.is_busy)
            self.ladder.add(report.judged, report.busy, report.busy)
            self.unused_devices = gpu.unused_devices
        if gpu.emptied != self._emptied:
            self.ladder.start_afresh()
        self._report, self._emptied = gpu.report, gpu.emptied


class Tally:
    def __init__(self) -> None:
        self.cpu_seconds = 0.0
        self.io_bytes: float | None = None
        self.state_seconds: dict[str, float] = {}
        self.ladder = Ladder()
        self.stall_window_seconds = 0.0  # The quiet windows that led up to each stall.
        self.would_hold = False
        self.processes: list[dict[str, Any]] = []
        self.diagnosis: Diagnosis | None = None  # Of its last stall.
        self.cpu_timeline, self.io_timeline = Timeline(), Timeline()
        self.last_worked: float | None = None
        self.gpu: GpuTally | None = None

    def add(self, state: str, seconds: float, sample: Sample, entry: Entry | None) -> None:
        self.state_seconds[state] = self.state_seconds.get(state, 0.0) + seconds
        self.cpu_seconds += sample.cpu
        cpu_percent = io_rate = None
        if sample.io and (traffic := sample.io.traffic):
            moved = traffic.own + traffic.shared + sample.io.files.amount
            self.io_bytes = (self.io_bytes or 0) + moved
            if seconds and sample.io.watched and not sample.io.began:
                io_rate = moved / seconds
        if entry:
            self.ladder.add(*entry)
            if entry.seconds and not sample.blind:
                cpu_percent = 100 * entry.cpu / seconds
        self.cpu_timeline.add(seconds, cpu_percent)
        self.io_timeline.add(seconds, io_rate)

    def hear(self, before: Verdict, ledger: Ledger) -> None:
        """After each decision. `before` is the verdict that it replaced."""
        verdict, sample = ledger.verdict, ledger.last
        if ledger.cpu.emptied == sample.now:
            self.ladder.start_afresh()
        if _shows_work(ledger.cpu):
            self.last_worked = sample.now
        if ledger.slot and ledger.slot.gpus.devices:
            self.gpu = self.gpu or GpuTally()
            self.gpu.hear(ledger.gpu)
        if verdict.state != STALLED:
            return
        by_cpu = kind_of(verdict.cause) is CPU
        self.would_hold = self.would_hold or not verdict.rule.waiver
        self.diagnosis = verdict.diagnosis
        if before.state != STALLED and by_cpu:
            self.stall_window_seconds += verdict.rule.timeout
        # A hold changes the processes that it ends, so they are taken only from a new verdict.
        is_new = before.state != STALLED or before.since != verdict.since
        if sample.processes and (is_new or before.holds != verdict.holds):
            self.processes = evidence.table(sample.processes)


def _shows_work(cpu: CpuTracker) -> bool:
    """A heartbeat that does not end a quiet spell is not work, and nor is waiting for a CPU."""
    entry = cpu.entry
    if not (entry and entry.seconds) or cpu.spell.since is not None:
        return False
    return 100 * entry.cpu >= cpu.rule.limit * entry.seconds or entry.io >= entry.seconds

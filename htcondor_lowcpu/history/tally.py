"""What is added up over a run for its history record."""

from __future__ import annotations

from typing import Any

from ..core import evidence
from ..core.ledger import Entry, Ledger
from ..core.sample import Sample
from ..core.states import SILENT, STALLED
from ..core.verdict import Diagnosis, Verdict
from .ladder import Ladder

FORMAT_VERSION = 1


class Tally:
    def __init__(self) -> None:
        self.cpu_seconds = 0.0
        self.io_bytes: float | None = None
        self.state_seconds: dict[str, float] = {}
        self.ladder = Ladder()
        self.stall_window_seconds = 0.0  # The idle windows that led up to each stall.
        self.would_hold = False
        self.processes: list[dict[str, Any]] = []
        self.diagnosis: Diagnosis | None = None  # Of its last stall.

    def add(self, state: str, seconds: float, sample: Sample, entry: Entry | None) -> None:
        self.state_seconds[state] = self.state_seconds.get(state, 0.0) + seconds
        self.cpu_seconds += sample.cpu
        if sample.io and (traffic := sample.io.traffic):
            moved = traffic.own + traffic.shared + sample.io.files.amount
            self.io_bytes = (self.io_bytes or 0) + moved
        if entry:
            self.ladder.add(*entry)

    def hear(self, before: Verdict, ledger: Ledger) -> None:
        """After each decision. `before` is the verdict that it replaced."""
        verdict, sample = ledger.verdict, ledger.last
        if ledger.emptied == sample.now:
            self.ladder.start_afresh()
        if verdict.state != STALLED:
            return
        self.would_hold = self.would_hold or verdict.cause == SILENT or not verdict.rule.waiver
        self.diagnosis = verdict.diagnosis
        if before.state != STALLED and verdict.cause != SILENT:
            self.stall_window_seconds += verdict.rule.timeout
        # A hold changes the processes that it ends, so they are taken only from a new verdict.
        is_new = (before.state, before.since, before.holds) != (
            STALLED,
            verdict.since,
            verdict.holds,
        )
        if sample.processes and is_new:
            self.processes = evidence.table(sample.processes)

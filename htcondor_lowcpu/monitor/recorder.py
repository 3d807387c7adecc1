"""From runs to the history: a draft while a run lasts, and its record once its ending is known."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from pathlib import Path

from ..core.states import STALLED
from ..history.drafts import Drafts
from ..history.log import Log
from ..history.record import Record, record
from ..history.writer import HistoryWriter
from .endings import Endings
from .run import Run

_LONGEST_PAUSE = 300  # Between two drafts of a run.


class Recorder:
    """`began` is always the time of the monitor's first round."""

    def __init__(self, log: Log, clock_offset: Callable[[], float]) -> None:
        self._log, self._clock_offset = log, clock_offset
        self._writer, self._endings = HistoryWriter(), Endings()
        self._drafts: Drafts | None = None
        self._is_wanted = False
        self._drafted: dict[Run, tuple[float, bool]] = {}  # When, and whether it was stalled.
        self.next_look = self._endings.next_look

    def configure(self, history: str, knob: Callable[[str], str | None]) -> None:
        self._endings.configure(knob)
        self._is_wanted = bool(history)
        try:
            self._writer.write_to(history)
        except OSError as problem:
            self._log.problem(f"other users can read LOWCPU_HISTORY: {problem}")

    def take_up(self, directory: str) -> None:
        """The drafts that an earlier monitor left become records."""
        self._drafts = Drafts(Path(directory))
        try:
            for left_over in self._drafts.left_over():
                self._writer.add(left_over)
        except OSError as problem:
            self._log.problem(f"the last monitor's runs are missing from the history: {problem}")
        self.flush(time.monotonic())

    def draft(self, runs: Iterable[Run], began: float | None, now: float) -> None:
        """A draft lacks at most a third of its run so far."""
        for run in runs:
            is_stalled = run.ledger.verdict.state == STALLED
            then, was_stalled = self._drafted.get(run, (run.ledger.first_seen, False))
            pause = min(_LONGEST_PAUSE, (then - run.ledger.first_seen) / 2)
            is_due = now - then >= pause or is_stalled != was_stalled
            if is_due and self._saved(run, began, ended=False):
                self._drafted[run] = now, is_stalled

    def finish(self, run: Run, began: float | None, ended: bool) -> None:
        self._drafted.pop(run, None)
        if finished := self._saved(run, began, ended):
            self._endings.add(finished, time.monotonic())

    def flush(self, now: float) -> None:
        for finished in self._endings.settled(now):
            self._writer.add(finished)
        try:
            self._writer.flush(self._drafts.discard if self._drafts else None)
        except OSError as problem:
            self._log.problem(f"cannot write LOWCPU_HISTORY, and will try again: {problem}")

    def _saved(self, run: Run, began: float | None, ended: bool) -> Record | None:
        """The run's record, which has replaced its draft."""
        times = time.monotonic(), self._clock_offset()
        joined_late = run.ledger.first_seen == began
        made = record(
            run.slot_name, run.ledger, run.tally, *times, joined_late, ended, run.is_cut_off
        )
        if made and self._drafts and self._is_wanted:
            try:
                self._drafts.save(made)
            except OSError as problem:
                self._log.problem(
                    f"a crash would lose the records of running jobs: {problem.strerror}"
                )
        return made

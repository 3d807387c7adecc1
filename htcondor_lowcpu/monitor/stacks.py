"""Taking the stacks of jobs that have notice or have stalled, without ever waiting for them."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Collection

from ..core.states import STALLED
from ..measure.helper_socket import STACKS
from ..measure.procfs import UNREADABLE
from ..measure.reader import Question
from ..measure.slow_reading import SlowReading
from .access import Access
from .run import Reading, Run

_AT_ONCE = 3
_POLLING_SECONDS = 0.2


class StackTaker:
    def __init__(self, access: Access) -> None:
        self._access = access
        self._waiting: list[Run] = []  # The one with the nearest hold last.
        self._reading: dict[Run, tuple[SlowReading, float]] = {}  # With its CPU time at the start.

    def review(self, runs: Collection[Run]) -> None:
        """After each round. A job that has recovered loses its stacks."""
        self._waiting = []
        for run in runs:
            if not _needs_stacks(run):
                run.reading, run.stacks = None, ()
            elif not (run.reading or run in self._reading or run.ledger.held):
                self._waiting.append(run)
        self._waiting.sort(key=lambda run: -(run.ledger.seconds_to_hold or math.inf))

    def next_look(self, now: float) -> float:
        return now + _POLLING_SECONDS if self._reading else math.inf

    def collect(self) -> list[Run]:
        """Gives the runs whose reading has come, and starts on the next ones."""
        done = []
        for run, (reading, cpu_seconds) in list(self._reading.items()):
            if (answers := reading.answers()) is not None:
                del self._reading[run]
                run.reading = Reading(answers, cpu_seconds)
                done.append(run)
        while self._waiting and len(self._reading) < _AT_ONCE:
            run = self._waiting.pop()
            with contextlib.suppress(*UNREADABLE):  # It is tried again in the next round.
                question = Question(run.job.starter.pid, run.job.pids())
                if question.pids and (begun := self._access.read_slowly(STACKS, question)):
                    self._reading[run] = begun, run.tally.cpu_seconds
        return done


def _needs_stacks(run: Run) -> bool:
    return bool(run.ledger.notice.seconds_left) or run.ledger.verdict.state == STALLED

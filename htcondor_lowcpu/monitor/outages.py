"""Which of a node's runs are caught in an outage."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .. import text
from ..core.outage import MIN_OWNERS, Member, OutageWatch
from ..core.states import STALLED
from ..history.log import Log
from .diagnoses import Diagnoses
from .run import Run

_LONGEST_GAP = 300  # Between two searches for what the quiet jobs are blocked on.


class Outages:
    def __init__(self, diagnoses: Diagnoses, log: Log) -> None:
        self._diagnoses, self._log = diagnoses, log
        self._watch = OutageWatch()
        self._places: set[str] = set()  # Of the present outages.
        self._blocked_on: dict[Run, str] = {}
        self._searched = -math.inf

    def excused(
        self, now: float, runs: Sequence[Run], quiet: list[Run], grace: float
    ) -> dict[Run, str]:
        """Each with its outage's place, if any. `quiet` are the runs that have long been quiet."""
        quiet = [run for run in quiet if run.ledger.slot]
        outages = []
        if grace and len({_owner(run) for run in quiet}) >= MIN_OWNERS:
            self._search(now, quiet)
            runs = [run for run in runs if run.ledger.counting]
            outages = self._watch.outages(now, [self._member(run) for run in runs], grace)
        else:
            self._blocked_on = {}
        for place, jobs in outages:
            if place not in self._places:
                stuck = f"are blocked on {place}" if place else "went quiet together"
                count = text.count(len(jobs), "job")
                self._log.say(f"{count} of several owners {stuck}: excusing them as an outage")
        if self._places and not outages:
            self._log.say("the outage excuse has ended")
        self._places = {outage.place for outage in outages}
        return {runs[at]: place for place, jobs in reversed(outages) for at in jobs}

    def _search(self, now: float, quiet: list[Run]) -> None:
        """For all of them now and then, and whenever one of them may be about to stall."""
        gap = min(_LONGEST_GAP, *(run.ledger.cpu.rule.timeout / 6 for run in quiet))
        if now - self._searched >= gap or any(_is_about_to_stall(run) for run in quiet):
            self._searched, self._blocked_on = now, {}
        known = self._blocked_on
        known.update(self._diagnoses.blocked_on([run for run in quiet if run not in known]))
        self._blocked_on = {run: known.get(run, "") for run in quiet}

    def _member(self, run: Run) -> Member:
        if run not in self._blocked_on:
            return Member(_owner(run))
        spell = run.ledger.cpu.spell
        return Member(_owner(run), spell.since, spell.has_worked, self._blocked_on[run])


def _owner(run: Run) -> str:
    return run.ledger.slot.job.owner if run.ledger.slot else ""


def _is_about_to_stall(run: Run) -> bool:
    return run.ledger.cpu.is_stalled and run.ledger.verdict.state != STALLED

"""Looking for a job's output files in its sandbox."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable

from ..core.kinds.output import OutputTracker
from ..core.rule import NO_RULE
from ..core.sample import Slot
from ..measure.procfs import UNREADABLE
from ..measure.reader import Question, Reader
from .run import Run

_LOST = "its output or error file cannot be found, as when the job has deleted it"
_LISTING_SECONDS = 30


def checked(slot: Slot, run: Run, reader: Reader) -> Slot:
    """The startd's answer, with a problem in place of the files' times if those may be stale.

    The starter leaves a missing file out of its updates, and the startd keeps its last time.
    """
    output, ledger = slot.job.output, run.ledger
    silence = ledger.tracker(OutputTracker)
    could_convict = 0 < slot.job.rules.get(silence.kind.name, NO_RULE).timeout <= silence.seconds
    had_problem = ledger.slot is not None and ledger.slot.job.output.problem
    if not (reader.has_rights and output.files and (could_convict or had_problem)):
        return slot
    answers = reader.read("output", [Question(run.job.starter.pid, run.job.pids())])
    found = [answer for each in answers.values() for answer in each]
    for name in output.files:
        in_place = any(name in answer.get("in_place", ()) for answer in found)
        if not in_place or any(name in answer.get("deleted", ()) for answer in found):
            return slot._replace(job=slot.job._replace(output=output._replace(problem=_LOST)))
    return slot


def list_named(runs: Iterable[Run], now: float, reader: Reader) -> None:
    """Add to each notice which of the files in transfer_output_files the keeper may ask for."""
    questions: dict[Run, Question] = {}
    for run in runs if reader.has_rights else ():
        ledger = run.ledger
        has_files = ledger.notice.seconds_left and ledger.slot and ledger.slot.job.names_files
        if has_files and now - run.files_listed >= _LISTING_SECONDS:
            run.files_listed = now
            with contextlib.suppress(*UNREADABLE):
                questions[run] = Question(run.job.starter.pid, run.job.pids())
    answers = reader.read("named", list(questions.values()))
    for run, question in questions.items():
        listings = (
            answer.get("listing") for pid in question.pids for answer in answers.get(pid, ())
        )
        run.output_files = str(next(listings, ""))

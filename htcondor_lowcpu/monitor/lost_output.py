"""Telling a job that is silent from one whose output file is gone.

The starter leaves a missing file out of its updates, and the startd keeps that file's last time.
"""

from __future__ import annotations

from ..core.sample import Slot
from ..measure.reader import Question, Reader
from .run import Run

_LOST = "its output or error file cannot be found, as when the job has deleted it"


def checked(slot: Slot, run: Run, reader: Reader) -> Slot:
    """The startd's answer, with a problem in place of the files' times if those may be stale."""
    output, ledger = slot.job.output, run.ledger
    could_convict = 0 < slot.job.rule.output_timeout <= ledger.silence.seconds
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

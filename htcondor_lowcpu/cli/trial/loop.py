"""The trial's loop: measure the command, judge it, and show how it stands."""

from __future__ import annotations

import time
from signal import SIGTERM
from typing import Any

from ... import text
from ...core import evidence
from ...core.remedies import REMEDIES
from ...core.states import SILENT
from ...core.verdict import Diagnosis
from ...diagnose import scene, stall
from ...measure import sampler
from ...measure.procfs import Procfs
from ...measure.reader import OwnReader, Question
from .command import Command
from .course import Course, Hold
from .display import LiveLine, say, wrapped
from .job import CommandJob
from .output import OutputWatch


def follow(
    command: Command,
    course: Course,
    proc: Procfs,
    live: LiveLine,
    kill: bool,
    output: OutputWatch | None = None,
) -> list[dict[str, Any]]:
    """Until it ends or, with `kill`, stalls. Gives the table of its processes when it stalled."""
    began, job, reader = time.monotonic(), CommandJob(command, proc), OwnReader(proc)
    processes: list[dict[str, Any]] = []
    while command.status is None and not (kill and course.hold) and command.signal != SIGTERM:
        command.wait(course.interval)
        now, held_before = time.monotonic() - began, course.hold
        plan = course.ledger.plan(now)
        sample = sampler.sample(job, plan)
        if (pids := sampler.files_to_read(job, sample)) is not None:
            answers = reader.read("files", [Question(0, pids)])
            sample = sampler.with_files(job, plan, sample, pids, answers, reader.has_rights)
        written = min(output.written - began, now) if output else 0.0
        course.add(sample, command.status is not None, written)
        if course.hold and not held_before:
            processes = evidence.table(job.processes())
            course.diagnosis = _diagnose(course, job, reader)
            say(wrapped(f"condor_lowcpu: a job would be held now. {_why(course, course.hold)}"))
        live.show(course)
    return processes


def _diagnose(course: Course, job: CommandJob, reader: OwnReader) -> Diagnosis | None:
    seen = scene.observe(job.network, job.network.sockets(), job.processes(), job.owner())
    if not seen.processes:
        return None
    percent = course.ledger.cpu.recent_percent or 0.0
    found = stall.diagnose(seen, percent, course.rule.timeout, stall.asking(reader, 0))
    return found._replace(cause=SILENT) if course.hold and course.hold.silent else found


def _why(course: Course, hold: Hold) -> str:
    rule, diagnosis = course.rule, course.diagnosis
    opening = (
        f"It wrote nothing for {text.duration(rule.output_timeout)}"
        if hold.silent
        else f"It used {text.percent(hold.window_percent)} of a core over the last "
        f"{text.duration(rule.timeout)} (limit: {rule.limit:g}%)"
    )
    where = diagnosis.private if diagnosis else course.ledger.verdict.why
    return f"{opening}; {where}. {REMEDIES.get(diagnosis.cause, '') if diagnosis else ''}".rstrip()

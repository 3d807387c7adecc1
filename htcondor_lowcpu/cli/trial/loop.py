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
from ...measure import sampler, waits
from ...measure.procfs import Procfs
from .command import Command
from .course import Course, Hold
from .display import LiveLine, say, wrapped
from .job import CommandJob
from .output import OutputWatch

_SPY_SECONDS = 3


def follow(
    command: Command,
    course: Course,
    proc: Procfs,
    live: LiveLine,
    kill: bool,
    output: OutputWatch | None = None,
) -> list[dict[str, Any]]:
    """Until it ends or, with `kill`, stalls. Gives the table of its processes when it stalled."""
    began, job = time.monotonic(), CommandJob(command, proc)
    processes: list[dict[str, Any]] = []
    while command.status is None and not (kill and course.hold) and command.signal != SIGTERM:
        command.wait(course.interval)
        now, held_before = time.monotonic() - began, course.hold
        sample = sampler.sample(job, course.ledger.plan(now))
        job.io.network.rest(now)
        written = min(output.written - began, now) if output else 0.0
        course.add(sample, command.status is not None, written)
        if course.hold and not held_before:
            processes = evidence.table(job.processes())
            course.diagnosis = _diagnose(course, job, proc, now)
            say(wrapped(f"condor_lowcpu: a job would be held now. {_why(course, course.hold)}"))
        live.show(course)
    return processes


def _diagnose(course: Course, job: CommandJob, proc: Procfs, now: float) -> Diagnosis | None:
    """A user needs no helper for their own child."""
    io, processes = job.io, job.processes()
    job.locate()
    if not io.network.problem:
        io.network.read(now, course.interval)
    seen, percent = scene.observe(proc, processes, io), course.ledger.cpu.recent_percent or 0.0
    if not seen.processes:
        return None
    found = stall.diagnose(
        seen, percent, course.rule.timeout, lambda pids: list(waits.answers(pids, _SPY_SECONDS))
    )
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

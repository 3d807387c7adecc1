"""The trial's loop: measure the command, judge it, and show how it stands."""

from __future__ import annotations

import time
from typing import Any

from .. import text
from ..measure import evidence
from ..measure.procfs import Procfs
from ..measure.survey import Sight, Survey
from .command import Command
from .course import Course
from .display import LiveLine, say, wrapped


def follow(
    command: Command, course: Course, proc: Procfs, live: LiveLine, kill: bool
) -> list[dict[str, Any]]:
    """Until it ends or, with `kill`, stalls. Gives the table of its processes when it stalled."""
    sampled = time.monotonic()
    survey = Survey(command.meter, proc, sampled)
    processes: list[dict[str, Any]] = []
    while command.status is None and not (kill and course.hold):
        command.wait(course.interval)
        now, cpu = time.monotonic(), command.read()
        seconds, sampled = now - sampled, now
        survey.has_run = survey.has_run or cpu > 0
        sight = Sight()
        if course.judge.is_quiet(seconds, cpu):
            sight = survey.look(
                now, seconds, seconds / 2, course.ledger.needs_thorough_look(seconds)
            )
        held_before = course.hold
        ended = command.status is not None
        course.add(seconds, cpu, sight, command.meter.blind, ended, command.alive())
        if course.hold and not held_before:
            processes = evidence.table(command.alive())
            say(
                wrapped(
                    "condor_lowcpu: a job would be held now. It used "
                    f"{text.percent(course.hold.window_percent)} of a core over the last "
                    f"{text.duration(course.rule.timeout)} (limit: {course.rule.limit:g}%); "
                    f"{course.ledger.verdict.why}."
                )
            )
        live.show(course)
    return processes

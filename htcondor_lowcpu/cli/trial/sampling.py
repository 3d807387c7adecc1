"""The trial's loop: measure the command, judge it, and show how it stands."""

from __future__ import annotations

import contextlib
import os
import time
from signal import SIGTERM
from typing import Any

from ... import text
from ...core.states import SILENT
from ...core.verdict import Diagnosis
from ...diagnose import doctor, scene
from ...diagnose.remedies import REMEDIES
from ...measure import evidence, waits
from ...measure.network import Network, Owner
from ...measure.procfs import Process, Procfs
from ...measure.sockets import Sockets
from ...measure.survey import Sight, Survey
from ...measure.tap import Tap
from .command import Command
from .course import Course, Hold
from .display import LiveLine, say, wrapped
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
    sampled = time.monotonic()
    survey = Survey(command.meter, proc, sampled)
    tap = Tap(Network(Sockets()), proc)
    processes: list[dict[str, Any]] = []
    while command.status is None and not (kill and course.hold) and command.signal != SIGTERM:
        command.wait(course.interval)
        now, cpu = time.monotonic(), command.read()
        seconds, sampled = now - sampled, now
        survey.has_run = survey.has_run or cpu > 0
        sight = Sight()
        if output or course.judge.is_quiet(seconds, cpu):
            sight = survey.look(
                now, seconds, seconds / 2, course.ledger.needs_thorough_look(seconds)
            )
        traffic = None
        if course.rule.io_limit:
            _locate(tap, command.alive(), proc)
            traffic = tap.read(now, seconds, max(cpu, command.meter.exact_cpu()))
            tap.network.rest(now)
        held_before = course.hold
        ended = command.status is not None
        written = min(output.written, now) if output else 0.0
        blind, alive = command.meter.blind, command.alive()
        course.add(seconds, cpu, sight, blind, ended, alive, traffic, written)
        if course.hold and not held_before:
            processes = evidence.table(alive)
            course.diagnosis = _diagnose(course, tap, alive, proc, now)
            say(wrapped(f"condor_lowcpu: a job would be held now. {_why(course, course.hold)}"))
        live.show(course)
    return processes


def _diagnose(
    course: Course, tap: Tap, processes: list[Process], proc: Procfs, now: float
) -> Diagnosis | None:
    """A user needs no inspector for their own child."""
    _locate(tap, processes, proc)
    if not tap.network.problem:
        tap.network.look(now, course.interval)
    seen, percent = scene.observe(proc, processes, tap), course.judge.recent_percent or 0.0
    if not seen.processes:
        return None
    found = doctor.diagnose(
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
    return f"{opening}; {where}. {REMEDIES[diagnosis.cause] if diagnosis else ''}".rstrip()


def _locate(tap: Tap, processes: list[Process], proc: Procfs) -> None:
    """A user may read their own processes' descriptors, which name the very sockets."""
    inodes = set()
    for process in processes:
        with contextlib.suppress(OSError):
            for entry in list(os.scandir(f"{proc.root}/{process.pid}/fd")):
                with contextlib.suppress(OSError):
                    if (target := os.readlink(entry.path)).startswith("socket:["):
                        inodes.add(int(target[8:-1]))
    # One that has closed since the last sample has its last bytes to be counted.
    earlier = tap.owner.values if tap.owner else ()
    inodes.update(s.inode for s in tap.network.open.values() if s.inode in earlier)
    tap.locate(processes)
    tap.owner = Owner("inode", inodes)
    tap.note_blocked([thread for process in processes for thread in proc.tasks(process)])

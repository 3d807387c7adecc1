"""The trial's loop: measure the command, judge it, and show how it stands."""

from __future__ import annotations

import contextlib
import os
import time
from signal import SIGTERM
from typing import Any

from .. import text
from ..measure import evidence
from ..measure.network import Network, Owner
from ..measure.procfs import Process, Procfs
from ..measure.sockets import Sockets
from ..measure.survey import Sight, Survey
from ..measure.tap import Tap
from .command import Command
from .course import Course
from .display import LiveLine, say, wrapped


def follow(
    command: Command, course: Course, proc: Procfs, live: LiveLine, kill: bool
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
        if course.judge.is_quiet(seconds, cpu):
            sight = survey.look(
                now, seconds, seconds / 2, course.ledger.needs_thorough_look(seconds)
            )
        traffic = None
        if course.rule.io_limit:
            _locate(tap, command.alive(), proc)
            traffic = tap.read(now, seconds, max(cpu, command.meter.exact_cpu()))
        held_before = course.hold
        ended = command.status is not None
        course.add(seconds, cpu, sight, command.meter.blind, ended, command.alive(), traffic)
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
    tap.locate(processes, "")
    tap.owner = Owner("inode", inodes)
    tap.note_blocked([thread for process in processes for thread in proc.tasks(process)])

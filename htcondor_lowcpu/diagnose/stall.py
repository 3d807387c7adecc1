"""The diagnosis of one stalled job, from what can be seen and what a reader has answered."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from .. import text
from ..core.kinds.cpu import CpuTracker
from ..core.remedies import FAIR_PERCENT
from ..core.states import OUT_OF_MEMORY, SLOW
from ..core.verdict import Diagnosis
from ..measure.reader import MALFORMED, Answer
from ..measure.waits import Wait
from . import clues, family, stacks
from .scene import Scene

_BUSY_PERCENT = 30  # Of a core. A job that is held at this rate was asked for more, or for output.
# These name something outside the job's processes, which a lost process does not explain.
_OUTSIDE = ("stopped", "lock", "file", "network")


class Use(NamedTuple):
    """What a stalled job still does."""

    busy: bool = False
    steady: bool = False  # It uses a fair part of a core, and has never used much more.
    traffic: float = 0.0  # Bytes a second that are too few to excuse it.
    service: str = ""  # The name of an idle process on the node that the job waits for.


def use_of(cpu: CpuTracker) -> Use:
    recent, traffic = cpu.recent_percent or 0.0, cpu.io.trickle
    # One that has fallen to this rate from a higher one may be a framework that polls when stuck.
    lowest = min(recent, cpu.window_percent or 0.0)
    steady = lowest >= FAIR_PERCENT and not cpu.spell.has_worked
    traffic *= 1 <= traffic < cpu.rule.io_limit
    return Use(recent >= _BUSY_PERCENT, steady, traffic, cpu.service.idle_name)


def blocked_on(scene: Scene, waits: Sequence[Wait], quiet_seconds: float) -> str:
    """The mount or server that has stopped a quiet job, if that is known. Otherwise empty."""
    with contextlib.suppress(*MALFORMED):
        clue = clues.best(scene, waits, quiet_seconds)
        if clue.cause == "file":
            return text.inert(clue.place or "a file system", 200)
        # A server that has answered lately is slow, or is being polled.
        if clue.link and clue.link.sure and clue.link.is_silent(quiet_seconds):
            return clue.place or ""
    return ""


def diagnose(
    scene: Scene, use: Use, quiet_seconds: float, answers: Sequence[Answer], details: bool = True
) -> Diagnosis:
    """`answers` are a reader's waits and stacks. Without `details`, ads get neither."""
    found = stacks.by_thread(answers)
    try:
        return _diagnose(scene, use, quiet_seconds, answers, found, details)
    except MALFORMED:
        return _diagnose(scene, use, quiet_seconds, (), found, details)


def _diagnose(
    scene: Scene,
    use: Use,
    quiet_seconds: float,
    answers: Sequence[Answer],
    found: stacks.Stacks,
    details: bool,
) -> Diagnosis:
    clue = _clue(scene, answers, use, quiet_seconds)
    is_ending = stacks.is_ending(found, clue.process)
    # The threads of a program that exits wait as ever. What is wrong is that it waits for them.
    blamed = clue.process.pid, clue.process.pid if is_ending else clue.thread or clue.process.pid
    # If the wait that is named is another thread's, the frames are said to be the main thread's.
    is_anothers = clue.cause != "deadlock" and clue.thread not in (0, blamed[1])
    where = stacks.where(found, clue.process, 0 if is_anothers else blamed[1])
    ending = ", while it exits" if is_ending and clue.cause == "pipe" else ""
    remark, advice = family.remark(clue, scene, answers)
    cause, rest = clue.cause, f"; {remark}" if remark else ""
    if use.service:
        rest += f"; {use.service}, at the other end, is idle"
    if use.traffic:
        rest += f"; its network traffic is {text.rate(use.traffic)}"
    if scene.killed:
        killed = text.count(scene.killed, "process", "processes")
        rest += f"; the kernel killed {killed} of this job for lack of memory"
        cause = cause if cause in (*_OUTSIDE, SLOW) else OUT_OF_MEMORY

    def sentence(paths: bool, names: bool) -> str:
        counted = text.count(len(scene.processes), "process", "processes")
        frames = f" ({where})" if where and names else ""
        return f"{counted}, {clue.sentence(scene, paths, names)}{ending}{frames}{rest}"

    return Diagnosis(
        cause,
        public=sentence(paths=False, names=details),
        for_owner=sentence(paths=details, names=details),
        private=sentence(paths=True, names=True),
        place=clue.place[:200] if isinstance(clue.place, str) and cause == clue.cause else None,
        traffic=use.traffic,
        advice=(advice or clue.advice) if cause == clue.cause else "",
        stack=tuple(stacks.top(found.get(blamed, ()))),
        stacks=tuple(stacks.listing(found, clues.own(scene), blamed)),
    )


def _clue(scene: Scene, waits: Sequence[Wait], use: Use, quiet_seconds: float) -> clues.Clue:
    """A job that works has threads that wait too, but is not held for those."""
    if not use.busy:
        clue = clues.best(scene, waits, quiet_seconds)
        if not use.steady or clue.lasts(quiet_seconds):
            return clue
    return clues.Clue("busy", max(scene.processes, key=lambda p: (p.state == b"R", p.cpu)))

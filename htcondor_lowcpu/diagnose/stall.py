"""The diagnosis of one stalled job, from what can be seen and whatever may be asked."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .. import text
from ..core.kinds.cpu import CpuTracker
from ..core.remedies import FAIR_PERCENT
from ..core.states import OUT_OF_MEMORY, SLOW
from ..core.verdict import Diagnosis
from ..measure.reader import MALFORMED, Question, Reader
from ..measure.waits import Wait
from . import clues
from .scene import Scene

Ask = Callable[[str, Sequence[int]], Sequence[Wait]]  # As a Reader, about some pids of one job.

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


def asking(reader: Reader, starter: int) -> Ask:
    def ask(what: str, pids: Sequence[int]) -> list[Wait]:
        answers = reader.read(what, [Question(starter, pids)])
        return [answer for pid in pids for answer in answers.get(pid, ())]

    return ask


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


def diagnose(scene: Scene, use: Use, quiet_seconds: float, ask: Ask) -> Diagnosis:
    clue, line = _clue(scene, (), use, quiet_seconds), ""
    public = private = clue.sentence(scene, paths=False)
    with contextlib.suppress(*MALFORMED):
        waits = () if use.busy else ask("waits", [process.pid for process in scene.processes])
        if waits:
            closer = _clue(scene, waits, use, quiet_seconds)
            public, private, clue = *(closer.sentence(scene, p) for p in (False, True)), closer
        if waits or clue.cause == SLOW:
            line = _line(clue, ask("lines", [clue.process.pid]))
    cause, rest = clue.cause, ""
    if use.service:
        rest += f"; {use.service}, at the other end, is idle"
    if use.traffic:
        rest += f"; its network traffic is {text.rate(use.traffic)}"
    if scene.killed:
        killed = text.count(scene.killed, "process", "processes")
        rest += f"; the kernel killed {killed} of this job for lack of memory"
        cause = cause if cause in (*_OUTSIDE, SLOW) else OUT_OF_MEMORY
    counted = text.count(len(scene.processes), "process", "processes")
    place = clue.place[:200] if isinstance(clue.place, str) and cause == clue.cause else None
    public, private = f"{counted}, {public}{rest}", f"{counted}, {private}{line}{rest}"
    return Diagnosis(cause, public, private, place, use.traffic)


def _clue(scene: Scene, waits: Sequence[Wait], use: Use, quiet_seconds: float) -> clues.Clue:
    """A job that works has threads that wait too, but is not held for those."""
    if not use.busy:
        clue = clues.best(scene, waits, quiet_seconds)
        if not use.steady or clue.lasts(quiet_seconds):
            return clue
    return clues.Clue("busy", max(scene.processes, key=lambda p: (p.state == b"R", p.cpu)))


def _line(clue: clues.Clue, answers: Sequence[Wait]) -> str:
    """Where the clue's thread stands in its Python program."""
    lines = {answer["thread"]: answer for answer in answers if "line" in answer}
    own, main = lines.get(clue.thread or clue.process.pid), lines.get(clue.process.pid)
    # A helper thread that runs only library code says less than the line that waits for it.
    found = own if own and (own["own"] or not main) else main
    if not found:
        return ""
    which = "" if found is own else "its main thread is "
    return f" ({which}at {text.inert(found['file'][-100:])} line {found['line']:d})"

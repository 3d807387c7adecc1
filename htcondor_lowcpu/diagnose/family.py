"""What a stuck process's parent and children add to its diagnosis. Pure."""

from __future__ import annotations

from collections.abc import Sequence

from .. import text
from ..core.process import TICK, Process
from ..measure.reader import Answer
from .clues import Clue, name_of
from .scene import Scene

_AFTER_FORK = (
    "A forked child has none of its parent's other threads: start workers with spawn, "
    "or fork before any thread starts."
)
_AFTER_DEATH = "Its work may never be done: look in the job's error file for why it ended."
_LATER_SECONDS = 0.2


def remark(clue: Clue, scene: Scene, answers: Sequence[Answer]) -> tuple[str, str]:
    """A clause for the diagnosis, and the advice that goes with it. Both may be empty."""
    process = clue.process
    parent = next((each for each in scene.processes if each.pid == process.parent), None)
    is_forked = parent and parent.threads > 1 and process.is_forked and process.threads == 1
    if parent and is_forked and clue.cause == "deadlock":
        return f"it was forked from {name_of(parent)}, which has several threads", _AFTER_FORK
    # A worker that only waits for its next task is as good a sign as the parent that has none.
    may_await_worker = clue.is_vague or clue.sign in ("deadlock", "open pipe")
    for each in (process, parent) if may_await_worker else ():
        if each and (death := _lost_child(each, scene, answers)):
            return death, _AFTER_DEATH
    return "", ""


def _lost_child(parent: Process, scene: Scene, answers: Sequence[Answer]) -> str:
    for answer in answers:
        if answer["pid"] == parent.pid and "dead_child" in answer:
            status = int(answer["dead_child"])
            how = f"died of signal {status & 0x7F}" if status & 0x7F else "failed"
            return f"a child of {name_of(parent)} has {how}"
    # A pool replaces a worker that has died, but not the task that it had.
    workers = [p for p in scene.processes if p.parent == parent.pid and p.name == parent.name]
    *earlier, last = sorted(worker.started * TICK for worker in workers) or [0]
    if len(earlier) >= 1 and parent.reaped_faults:
        spread = earlier[-1] - earlier[0]
        if last - earlier[-1] > max(_LATER_SECONDS, 2 * spread):
            among = text.count(len(workers), "worker")
            return f"one of the {among} began late, so it may replace one that died"
    return ""

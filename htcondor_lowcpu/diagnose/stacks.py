"""A job's stacks for people: merged, in order, and as a few words for a reason. Pure."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from .. import text
from ..core.process import Process
from ..measure.reader import MALFORMED, Answer

MOST_BYTES = 8000
_MOST_FRAMES, _TOP_FRAMES = 40, 10
_ENDING = ("exit", "Py_FinalizeEx", "_shutdown()", "_exit_function()")


class Frame(NamedTuple):
    function: str
    file: str
    line: int
    is_own: bool  # The program's, and not a system library's or its interpreter's.

    def __str__(self) -> str:
        return f"{self.function} {self.place}"

    @property
    def place(self) -> str:
        return f"at {self.file} line {self.line}" if self.line else f"in {self.file}"


Stack = tuple[Frame, ...]  # The innermost frame first.
Stacks = dict[tuple[int, int], Stack]  # By process and thread.


def by_thread(answers: Sequence[Answer]) -> Stacks:
    found = {}
    for answer in answers:
        with contextlib.suppress(*MALFORMED):
            stack = tuple(
                Frame(_word(function), _word(file), int(line), bool(is_own))
                for function, file, line, is_own in answer["frames"][:_MOST_FRAMES]
            )
            found.update({(answer["pid"], int(n)): stack for n in answer["threads"] if stack})
    return found


def still_true(earlier: Sequence[Answer], waits: Sequence[Answer]) -> list[Answer]:
    """The earlier stacks, for the threads that are in the same call at the same depth now."""
    found = []
    with contextlib.suppress(*MALFORMED):
        then, now = ({a["thread"]: a["at"] for a in each if "at" in a} for each in (earlier, waits))
        for answer in (each for each in earlier if "frames" in each):
            threads = [
                thread for thread in answer["threads"] if then.get(thread) == now.get(thread)
            ]
            found.append({**answer, "threads": threads})
    return found


def _word(name: str) -> str:
    """A bar separates the lines of LowCPUStacks."""
    return text.inert(name, 100).replace("|", "?")


def where(stacks: Stacks, process: Process, thread: int) -> str:
    """For example: in fit() at model.py line 52. Empty if no frame is the program's own.

    A thread that runs only library code says less than the line that waits for it.
    """
    for whose, key in (
        ("", (process.pid, thread)),
        ("its main thread is ", (process.pid, process.pid)),
        ("its parent is ", (process.parent, process.parent)),
    ):
        stack = stacks.get(key, ())
        for at, frame in enumerate(stack):
            if frame.is_own:
                return whose + _described(frame, stack[at + 1 :])
    return ""


def _described(frame: Frame, callers: Stack) -> str:
    place = f" {frame.place}" if frame.line else ""
    if frame.function == "<module>":
        return place.lstrip()
    # A Python function's line says enough. A native function is often a small one of many callers.
    named = [each for each in callers if each.is_own or each.function in _ENDING]
    is_native = not frame.function.endswith((")", ">"))
    caller = f", called from {named[0].function}" if named and is_native else ""
    return f"in {frame.function}{place}{caller}"


def is_ending(stacks: Stacks, process: Process) -> bool:
    return any(frame.function in _ENDING for frame in stacks.get((process.pid, process.pid), ()))


def top(stack: Stack) -> list[str]:
    """Its first frames. The way down into the kernel is cut short, so that the program's fit in."""
    first_own = next((at for at, frame in enumerate(stack) if frame.is_own), 0)
    start = max(0, first_own - _TOP_FRAMES // 3)
    return [str(frame) for frame in stack[start : start + _TOP_FRAMES]]


def listing(stacks: Stacks, processes: Sequence[Process], blamed: tuple[int, int]) -> list[str]:
    """The lines for all stacks that fit. Equal ones are merged, and the `blamed` one is first."""
    names = {process.pid: _word(process.name.decode(errors="replace")) for process in processes}
    alike: dict[tuple[str, Stack], list[tuple[int, int]]] = {}
    for (pid, thread), stack in stacks.items():
        if pid in names:
            alike.setdefault((names[pid], stack), []).append((pid, thread))
    # After that come main threads, and then the rarer stacks, as the odd one out says most.
    in_order = sorted(
        alike.items(),
        key=lambda each: (blamed not in each[1], all(p != t for p, t in each[1]), len(each[1])),
    )
    lines: list[str] = []
    shown = 0
    for (name, stack), threads in in_order:
        pids = sorted({pid for pid, _ in threads})
        which = f"process {pids[0]}" if len(pids) == 1 else f"{len(pids)} processes"
        heading = f"{name} ({which}), {text.count(len(threads), 'thread')}:"
        block = [heading, *(f"  {frame}" for frame in stack), ""]
        if sum(len(line) + 1 for line in (*lines, *block)) < MOST_BYTES - 100:
            lines, shown = lines + block, shown + len(threads)
    others = sum(process.threads for process in processes) - shown
    rest = [f"Not shown: {text.count(others, 'thread')}."] if lines and others > 0 else []
    return [*lines, *rest] if rest else lines[:-1]

"""The server that a quiet command calls each time that it wakes.

A connection that is refused, or carries one request, is over before any listing can show it, and
the kernel's report of it names no owner. So it is put down to the command only if the two keep
happening in the same hundredths of a second, and hardly ever apart.
"""

from __future__ import annotations

import contextlib
import time
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from ...diagnose.scene import Retry
from ...measure.procfs import Procfs
from ...measure.sockets import Socket, Sockets

STEP_SECONDS = 0.02
_MOST_STEPS, _MOST_PEERS = 30_000, 20  # The second is for one step.
_FEWEST_WAKES, _AGREEMENT = 4, 0.75


class Step(NamedTuple):
    ran: bool
    closed: Collection[Retry]


class RetryWatch:
    def __init__(self, proc: Procfs) -> None:
        self._proc, self._sockets, self._cpu = proc, Sockets(), 0.0
        self._steps: deque[tuple[float, Step]] = deque(maxlen=_MOST_STEPS)

    def step(self, pids: Iterable[int]) -> None:
        before, self._cpu = self._cpu, sum(map(self._proc.cpu_clock, pids))
        closed: set[Retry] = set()
        with contextlib.suppress(OSError):
            closed = {_retry(socket) for socket in self._sockets.closed() if socket}
        # On a machine with so many connections, some would coincide with anything.
        step = Step(self._cpu != before, [*closed] if len(closed) <= _MOST_PEERS else ())
        self._steps.append((time.monotonic(), step))

    def pause(self) -> None:
        """The steps stay, as a spurt of work may lie inside the window that ends in a hold."""
        self._sockets.close()

    def of_last(self, seconds: float) -> list[Step]:
        start = time.monotonic() - seconds
        return [step for moment, step in self._steps if moment >= start]


def _retry(socket: Socket) -> Retry:
    """The kernel forgets the port of a blocking connect that has failed."""
    return Retry(socket.peer.removesuffix(":0"), fails=not socket.sent)


def retried(steps: Sequence[Step]) -> Retry | None:
    """None unless there is just one such server."""
    wake_at: dict[int, int] = {}  # For each step in or beside a spell of running, its number.
    seen: dict[Retry, list[int]] = {}
    wakes = 0
    for at, step in enumerate(steps):
        if step.ran:
            wakes += at - 1 not in wake_at
            wake_at.update(dict.fromkeys((at - 1, at, at + 1), wakes))
        for retry in step.closed:
            seen.setdefault(retry, []).append(at)
    if len(wake_at) > len(steps) / 2:
        return None
    found = []
    for retry, moments in seen.items():
        hits = [wake_at[at] for at in moments if at in wake_at]
        on_most_wakes = len(set(hits)) >= max(_FEWEST_WAKES, _AGREEMENT * wakes)
        if on_most_wakes and len(hits) >= _AGREEMENT * len(moments):
            found.append(retry)
    return found[0] if len(found) == 1 else None

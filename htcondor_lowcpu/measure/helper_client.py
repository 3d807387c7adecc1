"""Asking the helper. Whatever goes wrong costs only the detail that it would have given."""

from __future__ import annotations

import contextlib
import json
import math
import os
import socket
import time
from collections.abc import Sequence

from . import helper_socket
from .procfs import UNREADABLE, Procfs
from .waits import Wait

_SECONDS_PER_ROUND = 4  # No verdict waits for longer.
_PAUSE_SECONDS = 60
_MOST_BYTES = 1 << 20


class Client:
    def __init__(self, proc: Procfs, startd: int) -> None:
        self._proc, self._startd = proc, startd
        self._seconds_left, self._stuck_at, self.problem = 0.0, -math.inf, ""

    def begin_round(self) -> None:
        """A helper that is stuck is left alone for a while, or it would slow every round."""
        if time.monotonic() - self._stuck_at > _PAUSE_SECONDS:
            self._seconds_left, self.problem = _SECONDS_PER_ROUND, ""

    def ask(self, starter: int, pids: Sequence[int]) -> list[Wait]:
        """As much of the answer as comes in time."""
        began, data = time.monotonic(), b""
        with contextlib.suppress(*UNREADABLE), self._connected() as link:
            question = [starter, *pids[: helper_socket.MOST_PROCESSES]]
            link.sendall(" ".join(map(str, question)).encode() + b"\n")
            while len(data) < _MOST_BYTES and (chunk := link.recv(1 << 16)):
                data += chunk
                link.settimeout(max(0.0, began + self._seconds_left - time.monotonic()))
        took = time.monotonic() - began
        self._seconds_left -= took
        if took >= _SECONDS_PER_ROUND:
            self._stuck_at, self.problem = time.monotonic(), "it does not answer"
        return [json.loads(line) for line in data.split(b"\n")[:-1]]

    def _connected(self) -> socket.socket:
        link = socket.socket(socket.AF_UNIX)
        try:
            link.settimeout(self._seconds_left)  # A ValueError once the time is spent.
            link.connect(helper_socket.address(self._proc.ancestors(self._startd)[0]))
            if helper_socket.peer_user(link) not in (
                0,
                os.getuid(),
            ):  # Anybody can take a free name.
                raise PermissionError(0, "another user's program has taken its socket")
        except UNREADABLE as problem:
            link.close()
            if isinstance(problem, OSError):
                self.problem = problem.strerror or "it takes no questions"
            raise
        return link

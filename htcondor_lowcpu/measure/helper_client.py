"""Asking the helper. Whatever goes wrong gives no answer, and says why in `problems`."""

from __future__ import annotations

import contextlib
import json
import math
import os
import socket
import time
from collections.abc import Iterator, Sequence

from . import helper_socket
from .counter import Counter
from .procfs import UNREADABLE, Procfs
from .reader import Answer, Answers, Question

_SECONDS_PER_ANSWER, _SECONDS_PER_ROUND = 4.5, 10
_PAUSE_SECONDS = 60
MOST_BYTES = 16 << 20


class HelperClient:
    has_rights = True

    def __init__(self, proc: Procfs, startd: int) -> None:
        self._proc, self._startd = proc, startd
        self._seconds_left, self._stuck_at = 0.0, -math.inf
        self.problems: set[str] = set()

    def begin_round(self) -> None:
        """A helper that is stuck is left alone for a while, or it would slow every round."""
        self.problems = set()
        if not self.is_stuck:
            self._seconds_left = _SECONDS_PER_ROUND

    def count(self, starter: int, pid: int) -> Counter | None:
        """A counter on the cgroup of this starter's job, of which `pid` is a process."""
        _, descriptors = self._ask(helper_socket.COUNT, [Question(starter, [pid])])
        with contextlib.suppress(*UNREADABLE):
            return Counter(descriptors) if descriptors else None
        return None

    def read(self, what: str, questions: Sequence[Question]) -> Answers:
        """A user can tamper with their own reader, so it is believed only about their own pids."""
        found: Answers = {}
        for batch in self._by_user(questions):
            asked = {pid for question in batch for pid in question.pids}
            for answer in self._ask(what, batch)[0]:
                if isinstance(answer.get("pid"), int) and answer["pid"] in asked:
                    found.setdefault(answer["pid"], []).append(answer)
        return found

    def test(self) -> set[str]:
        """Which of "reads" and "counts" the helper can do."""
        self.problems, self._seconds_left = set(), _SECONDS_PER_ROUND
        return {ability for answer in self._ask(helper_socket.TEST, [])[0] for ability in answer}

    def _by_user(self, questions: Sequence[Question]) -> Iterator[list[Question]]:
        users: dict[tuple[int, int], list[tuple[int, int]]] = {}
        for starter, pids in questions:
            for pid in pids:
                with contextlib.suppress(OSError):
                    status = os.stat(f"{self._proc.root}/{pid}/stat")
                    users.setdefault((status.st_uid, status.st_gid), []).append((starter, pid))
        for processes in users.values():
            for first in range(0, len(processes), helper_socket.MOST_PROCESSES):
                jobs: dict[int, list[int]] = {}
                for starter, pid in processes[first : first + helper_socket.MOST_PROCESSES]:
                    jobs.setdefault(starter, []).append(pid)
                yield [Question(*job) for job in jobs.items()]

    def _ask(self, word: str, questions: list[Question]) -> tuple[list[Answer], list[int]]:
        """As much of the answer as comes in time, and the descriptors that come with it."""
        if self._seconds_left <= 0:
            return [], []
        began, data, descriptors = time.monotonic(), bytearray(), list[int]()
        try:
            with self.asking(word, questions) as link:
                if word == helper_socket.COUNT:  # Only then is it root who writes.
                    chunk, descriptors, _, _ = socket.recv_fds(link, 4096, 3)
                    data += chunk
                while len(data) < MOST_BYTES and (chunk := link.recv(1 << 16)):
                    data += chunk
        except socket.timeout:
            self._stuck_at, self._seconds_left = time.monotonic(), 0.0
            self.problems.add("it does not answer")
        except ConnectionRefusedError:
            self.problems.add("it is not running")
        except UNREADABLE as problem:
            self.problems.add(getattr(problem, "strerror", None) or "its master cannot be seen")
        self._seconds_left -= time.monotonic() - began
        return self._without_problems(parsed(bytes(data))), descriptors

    def asking(self, word: str, questions: Sequence[Question]) -> socket.socket:
        """The connection on which the answer will come. Raises one of UNREADABLE."""
        jobs = (",".join(map(str, [starter, *pids])) for starter, pids in questions)
        link = socket.socket(socket.AF_UNIX)
        try:
            link.settimeout(_SECONDS_PER_ANSWER)
            link.connect(helper_socket.address(self._proc.ancestors(self._startd)[0]))
            # Anybody can take a free name.
            if helper_socket.peer_user(link) not in (0, os.getuid()):
                raise PermissionError(0, "another user's program has taken its socket")
            link.sendall(" ".join([word, *jobs]).encode() + b"\n")
        except UNREADABLE:
            link.close()
            raise
        return link

    def _without_problems(self, answers: list[Answer]) -> list[Answer]:
        for answer in answers:
            if "problem" in answer and len(self.problems) < 10:
                self.problems.add(str(answer["problem"])[:200])
        return [answer for answer in answers if "problem" not in answer]

    @property
    def is_stuck(self) -> bool:
        return time.monotonic() - self._stuck_at <= _PAUSE_SECONDS


def parsed(data: bytes) -> list[Answer]:
    answers = []
    for line in data.split(b"\n")[:-1]:
        with contextlib.suppress(ValueError, RecursionError):
            answers.append(json.loads(line))
    return [answer for answer in answers if isinstance(answer, dict)]

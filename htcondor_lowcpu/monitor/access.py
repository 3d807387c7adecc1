"""How the monitor gets at what only root or a job's user may: through the helper, or by itself."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence

from ..condor import isolation
from ..history.log import Log
from ..measure.counter import Counter
from ..measure.helper_client import HelperClient
from ..measure.helper_socket import MOST_PROCESSES
from ..measure.procfs import UNREADABLE, Procfs
from ..measure.reader import Answers, OwnReader, Question
from ..measure.slow_reading import SlowReading

_SECONDS = 4


class Access:
    def __init__(self, proc: Procfs, startd: int, log: Log) -> None:
        self._log, self._client, self._own = log, HelperClient(proc, startd), OwnReader(proc)
        self.is_pilot = False  # HTCondor has no root, so its jobs run as our own user.
        with contextlib.suppress(*UNREADABLE):
            self.is_pilot = proc.real_user(startd) == os.getuid() != 0
        self._uses_helper = self.has_rights = False

    def begin_round(self, helper_is_on: bool) -> None:
        self._uses_helper = helper_is_on and not self.is_pilot
        self.has_rights = helper_is_on or self.is_pilot
        self._client.begin_round()

    def end_round(self) -> None:
        for problem in self._client.problems:
            self._log.problem(f"the helper failed: {problem}; run condor_lowcpu check")

    def count(self, starter: int, pid: int) -> Counter | None:
        return self._client.count(starter, pid) if self._uses_helper else None

    def read(self, what: str, questions: Sequence[Question]) -> Answers:
        if self._uses_helper or not questions:
            return self._client.read(what, questions)
        try:  # In a child, because a process on a dead mount can block whoever reads about it.
            return isolation.call(lambda: self._own.read(what, questions), _SECONDS)
        except isolation.Failed as problem:
            self._log.problem(f"some jobs could not be read: {problem}")
            return {}

    def read_slowly(self, what: str, question: Question) -> SlowReading | None:
        """None without the rights. Raises one of UNREADABLE."""
        question = question._replace(pids=question.pids[:MOST_PROCESSES])
        if self._uses_helper and not self._client.is_stuck:
            return SlowReading(self._client.asking(what, [question]), question.pids)
        return SlowReading.as_own_user(what, question.pids) if self.is_pilot else None

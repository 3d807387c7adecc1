"""The extra time that owners have given running jobs, on disk so that it outlasts a monitor.

Only HTCondor's login to a job can ask for it, and the schedd opens that only to the job's owner
and to queue superusers. The job's own processes are not listened to.
"""

from __future__ import annotations

import json
import os
from collections.abc import Collection

from .. import text
from ..core import allowance
from ..core.rule import Rules
from ..core.sample import Slot
from ..history.log import Log
from ..measure import logins
from ..measure.procfs import Procfs
from .run import Run

FILE_NAME = ".lowcpu_allowed"


class Allowances:
    def __init__(self, proc: Procfs, log: Log) -> None:
        self._proc, self._log, self._path = proc, log, ""
        self._seconds: dict[str, int] = {}

    def keep_in(self, path: str) -> None:
        self._path = path
        try:
            with open(path, "rb") as file:
                self._seconds.update({run: int(given) for run, given in json.load(file).items()})
        except FileNotFoundError:
            pass
        except (OSError, ValueError, TypeError, AttributeError) as problem:
            self._log.problem(f"running jobs lose the time that they were allowed: {problem}")

    def listen(self, run: Run, runs: Collection[Run]) -> None:
        """Take up a request in a login to this run. It applies with the startd's next answer."""
        slot = run.ledger.slot
        if slot is None or not run.job.logins:
            return
        commands = logins.commands(self._proc, run.job.logins)
        seconds = max(map(allowance.requested, commands), default=0)
        if seconds > self._seconds.get(_key(run, slot), 0):
            self._seconds[_key(run, slot)] = seconds
            run.ledger.answer.outdate()
            job = f"{run.slot_name} job {slot.job_id} of {slot.job.owner}"
            self._log.say(f"{job} asks for a timeout of {text.duration(seconds)}")
            self._save(runs)

    def applied_to(self, run: Run, slot: Slot) -> Rules:
        return allowance.extended(slot.job.rules, self._seconds.get(_key(run, slot), 0))

    def _save(self, runs: Collection[Run]) -> None:
        """Runs that have ended are forgotten."""
        starters = {str(run.job.starter.pid) for run in runs}
        self._seconds = {
            key: seconds for key, seconds in self._seconds.items() if key.split()[0] in starters
        }
        if not self._path:
            return
        try:
            with open(f"{self._path}.new", "w", encoding="ascii") as file:
                json.dump(self._seconds, file)
            os.replace(f"{self._path}.new", self._path)
        except OSError as problem:
            self._log.problem(f"a restart would lose the time that jobs were allowed: {problem}")


def _key(run: Run, slot: Slot) -> str:
    """No other run has the same starter, job id and start, even after a reboot."""
    return f"{run.job.starter.pid} {slot.run}"

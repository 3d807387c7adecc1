"""Running the mailer once in each period. A slow mail server must not delay a copy."""

from __future__ import annotations

import subprocess
import threading
import time

from .. import quantities, text
from ..condor.config import Config
from ..history.log import Log

PERIOD_KNOB = "SCHEDD_CRON_LOWCPU_PERIOD"
_DEFAULT_PERIOD = 300
_LONGEST_RUN = 1800  # The mailer notes each mail as it goes, so the next run sends the rest.


class MailRuns:
    """The mailer looks at LOWCPU_NOTIFY, and logs its own problems."""

    def __init__(self, log: Log) -> None:
        self._log, self._mailer, self._period = log, "", float(_DEFAULT_PERIOD)
        self.is_paused, self.is_running = True, False
        self._changed = threading.Event()
        threading.Thread(target=self._loop, daemon=True).start()

    def configure(self, config: Config) -> None:
        self._mailer, given = config.get("LOWCPU_NOTIFIER") or "", config.get(PERIOD_KNOB)
        try:
            self._period = quantities.seconds(given or 0) or _DEFAULT_PERIOD
        except ValueError as problem:
            self._period = _DEFAULT_PERIOD
            self._log.problem(f"notify: {PERIOD_KNOB} = {text.inert(given or '', 60)} {problem}")
        self._changed.set()

    def _loop(self) -> None:
        """The periods go by the clock, so that a restart of this daemon does not shift them."""
        while True:
            if self._changed.wait(self._period - time.time() % self._period):
                self._changed.clear()
            elif not self.is_paused:
                self._run()

    def _run(self) -> None:
        self.is_running = True
        try:
            subprocess.run([self._mailer], stdin=subprocess.DEVNULL, timeout=_LONGEST_RUN)
        except (OSError, subprocess.TimeoutExpired) as problem:
            self._log.problem(f"notify: {problem}")
        self.is_running = False

"""Whether a starter can reach its job's shadow, the process on the access point that holds the job.

A starter that cannot reach it ends the job all the same, and HTCondor then runs the job again.
The startd is not told of the lost connection, so the only sign is in the starter's log.
"""

from __future__ import annotations

import contextlib
import os
import re

from ..history import rotating
from ..measure.procfs import UNREADABLE, Procfs
from ..measure.starters import Starter, options_of

_TAIL_BYTES = 256 << 10  # A starter without a shadow writes a few lines in five minutes.
_CUT_OFF = (b"Lost connection to shadow", b"Failed to send starter error string to Shadow")
_NEW = b"STARTING UP"  # Not every site's log has process ids.
_CONNECTED = (b"Recovered connection to shadow", _NEW)
# A starter hangs up once it has reported a hold, so the lines after these prove nothing.
_ENDING = (b"Hold all jobs", b"ShutdownFast all jobs")
_EVENT = re.compile(b"|".join(_CUT_OFF + _CONNECTED + _ENDING))


class Shadows:
    def __init__(self, proc: Procfs) -> None:
        self._proc = proc
        self.starter_log = ""  # The knob STARTER_LOG.
        self._suffixes: dict[Starter, str] = {}

    def is_cut_off(self, starter: Starter) -> bool:
        """Of a starter that has been told to hold its job: whether it was cut off just then."""
        if starter not in self._suffixes:
            with contextlib.suppress(*UNREADABLE):
                suffix = options_of(self._proc.arguments(starter.pid)).get(b"-a")
                self._suffixes[starter] = f".{os.fsdecode(suffix)}" if suffix else ""
        path = self.starter_log + self._suffixes.get(starter, "")
        is_cut_off = has_ended = False
        for line in rotating.tail(path, _TAIL_BYTES).splitlines():
            is_anothers = b"(pid:" in line and b"(pid:%d)" % starter.pid not in line
            if not is_anothers and (event := _EVENT.search(line)):
                has_ended = event[0] in _ENDING or (has_ended and event[0] != _NEW)
                if not has_ended:
                    is_cut_off = event[0] in _CUT_OFF
        return is_cut_off

    def forget(self, starter: Starter) -> None:
        self._suffixes.pop(starter, None)

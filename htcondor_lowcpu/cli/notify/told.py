"""What owners have been told: a file with a line for each event, and for each recent mail."""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
from collections.abc import Iterator
from typing import IO

FILE_NAME = ".lowcpu_notified"  # In LOG, as condor_preen removes unknown files from SPOOL.
_MAILS_AN_HOUR = 3  # Jobs that stall one after another would otherwise cause a mail each time.


class Told:
    def __init__(self, file: IO[str], now: float) -> None:
        self._file, self._now = file, now
        lines = file.read().splitlines()
        self.events = set(lines)
        mails = filter(None, (re.fullmatch(r"mail ([0-9]+) (.*)", line) for line in lines))
        self._mails = [mail for mail in mails if abs(now - float(mail[1])) < 3600]

    def has_had_enough(self, recipient: object) -> bool:
        return sum(mail[2] == ascii(recipient) for mail in self._mails) >= _MAILS_AN_HOUR

    def add(self, recipient: object, events: list[str]) -> None:
        self._write([f"mail {self._now:.0f} {recipient!a}", *events])

    def keep_only(self, events: set[str]) -> None:
        """Writing over the old lines needs no new space, so a full disk forgets nothing."""
        self._file.seek(0)
        self._write([*(mail[0] for mail in self._mails), *(self.events & events)])
        self._file.truncate()

    def _write(self, lines: list[str]) -> None:
        self._file.writelines(f"{line}\n" for line in lines)
        self._file.flush()


@contextlib.contextmanager
def opened(directory: str, now: float, read_only: bool) -> Iterator[Told]:
    """Waits for any other run to end, so that two never send the same mail."""
    path = os.path.join(directory, FILE_NAME)
    if read_only and not os.path.lexists(path):
        path = os.devnull
    flags, mode = (os.O_RDONLY, "r") if read_only else (os.O_RDWR | os.O_CREAT, "r+")
    descriptor = os.open(path, flags | os.O_NOFOLLOW, 0o600)
    with open(descriptor, mode, encoding="ascii", errors="replace") as file:
        if not read_only:
            fcntl.flock(file, fcntl.LOCK_EX)
            if os.geteuid() == 0:  # The keeper, as user condor, must be able to go on.
                os.fchown(descriptor, os.stat(directory).st_uid, -1)
        yield Told(file, now)

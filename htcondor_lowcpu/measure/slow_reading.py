"""A reader that works beside the monitor, for an answer that may take many seconds."""

from __future__ import annotations

import contextlib
import os
import socket
import subprocess
import time
from collections.abc import Sequence

from . import helper_socket
from .helper_client import MOST_BYTES, parsed
from .reader import Answer


class SlowReading:
    def __init__(self, link: socket.socket, pids: Sequence[int]) -> None:
        """The reader has been asked about these processes, and writes its answer to `link`."""
        self._link, self._pids, self._data = link, set(pids), bytearray()
        self._deadline = time.monotonic() + helper_socket.SLOW_SECONDS
        link.setblocking(False)

    @classmethod
    def as_own_user(cls, what: str, pids: Sequence[int]) -> SlowReading:
        """For a pilot and for `try`. The reader ends by itself."""
        link, output = socket.socketpair()
        with output:
            subprocess.Popen(
                helper_socket.reader_command(what, [pids]),
                stdin=subprocess.DEVNULL,
                stdout=output.fileno(),
                stderr=subprocess.DEVNULL,
                env={"PATH": f"{os.environ.get('PATH', '')}:{helper_socket.READER_PATH}"},
            )
        return cls(link, pids)

    def answers(self) -> list[Answer] | None:
        """None until the reader has ended or its time is up. It never waits."""
        try:
            while len(self._data) < MOST_BYTES and (chunk := self._link.recv(1 << 16)):
                self._data += chunk
        except BlockingIOError:
            if time.monotonic() < self._deadline:
                return None
        except ConnectionError:
            pass
        self._link.close()
        return [answer for answer in parsed(bytes(self._data)) if self._was_asked(answer)]

    def _was_asked(self, answer: Answer) -> bool:
        with contextlib.suppress(TypeError):
            return answer.get("pid") in self._pids
        return False

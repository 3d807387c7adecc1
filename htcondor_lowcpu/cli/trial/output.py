"""Passing a command's output on, to see when it writes."""

from __future__ import annotations

import contextlib
import os
import threading
import time


class OutputWatch:
    """The command writes to pipes, and so buffers its output as it would into a job's files."""

    def __init__(self, output: int) -> None:
        """`output` is the descriptor on which its standard output is to come out."""
        self.written = time.monotonic()
        pipes = {target: os.pipe() for target in (output, 2)}
        self.descriptors = pipes[output][1], pipes[2][1]  # For the command.
        self._copiers = [
            threading.Thread(target=self._copy, args=(reader, target), daemon=True)
            for target, (reader, _) in pipes.items()
        ]

    def start(self) -> None:
        """Once the command has its descriptors."""
        for descriptor in set(self.descriptors):
            os.close(descriptor)
        for copier in self._copiers:
            copier.start()

    def finish(self) -> None:
        """Pass on its last words. A process that it left behind may keep the pipes open."""
        for copier in self._copiers:
            copier.join(0.5)
            while copier.is_alive() and self.written == float("inf"):
                copier.join(0.5)

    def _copy(self, reader: int, target: int) -> None:
        with contextlib.suppress(OSError), open(reader, "rb", buffering=0) as pipe:
            while data := pipe.read(1 << 16):
                self.written = float("inf")  # While our own reader is slow, it is not silent.
                try:
                    while data:
                        data = data[os.write(target, data) :]
                finally:
                    self.written = time.monotonic()

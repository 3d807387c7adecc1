"""For how much running time a job has provably written no output."""

from __future__ import annotations

from .sample import Output

_MTIME_STEP = 1  # A write in the second of the one before leaves the file's time as it is.


class Silence:
    """The files' times come with the starter's updates, which are rare and can stop.

    So old times prove nothing until a later update has been seen, and then only that the job
    was silent up to the last answer without that update.
    """

    def __init__(self) -> None:
        self.seconds = 0.0  # Of running time, since the answer that showed its last write.
        self.proven = 0.0  # Seconds of silence that a later update has confirmed.
        self._answered = 0.0  # `seconds` at the last answer.
        self._output = Output()

    def add(self, seconds: float) -> None:
        """Negative seconds take back time in which the job turns out to have been suspended."""
        self.seconds = max(0.0, self.seconds + seconds)

    def learn(self, output: Output) -> None:
        if output.problem or output.written != self._output.written:
            self.start_afresh()
        elif self._output.update not in (None, output.update):  # None after a restart of ours.
            self.proven = self._answered - _MTIME_STEP
        self._answered, self._output = self.seconds, output

    def start_afresh(self) -> None:
        self.seconds = self.proven = self._answered = 0.0

    def saved(self) -> list[float]:
        return [self._answered, *self._output.written]

    def restore(self, saved: list[float]) -> None:
        """What it has proven must be proven again: the job may have written meanwhile."""
        self._answered, *written = saved
        self.seconds, self._output = self._answered, Output(tuple(written))

"""For how much running time a job has provably written no output."""

from __future__ import annotations

from typing import Any

from .sample import Output

_MTIME_STEP = 1  # A write in the second of the one before leaves the file's time as it is.
_MAY_BE_GONE = "its output or error file may have been deleted, and HTCondor would not say so"


class Silence:
    """The files' times come with the starter's updates, which are rare and can stop.

    So old times prove nothing until a later update has been seen, and then only that the job
    was silent up to the last answer without that update.

    An update leaves out a file that is gone, and the startd keeps its last time. The only trace
    is in the number of files in the sandbox, and only a later write shows that the file is there.
    """

    def __init__(self) -> None:
        self.seconds = 0.0  # Of running time, since the answer that showed its last write.
        self.proven = 0.0  # Seconds of silence that a later update has confirmed.
        self._answered = 0.0  # `seconds` at the last answer.
        self._output = Output()
        self._known = False  # Whether there has been an answer.
        self._missed: set[int] = set()  # The streams not written to since the number last fell.
        self._unsure = False  # None has been written to since new files may have hidden a fall.

    @property
    def problem(self) -> str:
        """Why no silence can be proven just now."""
        return self._output.problem or (_MAY_BE_GONE if self._missed or self._unsure else "")

    def add(self, seconds: float) -> None:
        """Negative seconds take back time in which the job turns out to have been suspended."""
        self.seconds = max(0.0, self.seconds + seconds)

    def learn(self, output: Output) -> None:
        before, self._output = self._output, output
        self._look_for_deletion(before, output)
        if self.problem or output.written != before.written:
            self.start_afresh()
        elif before.update not in (None, output.update):  # None after a restart of ours.
            self.proven = self._answered - _MTIME_STEP
        self._answered, self._known = self.seconds, True

    def _look_for_deletion(self, before: Output, output: Output) -> None:
        times = enumerate(zip(before.written, output.written))
        written = {stream for stream, (then, now) in times if now != then}
        old, new = before.files, output.files
        change = 0.0 if old is None or new is None else new - old
        self._missed = set(range(len(output.written))) if change < 0 else self._missed - written
        unwatched = output.late and not self._known
        self._unsure = not written and (self._unsure or change > 0 or unwatched)

    def start_afresh(self) -> None:
        self.seconds = self.proven = self._answered = 0.0

    def saved(self) -> dict[str, Any]:
        return {
            "seconds": self._answered,
            "written": self._output.written,
            "files": self._output.files,
            "known": self._known,
            "missed": sorted(self._missed),
            "unsure": self._unsure,
        }

    def restore(self, saved: dict[str, Any] | list[float]) -> None:
        """What it has proven must be proven again: the job may have written meanwhile."""
        if isinstance(saved, dict):  # Release 1.1 saves a list, without the number of files.
            self.seconds = self._answered = saved["seconds"]
            self._output = Output(tuple(saved["written"]), files=saved["files"])
            self._known, self._unsure = saved["known"], saved["unsure"]
            self._missed = set(saved["missed"])

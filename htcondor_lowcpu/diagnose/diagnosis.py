"""A diagnosis, and what an owner can do about each cause."""

from __future__ import annotations

from typing import NamedTuple

IDLE, SLOW, SILENT, OUT_OF_MEMORY = "idle", "slow", "silent", "out-of-memory"
# Every LowCPUCause of a stalled job.
REMEDIES = {
    "stopped": "Look for what sends it that signal.",
    "lock": "Release the job once that lock is free.",
    "file": "The file system may be down: tell the pool's administrator.",
    "pipe": "Make sure that the other end is read, written or closed.",
    "network": "Check the other side, and give the program a time limit for the network.",
    "maybe-network": "If so, check the other side.",
    "terminal": "A job has no keyboard: give it its input in a file.",
    "deadlock": "That looks like a deadlock, which a new run may repeat.",
    "sleep": "",
    OUT_OF_MEMORY: "Raise request_memory.",
    SLOW: "If it cannot use more cores, request fewer.",
    IDLE: "",
    SILENT: "",
}


class Diagnosis(NamedTuple):
    cause: str
    public: str  # For slot ads, which the whole pool can list.
    private: str  # The same with paths, for the hold reason and the history.
    place: str | None = None  # The peer, mount or lock file, which many jobs may have in common.

    def recorded(self) -> dict[str, str | None]:
        """As the history and `try --json` have it."""
        return {"cause": self.cause, "place": self.place, "text": self.private}

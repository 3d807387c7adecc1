"""What an owner can do about each cause of a stall."""

from __future__ import annotations

from .kinds.gpu import GPU
from .states import IDLE, OUT_OF_MEMORY, SLOW
from .verdict import Diagnosis

# By the LowCPUCause of a stalled job.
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
    GPU.cause: "The program may be a CPU-only build, or may never have been given the device.",
}
# More time would not have helped a job that stalled with one of these causes.
BEYOND_PATIENCE = ("deadlock", "stopped", "terminal", OUT_OF_MEMORY, SLOW)
FAIR_PERCENT = 5  # Of a core. A job that keeps up this much may simply be working.
# Under any other cause, a job's traffic is beside the point.
_MAY_BE_CLIENTS = ("network", "maybe-network", "sleep", IDLE, SLOW)


def remedy(cause: str, diagnosis: Diagnosis | None, percent: float = 0.0) -> str:
    """For a job that still uses this `percent` of a core."""
    if diagnosis and diagnosis.advice:
        return diagnosis.advice
    if cause in ("sleep", IDLE) and percent >= FAIR_PERCENT:
        cause = SLOW
    if not (diagnosis and diagnosis.traffic) or cause not in _MAY_BE_CLIENTS:
        return REMEDIES.get(cause, "")
    cores = REMEDIES[SLOW] if cause == SLOW else ""
    return f"{cores} If that traffic is progress, set LowCPUIOLimit below it.".lstrip()

"""The values of LowCPUState, and those of LowCPUCause that decisions depend on."""

STATES = ("Suspended", "Staging", "Unknown", "Excused", "Starved", "Stalled", "Low", "Working")
SUSPENDED, STAGING, UNKNOWN, EXCUSED, STARVED, STALLED, LOW, WORKING = STATES

NEW = "new"  # Unknown, as the job has only just started.
UNCOUNTED = "uncounted-work"  # Unknown, as some of its work could not be read.
IO, SHARED_IO, SLOW_FILES = "io", "shared-io", "slow-files"  # Excused by its I/O.
IDLE = "idle"  # Stalled, and no more is known.
SLOW = "slow"  # Stalled, though it works.
OUT_OF_MEMORY = "out-of-memory"

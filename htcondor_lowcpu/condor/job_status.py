"""The values of a job's attribute JobStatus."""

QUEUED, RUNNING, REMOVED, COMPLETED, HELD = 1, 2, 3, 4, 5
ON_A_SLOT = (RUNNING, 6, 7)  # Also while it transfers its output, or is suspended.

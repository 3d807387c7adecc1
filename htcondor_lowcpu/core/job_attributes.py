"""The attributes with which a job sets its rules."""

from __future__ import annotations

from .states import IDLE_GPU, SILENT

TIMEOUT, LIMIT, IO_LIMIT = "LowCPUTimeout", "LowCPULimit", "LowCPUIOLimit"
OUTPUT_TIMEOUT = "LowCPUOutputTimeout"
GPU_TIMEOUT, GPU_LIMIT = "LowGPUTimeout", "LowGPULimit"
ALLOWED = "LowCPUAllowed"  # Raises each timeout that the job has, whoever has set it.


def timeout_behind(cause: str | None) -> str:
    """The one whose timeout a stall with this cause has broken."""
    return {SILENT: OUTPUT_TIMEOUT, IDLE_GPU: GPU_TIMEOUT}.get(cause or "", TIMEOUT)
